"""A Bayesian-regularised network: one layer of tanh units, with MacKay's evidence updates in Levenberg-Marquardt."""

from collections.abc import Sequence

import numpy as np

from gliomakit.learners.estimators.fitted import Fitted

_LARGEST_MU = 1e10
_SETTLED = 1e-4
_TINY = 1e-9


def fit_brnn(
    x: np.ndarray, y: np.ndarray, columns: np.ndarray, neurons: int, mu: float, epochs: Sequence[int], seed: int
) -> list[Fitted]:
    """The network after each number of `epochs`. It minimises beta * squared errors + alpha * squared weights.

    Each epoch sets alpha and beta from gamma, the number of weights that the data determine. `mu` damps the first step.
    """
    inputs, target = np.c_[np.ones(len(x)), x[:, columns]], y - y.mean()
    count, width = inputs.shape
    # The hidden units' weights, a unit at a time with its bias first, and then the output's.
    theta = np.random.default_rng(seed).normal(size=neurons * (width + 1)) * 0.5
    theta[:-neurons] /= np.sqrt(width)
    identity = np.eye(len(theta))

    def run(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = np.tanh(inputs @ weights[:-neurons].reshape(neurons, width).T)
        return hidden, target - hidden @ weights[-neurons:]

    (hidden, error), alpha, beta, path = run(theta), 1.0, 1.0, [theta]
    for epoch in range(max(epochs)):
        slopes = (1 - hidden**2) * theta[-neurons:]
        jacobian = np.hstack([(slopes[:, :, None] * inputs[:, None, :]).reshape(count, -1), hidden])
        curvature, errors, size = jacobian.T @ jacobian, error @ error, theta @ theta
        # The random start says nothing about the noise.
        if epoch:
            gamma = len(theta) - alpha * np.trace(np.linalg.inv(beta * curvature + alpha * identity))
            alpha, beta = max(gamma, _TINY) / (2 * size + _TINY), max(count - gamma, 1) / (2 * max(errors, 1e-3))
        gradient, cost = beta * (error @ jacobian) - alpha * theta, beta * errors + alpha * size
        while mu < _LARGEST_MU:
            trial = theta + np.linalg.solve(beta * curvature + (alpha + mu) * identity, gradient)
            hidden, error = run(trial)
            if (gain := cost - beta * (error @ error) - alpha * (trial @ trial)) > 0:
                break
            mu *= 10
        else:
            break
        theta, mu = trial, mu / 10
        path.append(theta)
        if epoch and gain < _SETTLED * cost:
            break

    def network(weights: np.ndarray) -> Fitted:
        first = weights[:-neurons].reshape(neurons, width).T
        arrays = {"hidden_bias": first[0], "hidden_weight": first[1:], "weight": weights[-neurons:]}
        return Fitted("brnn", columns, arrays | {"bias": np.array([y.mean()])})

    return [network(path[min(stop, len(path) - 1)]) for stop in epochs]
