"""The bootstrap as a matrix of weights, so that a statistic is computed for every resample at once.

The resamples are seeded, so a rerun gives the same numbers.

A perfect or a constant score gives the same AUC or C-index in every resample, however few the patients. Its interval is
then widened by the share of exceptions that could have gone unseen: Wilson's upper limit for none, among the pairs that
share no patient. An AUC of 1 on three patients of each class therefore reads 1 (0.44 to 1).
"""

import numpy as np

from gliomakit.stats.inference import NO_SPREAD, interval_without_spread

RESAMPLES = 1000
_ROWS = 16


def resample_weights(strata: np.ndarray, resamples: int = RESAMPLES, dtype: type = float) -> np.ndarray:
    """How often each patient (a row) is drawn in each resample (a column). Every stratum keeps its size."""
    random = np.random.default_rng(0)
    weights: np.ndarray = np.empty((len(strata), resamples), dtype)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        # A few rows at a time, counted in bytes, so that all stays in the processor's cache.
        counts = np.zeros(len(members) * resamples, np.uint8)
        for start in range(0, len(members), _ROWS):
            draws = random.integers(len(members), size=(min(_ROWS, len(members) - start), resamples))
            np.add.at(counts, (draws * resamples + np.arange(resamples)).ravel(), np.uint8(1))
        weights[members] = counts.reshape(-1, resamples)
    return weights


def running_totals(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The sums of the first 0, 1, 2, ... of these `rows`. Adding whole rows is several times faster than `cumsum`."""
    totals = np.zeros((len(rows) + 1, weights.shape[1]), weights.dtype)
    for before, after, row in zip(totals, totals[1:], rows.tolist(), strict=False):
        np.add(before, weights[row], out=after)
    return totals


def percentile_interval(replicates: np.ndarray) -> tuple[float, float]:
    """The central 95% of the resamples in which the statistic exists."""
    defined = replicates[np.isfinite(replicates)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)


def bootstrap_interval(value: float, replicates: np.ndarray, pairs: int, lowest: float = 0.0) -> tuple[float, float]:
    """For an AUC, a C-index or, with `lowest` -1, a difference of two. `pairs` is as in `Estimate`.

    Resamples that do not fall on both sides of the value would claim certainty, so their interval is widened.
    """
    low, high = percentile_interval(replicates)
    if low + NO_SPREAD < value < high - NO_SPREAD:
        return low, high
    least_low, least_high = interval_without_spread(value, pairs, lowest)
    return min(least_low, low), max(least_high, high)


def mean_interval(values: np.ndarray) -> tuple[float, float]:
    """NaN where the values are all alike, and so say nothing of their spread."""
    if not len(values) or np.ptp(values) <= NO_SPREAD:
        return np.nan, np.nan
    return percentile_interval(values @ resample_weights(np.zeros(len(values))) / len(values))
