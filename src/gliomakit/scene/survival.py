"""The console's blocking calls for prognosis."""

from typing import Any

from gliomakit.core.results import Survival
from gliomakit.scene.logic import CaseLogic
from gliomakit.scene.survival_chart import survival_chart


class SurvivalLogic(CaseLogic):
    def survival(self) -> Survival | None:
        """The case's prognosis, predicted again first if need be. None where there is no tumour."""
        return (self.result() or self.predict()).survival

    def plot(self) -> Any:
        """The chart node of the survival curve and its interval. It follows later predictions."""
        chart = survival_chart(self.session.case)
        self.session.check()
        return chart
