"""Where a reader should look first: the places at which the segmenter was least sure.

Uncertainty within 2 mm of a boundary counts only where it is 3 mm thick, since every boundary has a thin rim of it.
"""

import numpy as np
from scipy import ndimage

from gliomakit.core.measures import Point
from gliomakit.imaging.geometry import upright
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import TumourMask

# Uncertainty from here up counts, out of 255.
UNSURE = 96
# Every boundary is unsure to about this depth on either side, in mm.
RIM_MM = 1
# Uncertainty is summed over cubes of this side, and two regions are at least `APART_MM` apart.
CELL_MM, APART_MM = 2, 15.0
# The least uncertainty that makes a region, as mm³ of complete uncertainty nearby.
MIN_MM3 = 8.0
MAX_REGIONS = 12


def uncertain_regions(uncertainty: Image, mask: TumourMask) -> list[Point]:
    """A point in LPS within each blob of uncertainty, worst first. `uncertainty` is 8-bit, and 255 is least sure."""
    unsure = uncertainty.array >= UNSURE
    if not unsure.any():
        return []
    grid = upright(uncertainty.grid.crop(bounding_box(unsure, margin=3)), 1.0)
    values, labels = (resample(image, grid, nearest=True).array for image in (uncertainty, mask.image))
    width = 2 * RIM_MM + 1
    on_rim = ndimage.maximum_filter(labels, width + 2) != ndimage.minimum_filter(labels, width + 2)
    # On a boundary, only what is thicker than the rim remains.
    blobs = np.where(on_rim, ndimage.grey_opening(values, width), values)
    blobs[(values < UNSURE) | (blobs < UNSURE // 2)] = 0

    where = np.argwhere(blobs)
    weights = blobs[tuple(where.T)] / 255
    cells = np.zeros([n // CELL_MM + 1 for n in grid.shape])
    cell = tuple((where // CELL_MM).T)
    np.add.at(cells, cell, weights)
    sigma = 1.5
    nearby = ndimage.gaussian_filter(cells, sigma, mode="constant")[cell] * (2 * np.pi) ** 1.5 * sigma**3
    points: list[Point] = []
    while len(points) < MAX_REGIONS and nearby.size and nearby.max() >= MIN_MM3:
        peak = where[(nearby + 1e-3 * weights).argmax()]
        points.append(tuple((grid.affine[:3] @ [*peak[::-1], 1]).round(2).tolist()))
        nearby[np.linalg.norm(where - peak, axis=1) < APART_MM] = 0
    return points
