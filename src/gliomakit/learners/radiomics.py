"""The `radiomics` recipe: a ridge regression on every feature."""

from dataclasses import dataclass

from gliomakit.learners.estimators.interface import Fit, Sample
from gliomakit.learners.estimators.ridge import Ridge
from gliomakit.learners.tabular.settings import Learner


@dataclass(frozen=True)
class Radiomics(Learner):
    RECIPE = "radiomics"
    DESCRIPTION = "Markers by ridge logistic regression on radiomic features."
    EXTRACTION = "standard"

    def fit(self, sample: Sample) -> Fit:
        return Ridge().fit(sample)
