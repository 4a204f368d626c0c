"""How well two masks overlap, and how far apart their surfaces lie."""

from collections.abc import Sequence

import numpy as np


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """1 where both are empty."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(first & second) / total if total else 1.0


def hausdorff95(first: np.ndarray, second: np.ndarray, spacing: Sequence[float]) -> float:
    """The larger of the two directed 95th percentiles of the distance between surface voxels, as in MONAI.

    `spacing` follows the arrays' axes. It is 0 where both masks are empty, and NaN where only one is.
    """
    from scipy.spatial import KDTree

    if not (first.any() and second.any()):
        return np.nan if first.any() or second.any() else 0.0
    one, other = (_surface(mask) * np.asarray(spacing, float) for mask in (first, second))
    return max(float(np.percentile(KDTree(b).query(a)[0], 95)) for a, b in ((one, other), (other, one)))


def _surface(mask: np.ndarray) -> np.ndarray:
    """The indices of the voxels with a face on the outside. Only the mask's box is searched."""
    from scipy.ndimage import binary_erosion

    axes = range(mask.ndim)
    filled = [np.flatnonzero(mask.any(axis=tuple(a for a in axes if a != axis))) for axis in axes]
    box = mask[tuple(slice(indices[0], indices[-1] + 1) for indices in filled)].astype(bool)
    return np.argwhere(box & ~binary_erosion(box)) + np.array([indices[0] for indices in filled])
