"""A mask whose every boundary has moved by 1 mm."""

from dataclasses import replace

import numpy as np

from gliomakit.imaging.geometry import corners, enclosing
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import NESTED_REGIONS, resample_mask
from gliomakit.imaging.study import TumourMask

# Averaged over all directions, adding the voxels that share a face moves a surface by 0.83 voxels, and adding those
# that share an edge too by 1.28. This share of the latter makes it 1.
EDGE_SHARE = 0.37


def shrunk_and_grown(mask: TumourMask) -> tuple[TumourMask, TumourMask]:
    """The whole tumour, its core and its enhancing part, each 1 mm smaller and each 1 mm larger.

    The mask must not be empty. Both lie on a 1 mm grid, since a thick slice cannot hold a step of 1 mm.
    """
    # Interpolation needs background around the tumour, and growth needs room.
    tumour = mask.image.crop(bounding_box(mask.image.array))
    padded = Image(np.pad(tumour.array, 1), _widened(tumour.grid, 1))
    origin = tumour.grid.affine[:3] @ [*(0.5 / np.array(tumour.grid.spacing) - 0.5), 1]
    lattice = replace(tumour.grid, spacing=(1.0, 1.0, 1.0), origin=tuple(origin.tolist()))
    grid = _widened(enclosing(corners(padded.grid.size, padded.grid.affine), lattice), 2)
    fine = resample_mask(TumourMask(padded), grid)

    shrunk, grown = np.zeros(grid.shape, np.uint8), np.zeros(grid.shape, np.uint8)
    for name, label in NESTED_REGIONS.items():
        region = fine.region(name)
        if region.any():
            box = bounding_box(region, margin=2)
            shrunk[box][~_grown(~region[box])] = label
            grown[box][_grown(region[box])] = label
    return replace(mask, image=Image(shrunk, grid)), replace(mask, image=Image(grown, grid))


def _widened(grid: Grid, voxels: int) -> Grid:
    origin = grid.affine[:3] @ [-voxels, -voxels, -voxels, 1]
    return replace(grid, size=tuple(n + 2 * voxels for n in grid.size), origin=tuple(origin.tolist()))


def _grown(region: np.ndarray) -> np.ndarray:
    """`region` must be the same throughout its two outer layers, which wrap around."""

    def beside(array: np.ndarray, axis: int) -> np.ndarray:
        return np.roll(array, 1, axis) + np.roll(array, -1, axis)

    z, y, x = (beside(region.view(np.uint8), axis) for axis in range(3))
    grown = region | (z + y + x > 0)
    edges = (beside(z + y, 2) + beside(z, 1)).ravel()
    candidates = np.flatnonzero((edges > 0) & ~grown.ravel())
    # Those with most neighbours are nearest. Equals are taken evenly from all over.
    spread = np.arange(candidates.size) * 0.6180339887 % 1
    grown.ravel()[candidates[np.argsort(spread - edges[candidates])[: round(EDGE_SHARE * candidates.size)]]] = True
    return grown
