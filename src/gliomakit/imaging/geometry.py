"""Relations between grids, and the limits on their size."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.image import Grid

MAX_VOXELS = 300_000_000
MAX_EXTENT_MM = 1000.0
MIN_SPACING_MM = 0.01
# Squaring a matrix that was rounded moves no voxel further than this. More is real shear.
ROUNDING_MM = 0.5


def require_size(size: Sequence[int], source: object) -> None:
    """Refuse what a header claims, before any memory is taken for it."""
    claim = " x ".join(str(n) for n in size)
    if min(size) < 1:
        raise GliomaError(f"{source} holds no voxels: its header gives a size of {claim}.")
    if math.prod(int(n) for n in size) > MAX_VOXELS:
        raise GliomaError(f"{source} claims {claim} voxels. The limit is {MAX_VOXELS // 10**6} million.")


def square_grid(size: Sequence[int], affine: np.ndarray, source: object) -> tuple[Grid, bool]:
    """The grid with square axes that is nearest to `affine`, and whether `affine` is really sheared."""
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    if not np.isfinite(affine).all() or spacing.min() == 0 or abs(np.linalg.det(affine[:3, :3] / spacing)) < 0.1:
        raise GliomaError(f"{source} has no usable geometry: its voxel size or orientation is zero or not a number.")
    if spacing.min() < MIN_SPACING_MM or (spacing * size).max() > MAX_EXTENT_MM:
        raise GliomaError(
            f"{source} claims voxels of {' x '.join(f'{s:.3g}' for s in spacing)} mm, {(spacing * size).max():.0f} mm "
            f"across. The limits are voxels of {MIN_SPACING_MM} mm or more, and {MAX_EXTENT_MM:.0f} mm across."
        )
    direction = affine[:3, :3] / spacing
    if not np.allclose(direction.T @ direction, np.eye(3), rtol=0, atol=1e-6):
        # Weighting by extent leaves the longest axes, those of the slice, where they are.
        left, _, right = np.linalg.svd(direction * (spacing * size) ** 2)
        direction = left @ right
    grid = Grid(tuple(int(n) for n in size), _floats(spacing), _floats(affine[:3, 3]), _floats(direction))
    moved = np.linalg.norm(corners(size, affine) - corners(size, grid.affine), axis=1).max()
    return grid, bool(moved > ROUNDING_MM)


def corners(size: Sequence[int], affine: np.ndarray) -> np.ndarray:
    """Where `affine` takes the eight outer corners of a block of voxels, one a row."""
    indices = np.array(list(itertools.product(*((-0.5, n - 0.5) for n in size))))
    return indices @ affine[:3, :3].T + affine[:3, 3]


def index_map(source: Grid, target: Grid) -> np.ndarray:
    """The 4 x 4 matrix from an x, y, z index of `source` to one of `target`."""
    return np.linalg.inv(target.affine) @ source.affine


def enclosing(points: np.ndarray, lattice: Grid) -> Grid:
    """The smallest block of `lattice`, continued beyond its edges if need be, that holds the points."""
    indices = (points - lattice.origin) @ np.linalg.inv(lattice.affine[:3, :3]).T
    slack = 0.01
    first = np.floor(indices.min(axis=0) + 0.5 + slack)
    size = np.maximum(np.ceil(indices.max(axis=0) + 0.5 - slack) - first, 1)
    origin = lattice.affine @ [*first, 1]
    return Grid(tuple(int(n) for n in size), lattice.spacing, _floats(origin[:3]), lattice.direction)


def block_around(points: np.ndarray, grid: Grid) -> Grid:
    """The smallest part of `grid` that holds as much of the points' span as `grid` does."""
    around = enclosing(points, grid)
    start = np.rint(index_map(around, grid)[:3, 3]).astype(int)
    return grid.crop(tuple(slice(max(s, 0), max(s + n, 0)) for s, n in zip(start[::-1], around.shape, strict=True)))


def upright(grid: Grid, spacing: float) -> Grid:
    """An LPS grid of cubic voxels around `grid`. If `grid` differs only in axis order, their voxels coincide."""
    points = corners(grid.size, grid.affine)
    return enclosing(points, Grid((1, 1, 1), (spacing,) * 3, _floats(points.min(axis=0) + spacing / 2)))


def _floats(values: np.ndarray) -> tuple[float, ...]:
    return tuple((values.ravel() + 0.0).tolist())  # Adding zero turns -0.0 into 0.0.
