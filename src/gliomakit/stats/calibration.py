"""Whether probabilities mean what they say."""

import numpy as np

from gliomakit.stats.logistic import fit_logistic, logit
from gliomakit.stats.newton import Fit

# Keeps the fit finite where the probabilities separate the classes.
_RIDGE = 1e-4


def brier_score(truth: np.ndarray, probability: np.ndarray) -> float:
    return float(np.mean((probability - truth) ** 2))


def calibration_line(truth: np.ndarray, probability: np.ndarray) -> Fit:
    """Intercept and slope of the outcome on the predicted log odds. A slope under 1 means overconfidence."""
    return fit_logistic(np.column_stack([np.ones(len(truth)), logit(probability)]), truth, _RIDGE)
