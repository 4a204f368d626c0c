"""What is drawn on the slices besides the mask: the diameters, and a ring around an uncertain place.

They are locked, so that the brush passes through them.
"""

from collections.abc import Sequence
from typing import Any

from gliomakit.core.measures import DIAMETER_TITLES, diameter_lines
from gliomakit.core.results import Result
from gliomakit.scene import voxels
from gliomakit.scene.case import Case
from gliomakit.scene.derived import MARKS
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.segments import set_visible

RING, RING_MM, RING_COLOUR = "uncertain", 24, (1.0, 0.3, 1.0)
LINE_COLOURS = {"whole": (0.4, 1.0, 1.0), "enhancing": (0.3, 1.0, 0.3)}


def _put(case: Case, name: str, class_name: str, title: str, points: Sequence[Any], colour: Sequence[float]) -> Any:
    node = case.derived.node(MARKS, name, class_name, title)
    placed = [tuple(node.GetNthControlPointPosition(n)) for n in range(node.GetNumberOfControlPoints())]
    if placed != list(points):
        state = node.StartModify()
        for number, point in enumerate(points):
            if number < len(placed):
                node.SetNthControlPointPosition(number, *point)
            else:
                node.AddControlPoint(*point)
        node.SetLocked(True)
        node.EndModify(state)
    if not node.GetDisplayNode():
        node.AddAndObserveDisplayNodeID(case.scene.AddNewNodeByClass("vtkMRMLMarkupsDisplayNode").GetID())
    display = node.GetDisplayNode()
    display.SetSelectedColor(*colour)
    display.SetPointLabelsVisibility(False)
    display.SetPropertiesLabelVisibility(False)
    display.SetVisibility(True)
    return display


def show_diameters(case: Case, result: Result | None) -> None:
    """Draw the result's, and hide any others."""
    drawn = {RING}
    for region, lines in diameter_lines(result.measures if result else None).items():
        for kind, ends in zip((_("longest"), _("perpendicular")), lines, strict=True):
            name, title = f"{region}.{len(drawn) % 2}", f"{DIAMETER_TITLES[region]}, {kind}"
            points = [voxels.to_ras(end) for end in ends]
            display = _put(case, name, "vtkMRMLMarkupsLineNode", title, points, LINE_COLOURS[region])
            display.SetGlyphScale(1.5)
            display.SetLineThickness(0.5)
            drawn.add(name)
    for name, node in case.derived.of(MARKS).items():
        if name not in drawn:
            set_visible(node, False)


def show_ring(case: Case, point: Sequence[float] | None) -> None:
    if point is None:
        return set_visible(case.derived.get(MARKS, RING), False)
    display = _put(case, RING, "vtkMRMLMarkupsFiducialNode", _("Uncertain region"), [tuple(point)], RING_COLOUR)
    display.SetGlyphType(display.Circle2D)
    display.SetUseGlyphScale(False)
    display.SetGlyphSize(RING_MM)
    display.SetFillOpacity(0)
