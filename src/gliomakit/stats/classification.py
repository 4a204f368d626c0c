"""Measures of a two-by-two table, and the net benefit of acting on a probability."""

import numpy as np
from numpy.typing import ArrayLike

from gliomakit.stats.bootstrap import RESAMPLES


def proportions(tp: ArrayLike, fn: ArrayLike, fp: ArrayLike, tn: ArrayLike) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The measures that are a count of patients over a total."""
    tp, fn, fp, tn = (np.asarray(count, float) for count in (tp, fn, fp, tn))
    return {
        "accuracy": (tp + tn, tp + fn + fp + tn),
        "sensitivity": (tp, tp + fn),
        "specificity": (tn, tn + fp),
        "ppv": (tp, tp + fp),
        "npv": (tn, tn + fn),
    }


def measures(tp: ArrayLike, fn: ArrayLike, fp: ArrayLike, tn: ArrayLike) -> dict[str, np.ndarray]:
    """From counts of true and false positives and negatives. NaN where a measure does not exist."""
    tp, fn, fp, tn = (np.asarray(count, float) for count in (tp, fn, fp, tn))
    ratios = proportions(tp, fn, fp, tn) | {
        "f1": (2 * tp, 2 * tp + fp + fn),
        "mcc": (tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
    }
    with np.errstate(invalid="ignore"):
        return {name: np.divide(*ratio) for name, ratio in ratios.items()}


def resampled_measures(tp: int, fn: int, fp: int, tn: int) -> dict[str, np.ndarray]:
    """The stratified bootstrap. Resampling a class's patients is drawing its right calls from a binomial."""
    random = np.random.default_rng(0)
    hits, rejections = (
        random.binomial(right + wrong, right / max(right + wrong, 1), RESAMPLES)
        for right, wrong in ((tp, fn), (tn, fp))
    )
    return measures(hits, tp + fn - hits, tn + fp - rejections, rejections)


def net_benefit(truth: np.ndarray, probability: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Of acting from each threshold up: true positives, less false ones at the threshold's odds (Vickers 2006)."""
    positive, acted = np.asarray(truth, bool), probability >= thresholds[:, None]
    return ((acted & positive).mean(axis=1)) - (acted & ~positive).mean(axis=1) * thresholds / (1 - thresholds)
