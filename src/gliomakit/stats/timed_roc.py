"""The ROC curve of a risk for death by a given time, with censoring (Uno 2007)."""

from collections.abc import Sequence

import numpy as np

from gliomakit.stats.kaplan_meier import kaplan_meier
from gliomakit.stats.roc import resampled_auc


def outcome_by(time: np.ndarray, event: np.ndarray, when: float) -> tuple[np.ndarray, np.ndarray]:
    """Who had died by `when`, and each patient's inverse probability of being followed so long.

    Those censored by then weigh nothing. A censoring on the day of a death comes after it, as in R's `rttright`.
    """
    died = np.asarray(event, bool)
    order = 2 * np.unique(np.r_[time, when], return_inverse=True)[1]
    own, limit = order[:-1] + ~died, order[-1] + 2
    followed = kaplan_meier(own, ~died).before(np.minimum(own, limit))
    case = died & (time <= when)
    return case, np.divide(1, followed, out=np.zeros(len(time)), where=case | (time > when))


def timed_auc(time: np.ndarray, event: np.ndarray, risk: np.ndarray, when: float) -> float:
    """Those who had died by `when` against those who lived longer."""
    case, weights = outcome_by(time, event, when)
    return float(resampled_auc(case, risk, weights[:, None])[0])


def resampled_timed_auc(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, landmarks: Sequence[float], weights: np.ndarray
) -> list[np.ndarray]:
    """At each landmark, the AUC under each column of `weights`. Each resample has its own censoring curve."""
    order = np.lexsort((~np.asarray(event, bool), time))
    time, died, risk, drawn = time[order], np.asarray(event, bool)[order], risk[order], weights[order]
    remaining, followed = drawn.sum(axis=0), np.ones(drawn.shape[1])
    inflated = np.zeros_like(drawn)
    # One patient at a time gives the same product as a day's censorings together.
    for row in range(np.searchsorted(time, max(landmarks), "right")):
        if died[row]:
            inflated[row] = drawn[row] / np.maximum(followed, 1e-12)
        else:
            followed *= 1 - drawn[row] / np.maximum(remaining, 1)
        remaining -= drawn[row]
    # Those alive at a landmark share one weight, which an AUC does not depend on.
    return [
        resampled_auc(died & (time <= when), risk, np.where((time <= when)[:, None], inflated, drawn))
        for when in landmarks
    ]
