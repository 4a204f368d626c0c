"""Glioma Survival's panel."""

from collections.abc import Iterator

from gliomakit.panels.charts import chart_steps
from gliomakit.panels.cohort_survival import CohortSurvival
from gliomakit.panels.frame import Panel
from gliomakit.panels.nomogram import Nomogram
from gliomakit.panels.overlays import Overlays
from gliomakit.panels.prognosis import Prognosis
from gliomakit.scene.survival_chart import charts_of


class SurvivalPanel(Panel):
    def build(self) -> Iterator[None]:
        yield from super().build()
        self.prognosis = self.add(Prognosis(self.findings.ui.numbers))
        self.prognosis.on(self.prognosis.ui.plotButton, "clicked()", self.showCurves)
        self.overlays = self.add(Overlays(self.prognosis.ui.overlaySlot, outputs=("dps",)))
        self.nomogram = self.add(Nomogram(self.findings.ui.numbers))
        self.cohort = self.add(CohortSurvival(self.ui.cohortSlot, self.status))

    def enter(self) -> None:
        super().enter()
        self.showCurves()

    def arrange(self) -> Iterator[None]:
        yield from super().arrange()
        self.showCurves()

    def showCurves(self) -> None:
        session = self.session
        session.turns.start("layout", chart_steps(session.case, charts_of(session.shown), self.logic.plot))
