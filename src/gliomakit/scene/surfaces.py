"""The tumour in a see-through brain, for the 3D view.

These are models of their own. A segmentation's surfaces would be made anew within each stroke, and delay the brush.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import vtk

from gliomakit.core.messages import BrainMask, Voxels
from gliomakit.scene import segments, voxels
from gliomakit.scene.case import Case
from gliomakit.scene.client import Job
from gliomakit.scene.derived import SURFACES
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import modifying, set_visible
from gliomakit.scene.session import Session
from gliomakit.scene.tables import BASIS

BRAIN, BRAIN_COLOUR, BRAIN_OPACITY = "brain", (0.9, 0.87, 0.85), 0.3
# The outer compartments let the inner ones show through.
OPACITIES = {"oedema": 0.35, "enhancing": 0.75}
SMOOTHING_VOXELS = 0.8


def _surface(array: np.ndarray, matrix: np.ndarray) -> Any:
    image, blur, contour = vtk.vtkImageData(), vtk.vtkImageGaussianSmooth(), vtk.vtkFlyingEdges3D()
    voxels.fill(image, np.pad(array, 2).astype(np.float32))  # Padded, so that the surface is closed.
    blur.SetInputData(image)
    blur.SetStandardDeviation(SMOOTHING_VOXELS)
    contour.SetInputConnection(blur.GetOutputPort())
    contour.SetValue(0, 0.45)  # Under one half, so that a thin rim survives the blur.
    contour.ComputeScalarsOff()
    to_world, placed, turned = vtk.vtkTransform(), vtk.vtkTransformPolyDataFilter(), vtk.vtkReverseSense()
    to_world.SetMatrix(voxels.vtk_matrix(voxels.shifted(matrix, [-2] * 3)))
    placed.SetInputConnection(contour.GetOutputPort())
    placed.SetTransform(to_world)
    turned.SetInputConnection(placed.GetOutputPort())
    turned.SetReverseCells(bool(np.linalg.det(matrix) < 0))  # A mirrored grid turns the faces inwards.
    turned.Update()
    return turned.GetOutput()


def _put(case: Case, name: str, title: str, surface: Any, colour: Sequence[float], opacity: float) -> Any:
    node = case.derived.node(SURFACES, name, "vtkMRMLModelNode", _("{name} in 3D").format(name=title))
    node.SetAndObservePolyData(surface)
    if not node.GetDisplayNode():
        node.AddAndObserveDisplayNodeID(case.scene.AddNewNodeByClass("vtkMRMLModelDisplayNode").GetID())
    with modifying(node.GetDisplayNode()) as display:
        display.SetColor(*colour)
        display.SetOpacity(opacity)
        display.SetAmbient(0.25)
        display.SetBackfaceCulling(True)
        display.SetVisibility2D(False)
        display.SetVisibility(True)
    return node


def tumour_steps(case: Case) -> Iterator[None]:
    """A surface for each segment. One that already shows the segment as it is takes no step."""
    if not (segmentation := case.segmentation):
        return
    drawing, found = segments.read_drawing(segmentation), segments.segments_of(segmentation)
    names, key = [f"Segment.{number}" for number in range(len(found))], drawing.key()
    case.derived.remove(SURFACES, but=[BRAIN, *names])
    for name, segment, array, kind in zip(names, found.values(), drawing.arrays, drawing.compartments, strict=True):
        node = case.derived.get(SURFACES, name)
        if not node or node.GetAttribute(BASIS) != key:
            surface, opacity = _surface(array, drawing.matrix), OPACITIES.get(kind or "", 1.0)
            _put(case, name, segment.GetName(), surface, segment.GetColor(), opacity).SetAttribute(BASIS, key)
            yield
    for node in case.derived.of(SURFACES).values():
        set_visible(node, True)


def fetch_brain(session: Session) -> Job:
    """Add the brain's surface, in the background. Scans that show too little of a brain get none."""
    case, state = session.case, session.case_state()

    def arrived(mask: Voxels | None) -> None:
        if mask and case.record and case.record.run == state.run:
            _put(case, BRAIN, _("Brain"), _surface(*voxels.unpack(mask)), BRAIN_COLOUR, BRAIN_OPACITY)

    return session.ask(BrainMask(state), arrived)


def hide(case: Case) -> None:
    for node in case.derived.of(SURFACES).values():
        set_visible(node, False)
