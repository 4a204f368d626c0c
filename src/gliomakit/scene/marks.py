"""What is drawn on the slices besides the mask: the diameters, and a ring around an uncertain place."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import vtk

from gliomakit.core.measures import DIAMETER_TITLES, diameter_lines
from gliomakit.core.results import Result
from gliomakit.scene import voxels
from gliomakit.scene.case import Case
from gliomakit.scene.derived import MARKS
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import modifying, set_visible

RING, RING_MM, RING_COLOUR = "uncertain", 14, (1.0, 0.3, 1.0)
LINE_COLOURS = {"whole": (0.4, 1.0, 1.0), "enhancing": (0.3, 1.0, 0.3)}


def _line_steps(case: Case, name: str, title: str, points: list[Any], colour: Sequence[float]) -> Iterator[None]:
    """No step is taken for what is as it should be."""
    if not (node := case.derived.get(MARKS, name)):
        node = case.derived.node(MARKS, name, "vtkMRMLMarkupsLineNode", title)
        yield
    placed = [tuple(node.GetNthControlPointPosition(n)) for n in range(node.GetNumberOfControlPoints())]
    if not node.GetDisplayNode():
        node.AddAndObserveDisplayNodeID(case.scene.AddNewNodeByClass("vtkMRMLMarkupsDisplayNode").GetID())
    if placed == points and node.GetDisplayNode().GetVisibility():
        return
    with modifying(node.GetDisplayNode()) as display, modifying(node):
        for number, point in enumerate(points):
            if number < len(placed):
                node.SetNthControlPointPosition(number, *point)
            else:
                node.AddControlPoint(*point)
        # The label lies at one end, clear of the tumour. Slicer's own has hundredths of a millimetre.
        node.SetNthControlPointLabel(0, "")
        node.SetNthControlPointLabel(1, f"{math.dist(*points):.0f} mm")
        node.SetLocked(True)  # So that the brush passes through it.
        display.SetSelectedColor(*colour)
        display.SetPointLabelsVisibility(True)
        display.SetTextScale(4.5)
        display.SetVisibility3D(False)
        display.SetPropertiesLabelVisibility(False)
        display.SetGlyphScale(1.5)
        display.SetLineThickness(0.5)
        display.SetVisibility(True)
    yield


def diameter_steps(case: Case, result: Result) -> Iterator[None]:
    """Draw the result's diameters, and hide any others."""
    drawn = []
    for region, lines in diameter_lines(result.measures).items():
        for number, (kind, ends) in enumerate(zip((_("longest"), _("perpendicular")), lines, strict=True)):
            name, title = f"{region}.{number}", f"{DIAMETER_TITLES[region]}, {kind}"
            yield from _line_steps(case, name, title, [voxels.to_ras(end) for end in ends], LINE_COLOURS[region])
            drawn.append(name)
    hide_diameters(case, but=drawn)


def hide_diameters(case: Case, but: Collection[str] = ()) -> None:
    for name, node in case.derived.of(MARKS).items():
        if name not in (RING, *but):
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
    with modifying(node.GetDisplayNode()) as display:
        display.SetColor(*RING_COLOUR)
        display.SetVisibility3D(False)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(2)
        display.SetVisibility(True)
