"""The voxels that a series is fitted in, and working through them.

The brain is the largest bright body in a series, with its holes filled. It can include scalp.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import cc3d
import fill_voids
import numpy as np
from scipy import ndimage

from gliomakit.core.errors import GliomaError
from gliomakit.core.machine import cores
from gliomakit.imaging.image import Grid, Image

# Of the brightness of tissue.
BACKGROUND_SHARE = 0.3
# Voxels worked on at a time: few enough for every intermediate array to stay in the processor's cache.
CHUNK = 4096
MAX_THREADS = 4


@dataclass(frozen=True, eq=False)
class Space:
    """Values are held one a voxel of `inside`, on the last axis. `anatomy` is what registration looks at."""

    anatomy: Image
    inside: np.ndarray

    @classmethod
    def of(cls, anatomy: Image, title: str) -> Self:
        """The largest bright body. Echo-planar images show little scalp, and a dark skull parts it from the brain."""
        array = anatomy.array
        if not (bright := array[array > max(array.mean(), 0)]).size:
            raise GliomaError(f"The {title} series shows nothing: its voxels are all alike.")
        flat = np.ones((1, 3, 3), bool)
        seen = array > BACKGROUND_SHARE * np.median(bright)
        core = cc3d.largest_k(ndimage.binary_erosion(seen, flat, border_value=1), 1, connectivity=6) > 0
        if not core.any():
            raise GliomaError(f"No brain was found in the {title} series.")
        body = ndimage.binary_dilation(core, flat, iterations=2) & seen
        return cls(anatomy, np.array([fill_voids.fill(np.ascontiguousarray(section)) for section in body], bool))

    @property
    def grid(self) -> Grid:
        return self.anatomy.grid

    @property
    def extent_mm(self) -> np.ndarray:
        filled = [self.inside.any(axis=tuple({0, 1, 2} - {axis})).sum() for axis in range(3)]
        return np.multiply(filled, self.grid.spacing[::-1])

    def take(self, volumes: np.ndarray) -> np.ndarray:
        return np.compress(self.inside.ravel(), volumes.reshape(*volumes.shape[:-3], -1), axis=-1)

    def image(self, values: np.ndarray) -> Image:
        """NaN outside, or False."""
        array = np.full(self.grid.shape, False if values.dtype == bool else np.float32(np.nan))
        array[self.inside] = values
        return Image(array, self.grid)

    def smooth(self, rows: np.ndarray, mm: float, weights: np.ndarray) -> np.ndarray:
        """Each row's weighted Gaussian average over the voxels inside."""
        sigma, array = mm / np.array(self.grid.spacing[::-1]), np.zeros(self.grid.shape, np.float32)

        def blurred(values: np.ndarray) -> np.ndarray:
            array[self.inside] = values
            return ndimage.gaussian_filter(array, sigma, truncate=2.5)[self.inside]

        total = np.maximum(blurred(weights), np.finfo(np.float32).tiny)
        return np.array([blurred(row * weights) / total for row in rows])


def threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(cores(), MAX_THREADS))


def by_chunks(work: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """`work` on successive voxels of the arrays, joined again. NaN and overflow are results, not faults."""

    def part(start: int) -> np.ndarray:
        with np.errstate(all="ignore"):
            return work(*(array[..., start : start + CHUNK] for array in arrays))

    with threads() as pool:
        return np.concatenate(list(pool.map(part, range(0, arrays[0].shape[-1], CHUNK))), axis=-1)


def solve_symmetric(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """A small positive-definite system for each voxel, on the last axis. LAPACK would spend its time on calls."""
    matrix, right = matrix.copy(), right.copy()
    for n in range(len(right)):
        factors = matrix[n + 1 :, n] / matrix[n, n]
        matrix[n + 1 :, n + 1 :] -= factors[:, None] * matrix[n, n + 1 :]
        right[n + 1 :] -= factors * right[n]
    for n in reversed(range(len(right))):
        right[n] = (right[n] - (matrix[n, n + 1 :] * right[n + 1 :]).sum(axis=0)) / matrix[n, n]
    return right
