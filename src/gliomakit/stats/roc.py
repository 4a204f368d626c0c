"""The area under the ROC curve, with DeLong's variance."""

import numpy as np

from gliomakit.core.errors import GliomaError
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
    """The AUC under each column of `weights`."""
    positive = np.asarray(truth, bool)
    negatives = np.flatnonzero(~positive)[np.argsort(score[~positive])]
    below = np.zeros((len(negatives) + 1, weights.shape[1]))
    np.cumsum(weights[negatives], axis=0, out=below[1:])
    left, right = _ranks(score[negatives], score[positive])
    won = np.einsum("ij,ij->j", weights[positive], below[left] + below[right]) / 2
    return won / (weights[positive].sum(axis=0) * below[-1])


def _ranks(ordered: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.searchsorted(ordered, values, "left"), np.searchsorted(ordered, values, "right")


def _share_below(others: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.add(*_ranks(np.sort(others), values)) / (2 * len(others))
