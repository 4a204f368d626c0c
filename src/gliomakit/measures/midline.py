"""The plane about which the brain's outline is most symmetric.

This is where the midline would be without mass effect. A tumour that pushes the septum over therefore reaches beyond
it, as does one that grows through the corpus callosum, and oedema counts. The location tells the two apart, so a report
that has a location shows its shift and crossing in place of this measure.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from gliomakit.imaging.geometry import upright
from gliomakit.imaging.image import Image
from gliomakit.imaging.resample import resample

COARSE_MM = 3.0
# The head may be turned or tilted by this many degrees.
STARTS = (-30, -20, -10, 0, 10, 20, 30)
# A brain's outline and its mirror image overlap by over 0.93. Less is part of a brain, or none.
MIN_SYMMETRY = 0.88


@dataclass(frozen=True)
class Midline:
    """In LPS. The `normal` points to the patient's left."""

    point: np.ndarray
    normal: np.ndarray


def find_midline(brain: Image) -> Midline | None:
    """From the outline alone, which a tumour hardly moves. None if it is not symmetric."""
    coarse = resample(brain, upright(brain.grid, COARSE_MM))
    margin = 4
    level = ndimage.gaussian_filter(np.pad(coarse.array, margin), 1.2, mode="constant")
    inside = np.argwhere(level > 0.5)
    surface = np.argwhere(abs(level - 0.5) < 0.15)[::3]
    if len(surface) < 100:
        return None
    centre, own = inside.mean(axis=0), level[tuple(surface.T)]

    def normal_of(plane: np.ndarray) -> np.ndarray:
        return np.array([plane[0], plane[1], 1]) / np.hypot(np.hypot(*plane[:2]), 1)

    def mirrored(plane: np.ndarray, points: np.ndarray) -> np.ndarray:
        normal = normal_of(plane)
        reflected = points - 2 * ((points - centre) @ normal - plane[2])[:, None] * normal
        return ndimage.map_coordinates(level, reflected.T, order=1)

    # A plane is its two slopes and its distance from the centre. Gauss-Newton refines the best of some starts.
    starts = [np.array([*slopes, 0]) for slopes in itertools.product(np.tan(np.radians(STARTS)), repeat=2)]
    plane = min(starts, key=lambda start: ((mirrored(start, surface[::4]) - own[::4]) ** 2).sum())
    steps = np.diag([0.005, 0.005, 0.1])
    for _ in range(12):
        here = mirrored(plane, surface)
        slopes = np.column_stack([mirrored(plane + step, surface) - mirrored(plane - step, surface) for step in steps])
        plane = plane + np.linalg.lstsq(slopes / 2, own - here)[0] @ steps
    if (mirrored(plane, inside[::5]) > 0.5).mean() < MIN_SYMMETRY:
        return None
    normal = normal_of(plane)
    point = coarse.grid.affine @ [*(centre + plane[2] * normal - margin)[::-1], 1]
    return Midline(point[:3], normal[::-1])
