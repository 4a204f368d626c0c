"""What is drawn on the slices besides the mask: the diameters, and a ring around an uncertain place."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import vtk

from gliomakit.core.measures import DIAMETER_TITLES, diameter_lines, diameter_text
from gliomakit.core.results import Result
from gliomakit.scene import voxels
from gliomakit.scene.case import Case
from gliomakit.scene.derived import MARKS
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import modifying, set_visible

RING, RING_MM, RING_COLOUR = "uncertain", 14, (1.0, 0.3, 1.0)
LINE_COLOURS = {"whole": (0.4, 1.0, 1.0), "enhancing": (0.3, 1.0, 0.3)}


def _line_steps(
    case: Case, name: str, title: str, points: list[Any], labels: list[str], colour: Sequence[float]
) -> Iterator[None]:
    """No step is taken for what is as it should be."""
    if not (node := case.derived.get(MARKS, name)):
        node = case.derived.node(MARKS, name, "vtkMRMLMarkupsLineNode", title)
        yield
    placed = [tuple(node.GetNthControlPointPosition(n)) for n in range(node.GetNumberOfControlPoints())]
    if not node.GetDisplayNode():
        node.AddAndObserveDisplayNodeID(case.scene.AddNewNodeByClass("vtkMRMLMarkupsDisplayNode").GetID())
    labelled = [node.GetNthControlPointLabel(n) for n in range(len(placed))]
    if placed == points and labelled == labels and node.GetDisplayNode().GetVisibility():
        return
    with modifying(node.GetDisplayNode()) as display, modifying(node):
        for number, point in enumerate(points):
            if number < len(placed):
                node.SetNthControlPointPosition(number, *point)
            else:
                node.AddControlPoint(*point)
            node.SetNthControlPointLabel(number, labels[number])
        node.SetLocked(True)  # So that the brush passes through it.
        display.SetSelectedColor(*colour)
        display.SetPointLabelsVisibility(True)
        display.SetTextScale(2.6)
        display.SetVisibility3D(False)
        display.SetPropertiesLabelVisibility(False)
        display.SetGlyphScale(0.9)
        display.SetLineThickness(0.45)
        display.SetVisibility(True)
    yield


def diameter_steps(case: Case, result: Result) -> Iterator[None]:
    """Draw the result's diameters, and hide any others."""
    drawn = []
    for region, lines in diameter_lines(result.measures).items():
        assert result.measures
        # One label for the pair, at its foremost end, where it is clear of the tumour.
        text, foremost = (
            diameter_text(result.measures["diameters"][region]),
            min((*lines[0], *lines[1]), key=lambda end: end[1]),
        )
        for number, (kind, ends) in enumerate(zip((_("longest"), _("perpendicular")), lines, strict=True)):
            name, title = f"{region}.{number}", f"{DIAMETER_TITLES[region]}, {kind}"
            points, labels = [voxels.to_ras(end) for end in ends], [text if end is foremost else "" for end in ends]
            yield from _line_steps(case, name, title, points, labels, LINE_COLOURS[region])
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
