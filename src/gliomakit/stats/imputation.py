"""Filling in unknown values by what the known ones say of them, under one multivariate normal distribution."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

_STEPS = 20


@dataclass(frozen=True, eq=False)
class Normal:
    """The distribution of standardised columns. A row is a patient, and NaN is unknown.

    >>> Normal(np.zeros(2), np.array([[1, 0.5], [0.5, 1]])).completed(np.array([[2, np.nan]]))
    array([[2., 1.]])
    """

    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, prior_patients: float = 0.0, steps: int = _STEPS) -> Self:
        """By expectation maximisation. `prior_patients` imagined ones, whose columns are unrelated, steady it."""
        rows, columns = x.shape
        normal, patterns = cls(np.zeros(columns), np.eye(columns)), list(_patterns(x))
        for _ in range(steps):
            filled, scatter = x.copy(), prior_patients * np.eye(columns)
            for members, unknown in patterns:
                filled[np.ix_(members, unknown)], spread = normal._given(x[members], unknown)
                scatter[np.ix_(unknown, unknown)] += len(members) * spread
            mean = filled.mean(axis=0)
            normal = cls(mean, ((filled - mean).T @ (filled - mean) + scatter) / (rows + prior_patients))
        return normal

    def completed(self, x: np.ndarray) -> np.ndarray:
        """With each unknown value at its expectation, given the rest of its row."""
        filled = x.copy()
        for members, unknown in _patterns(x):
            filled[np.ix_(members, unknown)] = self._given(x[members], unknown)[0]
        return filled

    def _given(self, x: np.ndarray, unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and the covariance of the `unknown` columns."""
        known = ~unknown
        between = self.covariance[known][:, unknown]
        slopes = np.linalg.solve(self.covariance[known][:, known], between)
        means = self.mean[unknown] + (x[:, known] - self.mean[known]) @ slopes
        return means, self.covariance[unknown][:, unknown] - between.T @ slopes


def _patterns(x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows that lack the same columns, and those columns."""
    unknown = np.isnan(x)
    waiting = np.flatnonzero(unknown.any(axis=1))
    packed = np.packbits(unknown, axis=1)
    while len(waiting):
        is_alike = (packed[waiting] == packed[waiting[0]]).all(axis=1)
        yield waiting[is_alike], unknown[waiting[0]]
        waiting = waiting[~is_alike]
