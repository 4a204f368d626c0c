"""Patches cut from a 1 mm volume under a random deformation. Tensors are indexed channel, z, y, x."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn import functional as F

from gliomakit.training.fields import like, resize

_FLIP_CHANCES_XYZ = (0.5, 0.2, 0.2)
# Interpolation blurs, and prepared studies are not blurred, so some patches are only flipped.
_RIGID_CHANCE = 0.2
_ROTATION_SD_DEGREES = 15
_ELASTIC_KNOTS = 7
_ELASTIC_SD_MM_PER_MM = 3.5 / 128


@dataclass(frozen=True)
class Patch:
    """A block of `size` voxels. `knots` are the x, y, z positions, within `box`, of a coarse lattice in it."""

    box: tuple[slice, ...]
    knots: np.ndarray
    size: tuple[int, ...]

    def cut(self, volume: torch.Tensor) -> torch.Tensor:
        """The patch from the part of a volume that lies in `box`; zero beyond it."""
        coarse = like((2 * self.knots + 1) / volume.shape[:0:-1] - 1, volume).permute(3, 0, 1, 2)
        # Between the knots, interpolation is exact for the affine part of the deformation.
        grid = resize(coarse, self.size, corners=True).permute(1, 2, 3, 0)
        return F.grid_sample(volume[None], grid[None], align_corners=False)[0]


def random_patch(
    shape: Sequence[int],
    centre: np.ndarray,
    size: int | Sequence[int],
    zoom: tuple[float, float],
    random: np.random.Generator,
) -> Patch:
    """A patch with even sides, one `size` or three, around the z, y, x voxel `centre` of a volume of this `shape`."""
    sides = tuple(np.broadcast_to(size, 3).tolist())
    matrix = np.diag(np.where(random.random(3) < _FLIP_CHANCES_XYZ, -1.0, 1.0))
    warp = np.zeros((_ELASTIC_KNOTS,) * 3 + (3,))
    if random.random() > _RIGID_CHANCE:
        turn = Rotation.from_rotvec(random.normal(0, _ROTATION_SD_DEGREES, 3), degrees=True).as_matrix()
        matrix = turn @ matrix * random.uniform(0.9, 1.1, 3) / random.uniform(*zoom)
        warp += random.normal(0, random.uniform(0, _ELASTIC_SD_MM_PER_MM * min(sides)), warp.shape)
    steps = [np.linspace(-(side - 1) / 2, (side - 1) / 2, _ELASTIC_KNOTS) for side in sides]
    offsets = np.stack(np.meshgrid(*steps, indexing="ij")[::-1], axis=-1)
    knots = offsets @ matrix.T + warp + np.round(centre[::-1]) + 0.5

    last = np.subtract(shape[::-1], 1)
    low, high = (extreme(knots, axis=(0, 1, 2)).clip(0, last).astype(int) for extreme in (np.min, np.max))
    return Patch(tuple(map(slice, low[::-1], high[::-1] + 2)), knots - low, sides)
