"""Features of run, zone, dependence and tone-difference matrices. Column i is grey level i, and column 0 is unused."""

import math

import numpy as np

from gliomakit.radiomics.jit import kernel

# What PyRadiomics gives a region in which no voxel differs from its neighbours.
FLAT_COARSENESS = 1e6


@kernel
def emphases(matrices: np.ndarray, sizes: np.ndarray, rows: np.ndarray) -> None:
    """Fill a row for each matrix, in the order of `names._emphases`."""
    for n in range(len(matrices)):
        values = _emphases(matrices[n], sizes)
        for k in range(len(values)):
            rows[n, k] = values[k]


@kernel
def _emphases(counts: np.ndarray, sizes: np.ndarray) -> tuple[float, ...]:
    """From `counts[row, level]` of things whose size is `sizes[row]`."""
    rows, levels = counts.shape
    by_size, by_level = np.zeros(rows), np.zeros(levels)
    total = voxels = level_sum = log_sum = small_low = small_high = large_low = large_high = 0.0
    for row in range(rows):
        area = sizes[row] ** 2
        for level in range(1, levels):
            count = counts[row, level]
            if count:
                tone = level * level
                by_size[row] += count
                by_level[level] += count
                level_sum += count * level
                log_sum += count * math.log2(count)
                small_low += count / (area * tone)
                small_high += count * tone / area
                large_low += count * area / tone
                large_high += count * area * tone
        total += by_size[row]
        voxels += by_size[row] * sizes[row]
    small = large = size_squares = size_variance = low = high = level_squares = level_variance = 0.0
    for row in range(rows):
        count, size = by_size[row], sizes[row]
        small += count / (size * size)
        large += count * size * size
        size_squares += count * count
        size_variance += count * (size - voxels / total) ** 2
    for level in range(1, levels):
        count = by_level[level]
        low += count / (level * level)
        high += count * level * level
        level_squares += count * count
        level_variance += count * (level - level_sum / total) ** 2
    return (
        small / total, large / total, low / total, high / total,
        small_low / total, small_high / total, large_low / total, large_high / total,
        level_squares / total, level_squares / total**2, size_squares / total, size_squares / total**2,
        level_variance / total, size_variance / total, max(math.log2(total) - log_sum / total, 0.0), total / voxels,
    )  # fmt: skip


def ngtdm_features(counts: np.ndarray, differences: np.ndarray) -> list[float]:
    """In the order of `names.NGTDM`, from each level's voxels and summed distances to the neighbours' mean."""
    levels, voxels = np.flatnonzero(counts), counts.sum()
    shares, differences = counts[levels] / voxels, differences[levels]
    weighted, total, pairs = (shares * differences).sum(), differences.sum(), len(levels) * (len(levels) - 1)
    contrast, unevenness, complexity, strength = _level_pairs(levels, shares, differences)
    return [
        1 / weighted if weighted else FLAT_COARSENESS,
        contrast * total / voxels / pairs if pairs else 0.0,
        weighted / unevenness if unevenness else 0.0,
        complexity / voxels,
        strength / total if total else 0.0,
    ]


@kernel
def _level_pairs(levels: np.ndarray, shares: np.ndarray, differences: np.ndarray) -> tuple[float, ...]:
    contrast = unevenness = complexity = strength = 0.0
    for a in range(len(levels)):
        for b in range(a):
            gap, p, q = levels[a] - levels[b], shares[a], shares[b]
            contrast += p * q * gap * gap
            unevenness += abs(levels[a] * p - levels[b] * q)
            complexity += gap * (p * differences[a] + q * differences[b]) / (p + q)
            strength += (p + q) * gap * gap
    return 2 * contrast, 2 * unevenness, 2 * complexity, 2 * strength
