"""What every estimator is given, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from gliomakit.learners.estimators.fitted import Fitted, constant, regression
from gliomakit.learners.splits import deal
from gliomakit.stats.logistic import expit, ridge_logistic

# The source of age, sex and the like, as against an image's name.
CLINICAL = "clinical"

Splits = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Sample:
    """Training patients. `x` is standardised and has no gaps, and `y` is 0 or 1.

    For each column, `sources` is the image that it came from, and `variance` its variance before standardising.
    """

    x: np.ndarray
    y: np.ndarray
    names: np.ndarray
    sources: np.ndarray
    variance: np.ndarray
    # Each patient's scanner and site, with "" for unknown.
    batches: Mapping[str, np.ndarray] = field(default_factory=dict)
    marker: str = "idh"
    seed: int = 0
    # The fit that is kept may spend time on explaining itself.
    final: bool = False

    def columns(self, *sources: str) -> np.ndarray:
        """Those of `sources`, or of any source, that vary among these patients."""
        return np.flatnonzero((np.isin(self.sources, sources) | (not sources)) & (np.ptp(self.x, axis=0) > 0))

    @property
    def images(self) -> list[str]:
        return [source for source in dict.fromkeys(self.sources.tolist()) if source != CLINICAL]


@dataclass(frozen=True, eq=False)
class Fit:
    """`held_out` is each training patient's score by a fit without them, or NaN. Thresholds come from it.

    `rivals` are validated beside the model and are not kept. `notes` are plain JSON for the card.
    """

    model: Fitted
    held_out: np.ndarray
    rivals: Mapping[str, Fitted] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)


class Estimator(Protocol):
    def fit(self, sample: Sample) -> Fit:
        """The same sample always gives the same model, whose output is a probability."""


def uninformed(sample: Sample) -> Fit:
    """For a sample in which nothing can be used."""
    return Fit(constant(sample.y.mean()), np.full(len(sample.y), sample.y.mean()))


def inner_folds(y: np.ndarray, folds: int, seed: int) -> Splits:
    """Training and test rows. There are fewer folds where a class could not fill them."""
    fold = deal(y, int(np.clip(min(y.sum(), len(y) - y.sum()), 2, folds)), seed)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def shuffled_splits(y: np.ndarray, count: int, tested: float, seed: int) -> Splits:
    from sklearn.model_selection import StratifiedShuffleSplit

    return list(StratifiedShuffleSplit(count, test_size=tested, random_state=seed).split(y, y))


def calibrated(model: Fitted, held_out: np.ndarray, y: np.ndarray) -> Fit:
    """Platt scaling on held-out scores, which also undoes oversampling. It never reverses the model."""
    known = ~np.isnan(held_out)
    centre, scale = held_out[known].mean(), max(held_out[known].std(), 0.05)
    intercept, slope = ridge_logistic((held_out[known, None] - centre) / scale, y[known], 0.5).coefficients
    # A sliver of slope keeps the model's ranking, so that its validated AUC is its own.
    slope = max(slope, 0.01) / scale
    line = np.array([intercept - slope * centre, slope])
    probability = np.where(known, expit(line[0] + slope * np.nan_to_num(held_out)), np.nan)
    return Fit(regression("logistic", line, parts=[model]), probability)
