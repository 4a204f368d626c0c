"""Whether probabilities mean what they say.

Both Hosmer-Lemeshow tests use up to ten bands of the prediction. R's `ResourceSelection` subtracts two degrees of
freedom, and so gives another P. For survival, an evaluation joins bands until each has five events and five patients
who were followed longer.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from gliomakit.stats.inference import ChiSquare
from gliomakit.stats.logistic import fit_logistic
from gliomakit.stats.newton import Fit

# Keeps the fit finite where the probabilities separate the classes.
_RIDGE = 1e-4


def calibration_line(truth: np.ndarray, probability: np.ndarray) -> Fit:
    """Intercept and slope of the outcome on the predicted log odds. A slope under 1 means overconfidence."""
    log_odds = logit(np.clip(probability, 1e-9, 1 - 1e-9))
    return fit_logistic(np.column_stack([np.ones(len(truth)), log_odds]), truth, _RIDGE)


def quantile_groups(probability: np.ndarray, groups: int) -> list[np.ndarray]:
    """The patients of each of up to `groups` bands of about equal size. Equal probabilities stay together."""
    edges = np.unique(np.quantile(probability, np.linspace(0, 1, groups + 1)[1:-1]))
    band = np.searchsorted(edges, probability)
    return [np.flatnonzero(band == index) for index in np.unique(band)]


def hosmer_lemeshow(truth: np.ndarray, probability: np.ndarray, groups: Sequence[np.ndarray]) -> ChiSquare:
    """Every group is a degree of freedom, because the probabilities were not fitted to these patients."""
    size, observed = np.array([(len(group), truth[group].sum()) for group in groups], float).T
    mean = np.clip([probability[group].mean() for group in groups], 1e-9, 1 - 1e-9)
    return ChiSquare(float(((observed - size * mean) ** 2 / (size * mean * (1 - mean))).sum()), len(groups))


def censored_hosmer_lemeshow(predicted: np.ndarray, observed: np.ndarray, se: np.ndarray) -> ChiSquare:
    """From each group's mean predicted survival, Kaplan-Meier's estimate and Greenwood's standard error.

    This is the Greenwood-Nam-D'Agostino statistic (Demler 2015), with the degrees of freedom above.
    """
    return ChiSquare(float((((observed - predicted) / se) ** 2).sum()), len(predicted))
