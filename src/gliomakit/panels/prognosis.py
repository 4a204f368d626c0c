"""Glioma Survival's parts: the prognosis, the nomogram, and a model's survival metrics on a cohort."""

import functools
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from gliomakit.core import model_results, summary
from gliomakit.core.nomogram import NO_NOMOGRAM, nomogram_rows, nomogram_svg
from gliomakit.core.results import NomogramResult, Result
from gliomakit.panels.findings import Numbers, largest_volume
from gliomakit.panels.parts import HEADLINE, SMALL, Part, clear, fill_form, label, set_font, show_text
from gliomakit.panels.status import Status
from gliomakit.panels.views import chart_steps
from gliomakit.scene import cohort_survival
from gliomakit.scene.cohort_survival import group_title
from gliomakit.scene.session import State
from gliomakit.scene.survival_chart import scoring

ENLARGED_PIXELS = 1100
BUNDLED = ("default", "volumetric", "multitask", "nomogram")


class Prognosis(Numbers):
    form = "Prognosis"

    def fill(self, result: Result) -> None:
        ui, survival, prediction = self.ui, result.survival, scoring(result)
        set_font(ui.groupLabel, bold=True, scale=HEADLINE)
        for note in (ui.noteLabel, ui.scoreNoteLabel):
            set_font(note, scale=SMALL)
        group, *rows = summary.survival_rows(survival) if survival else [(_("No survival is predicted"),)]
        ui.groupLabel.text = ": ".join(group)
        fill_form(ui.survivalRows, [*rows, largest_volume(result)])
        show_text(ui.noteLabel, survival.note if survival else None)
        ui.scoreGroup.visible = prediction is not None
        if prediction and prediction.score:
            ui.scoreGroup.title = model_results.title(prediction).replace("&", "&&")
            fill_form(ui.scoreRows, model_results.score_rows(prediction.score))
            differs = survival and survival.group not in (None, prediction.score.group)
            why = _("The risk group above is another model's, with its own cut-off.") if differs else None
            show_text(ui.scoreNoteLabel, " ".join(filter(None, [prediction.score.note, why])))
        ui.plotButton.visible = bool(survival or prediction)


def endpoint_titles() -> dict[str, str]:
    return {"os": _("Overall survival"), "pfs": _("Progression-free survival")}


def picture(svg: str, width: int, ratio: float) -> Any:
    """Drawn anew at each size, so that its text stays sharp."""
    buffer = qt.QBuffer()
    buffer.setData(qt.QByteArray(svg.encode()))
    reader = qt.QImageReader(buffer, qt.QByteArray(b"svg"))
    size, pixels = reader.size(), round(width * ratio)
    reader.setScaledSize(qt.QSize(pixels, round(pixels * size.height() / size.width())))
    reader.setBackgroundColor(qt.QColor("white"))
    pixmap = qt.QPixmap.fromImage(reader.read())
    pixmap.setDevicePixelRatio(ratio)
    return pixmap


class _Resized(qt.QObject):
    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() == qt.QEvent.Resize:
            self.resized()
        return False


class Nomogram(Numbers):
    form = "Nomogram"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        ui = self.ui
        self._nomogram: NomogramResult | None = None
        self._drawn: tuple[str, int] | None = None
        self.window: Any = None
        set_font(ui.nomogramNoteLabel, scale=SMALL)
        # The picture follows the panel's width, and must not hold the panel at its own.
        ui.pictureLabel.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self._filter = _Resized()
        self._filter.resized = self._draw
        ui.pictureLabel.installEventFilter(self._filter)
        for endpoint, title in endpoint_titles().items():
            ui.endpointBox.addItem(title, endpoint)
        self.on(ui.endpointBox, "activated(int)", self._choose)
        self.on(ui.enlargeButton, "clicked()", self._enlarge)

    def _choose(self, index: int) -> None:
        self.case.node.SetParameter("NomogramEndpoint", self.ui.endpointBox.itemData(index))
        self._draw()

    def update(self) -> None:
        if self.window and (self.session.state is not State.CURRENT or self.session.shown != self._shown):
            self.window.close()
        super().update()

    def fill(self, result: Result) -> None:
        ui, nomogram = self.ui, result.nomogram
        self._nomogram = nomogram
        self.widget.visible = result.survival is not None or nomogram is not None
        ui.nomogramRow.visible = ui.pictureLabel.visible = nomogram is not None
        fill_form(ui.points, nomogram_rows(nomogram))
        show_text(ui.nomogramNoteLabel, nomogram["note"] if nomogram else NO_NOMOGRAM)
        self._draw()

    def _svg(self) -> str:
        assert self._nomogram
        box, offered = self.ui.endpointBox, list(self._nomogram["endpoints"])
        chosen = self.case.node.GetParameter("NomogramEndpoint")
        box.currentIndex, box.enabled = box.findData(chosen if chosen in offered else offered[0]), len(offered) > 1
        return nomogram_svg(self._nomogram, box.currentData)

    def _draw(self) -> None:
        shown = self.ui.pictureLabel
        if self._nomogram and (wanted := (self._svg(), shown.width)) != self._drawn:
            self._drawn = wanted
            shown.setPixmap(picture(*wanted, shown.devicePixelRatioF()))

    def _enlarge(self) -> None:
        """A still picture, which is closed as soon as it is out of date."""
        if not self.window:
            self.window = qt.QLabel(slicer.util.mainWindow())
            self.window.setWindowFlags(qt.Qt.Tool)
            self.window.windowTitle = _("Nomogram")
        self.window.setPixmap(picture(self._svg(), ENLARGED_PIXELS, self.window.devicePixelRatioF()))
        self.window.adjustSize()
        self.window.show()

    def cleanup(self) -> None:
        super().cleanup()
        self.ui.pictureLabel.removeEventFilter(self._filter)
        if self.window:
            self.window.deleteLater()


class CohortSurvival(Part):
    form = "CohortSurvival"

    def __init__(self, parent: Any, status: Status) -> None:
        super().__init__(parent)
        ui, self.status = self.ui, status
        self._shown = ""
        set_font(ui.cohortTitleLabel, bold=True)
        set_font(ui.cohortNoteLabel, scale=SMALL)
        ui.cohortEdit.filters = ctk.ctkPathLineEdit.Files
        ui.cohortResults.visible = False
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
        ui.evaluateButton.enabled = not self.session.job
        if (text := self.case.node.GetParameter(cohort_survival.PARAMETER)) != self._shown:
            self._shown, metrics = text, cohort_survival.stored(self.case)
            ui.cohortResults.visible = metrics is not None
            if metrics:
                self._fill(metrics)

    def _fill(self, metrics: dict[str, Any]) -> None:
        ui, curves = self.ui, metrics["kaplan_meier"]
        ui.cohortTitleLabel.text = metrics["title"]
        fill_form(ui.cohortRows, metrics["rows"])
        show_text(ui.cohortNoteLabel, " ".join(metrics["warnings"]))
        grid, ui.cohortPlotButton.visible = clear(ui.atRisk), bool(curves)
        if not curves:
            return
        rows = [[_("At risk at month"), *(f"{months:g}" for months in curves["at_risk_months"])]]
        rows += [[group_title(name), *map(str, curve["at_risk"])] for name, curve in curves["groups"].items()]
        for line, row in enumerate(rows):
            for column, cell in enumerate(row):
                side = qt.Qt.AlignRight if column else qt.Qt.AlignLeft
                grid.addWidget(label(cell, bold=line == 0, scale=SMALL), line, column, side)
