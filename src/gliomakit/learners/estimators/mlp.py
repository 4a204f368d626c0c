"""The physiology paper's multilayer perceptron."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from gliomakit.learners.estimators.fitted import Fitted

_CLASSES = 2


def fit_mlp(x: np.ndarray, y: np.ndarray, columns: np.ndarray, steps: int, seed: int) -> Fitted:
    """One hidden layer of sigmoid units, as many as there are features and classes."""
    network = MLPClassifier(
        (len(columns) + _CLASSES,), "logistic", solver="lbfgs", alpha=0.1, max_iter=steps, random_state=seed
    )
    with warnings.catch_warnings():
        # The number of steps is a setting, and part of what keeps the network from overfitting.
        warnings.simplefilter("ignore", ConvergenceWarning)
        network.fit(x[:, columns], y)
    (hidden, output), (hidden_bias, bias) = network.coefs_, network.intercepts_
    arrays = {"hidden_weight": hidden, "hidden_bias": hidden_bias, "weight": output[:, 0], "bias": bias}
    return Fitted("mlp", columns, arrays)
