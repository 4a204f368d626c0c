"""From raw features to a model's input: gaps filled, batches harmonised by ComBat, columns standardised.

A gap takes the training patients' median.

ComBat is the parametric form. It is fitted on the training patients, and applied to one patient at a time. So a patient
is not harmonised, and gets a note, if their scanner or site is new, has under five training patients, or is unknown, as
it is in an analysis. Where sites differ in their mix of tumours, ComBat also removes some of the signal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

# Texture features have very long tails, and one such value should not decide a prediction.
LIMIT_SD = 5.0
ARRAYS = ("median", "slope", "shift", "centre", "sd")
# A scanner with fewer patients says nothing about a feature.
_FEWEST_IN_BATCH = 5
_SETTLED = 1e-4
_STEPS = 1000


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


def large_batches(batches: np.ndarray) -> list[str]:
    found, sizes = np.unique(batches[batches != ""], return_counts=True)
    return found[sizes >= _FEWEST_IN_BATCH].tolist()


def fit_combat(x: np.ndarray, batches: np.ndarray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """ComBat (Johnson, Li and Rabinovic 2007): the batches, and for each a slope and a shift of every column.

    There are none unless two can be fitted.
    It has no covariates: a new patient's label is not known. A column that is constant in some batch is left as it is.
    """
    names = large_batches(batches)
    groups = [x[batches == name] for name in names]
    varying = np.all([np.ptp(group, axis=0) > 0 for group in groups], axis=0)
    if len(names) < 2 or varying.sum() < 2:
        return [], np.ones((0, x.shape[1])), np.zeros((0, x.shape[1]))
    groups = [group[:, varying] for group in groups]
    mean = np.vstack(groups).mean(axis=0)
    sd = np.sqrt(sum(len(group) * group.var(axis=0) for group in groups) / sum(map(len, groups)))
    slope, shift = np.ones((len(names), x.shape[1])), np.zeros((len(names), x.shape[1]))
    for row, group in enumerate(groups):
        location, variance = _shrunk((group - mean) / sd)
        slope[row, varying] = variance**-0.5
        shift[row, varying] = mean - (mean + location * sd) * variance**-0.5
    return names, slope, shift


def _shrunk(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A batch's means and variances, under a normal and an inverse-gamma prior estimated across the columns."""
    n, means, variances = len(z), z.mean(axis=0), z.var(axis=0, ddof=1)
    between, usual, spread = means.var(ddof=1), variances.mean(), max(variances.var(ddof=1), 1e-12)
    shape, scale = 2 + usual**2 / spread, usual + usual**3 / spread
    location, variance = means, variances
    for _ in range(_STEPS):
        before = np.r_[location, variance]
        location = (n * between * means + variance * means.mean()) / (n * between + variance)
        variance = (((z - location) ** 2).sum(axis=0) / 2 + scale) / (n / 2 + shape - 1)
        # The rule by which R's sva stops, so that the numbers are the same.
        if (np.abs(np.r_[location, variance] - before) <= _SETTLED * before)[before > 0].all():
            break
    return location, variance
