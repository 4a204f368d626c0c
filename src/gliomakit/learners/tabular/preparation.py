"""From raw features to a model's input: gaps filled, batches harmonised, columns standardised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gliomakit.learners.tabular.combat import fit_combat

# Texture features have very long tails, and one such value should not decide a prediction.
LIMIT_SD = 5.0
ARRAYS = ("median", "slope", "shift", "centre", "sd")


@dataclass(frozen=True, eq=False)
class Preparation:
    """`slope` and `shift` have a row for each of `batches`. `sd` is 0 for a column that is not used."""

    median: np.ndarray
    slope: np.ndarray
    shift: np.ndarray
    centre: np.ndarray
    sd: np.ndarray
    batches: Sequence[str] = ()

    @classmethod
    def fit(cls, raw: np.ndarray, batches: np.ndarray, harmonised: np.ndarray) -> Self:
        """ComBat changes the columns marked in `harmonised`. A column that most patients lack is not used."""
        known = np.isnan(raw).mean(axis=0) <= 0.5
        median = np.nanmedian(np.where(known, raw, 0), axis=0)
        filled = np.where(np.isnan(raw) | ~known, median, raw)
        names, slope, shift = fit_combat(np.where(harmonised, filled, 0), batches)
        first = cls(median, slope, shift, median, median, names)
        x = first._harmonised(filled, batches)
        varies = np.ptp(x, axis=0) > 1e-12 * np.abs(x).max(axis=0)
        return replace(first, centre=x.mean(axis=0), sd=np.where(varies, x.std(axis=0), 0))

    def apply(self, raw: np.ndarray, batches: np.ndarray) -> np.ndarray:
        """A patient of a batch that training did not have is not harmonised."""
        x = self._harmonised(np.where(np.isnan(raw), self.median, raw), batches) - self.centre
        return np.divide(x, self.sd, out=np.zeros_like(x), where=self.sd > 0).clip(-LIMIT_SD, LIMIT_SD)

    def _harmonised(self, filled: np.ndarray, batches: np.ndarray) -> np.ndarray:
        x = filled.copy()
        for name, slope, shift in zip(self.batches, self.slope, self.shift, strict=True):
            x[batches == name] = x[batches == name] * slope + shift
        return x
