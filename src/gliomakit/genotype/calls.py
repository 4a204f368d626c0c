"""From a probability to a call, with a band between the two calls in which there is none."""

from dataclasses import dataclass

import numpy as np

# Under this enhancing volume, a tumour counts as non-enhancing.
NON_ENHANCING_ML = 0.5

# No call is made on thinner odds than these, so a call never contradicts its probability.
_SURE = 0.7
# Nor on stricter ones, which a probability would hardly ever reach.
_SUREST = 0.98
# The share of each class of training patients that may get the opposite call.
_WRONG_SHARE = 0.1
_FEWEST_GUARDED = 10


@dataclass(frozen=True)
class Band:
    """Unaltered at or under `low`, altered at or over `high`, and indeterminate between."""

    low: float
    high: float

    def calls(self, probability: np.ndarray) -> np.ndarray:
        """1, 0, or NaN for indeterminate."""
        return np.select([probability >= self.high, probability <= self.low], [1.0, 0.0], np.nan)


def fit_band(truth: np.ndarray, probability: np.ndarray, guarded: np.ndarray | None = None) -> Band:
    """From training patients. The limit on wrong calls of altered also holds within the `guarded` ones."""
    unaltered = [truth == 0]
    if guarded is not None and (guarded & (truth == 0)).sum() >= _FEWEST_GUARDED:
        unaltered.append(guarded & (truth == 0))
    high = max(np.quantile(probability[group], 1 - _WRONG_SHARE) for group in unaltered)
    low = np.quantile(probability[truth == 1], _WRONG_SHARE)
    # Whole percentages, so that the thresholds that are shown are those that are used.
    return Band(round(float(np.clip(low, 1 - _SUREST, 1 - _SURE)), 2), round(float(np.clip(high, _SURE, _SUREST)), 2))
