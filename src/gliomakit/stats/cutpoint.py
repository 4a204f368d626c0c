"""The cut-point of a score by maximally selected rank statistics (Hothorn and Lausen, 2003)."""

import numpy as np

from gliomakit.core.errors import GliomaError

# Each group holds at least about this share of the patients.
SMALLEST_SHARE = 0.1


def max_rank_cut(score: np.ndarray, time: np.ndarray, event: np.ndarray) -> tuple[float, float]:
    """The highest score of the low group, and the standardised log-rank statistic there."""
    n, order = len(score), np.argsort(time, kind="stable")
    # Tied times all take the rank of the last of them.
    rank = np.searchsorted(time[order], time, "right")
    ranked = event - np.cumsum((event / (n - rank + 1))[order])[rank - 1]

    values, group, counts = np.unique(score, return_inverse=True, return_counts=True)
    below, total = np.cumsum(counts), np.cumsum(np.bincount(group, ranked - ranked.mean()))
    allowed = (below >= max(int(n * SMALLEST_SHARE), 1)) & (below <= int(n * (1 - SMALLEST_SHARE)))
    if not allowed.any() or ranked.var() == 0:
        raise GliomaError("the scores, or the outcomes, are too much alike to part the patients")
    statistic = np.abs(total[allowed]) / np.sqrt((below * (n - below))[allowed] / (n - 1) * ranked.var())
    return float(values[allowed][statistic.argmax()]), float(statistic.max())
