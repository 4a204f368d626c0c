"""A fitted Cox model, and the survival curve of a patient whose covariates are uncertain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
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
        last_month = int(min(np.sort(months)[-FEWEST_AT_RISK], LONGEST_MONTHS))
        baseline = _monthly_baseline(x - centre, months, died, fit.coefficients, last_month)
        return cls(centre, fit.coefficients, fit.covariance, *baseline)

    def of_stratum(self, x: np.ndarray, days: np.ndarray, died: np.ndarray) -> Self:
        """The same hazard ratios, with the baseline of these patients alone."""
        months, last_month = days / DAYS_PER_MONTH, len(self.baseline) - 1
        baseline, variance, drift = _monthly_baseline(x - self.centre, months, died, self.coefficients, last_month)
        return replace(self, baseline=baseline, variance=variance, drift=drift)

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
        """The mean of the curves of one patient's possible covariates, with a pointwise 95% interval."""
        return mixed_curve([(self, x, shares)])


def _monthly_baseline(
    x: np.ndarray, months: np.ndarray, died: np.ndarray, coefficients: np.ndarray, last_month: int
) -> list[np.ndarray]:
    steps, grid = baseline_hazard(x, months, died, coefficients), np.arange(last_month + 1)
    index = np.searchsorted(steps.times, grid, "right") * (grid > 0)
    return [np.insert(sums, 0, 0, axis=0)[index] for sums in (steps.hazard, steps.variance, steps.drift)]


def mixed_curve(strata: Sequence[tuple[Hazard, np.ndarray, np.ndarray]]) -> list[CurvePoint]:
    """One patient's curve, from the hazard of each stratum, their possible covariates in it, and the share of each.

    The interval is by the delta method on the log-log scale. It never rises, so a median can be read from it.
    """
    first = strata[0][0]
    alive, variance, gradient = np.zeros_like(first.baseline), np.zeros_like(first.baseline), np.zeros_like(first.drift)
    for hazard, x, shares in strata:
        ratio = np.exp(hazard.risk(x))
        each = shares * np.exp(-np.outer(hazard.baseline, ratio))
        pull = (each * ratio).sum(axis=1)
        alive += each.sum(axis=1)
        variance += pull**2 * hazard.variance
        gradient += hazard.baseline[:, None] * ((each * ratio) @ (x - hazard.centre)) - pull[:, None] * hazard.drift
    alive = np.clip(alive, 1e-12, 1 - 1e-12)
    variance += np.einsum("ti,ij,tj->t", gradient, first.covariance, gradient)
    spread = np.exp(np.minimum(Z_95 * np.sqrt(variance) / (alive * -np.log(alive)), 20))
    low, high = np.minimum.accumulate(alive**spread), np.maximum.accumulate((alive ** (1 / spread))[::-1])[::-1]
    return [CurvePoint(float(month), *point) for month, point in enumerate(np.c_[alive, low, high].round(5).tolist())]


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
