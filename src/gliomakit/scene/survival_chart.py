"""The prognosis as plot nodes, which say so themselves when they are out of date."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gliomakit.core.errors import require_choice
from gliomakit.core.results import CurvePoint, ModelResult, Result, Score, Survival
from gliomakit.scene import plots
from gliomakit.scene.case import Case
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import dated
from gliomakit.scene.plots import BLACK, BLUE, GREY, GROUP_COLOURS, Chart, Line
from gliomakit.scene.tables import linked_or_new

# A line's column in the curve's table, which is its field in a `CurvePoint`.
LINES = ("survival", "high", "low")
# Each chart's role in the parameter node.
CHARTS = {"survival": "Chart", "groups": "GroupsChart", "score": "ScoreChart"}
BINS = 14


def scoring(result: Result | None) -> ModelResult | None:
    """The model's prediction whose DPS is the result's."""
    scored = [prediction for prediction in result.opinions if prediction.score] if result else []
    dps = result.survival.dps if result and result.survival else None
    matching = [prediction for prediction in scored if prediction.score and prediction.score.value == dps]
    return next(iter(matching or scored), None)


def survival_chart(case: Case, which: str = "survival") -> Any:
    """One of the case's `CHARTS`, which `mark` keeps true from then on."""
    names = {"survival": _("Predicted survival"), "groups": _("Survival by DPS group"), "score": _("DPS")}
    chart = plots.chart_node(case, CHARTS[require_choice("plot", which, CHARTS)], names[which])
    if which == "survival":
        table = linked_or_new(case, "Curve", "vtkMRMLTableNode", _("Predicted survival curve"))
        titles = (_("Predicted survival"), _("95% interval, upper"), _("95% interval, lower"))
        if not table.GetNumberOfColumns():
            _set_curve(table, None)
        for column, title in zip(LINES, titles, strict=True):
            line = Line(title, (), (), BLUE, 3 if column == "survival" else 1.5, column != "survival")
            plots.series_node(case, f"Series.{column}", chart, table, ("months", column), line)
        chart.SetXAxisTitle(_("Months"))
        chart.SetYAxisTitle(_("Probability of being alive"))
        chart.SetYAxisRange(0, 1)
    return chart


def mark(case: Case, shown: Result | None, current: bool) -> None:
    """Bring the case's charts, if it has any, into line with its state. The session calls it after every change."""
    prediction = scoring(shown)
    for which, build in (("groups", _groups), ("score", _distribution)):
        if case.linked(CHARTS[which]):
            chart = build(prediction.score) if prediction and prediction.score else Chart(_("No prediction"))
            if chart.lines and not current:
                # Only the patient's line is black. The training patients' still hold.
                lines = [replace(line, colour=GREY) if line.colour == BLACK else line for line in chart.lines]
                chart = replace(chart, title=dated(chart.title, current), lines=lines)
            plots.draw(case, CHARTS[which], chart)

    node, table = case.linked(CHARTS["survival"]), case.linked("Curve")
    if not (node and table):
        return
    survival = shown.survival if shown else None
    if not survival and node.GetNumberOfPlotSeriesNodes():
        node.RemoveAllPlotSeriesNodeIDs()  # VTK logs an error for a line that has lost its points.
    _set_curve(table, survival)
    node.SetTitle(dated(_("Predicted survival"), current) if survival else _("No prediction"))
    if survival:
        node.SetXAxisRange(0, survival.curve[-1].months)
    for column in LINES:
        if series := case.linked(f"Series.{column}"):
            series.SetColor(*(BLUE if current else GREY))
            if survival and not node.HasPlotSeriesNodeID(series.GetID()):
                node.AddAndObservePlotSeriesNodeID(series.GetID())


def _set_curve(table: Any, survival: Survival | None) -> None:
    points = survival.curve if survival else []
    plots.put_columns(table, {name: [getattr(point, name) for point in points] for name in ("months", *LINES)})


def _xy(curve: Sequence[CurvePoint]) -> tuple[list[float], list[float]]:
    return [point.months for point in curve], [point.survival for point in curve]


def _groups(score: Score) -> Chart:
    titles = {"low": _("Low DPS"), "high": _("High DPS")}
    lines = [
        Line(titles[group], *plots.steps(*_xy(score.group_curves[group])), colour)
        for group, colour in GROUP_COLOURS.items()
        if score.group_curves.get(group)
    ]
    if score.curve:
        lines.append(Line(_("This patient"), *_xy(score.curve), BLACK, 3))
    months = max((line.x[-1] for line in lines), default=1)
    return Chart(_("Survival by DPS"), _("Months"), _("Probability of being alive"), lines, (0, months))


def _distribution(score: Score) -> Chart:
    edges = np.linspace(score.training[0], score.training[-1], BINS + 1)
    shares = np.diff(np.interp(edges, score.training, np.linspace(0, 100, len(score.training))))
    # The legend lies above the bars.
    top = 1.5 * max(float(shares.max()), 1)
    x, y = plots.steps([edges[0], *edges.tolist()], [0, *shares.tolist(), 0])
    lines = [
        Line(_("Training patients"), x, y, BLUE),
        Line(_("Cut-off"), [score.cut_off] * 2, [0, top], GROUP_COLOURS["high"], 1.5, True),
        Line(_("This patient"), [score.value] * 2, [0, top], BLACK, 3),
    ]
    low, high = min(score.training[0], score.value), max(score.training[-1], score.value)
    margin = 0.05 * (high - low) or 1
    span = (low - margin, high + margin)
    return Chart(_("Deep prognosis score"), _("DPS (log hazard)"), _("% of patients"), lines, span, (0, top))
