"""A fitted Cox model, and the survival curve of a patient whose covariates are uncertain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.results import CurvePoint, Survival
from gliomakit.genotype.joint import Joint
from gliomakit.stats.cox import baseline_hazard, fit_cox
from gliomakit.stats.inference import Z_95
from gliomakit.survival.time import DAYS_PER_MONTH, LANDMARK_MONTHS

LONGEST_MONTHS = 120
# The curve ends where fewer training patients than this were still followed.
FEWEST_AT_RISK = 10


@dataclass(frozen=True, eq=False)
class Hazard:
    """The last three fields are those of `stats.cox.Baseline` at each whole month, so no patient's time is kept."""

    centre: np.ndarray
    coefficients: np.ndarray
    covariance: np.ndarray
    baseline: np.ndarray
    variance: np.ndarray
    drift: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, days: np.ndarray, died: np.ndarray, ridge: float = 0.0) -> Self:
        months, centre = days / DAYS_PER_MONTH, x.mean(axis=0)
        if (months >= 1).sum() < FEWEST_AT_RISK:
            raise GliomaError(f"fewer than {FEWEST_AT_RISK} patients were followed for a month: check the unit of time")
        fit = fit_cox(x, months, died, ridge=ridge)
        steps = baseline_hazard(x - centre, months, died, fit.coefficients)
        grid = np.arange(int(min(np.sort(months)[-FEWEST_AT_RISK], LONGEST_MONTHS)) + 1)
        index = np.searchsorted(steps.times, grid, "right") * (grid > 0)
        monthly = (np.insert(sums, 0, 0, axis=0)[index] for sums in (steps.hazard, steps.variance, steps.drift))
        return cls(centre, fit.coefficients, fit.covariance, *monthly)

    @classmethod
    def unpack(cls, prefix: str, weights: Mapping[str, np.ndarray]) -> Self:
        return cls(*(weights[f"{prefix}.{part.name}"] for part in fields(cls)))

    def pack(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}.{part}": array for part, array in vars(self).items()}

    def risk(self, x: np.ndarray) -> np.ndarray:
        """The log hazard, against the average training patient. Covariates lie along the last axis."""
        return (x - self.centre) @ self.coefficients

    def alive(self, x: np.ndarray, shares: np.ndarray, month: int) -> np.ndarray:
        """For patients each of whom has a set of possible covariates, with these probabilities."""
        if month >= len(self.baseline):
            return np.full(len(x), np.nan)
        return (shares * np.exp(-self.baseline[month] * np.exp(self.risk(x)))).sum(axis=-1)

    def curve(self, x: np.ndarray, shares: np.ndarray) -> list[CurvePoint]:
        """The mean of the curves of one patient's possible covariates, with a pointwise 95% interval.

        The interval is by the delta method on the log-log scale. It never rises, so a median can be read from it.
        """
        ratio = np.exp(self.risk(x))
        each = shares * np.exp(-np.outer(self.baseline, ratio))
        alive, pull = np.clip(each.sum(axis=1), 1e-12, 1 - 1e-12), (each * ratio).sum(axis=1)
        gradient = self.baseline[:, None] * ((each * ratio) @ (x - self.centre)) - pull[:, None] * self.drift
        variance = pull**2 * self.variance + np.einsum("ti,ij,tj->t", gradient, self.covariance, gradient)
        spread = np.exp(np.minimum(Z_95 * np.sqrt(variance) / (alive * -np.log(alive)), 20))
        low, high = np.minimum.accumulate(alive**spread), np.maximum.accumulate((alive ** (1 / spread))[::-1])[::-1]
        return [
            CurvePoint(float(month), *point) for month, point in enumerate(np.c_[alive, low, high].round(5).tolist())
        ]


@dataclass(frozen=True, eq=False)
class Prognosis:
    """Patients under a hazard whose covariates are their `features` and then `markers`, which `joint` is over."""

    hazard: Hazard
    features: np.ndarray
    markers: Sequence[str]
    joint: Joint
    high_risk_over: float

    def _covariates(self) -> np.ndarray:
        """For each patient and each combination of markers."""
        columns = [*self.features.T[:, :, None], *(self.joint.states[marker] for marker in self.markers)]
        return np.stack([np.broadcast_to(column, self.joint.mass.shape) for column in columns], axis=-1)

    def scores(self) -> dict[str, np.ndarray]:
        covariates, shares = self._covariates(), self.joint.mass
        risk = (shares * self.hazard.risk(covariates)).sum(axis=1)
        alive = {f"alive_{months}": self.hazard.alive(covariates, shares, months) for months in LANDMARK_MONTHS}
        return {"risk": risk, "high_risk": risk > self.high_risk_over, **alive}

    def curve(self) -> tuple[float, list[CurvePoint]]:
        """The risk and the curve of the first patient."""
        # The hazard knows only a few markers, so most combinations share their covariates.
        covariates = self._covariates()[0]
        code = covariates[:, self.features.shape[1] :] @ 2.0 ** np.arange(len(self.markers))
        _, first, group = np.unique(code, return_index=True, return_inverse=True)
        covariates, shares = covariates[first], np.bincount(group, self.joint.mass[0])
        return float(shares @ self.hazard.risk(covariates)), self.hazard.curve(covariates, shares)


def survival_of(
    curve: list[CurvePoint], risk: float, group: Literal["low", "high"] | None, model: str, note: str | None
) -> Survival:
    """A patient's curve, with the times that are read from it."""
    median, low, high = (months_until(curve, 0.5, side) for side in ("survival", "low", "high"))
    quartiles = [months_until(curve, 0.75), months_until(curve, 0.25)]
    return Survival(risk, None, group, median, low, high, curve, model, note, quartiles)


def months_until(curve: list[CurvePoint], share: float, side: str = "survival") -> float | None:
    """When `side` of the curve falls to `share`. None where it ends above that."""
    for before, after in pairwise(curve):
        start, end = getattr(before, side), getattr(after, side)
        if end <= share < start:
            return round(before.months + (after.months - before.months) * (start - share) / (start - end), 2)
    return None
