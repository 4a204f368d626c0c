"""The plane about which the brain's outline is most symmetric, and on which side of it a tumour lies."""

import itertools
from dataclasses import dataclass
from typing import Any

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
# The plane is no surer than a few mm, and the fissure is not flat.
CROSSING_MM, CROSSING_ML = 5.0, 0.25
# A tumour with this share on its lesser side belongs to neither.
BILATERAL_SHARE = 0.25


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


def laterality(tumour: Image, midline: Midline) -> dict[str, Any]:
    """The measures `side` and `midline` of a tumour that is not empty."""
    z, y, x = (np.arange(n, dtype=np.float32) for n in tumour.grid.shape)
    dx, dy, dz = (midline.normal @ tumour.grid.affine[:3, :3]).tolist()
    start = float((tumour.grid.origin - midline.point) @ midline.normal)
    leftwards = ((start + dz * z)[:, None, None] + (dy * y)[:, None] + dx * x)[tumour.array != 0]
    left = float((leftwards > 0).mean())
    beyond = -leftwards if left >= 0.5 else leftwards
    ml = tumour.grid.voxel_ml
    bilateral = min(left, 1 - left) >= BILATERAL_SHARE
    return {
        "side": "bilateral" if bilateral else "left" if left >= 0.5 else "right",
        "midline": {
            "crosses": bool(bilateral or np.count_nonzero(beyond > CROSSING_MM) * ml >= CROSSING_ML),
            "beyond_mm": round(max(float(beyond.max()), 0.0), 1),
            "beyond_ml": round(float(np.count_nonzero(beyond > 0) * ml), 2),
            "point": midline.point.round(2).tolist(),
            "normal": midline.normal.round(4).tolist(),
        },
    }
