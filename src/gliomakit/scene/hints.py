"""Sending a click to the worker, and drawing its answer into the case's segmentation."""

from collections.abc import Callable
from typing import Any

import slicer

from gliomakit.core import messages
from gliomakit.core.errors import GliomaError
from gliomakit.core.hints import Hint
from gliomakit.core.messages import Redrawn, Voxels
from gliomakit.scene import segments, voxels
from gliomakit.scene.client import Job
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.session import Session, State


def redraw(
    session: Session,
    hint: Hint,
    before_change: Callable[[], object] = lambda: None,
    then: Callable[[float], object] = lambda change_ml: None,
) -> Job:
    """An editor saves its state for Undo in `before_change`. `then` is given the change of volume in mL."""
    if session.check() is State.NO_RESULT:
        raise GliomaError(_("A click corrects the mask of a result. Segment or predict first."))
    node, drawing = session.case.segmentation, session.require_drawing()
    asked, segment_ids = session.basis(drawing), list(segments.segments_of(node))

    def arrived(answer: Redrawn) -> None:
        now = session.basis()
        is_same = session.case.segmentation is node and list(segments.segments_of(node)) == segment_ids
        if not is_same or (now.scans, now.mask) != (asked.scans, asked.mask):
            raise GliomaError(_("The mask was changed meanwhile, so the click was dropped. Click again."))
        if answer.parts:
            before_change()
        for segment_id, part in zip(segment_ids, answer.parts, strict=False):
            if part:
                _draw(node, segment_id, part, add=hint.tumour)
        then(answer.change_ml)

    return session.start(messages.Redraw(session.case_state(drawing), list(hint.point), hint.tumour), arrived)


def _draw(node: Any, segment_id: str, part: Voxels, *, add: bool) -> None:
    array, matrix = voxels.unpack(part)
    change = slicer.vtkOrientedImageData()
    # Slicer erases by taking the smaller of the two values.
    voxels.fill(change, array if add else (1 - array) * 255)
    change.SetImageToWorldMatrix(voxels.vtk_matrix(matrix))
    if to_world := voxels.to_world(node):
        slicer.vtkOrientedImageDataResample.TransformOrientedImage(change, to_world.GetInverse())
    modes = slicer.vtkSegmentationModifier
    mode = modes.MODE_MERGE_MASK if add else modes.MODE_MERGE_MIN
    if not slicer.vtkSlicerSegmentationsModuleLogic.SetBinaryLabelmapToSegment(change, node, segment_id, mode):
        raise GliomaError(_("Slicer could not change the segmentation {name}.").format(name=node.GetName()))
