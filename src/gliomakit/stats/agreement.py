"""How well two measurements of the same patients agree."""

from typing import NamedTuple

import numpy as np
from scipy.stats import f as f_distribution

# The normal range that holds 95% of the differences, in standard deviations.
_LIMIT = 1.96


class Icc(NamedTuple):
    """With its 95% interval. All are NaN where the measure does not vary, or fewer than three patients have it."""

    value: float
    low: float
    high: float


class Limits(NamedTuple):
    """Bland and Altman's mean difference, and their 95% limits of agreement."""

    bias: float
    low: float
    high: float


def icc(ratings: np.ndarray) -> Icc:
    """ICC(2,1), for the absolute agreement of single ratings, with McGraw and Wong's (1996) interval.

    `ratings` has a row for each patient and a column for each rater. A row with a missing value is left out.
    """
    ratings = ratings[np.isfinite(ratings).all(axis=1)]
    n, k = ratings.shape
    # A difference in the last digits of a constant is no variation.
    if n < 3 or np.ptp(ratings) <= 1e-9 * np.abs(ratings).max():
        return Icc(np.nan, np.nan, np.nan)
    ratings = (ratings - ratings.mean()) / ratings.std()
    by_patient, by_rater = ratings.mean(axis=1, keepdims=True), ratings.mean(axis=0, keepdims=True)
    # The mean squares of a two-way analysis of variance.
    patients = k * np.sum(by_patient**2) / (n - 1)
    raters = n * np.sum(by_rater**2) / (k - 1)
    error = np.sum((ratings - by_patient - by_rater) ** 2) / ((n - 1) * (k - 1))
    value = (patients - error) / (patients + (k - 1) * error + k * (raters - error) / n)
    if value > 1 - 1e-12:
        return Icc(1.0, 1.0, 1.0)

    # Satterthwaite's degrees of freedom.
    a = k * value / (n * (1 - value))
    b = 1 + a * (n - 1)
    with np.errstate(all="ignore"):
        freedom = (a * raters + b * error) ** 2 / ((a * raters) ** 2 / (k - 1) + (b * error) ** 2 / ((n - 1) * (k - 1)))
        below, above = f_distribution.ppf(0.975, [n - 1, freedom], [freedom, n - 1])
        noise = k * raters + (k * n - k - n) * error
        low = n * (patients - below * error) / (below * noise + n * patients)
        high = n * (above * patients - error) / (noise + n * above * patients)
    return Icc(float(value), float(low), float(high))


def limits_of_agreement(differences: np.ndarray) -> Limits:
    spread = _LIMIT * differences.std(ddof=1) if len(differences) > 1 else np.nan
    bias = float(differences.mean())
    return Limits(bias, bias - spread, bias + spread)
