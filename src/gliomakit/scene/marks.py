"""What is drawn on the slices besides the mask: the diameters, and a ring around an uncertain place."""

from collections.abc import Sequence
from typing import Any

import vtk

from gliomakit.core.measures import DIAMETER_TITLES, diameter_lines
from gliomakit.core.results import Result
from gliomakit.scene import voxels
from gliomakit.scene.case import Case
from gliomakit.scene.derived import MARKS
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.segments import set_visible

RING, RING_MM, RING_COLOUR = "uncertain", 14, (1.0, 0.3, 1.0)
LINE_COLOURS = {"whole": (0.4, 1.0, 1.0), "enhancing": (0.3, 1.0, 0.3)}


def _put_line(case: Case, name: str, title: str, points: Sequence[Any], colour: Sequence[float]) -> None:
    node = case.derived.node(MARKS, name, "vtkMRMLMarkupsLineNode", title)
    placed = [tuple(node.GetNthControlPointPosition(n)) for n in range(node.GetNumberOfControlPoints())]
    if placed != list(points):
        state = node.StartModify()
        for number, point in enumerate(points):
            if number < len(placed):
                node.SetNthControlPointPosition(number, *point)
            else:
                node.AddControlPoint(*point)
        node.SetLocked(True)  # So that the brush passes through it.
        node.EndModify(state)
    if not node.GetDisplayNode():
        node.AddAndObserveDisplayNodeID(case.scene.AddNewNodeByClass("vtkMRMLMarkupsDisplayNode").GetID())
    display = node.GetDisplayNode()
    display.SetSelectedColor(*colour)
    display.SetPointLabelsVisibility(False)
    display.SetPropertiesLabelVisibility(False)
    display.SetGlyphScale(1.5)
    display.SetLineThickness(0.5)
    display.SetVisibility(True)


def show_diameters(case: Case, result: Result | None) -> None:
    """Draw the result's, and hide any others."""
    drawn = {RING}
    for region, lines in diameter_lines(result.measures if result else None).items():
        for number, (kind, ends) in enumerate(zip((_("longest"), _("perpendicular")), lines, strict=True)):
            name, title = f"{region}.{number}", f"{DIAMETER_TITLES[region]}, {kind}"
            _put_line(case, name, title, [voxels.to_ras(end) for end in ends], LINE_COLOURS[region])
            drawn.add(name)
    for name, node in case.derived.of(MARKS).items():
        if name not in drawn:
            set_visible(node, False)


def show_ring(case: Case, point: Sequence[float] | None) -> None:
    """The ring is where a sphere meets the slice, so it hides nothing and stays in sight a few slices on."""
    if point is None:
        return set_visible(case.derived.get(MARKS, RING), False)
    sphere = vtk.vtkSphereSource()
    sphere.SetCenter(*point)
    sphere.SetRadius(RING_MM)
    sphere.SetThetaResolution(32)
    sphere.SetPhiResolution(32)
    sphere.Update()
    node = case.derived.node(MARKS, RING, "vtkMRMLModelNode", _("Uncertain region"))
    node.SetAndObservePolyData(sphere.GetOutput())
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetColor(*RING_COLOUR)
    display.SetVisibility3D(False)
    display.SetVisibility2D(True)
    display.SetSliceIntersectionThickness(2)
    display.SetVisibility(True)
