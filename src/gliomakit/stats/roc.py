"""The ROC curve and the area under it, with DeLong's variance."""

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.stats.bootstrap import running_totals
from gliomakit.stats.estimate import Estimate


def auc(truth: np.ndarray, score: np.ndarray) -> Estimate:
    """Ties count half."""
    positive = np.asarray(truth, bool)
    if positive.all() or not positive.any():
        raise GliomaError("An AUC needs patients of both classes.")
    placement = np.empty(len(score))
    placement[positive] = _share_below(score[~positive], score[positive])
    placement[~positive] = 1 - _share_below(score[positive], score[~positive])
    value = float(placement[positive].mean())
    peers = np.where(positive, positive.sum(), (~positive).sum())
    return Estimate(value, (placement - value) / np.sqrt(peers * np.maximum(peers - 1, 1)))


def resampled_auc(truth: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The AUC under each column of `weights`; NaN where a class has no weight."""
    positive = np.asarray(truth, bool)
    won = weighted_wins(np.flatnonzero(positive), np.flatnonzero(~positive), score, weights)
    pairs = np.prod(np.array([positive, ~positive], weights.dtype) @ weights, axis=0, dtype=float)
    return np.divide(won, pairs, out=np.full(len(won), np.nan), where=pairs > 0)


def weighted_wins(first: np.ndarray, second: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each column of `weights`, the pairs in which one of `first` outscores one of `second`. Ties count half."""
    second = second[np.argsort(score[second])]
    left, right = _ranks(score[second], score[first])
    below = running_totals(weights, second)
    beaten = below[left] if np.array_equal(left, right) else (below[left] + below[right]) / 2
    return np.einsum("ij,ij->j", weights[first], beaten)


def roc_curve(truth: np.ndarray, score: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The false and true positive rates, from (0, 0) through every distinct score to (1, 1)."""
    positive, weights = np.asarray(truth, bool), np.ones(len(score)) if weights is None else weights
    rank = np.unique(-score, return_inverse=True)[1] + 1
    false, true = (np.cumsum(np.bincount(rank, weights * chosen)) for chosen in (~positive, positive))
    return false / false[-1], true / true[-1]


def _ranks(ordered: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.searchsorted(ordered, values, "left"), np.searchsorted(ordered, values, "right")


def _share_below(others: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.add(*_ranks(np.sort(others), values)) / (2 * len(others))
