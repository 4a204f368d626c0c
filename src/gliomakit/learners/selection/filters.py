"""The fusion paper's tests of single features and of pairs."""

import numpy as np
from scipy import special, stats

from gliomakit.learners.tabular.combat import large_batches


def kruskal_wallis(x: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Each column's p for a difference between batches; 1 where there are not two to compare."""
    names, p = large_batches(batches), np.ones(x.shape[1])
    if len(names) > 1 and (varying := np.ptp(x[np.isin(batches, names)], axis=0) > 0).any():
        p[varying] = stats.kruskal(*(x[batches == name][:, varying] for name in names), axis=0).pvalue
    return p


class MannWhitney:
    """The test of every column on any subset of the rows. The columns are sorted once for all subsets."""

    def __init__(self, x: np.ndarray) -> None:
        self._columns = x.shape[1]
        self._cells = (stats.rankdata(x, "dense", axis=0).astype(int) - 1) * self._columns + np.arange(self._columns)

    def p(self, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Two-sided and asymptotic, corrected for ties and for continuity. `y` has a label for each of `rows`."""
        ones, zeros = (
            np.bincount(self._cells[rows[y == label]].ravel(), minlength=self._cells.size).reshape(self._cells.shape)
            for label in (1, 0)
        )
        n, pairs, tied = len(y), y.sum() * (len(y) - y.sum()), ones + zeros
        u = (ones * (zeros.cumsum(axis=0) - zeros / 2)).sum(axis=0)
        variance = pairs / 12 * (n + 1 - (tied * (tied * tied - 1)).sum(axis=0) / (n * (n - 1)))
        return special.erfc(np.maximum(np.abs(u - pairs / 2) - 0.5, 0) / np.sqrt(2 * np.maximum(variance, 1e-12)))


def uncorrelated(x: np.ndarray, limit: float) -> np.ndarray:
    """The columns that correlate with no earlier kept one by more than `limit`."""
    unit = (x - x.mean(axis=0)).T
    unit = unit / np.linalg.norm(unit, axis=1, keepdims=True)
    kept = np.ones(len(unit), bool)
    for column in range(len(unit)):
        if kept[column]:
            kept[column + 1 :] &= np.abs(unit[column + 1 :] @ unit[column]) <= limit
    return np.flatnonzero(kept)
