"""Slicer module: the prognosis of the case that Glioma Genotyper also shows, and survival in a cohort."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleLogic

# In a built extension the package lies beside this file.
if ((_source := Path(__file__).resolve().parents[1] / "src") / "gliomakit").is_dir() and str(_source) not in sys.path:
    sys.path.insert(0, str(_source))

from gliomakit.core.names import DISCLAIMER
from gliomakit.panels import application
from gliomakit.panels.cohort_survival import CohortSurvival
from gliomakit.panels.module import CaseWidget
from gliomakit.panels.nomogram import Nomogram
from gliomakit.panels.overlays import Overlays
from gliomakit.panels.survival import Prognosis, show_charts
from gliomakit.scene.survival import SurvivalLogic
from gliomakit.scene.survival_chart import charts_of


class GliomaSurvival(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Glioma Survival")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Neuroimaging")]
        parent.dependencies = ["Segmentations", "Plots"]
        parent.contributors = ["The GliomaKit contributors"]
        parent.helpText = _(
            "Predicts the risk group, deep prognosis score and survival curve of an adult with a diffuse glioma from "
            "pre-operative MRI, marks the patient on a nomogram, and checks a model's survival figures on a cohort. "
            "It shares its case with Glioma Genotyper, where the segmentation can be corrected."
        )
        parent.acknowledgementText = DISCLAIMER


class GliomaSurvivalWidget(CaseWidget):
    def setup(self) -> None:
        super().setup()
        self.logic = GliomaSurvivalLogic()
        self.prognosis = Prognosis(self.findings.ui.numbers)
        self.prognosis.on(self.prognosis.ui.plotButton, "clicked()", self.showCurve)
        self.overlays = Overlays(self.prognosis.ui.overlaySlot, outputs=("dps",))
        self.nomogram = Nomogram(self.findings.ui.numbers)
        self.cohort = CohortSurvival(self.ui.cohortSlot, self.status)
        self.parts += [self.prognosis, self.overlays, self.nomogram, self.cohort]

    def enter(self) -> None:
        super().enter()
        self.showCurve()

    def arrange(self) -> Iterator[None]:
        yield from super().arrange()
        for name in charts_of(self.session.shown):
            yield
            self.logic.plot(name)
        yield
        self.showCurve()

    def showCurve(self) -> None:
        if names := charts_of(self.session.shown):
            show_charts([self.logic.plot(name) for name in names])


class GliomaSurvivalLogic(SurvivalLogic, ScriptedLoadableModuleLogic):
    """Blocking calls that need no widget.

    >>> logic = GliomaSurvivalLogic()
    >>> logic.analyze(logic.loadDemo(), age=55).survival.median_months
    """

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        SurvivalLogic.__init__(self, application.session())
