"""The bootstrap as a matrix of weights, so that a statistic is computed for every resample at once."""

import numpy as np

RESAMPLES = 1000
Z_95 = 1.959963984540054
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


def mean_interval(values: np.ndarray) -> tuple[float, float]:
    return percentile_interval(values @ resample_weights(np.zeros(len(values))) / len(values))


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """For a proportion. Unlike the bootstrap's, it does not collapse where all or none were right."""
    centre = count + Z_95**2 / 2
    margin = Z_95 * (count * (total - count) / total + Z_95**2 / 4) ** 0.5
    return max((centre - margin) / (total + Z_95**2), 0.0), min((centre + margin) / (total + Z_95**2), 1.0)
