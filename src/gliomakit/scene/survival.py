"""The console's blocking calls for prognosis."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gliomakit.core.progress import Progress, silent
from gliomakit.core.results import Result, Score, Survival
from gliomakit.scene import cohort_survival
from gliomakit.scene.logic import AnyPath, CaseLogic
from gliomakit.scene.survival_chart import scoring, survival_chart


class SurvivalLogic(CaseLogic):
    def _current(self) -> Result:
        return self.result() or self.predict()

    def survival(self) -> Survival | None:
        """The case's prognosis, predicted again first if need be. None where there is no tumour."""
        return self._current().survival

    def score(self) -> Score | None:
        """The deep prognosis score, with its risk group and what it is read against."""
        opinion = scoring(self._current())
        return opinion.score if opinion else None

    def nomogram(self) -> dict[str, Any] | None:
        """The patient's points, as `core.nomogram` lays them out and draws them."""
        return self._current().nomogram

    def plot(self, which: str = "survival") -> Any:
        """A chart node that follows later predictions.

        `survival` is the predicted curve with its interval, `groups` the curve by the DPS beside the Kaplan-Meier
        curves of the risk groups, and `score` the DPS against those of the training patients.
        """
        chart = survival_chart(self.session.case, which)
        self.session.check()
        return chart

    def evaluateCohort(
        self,
        cohort: AnyPath | None = None,
        *,
        model: AnyPath = "volumetric",
        endpoint: str = "os",
        reading: Mapping[str, Any] | None = None,
        progress: Progress = silent,
    ) -> dict[str, Any]:
        """The survival part of `glioma evaluate`. Without a cohort, that of the model's own validation.

        `endpoint` is `os` or `pfs`, and `reading` holds the fields of `ReadOptions`. Returns `summary`, `kaplan_meier`
        and `landmarks` as in metrics.json, and `title`, `rows` and `warnings` in words. The case is left as it is.
        """
        table = None if cohort is None else Path(cohort)
        return self.session.wait(
            cohort_survival.evaluate(self.session, table, model, endpoint, reading or {}), progress
        )

    def cohortPlot(self, which: str = "kaplan_meier") -> Any:
        """A chart node of the last evaluation: `kaplan_meier`, `roc` or `calibration`."""
        return cohort_survival.cohort_chart(self.session.case, which)

    def biology(
        self,
        scores: AnyPath,
        out: AnyPath,
        *,
        options: Mapping[str, Any] | None = None,
        progress: Progress = silent,
        **files: AnyPath | None,
    ) -> dict[str, Any]:
        """Compare the risk groups' omics into the folder `out`, as `glioma biology` does.

        `files` and `options` are named as that command's options, such as `rna` and `gene_sets`. Returns the paths
        `report` and `tables`, what `ran` and was `not_run`, `findings` and `notes`.
        """
        given = {name: Path(file) for name, file in files.items() if file is not None}
        arguments = {"scores": Path(scores), "out": Path(out), "files": given, "options": dict(options or {})}
        return self.session.wait(self.session.start("biology.run", arguments), progress)
