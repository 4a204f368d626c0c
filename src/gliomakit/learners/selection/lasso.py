"""LASSO by least squares, as the fusion paper ran it."""

import warnings

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

# No standardised feature has a covariance of over a half with a label, so the first keeps nothing.
PENALTIES = np.geomspace(0.5, 0.005, 25)


def lasso(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An intercept and a column of coefficients for each of `PENALTIES`."""
    centre, coefficients = x.mean(axis=0), np.zeros((0, len(PENALTIES)))
    if x.shape[1]:
        with warnings.catch_warnings(), sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            # Only at the weakest penalties, which cross-validation does not choose.
            warnings.simplefilter("ignore", ConvergenceWarning)
            centred = np.asfortranarray(x - centre)
            coefficients = lasso_path(centred, y - y.mean(), alphas=PENALTIES, precompute=False, check_input=False)[1]
    return y.mean() - centre @ coefficients, coefficients
