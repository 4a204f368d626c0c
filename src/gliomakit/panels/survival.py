"""The prognosis on the screen."""

from collections.abc import Iterable, Sequence
from typing import Any

import slicer
from slicer.i18n import tr as _

from gliomakit.core import opinions, summary
from gliomakit.core.results import Result
from gliomakit.panels.findings import HEADLINE, SMALL, Numbers
from gliomakit.panels.parts import clear, label, set_font, show_text
from gliomakit.scene.survival_chart import scoring

LAYOUTS = slicer.vtkMRMLLayoutNode


class Prognosis(Numbers):
    form = "Prognosis"

    def fill(self, result: Result) -> None:
        ui, survival, opinion = self.ui, result.survival, scoring(result)
        set_font(ui.groupLabel, bold=True, scale=HEADLINE)
        for note in (ui.noteLabel, ui.scoreNoteLabel):
            set_font(note, scale=SMALL)
        group, *rows = summary.survival_rows(survival) if survival else [(_("No prediction"),)]
        ui.groupLabel.text = ": ".join(group)
        fill_form(ui.figures, [*rows, summary.volume_rows(result)[0]])
        show_text(ui.noteLabel, survival.note if survival else None)
        ui.scoreGroup.visible = opinion is not None
        if opinion and opinion.score:
            ui.scoreGroup.title = opinions.title(opinion).replace("&", "&&")
            fill_form(ui.scoreFigures, opinions.score_rows(opinion.score))
            show_text(ui.scoreNoteLabel, opinion.score.note)
        ui.plotButton.visible = bool(survival or opinion)


def fill_form(container: Any, rows: Iterable[Sequence[str]]) -> None:
    form = clear(container)
    for title, value in rows:
        form.addRow(label(f"{title}:"), label(value, wrap=True))


def show_charts(charts: Sequence[Any]) -> None:
    """One chart beside the three slice views, or three above them."""
    if not (manager := slicer.app.layoutManager()):
        return
    layout = LAYOUTS.SlicerLayoutThreeOverThreePlotView if charts[1:] else LAYOUTS.SlicerLayoutFourUpPlotView
    manager.setLayout(layout)
    for number, chart in enumerate(charts, 1):
        view = slicer.mrmlScene.GetSingletonNode(f"PlotView{number}", "vtkMRMLPlotViewNode")
        view.SetPlotChartNodeID(chart.GetID())
