"""The `cox` recipe: a signature of survival, by elastic-net Cox regression on radiomic or deep features."""

from dataclasses import asdict, dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SURVIVAL
from gliomakit.evaluation.wording import Section
from gliomakit.models.folder import Model
from gliomakit.predictors.base import Contents, FitResult, Task
from gliomakit.predictors.splits import stratified_folds
from gliomakit.predictors.table import Table, too_few_results
from gliomakit.predictors.tabular import reports
from gliomakit.predictors.tabular.arrays import regression
from gliomakit.predictors.tabular.model import FittedSignature
from gliomakit.predictors.tabular.reading import FeaturePredictor, FeatureSettings
from gliomakit.stats.elastic_net import cox_path, cross_validate, penalties_for
from gliomakit.survival.hazard import Hazard

# Ridge alone keeps every feature, and so gives no signature.
_LEAST_L1_RATIO = 0.05
# A faint prior, for cross-validated risks that are all alike.
_RIDGE = 0.01


@dataclass(frozen=True)
class Signature(FeatureSettings):
    EXTRACTION = "standard"

    # 1 is the LASSO. Less keeps more of the features that go together.
    l1_ratio: float = 1.0
    inner_folds: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _LEAST_L1_RATIO <= self.l1_ratio <= 1:
            raise GliomaError(f"The setting l1_ratio must be from {_LEAST_L1_RATIO} to 1, and is {self.l1_ratio}.")


class SignaturePredictor(FeaturePredictor[Signature]):
    description = "A risk score by elastic-net Cox regression on radiomic or deep features."
    learner = Signature
    fitted = FittedSignature
    outputs = (SURVIVAL,)
    takes = ("features", "target", "time")

    def fit(self, patients: Table, task: Task) -> FitResult:
        settings, model = self.config, self.prepare(patients, task)
        if SURVIVAL not in task.outputs or too_few_results(patients, SURVIVAL):
            return FitResult(model)
        x, days, died = model.prepared(patients), patients["os_days"], patients["os_event"] == 1
        # The matrices are so small that more threads only wait for each other.
        with threadpool_limits(1):
            penalties = penalties_for(x, days, died, settings.l1_ratio)
            fold = stratified_folds(died, settings.inner_folds, self.options.seed)
            # The first penalty keeps no feature. With at least one, validation can show that it ranks nobody.
            best, held_out = cross_validate(x, days, died, fold, penalties[1:], settings.l1_ratio)
            *_, beta = cox_path(x, days, died, penalties[: best + 2], settings.l1_ratio)
        kept = np.flatnonzero(beta)
        signature = regression("linear", np.r_[-x.mean(axis=0) @ beta, beta[kept]], kept)
        # The training patients' own risks would spread the curves too widely.
        hazard = Hazard.fit(held_out[:, None], days, died, _RIDGE)
        cut = float(np.median(signature.predict(x)))
        if task.fold is None:
            coefficients = dict(zip(model.names[kept].tolist(), beta[kept].round(6).tolist(), strict=True))
            self.notes_of_fit = {"penalty": float(penalties[best + 1]), "coefficients": coefficients}
        assert isinstance(model, FittedSignature)
        return FitResult(replace(model, models={SURVIVAL: signature}, hazard=hazard, high_risk_over=cut))

    def describe(self, contents: Contents) -> Contents:
        contents = super().describe(contents)
        settings = {"recipe": asdict(self.config), "fits": {SURVIVAL: self.notes_of_fit}} | contents.card.settings
        return replace(contents, card=replace(contents.card, settings=settings))

    @classmethod
    def report(cls, model: Model) -> Section:
        return reports.signature(model)
