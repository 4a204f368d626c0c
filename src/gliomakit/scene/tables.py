"""Results as table and plot nodes, which say so themselves when they are out of date."""

import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import vtk
from vtk.util import numpy_support

from gliomakit.core.radiomics import FeatureRow
from gliomakit.core.results import Result, Survival
from gliomakit.scene.case import Basis, Case
from gliomakit.scene.i18n import tr as _

BASIS, VALUES = "GliomaKit.Basis", "GliomaKit.Values"
CURVE_COLOUR, STALE_COLOUR = (0.0, 0.45, 0.70), (0.7, 0.7, 0.7)
# A line's column in the curve's table, which is its field in a `CurvePoint`.
LINES = ("survival", "high", "low")


def _set_columns(node: Any, columns: Mapping[str, Sequence[Any]], texts: Sequence[str] = ()) -> None:
    table = vtk.vtkTable()
    for name, values in columns.items():
        if name in texts:
            column = vtk.vtkStringArray()
            for value in values:
                column.InsertNextValue(value)
        else:
            column = numpy_support.numpy_to_vtk(np.array(values, float), deep=True)
        column.SetName(name)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
    node.SetLocked(True)


def _linked_or_new(case: Case, role: str, class_name: str, name: str) -> Any:
    if not case.linked(role):
        case.link(role, case.scene.AddNewNodeByClass(class_name, name))
    return case.linked(role)


def put_features(case: Case, row: FeatureRow, basis: Basis) -> Any:
    """One row a feature. One that has no value is NaN, with the reason beside it."""
    node = _linked_or_new(case, "Features", "vtkMRMLTableNode", _("Radiomics"))
    notes = [row.reasons.get(name, "") for name in row.values]
    _set_columns(
        node, {"Feature": list(row.values), "Value": list(row.values.values()), "Note": notes}, ("Feature", "Note")
    )
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetAttribute(BASIS, f"{basis.scans} {basis.mask}")
    # A saved table keeps six digits.
    node.SetAttribute(VALUES, json.dumps(row.values))
    node.SetDescription(" ".join(row.warnings))
    return node


def features_hold(case: Case, basis: Basis) -> bool:
    node = case.linked("Features")
    return bool(node and node.GetAttribute(BASIS) == f"{basis.scans} {basis.mask}")


def feature_values(case: Case) -> dict[str, float | None]:
    node = case.linked("Features")
    assert node
    return json.loads(node.GetAttribute(VALUES))


def survival_chart(case: Case) -> Any:
    """The case's chart, which `mark` keeps true from then on."""
    chart = _linked_or_new(case, "Chart", "vtkMRMLPlotChartNode", _("Predicted survival"))
    table = _linked_or_new(case, "Curve", "vtkMRMLTableNode", _("Predicted survival curve"))
    titles = (_("Predicted survival"), _("95% interval, upper"), _("95% interval, lower"))
    _set_curve(table, None)
    for column, title in zip(LINES, titles, strict=True):
        series = _linked_or_new(case, f"Series.{column}", "vtkMRMLPlotSeriesNode", title)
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
        _set_columns(table, columns)
        table.SetAttribute(BASIS, key)


def mark(case: Case, shown: Result | None, current: bool, features_current: bool) -> None:
    """Bring the case's table and chart, where it has them, into line with its state."""
    suffix = " " + _("(out of date)")
    if node := case.linked("Features"):
        node.SetName(node.GetName().removesuffix(suffix) + ("" if features_current else suffix))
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
