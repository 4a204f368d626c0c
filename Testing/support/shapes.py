"""Shapes with known measures."""

import numpy as np
import SimpleITK as sitk
from support.imaging import positions

from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.study import TumourMask


def centred(mm=(80, 80, 60), spacing=(1.0, 1.0, 1.0), angles=(0, 0, 0)):
    size = tuple(round(n / s) for n, s in zip(mm, spacing, strict=True))
    direction = sitk.Euler3DTransform((0, 0, 0), *angles).GetMatrix()
    origin = -np.reshape(direction, (3, 3)) @ ((np.array(size) - 1) / 2 * spacing)
    return Grid(size, spacing, tuple(origin.tolist()), direction)


def ellipsoid(grid, half_axes, centre=(0, 0, 0), degrees=0):
    """Turned about the head's long axis."""
    turn = np.reshape(sitk.Euler3DTransform((0, 0, 0), 0, 0, np.radians(degrees)).GetMatrix(), (3, 3))
    return (((positions(grid) - centre) @ turn / half_axes) ** 2).sum(axis=-1) < 1


def mask_of(grid, oedema=False, necrotic=False, enhancing=False):
    regions = [np.broadcast_to(region, grid.shape) for region in (enhancing, necrotic, oedema)]
    return TumourMask(Image(np.select(regions, [3, 1, 2]).astype(np.uint8), grid))
