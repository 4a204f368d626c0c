"""Sending a click to the worker, and drawing its answer into the case's segmentation."""

from collections.abc import Callable
from typing import Any

import numpy as np
import slicer
import vtk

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

    job = session.start(messages.Redraw(session.case_state(drawing), list(hint.point), hint.tumour), arrived)
    job.text = _("Redrawing around the click")
    session.look_again()
    return job


def _draw(node: Any, segment_id: str, part: Voxels, *, add: bool) -> None:
    change = _on_lattice(node, part)
    drawn = voxels.array_of(change)
    if not drawn.any():
        return
    start, stop = (corner + change.GetExtent()[::2] for corner in segments.span(drawn > 0))
    logic, extent = slicer.vtkSlicerSegmentationsModuleLogic, np.column_stack([start, stop - 1]).ravel().tolist()
    if not add:
        drawn[:] = (1 - drawn) * 255  # Slicer erases by taking the smaller of the two values.
    mode = logic.MODE_MERGE_MASK if add else logic.MODE_MERGE_MIN
    if not logic.SetBinaryLabelmapToSegment(change, node, segment_id, mode, extent):
        raise GliomaError(_("Slicer could not change the segmentation {name}.").format(name=node.GetName()))


def _on_lattice(node: Any, part: Voxels) -> Any:
    """The worker's voxels on the segmentation's own grid. Given another, Slicer would resample the whole segment."""
    array, matrix = voxels.unpack(part)
    given, lattice, placed = (slicer.vtkOrientedImageData() for _image in range(3))
    voxels.fill(given, array)
    given.SetImageToWorldMatrix(voxels.vtk_matrix(matrix))
    segmentation = node.GetSegmentation()
    geometry = segmentation.DetermineCommonLabelmapGeometry(segmentation.EXTENT_REFERENCE_GEOMETRY, None)
    slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, lattice, False)
    to_node = None
    if parent := node.GetParentTransformNode():
        parent.GetTransformFromWorld(to_node := vtk.vtkGeneralTransform())
    resampler = slicer.vtkOrientedImageDataResample
    resampler.ResampleOrientedImageToReferenceOrientedImage(given, lattice, placed, False, False, to_node)
    return placed
