"""Patches cut from a 1 mm volume under a random deformation. Tensors are indexed channel, z, y, x."""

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
_ELASTIC_SD_MM = 3.5


def random_patch(
    volume: torch.Tensor,
    centre: np.ndarray,
    size: int,
    random: np.random.Generator,
    zoom: tuple[float, float] = (0.72, 1.25),
) -> torch.Tensor:
    """A cube of even `size` around the z, y, x voxel `centre`; zero beyond the volume."""
    matrix = np.diag(np.where(random.random(3) < _FLIP_CHANCES_XYZ, -1.0, 1.0))
    warp = np.zeros((_ELASTIC_KNOTS,) * 3 + (3,))
    if random.random() > _RIGID_CHANCE:
        turn = Rotation.from_rotvec(random.normal(0, _ROTATION_SD_DEGREES, 3), degrees=True).as_matrix()
        matrix = turn @ matrix * random.uniform(0.9, 1.1, 3) / random.uniform(*zoom)
        warp = random.normal(0, random.uniform(0, _ELASTIC_SD_MM), warp.shape)

    # Positions are worked out at the knots alone: between them, interpolation is exact for the affine part.
    knots = np.linspace(-(size - 1) / 2, (size - 1) / 2, _ELASTIC_KNOTS)
    offsets = np.stack(np.meshgrid(knots, knots, knots, indexing="ij")[::-1], axis=-1)
    voxels = offsets @ matrix.T + warp + np.round(centre[::-1]) + 0.5
    coarse = like((2 * voxels + 1) / volume.shape[:0:-1] - 1, volume).permute(3, 0, 1, 2)
    grid = resize(coarse, (size,) * 3, corners=True).permute(1, 2, 3, 0)
    return F.grid_sample(volume[None], grid[None], align_corners=False)[0]
