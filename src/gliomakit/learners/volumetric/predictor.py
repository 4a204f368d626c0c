"""One variant of the model, fitted: from inputs to the joint distribution, calls and risk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from gliomakit.genotype.calls import Band, make_calls
from gliomakit.genotype.joint import Joint, States, build_joint, predicted_parents
from gliomakit.learners.columns import Columns
from gliomakit.learners.doubts import doubts
from gliomakit.learners.volumetric.features import features
from gliomakit.stats.logistic import expit
from gliomakit.survival.hazard import Hazard
from gliomakit.survival.time import LANDMARK_MONTHS


@dataclass(frozen=True, eq=False)
class Predictor:
    """A marker's coefficients are its intercept, then those of the features, then those of its parents.

    The hazard's covariates are the features, then `hazard_markers`.
    """

    inputs: Sequence[str]
    ranges: Mapping[str, Sequence[float]]
    centre: np.ndarray
    scale: np.ndarray
    markers: Mapping[str, np.ndarray] = field(default_factory=dict)
    bands: Mapping[str, Band] = field(default_factory=dict)
    hazard: Hazard | None = None
    hazard_markers: Sequence[str] = ()
    risk_cut: float = 0.0

    def standardised(self, columns: Columns) -> np.ndarray:
        return (features(columns, self.inputs) - self.centre) / self.scale

    def joint(self, x: np.ndarray, others: Sequence[str] = ()) -> Joint:
        predicted = {marker: partial(self._conditional, marker, x) for marker in self.markers}
        return build_joint(len(x), predicted, [*self.hazard_markers, *others])

    def _conditional(self, marker: str, x: np.ndarray, states: States) -> np.ndarray:
        beta, parents = self.markers[marker], predicted_parents(marker, list(self.markers))
        own, inherited = np.split(beta[1:], [x.shape[1]])
        return expit(beta[0] + (x @ own)[:, None] + sum(b * states[p] for b, p in zip(inherited, parents, strict=True)))

    def calls(self, joint: Joint) -> dict[str, np.ndarray]:
        probabilities = {marker: joint.probability(marker) for marker in self.bands}
        return make_calls(self.bands, probabilities, mutant=joint.probability("idh") == 1)

    def covariates(self, x: np.ndarray, joint: Joint) -> np.ndarray:
        """The hazard's, for each patient and each combination of markers."""
        columns = [*x.T[:, :, None], *(joint.states[marker] for marker in self.hazard_markers)]
        return np.stack([np.broadcast_to(column, joint.mass.shape) for column in columns], axis=-1)

    def doubts(self, columns: Columns) -> list[str]:
        return doubts(self.ranges, columns)

    def score(self, columns: Columns) -> dict[str, np.ndarray]:
        """The columns that `evaluation.metrics.summarise` reads, from the inputs alone."""
        x = self.standardised(columns)
        joint, doubted = self.joint(x), np.array(self.doubts(columns)) != ""
        scores = {f"pred_{marker}": joint.probability(marker) for marker in self.markers}
        scores |= {f"call_{marker}": np.where(doubted, np.nan, calls) for marker, calls in self.calls(joint).items()}
        if self.hazard:
            covariates = self.covariates(x, joint)
            scores["risk"] = (joint.mass * self.hazard.risk(covariates)).sum(axis=1)
            scores["high_risk"] = np.where(doubted, np.nan, scores["risk"] > self.risk_cut)
            scores |= {f"alive_{m}": self.hazard.alive(covariates, joint.mass, m) for m in LANDMARK_MONTHS}
        return scores
