"""The prognosis as plot nodes, which say so themselves when they are out of date."""

import json
import zlib
from typing import Any

from gliomakit.core.results import Result, Survival
from gliomakit.scene.case import Case
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.tables import BASIS, linked_or_new, set_columns, stale_suffix

CURVE_COLOUR, STALE_COLOUR = (0.0, 0.45, 0.70), (0.7, 0.7, 0.7)
# A line's column in the curve's table, which is its field in a `CurvePoint`.
LINES = ("survival", "high", "low")


def survival_chart(case: Case) -> Any:
    """The case's chart, which `mark` keeps true from then on."""
    chart = linked_or_new(case, "Chart", "vtkMRMLPlotChartNode", _("Predicted survival"))
    table = linked_or_new(case, "Curve", "vtkMRMLTableNode", _("Predicted survival curve"))
    titles = (_("Predicted survival"), _("95% interval, upper"), _("95% interval, lower"))
    _set_curve(table, None)
    for column, title in zip(LINES, titles, strict=True):
        series = linked_or_new(case, f"Series.{column}", "vtkMRMLPlotSeriesNode", title)
        series.SetPlotType(series.PlotTypeScatter)
        series.SetMarkerStyle(series.MarkerStyleNone)
        series.SetLineStyle(series.LineStyleSolid if column == "survival" else series.LineStyleDash)
        series.SetLineWidth(3 if column == "survival" else 1.5)
        series.SetXColumnName("months")
        series.SetYColumnName(column)
        series.SetAndObserveTableNodeID(table.GetID())
        if not chart.HasPlotSeriesNodeID(series.GetID()):
            chart.AddAndObservePlotSeriesNodeID(series.GetID())
    chart.SetXAxisTitle(_("Months"))
    chart.SetYAxisTitle(_("Probability of being alive"))
    chart.SetYAxisRangeAuto(False)
    chart.SetYAxisRange(0, 1)
    chart.SetXAxisRangeAuto(False)
    chart.SetTitleFontSize(16)
    chart.SetAxisTitleFontSize(14)
    chart.SetLegendFontSize(12)
    chart.SetEnablePointMoveAlongX(False)
    chart.SetEnablePointMoveAlongY(False)
    return chart


def _set_curve(table: Any, survival: Survival | None) -> None:
    points = survival.curve if survival else []
    columns = {name: [getattr(point, name) for point in points] for name in ("months", *LINES)}
    key = str(zlib.crc32(json.dumps(columns).encode()))
    if table.GetAttribute(BASIS) != key:
        set_columns(table, columns)
        table.SetAttribute(BASIS, key)


def mark(case: Case, shown: Result | None, current: bool) -> None:
    """Bring the case's chart, if it has one, into line with its state. The session calls it after every change."""
    suffix = stale_suffix()
    chart, table = case.linked("Chart"), case.linked("Curve")
    if not (chart and table):
        return
    survival = shown.survival if shown else None
    _set_curve(table, survival)
    chart.SetTitle(_("Predicted survival") + ("" if current else suffix) if survival else _("No prediction"))
    if survival:
        chart.SetXAxisRange(0, survival.curve[-1].months)
    for column in LINES:
        if series := case.linked(f"Series.{column}"):
            series.SetColor(*(CURVE_COLOUR if current else STALE_COLOUR))
