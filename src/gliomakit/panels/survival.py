"""The prognosis on the screen."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from gliomakit.core import summary
from gliomakit.core.results import Result
from gliomakit.panels.findings import HEADLINE, SMALL, Numbers
from gliomakit.panels.parts import clear, label, set_font, show_text
from gliomakit.panels.views import LAYOUTS


class Prognosis(Numbers):
    form = "Prognosis"

    def fill(self, result: Result) -> None:
        ui, survival = self.ui, result.survival
        set_font(ui.groupLabel, bold=True, scale=HEADLINE)
        set_font(ui.noteLabel, scale=SMALL)
        group, *rows = summary.survival_rows(survival) if survival else [(_("No prediction"),)]
        ui.groupLabel.text = ": ".join(group)
        form = clear(ui.figures)
        for title, value in [*rows, summary.volume_rows(result)[0]]:
            form.addRow(label(f"{title}:"), label(value, wrap=True))
        show_text(ui.noteLabel, survival.note if survival else None)
        ui.plotButton.visible = survival is not None


def show_chart(chart: Any) -> None:
    if manager := slicer.app.layoutManager():
        manager.setLayout(LAYOUTS.SlicerLayoutFourUpPlotView)
        slicer.modules.plots.logic().ShowChartInLayout(chart)
