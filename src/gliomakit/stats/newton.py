"""Newton's method for the concave likelihoods of logistic and Cox regression."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.stats.inference import Z_95

# Coefficients to the log likelihood, its gradient and the information matrix.
Likelihood = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]

_STEPS = 100
_TOLERANCE = 1e-8
_RIDGE_UPDATES = 3
_USUAL_SQUARE = 0.1


@dataclass(frozen=True, eq=False)
class Fit:
    coefficients: np.ndarray
    covariance: np.ndarray
    log_likelihood: float

    @property
    def se(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))

    def with_interval(self, index: int) -> np.ndarray:
        """A coefficient, and the ends of Wald's 95% interval."""
        return self.coefficients[index] + Z_95 * self.se[index] * np.array([0, -1, 1])


def maximise(likelihood: Likelihood, ridge: np.ndarray) -> Fit:
    """`ridge` is the precision of a normal prior around zero on each coefficient."""
    best, height = np.zeros(len(ridge)), -np.inf
    step = np.zeros(len(ridge))
    for _ in range(_STEPS):
        trial = best + step
        value, gradient, information = likelihood(trial)
        penalised = value - ridge @ trial**2 / 2
        if not penalised >= height - _TOLERANCE:
            step = step / 2
            continue
        best, height = trial, penalised
        try:
            covariance = np.linalg.inv(information + np.diag(ridge))
        except np.linalg.LinAlgError:
            break
        step = covariance @ (gradient - ridge * best)
        if np.abs(step).max() < _TOLERANCE * (1 + np.abs(best).max()):
            return Fit(best, covariance, value)
    raise GliomaError("The regression has no solution: an input is constant, repeats another, or decides the outcome.")


def fit_by_blocks(fit: Callable[[np.ndarray], Fit], ridge: np.ndarray, blocks: np.ndarray) -> Fit:
    """Let the data choose one ridge for each block of coefficients, by MacKay's (1992) updates of the evidence.

    A block that explains nothing is shrunk towards zero, and one that explains much is left nearly free. `fit` takes
    a ridge for each coefficient, and `ridge` is the first. Coefficients whose block is negative keep theirs.
    """
    ridge = ridge.astype(float)
    found = fit(ridge)
    for _ in range(_RIDGE_UPDATES):
        determined = 1 - ridge * np.diag(found.covariance)
        for block in np.unique(blocks[blocks >= 0]):
            members = blocks == block
            # One imagined coefficient of a usual size keeps the ridge from zero and from infinity.
            squares = (found.coefficients[members] ** 2).sum() + _USUAL_SQUARE
            ridge[members] = (determined[members].sum() + 1) / squares
        found = fit(ridge)
    return found
