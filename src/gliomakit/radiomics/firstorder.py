"""First-order features."""

import math

import numpy as np

from gliomakit.radiomics.jit import kernel

_SHARES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])


def first_order_features(
    values: np.ndarray, ordered: np.ndarray, counts: np.ndarray, shift: float, voxel_volume: float
) -> list[float]:
    """In the order of `names.FIRST_ORDER`, from the values, the same sorted, and the count of each grey level."""
    size, mean = len(values), float(values.mean())
    p10, p25, median, p75, p90 = _quantiles(ordered)
    absolute, variance, third, fourth = _moments(ordered, mean)
    middle = ordered[np.searchsorted(ordered, p10) : np.searchsorted(ordered, p90, "right")]
    robust = _moments(middle, middle.mean())[0] if middle.size else math.nan
    square = variance + (mean + shift) ** 2
    shares = counts[counts > 0] / size
    return [
        ordered[0], p10, median, p90, ordered[-1], p75 - p25, ordered[-1] - ordered[0],
        mean, variance, math.sqrt(variance),
        third / variance**1.5 if variance else 0.0, fourth / variance**2 if variance else 0.0,
        absolute, robust,
        square * size, square * size * voxel_volume, math.sqrt(square),
        (shares * np.log2(1 / shares)).sum(), (shares**2).sum(),
    ]  # fmt: skip


def _quantiles(ordered: np.ndarray) -> np.ndarray:
    """Linear between ranks. NumPy's own would partition the sorted values again."""
    ranks = _SHARES * (len(ordered) - 1)
    below, above = ordered[np.floor(ranks).astype(int)], ordered[np.ceil(ranks).astype(int)]
    return below + (above - below) * (ranks % 1)


@kernel(reorder=True)
def _moments(values: np.ndarray, mean: float) -> tuple[float, float, float, float]:
    """The means of the absolute deviation, and of the deviation's second, third and fourth powers."""
    absolute = second = third = fourth = 0.0
    size = len(values)
    for n in range(size):
        deviation = values[n] - mean
        square = deviation * deviation
        absolute += abs(deviation)
        second += square
        third += square * deviation
        fourth += square * square
    return absolute / size, second / size, third / size, fourth / size
