"""Cox regression with Efron's ties, its tests, and the baseline hazard with what its standard error needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.stats.inference import ChiSquare
from gliomakit.stats.kaplan_meier import kaplan_meier
from gliomakit.stats.newton import Fit, maximise


@dataclass(frozen=True, eq=False)
class Baseline:
    """Running sums at each time of death, for covariates of zero.

    For covariates x, the cumulative hazard is `hazard * exp(x @ beta)`. Its variance, over `exp(2 * x @ beta)`, is
    `variance + q @ covariance @ q`, with `q = hazard * x - drift` (Tsiatis 1981).
    """

    times: np.ndarray
    hazard: np.ndarray
    variance: np.ndarray
    drift: np.ndarray


class RiskSets:
    """From the last patient to the first, so that running sums are sums over those at risk."""

    def __init__(self, x: np.ndarray, time: np.ndarray, event: np.ndarray) -> None:
        order = np.argsort(-time, kind="stable")
        self.x, time, self.died = x[order], time[order], np.asarray(event, bool)[order]
        self.times = time[self.died]
        self.last_at_risk = np.searchsorted(-time, -self.times, "right") - 1
        _, first, self.tie, size = np.unique(-self.times, return_index=True, return_inverse=True, return_counts=True)
        self.first = first
        self.gone = (np.arange(len(self.times)) - first[self.tie]) / size[self.tie]

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each death, the sum of each column over the patients at risk."""
        tied = np.add.reduceat(values[self.died], self.first)[self.tie]
        return np.cumsum(values, axis=0)[self.last_at_risk] - self.gone[:, None] * tied

    def moments(self, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each death, the weight at risk and the mean covariates."""
        sums = self.total(np.column_stack([weight, weight[:, None] * self.x]))
        return sums[:, 0], sums[:, 1:] / sums[:, :1]

    def likelihood(self, beta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        linear = self.x @ beta
        linear -= linear.max()
        weight = np.exp(linear)
        at_risk, mean = self.moments(weight)
        information = self.information(weight, at_risk, mean, np.ones(len(mean)))
        return float((linear[self.died] - np.log(at_risk)).sum()), (self.x[self.died] - mean).sum(axis=0), information

    def information(self, weight: np.ndarray, at_risk: np.ndarray, mean: np.ndarray, factor: np.ndarray) -> np.ndarray:
        """The covariance of the covariates at risk, times `factor`, summed over the deaths."""
        # Each patient's expected deaths give the second moments without a matrix for every death.
        return (self.x.T * (weight * self._exposure(factor / at_risk))) @ self.x - (mean.T * factor) @ mean

    def log_likelihood(self, beta: np.ndarray) -> float:
        linear = self.x @ beta
        linear -= linear.max()
        return float((linear[self.died] - np.log(self.total(np.exp(linear)[:, None])[:, 0])).sum())

    def residuals(self, linear: np.ndarray) -> np.ndarray:
        """Each patient's observed less expected deaths. Times a column, they give the likelihood's gradient."""
        weight = np.exp(linear - linear.max())
        return self.died - weight * self._exposure(1 / self.total(weight[:, None])[:, 0])

    def _exposure(self, steps: np.ndarray) -> np.ndarray:
        """For each patient, the sum of `steps` over the deaths at which they were at risk."""
        exposure = np.cumsum(np.bincount(self.last_at_risk, steps, len(self.x))[::-1])[::-1].copy()
        exposure[self.died] -= np.bincount(self.tie, steps * self.gone)[self.tie]
        return exposure


def fit_cox(x: np.ndarray, time: np.ndarray, event: np.ndarray, *, ridge: float | np.ndarray = 0.0) -> Fit:
    if not np.any(event):
        raise GliomaError("Cox regression needs at least one event.")
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return maximise(RiskSets(x - x.mean(axis=0), time, event).likelihood, np.full(x.shape[1], ridge))


def baseline_hazard(x: np.ndarray, time: np.ndarray, event: np.ndarray, beta: np.ndarray) -> Baseline:
    """As R's `survfit` does after `coxph`."""
    sets = RiskSets(x, time, event)
    at_risk, mean = sets.moments(np.exp(sets.x @ beta))

    def running(steps: np.ndarray) -> np.ndarray:
        return np.cumsum(np.add.reduceat(steps, sets.first)[::-1], axis=0)

    times = sets.times[sets.first][::-1]
    return Baseline(times, running(1 / at_risk), running(1 / at_risk**2), running(mean / at_risk[:, None]))


def wald_test(fit: Fit, columns: Sequence[int]) -> ChiSquare:
    """That the coefficients of one term, such as the levels of a category, are all zero."""
    return ChiSquare.of(fit.coefficients[list(columns)], fit.covariance[np.ix_(columns, columns)])


def proportional_hazards(
    x: np.ndarray, time: np.ndarray, event: np.ndarray, beta: np.ndarray, terms: Sequence[Sequence[int]]
) -> list[ChiSquare]:
    """For the columns of each term, the score test that their effect drifts with time, as R's `cox.zph` gives it."""
    sets = RiskSets(x - x.mean(axis=0), time, event)
    weight = np.exp(sets.x @ beta)
    at_risk, mean = sets.moments(weight)
    clock = 1 - kaplan_meier(time, event).before(sets.times)
    clock -= clock.mean()
    score = clock @ (sets.x[sets.died] - mean)
    own, shared, drifting = (sets.information(weight, at_risk, mean, clock**power) for power in range(3))
    covariance = drifting - shared @ np.linalg.pinv(own, hermitian=True) @ shared
    return [ChiSquare.of(score[list(columns)], covariance[np.ix_(columns, columns)]) for columns in terms]
