"""Cox regression with an elastic-net penalty, on the scale of R's glmnet.

It minimises -log likelihood / patients + penalty * (l1_ratio * sum|b| + (1 - l1_ratio) * sum b² / 2).
Columns are penalised as they are given, so the caller standardises them.
"""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from gliomakit.stats.cox import RiskSets

# The penalties that are tried, as shares of the one that keeps no column.
_SHARES = np.geomspace(1, 0.01, 40)
# Once the cross-validated likelihood has not risen for this many penalties, weaker ones only overfit more.
_PATIENCE = 6
_STEPS = 100
_SETTLED = 1e-6
# Keeps Newton's step defined where columns outnumber events. It does not move the solution.
_DAMPING = 1e-6


def penalties_for(x: np.ndarray, time: np.ndarray, event: np.ndarray, l1_ratio: float) -> np.ndarray:
    """Falling from the weakest that keeps no column."""
    sets = RiskSets(x, time, event)
    return np.abs(sets.residuals(np.zeros(len(x))) @ sets.x).max() / (len(x) * l1_ratio) * _SHARES


def cox_path(
    x: np.ndarray, time: np.ndarray, event: np.ndarray, penalties: Sequence[float] | np.ndarray, l1_ratio: float
) -> Iterator[np.ndarray]:
    """The coefficients at each of the falling `penalties`. Each fit starts from the last."""
    sets, beta = RiskSets(x, time, event), np.zeros(x.shape[1])
    for penalty in penalties:
        # Only these columns are fitted. Any other joins them once its gradient outweighs the penalty.
        working, is_fitted = beta != 0, False
        while True:
            gradient = sets.residuals(sets.x @ beta) @ sets.x / len(x)
            joining = ~working & (np.abs(gradient) > penalty * l1_ratio * (1 + 1e-9))
            working |= joining
            if not working.any() or (is_fitted and not joining.any()):
                break
            beta[working] = _solve(RiskSets(x[:, working], time, event), beta[working], penalty, l1_ratio)
            is_fitted = True
        yield beta.copy()


def cross_validate(
    x: np.ndarray, time: np.ndarray, event: np.ndarray, fold: np.ndarray, penalties: np.ndarray, l1_ratio: float
) -> tuple[int, np.ndarray]:
    """The index of the best penalty, and each patient's risk at it by the fit without their `fold`.

    A fold's share of the partial likelihood is that of all patients less that of the others (Verweij and van
    Houwelingen 1993), so a fold needs no risk sets of its own.
    """
    trained = [fold != name for name in np.unique(fold)]
    everyone, others = RiskSets(x, time, event), [RiskSets(x[rows], time[rows], event[rows]) for rows in trained]
    paths = [cox_path(x[rows], time[rows], event[rows], penalties, l1_ratio) for rows in trained]
    likelihoods, risks = [], []
    for betas in zip(*paths, strict=True):
        risk, likelihood = np.empty(len(x)), 0.0
        for rows, sets, beta in zip(trained, others, betas, strict=True):
            risk[~rows] = (x[~rows] - x[rows].mean(axis=0)) @ beta
            likelihood += everyone.log_likelihood(beta) - sets.log_likelihood(beta)
        likelihoods.append(likelihood)
        risks.append(risk)
        if len(likelihoods) - np.argmax(likelihoods) > _PATIENCE:
            break
    best = int(np.argmax(likelihoods))
    return best, risks[best]


def _solve(sets: RiskSets, beta: np.ndarray, penalty: float, l1_ratio: float) -> np.ndarray:
    """Newton's method, in which each step is a penalised least-squares problem."""
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import enet_path

    patients, columns = sets.x.shape

    def cost(trial: np.ndarray) -> float:
        size = l1_ratio * np.abs(trial).sum() + (1 - l1_ratio) * trial @ trial / 2
        return float(penalty * size - sets.log_likelihood(trial) / patients)

    for _ in range(_STEPS):
        _, gradient, information = sets.likelihood(beta)
        root = cholesky(information / patients + _DAMPING * np.eye(columns))
        response = root @ beta + solve_triangular(root, gradient / patients, trans="T")
        with warnings.catch_warnings(), config_context(assume_finite=True, skip_parameter_validation=True):
            # The next step goes on from an unfinished one.
            warnings.simplefilter("ignore", ConvergenceWarning)
            # scikit-learn divides the squared error by its number of rows, which here is that of the columns.
            found = enet_path(
                np.asfortranarray(root),
                response,
                l1_ratio=l1_ratio,
                alphas=[penalty / columns],
                coef_init=beta.copy(),
                precompute=False,
                check_input=False,
                tol=1e-8,
            )
        step, before = found[1][:, 0] - beta, cost(beta)
        while np.abs(step).max() > _SETTLED and not cost(beta + step) <= before:
            step /= 2
        beta = beta + step
        if np.abs(step).max() <= _SETTLED:
            break
    return beta
