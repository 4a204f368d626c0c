"""The choice of further models, beside the bundled ones."""

from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from gliomakit.core.messages import CheckModels
from gliomakit.panels.parts import SMALL, Part, clear, label, set_font
from gliomakit.panels.status import Status
from gliomakit.scene.logic import model_names


class Models(Part):
    form = "Models"

    def __init__(self, parent: Any, status: Status) -> None:
        super().__init__(parent)
        ui, self.status = self.ui, status
        self._listed: list[str] | None = None
        self.fold(ui.modelsButton, ui.modelsBox)
        set_font(ui.modelsLabel, scale=SMALL)
        ui.modelsLabel.text = _(
            "A network or learner takes over the markers that it is validated for, and follows your edits. "
            "A segmenter draws the next run's mask. The choice stays from case to case."
        )
        self.on(ui.addButton, "clicked()", self._ask)

    def _ask(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Model folder"), slicer.app.defaultScenePath):
            self.add(folder)

    def add(self, model: str | Path) -> None:
        """The worker looks at it first, so that a wrong folder is refused now and not in the next run."""
        models = list(dict.fromkeys([*self.case.facts.models, *model_names([model])]))
        self.status.run(lambda: self.session.start(CheckModels(models), lambda answer: self._set(models)))

    def _set(self, models: list[str]) -> None:
        self.case.set_facts(models=models)

    def update(self) -> None:
        models = self.case.facts.models
        if models == self._listed:
            return
        self._listed, grid = models, clear(self.ui.chosen)
        self.ui.modelsButton.text = _("Further models") + (f" ({len(models)})" if models else "")
        for number, model in enumerate(models):
            name, button = label(Path(model).name), qt.QPushButton(_("Remove"))
            name.toolTip = model
            button.connect("clicked(bool)", lambda _on, gone=model: self._set([m for m in models if m != gone]))
            grid.addWidget(name, number, 0)
            grid.addWidget(button, number, 1)
        grid.setColumnStretch(0, 1)
