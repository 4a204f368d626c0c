"""A model's survival metrics on a cohort."""

import functools
from pathlib import Path
from typing import Any

import ctk
import qt
from slicer.i18n import tr as _

from gliomakit.panels.nomogram import endpoint_titles
from gliomakit.panels.parts import SMALL, Part, clear, enable, fill_form, label, set_font, show_text
from gliomakit.panels.status import Status
from gliomakit.panels.views import chart_steps
from gliomakit.scene import cohort_survival
from gliomakit.scene.cohort_survival import group_title

BUNDLED = ("default", "volumetric", "multitask", "nomogram")


class CohortSurvival(Part):
    form = "CohortSurvival"

    def __init__(self, parent: Any, status: Status) -> None:
        super().__init__(parent)
        ui, self.status = self.ui, status
        self._shown = ""
        set_font(ui.cohortTitleLabel, bold=True)
        set_font(ui.cohortNoteLabel, scale=SMALL)
        ui.cohortEdit.filters = ctk.ctkPathLineEdit.Files
        ui.cohortResults.visible = ui.cohortPlotButton.visible = False
        for name in BUNDLED:
            ui.modelBox.addItem(name, name)
        for endpoint, title in endpoint_titles().items():
            ui.cohortEndpointBox.addItem(title, endpoint)
        self.keep_path(ui.cohortEdit, "CohortTable")
        self.on(ui.modelBox, "activated(int)", lambda index: self._keep("Model", ui.modelBox.itemData(index)))
        self.on(ui.cohortEndpointBox, "activated(int)", lambda n: self._keep("Endpoint", list(endpoint_titles())[n]))
        self.on(ui.modelButton, "clicked()", self._ask_model)
        self.on(ui.evaluateButton, "clicked()", self._evaluate)
        self.on(ui.cohortPlotButton, "clicked()", self._plot)

    def _keep(self, name: str, value: str) -> None:
        self.case.node.SetParameter(f"Cohort{name}", value)

    def _kept(self, name: str) -> str:
        return self.case.node.GetParameter(f"Cohort{name}")

    def _ask_model(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("A model's folder")):
            self._keep("Model", folder)

    def _evaluate(self) -> None:
        ui, table = self.ui, self._kept("Table")
        arguments = (Path(table) if table else None, ui.modelBox.currentData, ui.cohortEndpointBox.currentData)
        self.status.run(lambda: cohort_survival.evaluate(self.session, *arguments, {}), self._evaluated)

    def _evaluated(self, metrics: dict[str, Any]) -> None:
        if metrics["kaplan_meier"]:
            self._plot()

    def _plot(self) -> None:
        chart = functools.partial(cohort_survival.cohort_chart, self.case)
        self.session.schedule("layout", chart_steps(self.case, list(cohort_survival.CHARTS), chart))

    def update(self) -> None:
        super().update()
        ui, model, table = self.ui, self._kept("Model") or BUNDLED[0], self._kept("Table")
        if ui.modelBox.findData(model) < 0:
            ui.modelBox.addItem(Path(model).name, model)
        ui.modelBox.currentIndex = ui.modelBox.findData(model)
        ui.cohortEndpointBox.currentIndex = ui.cohortEndpointBox.findData(self._kept("Endpoint") or "os")
        ui.evaluateButton.text = _("Evaluate") if table else _("Show the model's own validation")
        enable(ui.evaluateButton, self.busy)
        if (text := self.case.node.GetParameter(cohort_survival.PARAMETER)) != self._shown:
            self._shown, metrics = text, cohort_survival.stored(self.case)
            ui.cohortResults.visible = metrics is not None
            ui.cohortPlotButton.visible = bool(metrics and metrics["kaplan_meier"])
            if metrics:
                self._fill(metrics)

    def _fill(self, metrics: dict[str, Any]) -> None:
        ui, curves = self.ui, metrics["kaplan_meier"]
        ui.cohortTitleLabel.text = metrics["title"]
        fill_form(ui.cohortRows, metrics["rows"])
        show_text(ui.cohortNoteLabel, " ".join(metrics["warnings"]))
        grid = clear(ui.atRisk)
        if not curves:
            return
        rows = [[_("At risk at month"), *(f"{months:g}" for months in curves["at_risk_months"])]]
        rows += [[group_title(name), *map(str, curve["at_risk"])] for name, curve in curves["groups"].items()]
        for line, row in enumerate(rows):
            for column, cell in enumerate(row):
                side = qt.Qt.AlignRight if column else qt.Qt.AlignLeft
                grid.addWidget(label(cell, bold=line == 0, scale=SMALL), line, column, side)
