"""Charts as plot nodes. They are linked from the parameter node, and so are saved with the scene."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from gliomakit.scene.case import Case
from gliomakit.scene.nodes import modifying
from gliomakit.scene.tables import BASIS, linked_or_new, set_columns

Colour = tuple[float, float, float]
BLUE, VERMILION, BLACK, GREY = (0.0, 0.45, 0.70), (0.84, 0.37, 0.0), (0.1, 0.1, 0.1), (0.7, 0.7, 0.7)
GROUP_COLOURS = {"low": BLUE, "high": VERMILION}


@dataclass(frozen=True)
class Line:
    title: str
    x: Sequence[float]
    y: Sequence[float]
    colour: Colour
    width: float = 2.0
    dashed: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str = ""
    y_title: str = ""
    lines: Sequence[Line] = ()
    x_range: tuple[float, float] = (0, 1)
    y_range: tuple[float, float] = (0, 1)


def steps(x: Sequence[float], y: Sequence[float]) -> tuple[list[float], list[float]]:
    """The corners of a line that keeps each `y` until the next `x`."""
    return [value for value in x for _twice in range(2)][1:], [value for value in y for _twice in range(2)][:-1]


def chart_node(case: Case, role: str, name: str) -> Any:
    chart = linked_or_new(case, role, "vtkMRMLPlotChartNode", name)
    chart.SetXAxisRangeAuto(False)
    chart.SetYAxisRangeAuto(False)
    chart.SetTitleFontSize(16)
    chart.SetAxisTitleFontSize(14)
    chart.SetLegendFontSize(12)
    chart.SetEnablePointMoveAlongX(False)
    chart.SetEnablePointMoveAlongY(False)
    return chart


def series_node(case: Case, role: str, chart: Any, table: Any, columns: tuple[str, str], line: Line) -> Any:
    series = linked_or_new(case, role, "vtkMRMLPlotSeriesNode", line.title)
    with modifying(series):
        series.SetName(line.title)
        series.SetPlotType(series.PlotTypeScatter)
        series.SetMarkerStyle(series.MarkerStyleNone)
        series.SetLineStyle(series.LineStyleDash if line.dashed else series.LineStyleSolid)
        series.SetLineWidth(line.width)
        series.SetColor(*line.colour)
        series.SetXColumnName(columns[0])
        series.SetYColumnName(columns[1])
        series.SetAndObserveTableNodeID(table.GetID())
    if not chart.HasPlotSeriesNodeID(series.GetID()):
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return series


def put_columns(table: Any, columns: dict[str, Sequence[float]]) -> None:
    """Leaves a table that holds them alone, since each change redraws its plot."""
    key = str(zlib.crc32(json.dumps(columns).encode()))
    if table.GetAttribute(BASIS) != key:
        set_columns(table, columns)
        table.SetAttribute(BASIS, key)


def draw(case: Case, role: str, content: Chart) -> None:
    """Make the chart of that role, if there is one, show `content`. Each line has a table of its own."""
    chart, key = case.linked(role), str(zlib.crc32(json.dumps(asdict(content)).encode()))
    if not chart or chart.GetAttribute(BASIS) == key:
        return
    chart.SetAttribute(BASIS, key)
    for number in reversed(range(len(content.lines), chart.GetNumberOfPlotSeriesNodes())):
        chart.RemoveNthPlotSeriesNodeID(number)
        if table := case.linked(f"{role}.Table.{number}"):  # Emptied, since removing nodes is slow.
            put_columns(table, {"x": [], "y": []})
    for number, line in enumerate(content.lines):
        table = linked_or_new(case, f"{role}.Table.{number}", "vtkMRMLTableNode", f"{chart.GetName()} {number + 1}")
        put_columns(table, {"x": line.x, "y": line.y})
        series_node(case, f"{role}.Series.{number}", chart, table, ("x", "y"), line)
    with modifying(chart):
        chart.SetTitle(content.title)
        chart.SetXAxisTitle(content.x_title)
        chart.SetYAxisTitle(content.y_title)
        chart.SetXAxisRange(*content.x_range)
        chart.SetYAxisRange(*content.y_range)
