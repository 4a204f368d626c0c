"""Voxels as a file holds them, and their conversion to an `Image`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.geometry import corners, enclosing, require_size, square_grid
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.resample import resample

# The key of a header's free text.
DESCRIPTION = "descrip"


@dataclass(frozen=True, eq=False)
class Stored:
    """`array` is indexed z, y, x. `affine` takes an x, y, z index to LPS mm, and may be sheared."""

    array: np.ndarray
    affine: np.ndarray
    header: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def to_image(self, source: object, *, nearest: bool = False, masked: bool = False) -> tuple[Image, tuple[str, ...]]:
        """The image with finite voxels and square axes, and a warning for each repair.

        `masked` is for a map, in which NaN and 0 both mean that a voxel has no value.
        """
        array, warnings = self.array, list(self.warnings)
        if array.dtype == bool:
            array = array.astype(np.uint8)
        if array.dtype.kind not in "iuf":
            raise GliomaError(f"{source} holds colours or complex numbers, not one intensity for each voxel.")
        array = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("="))
        if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
            if not finite.any():
                raise GliomaError(f"{source} holds no numbers: every voxel is NaN or infinite.")
            array = np.where(finite, array, 0)
            if not masked:
                warnings.append(f"{finite.size - np.count_nonzero(finite):,} NaN or infinite voxels were read as 0.")
        grid, sheared = square_grid(array.shape[::-1], self.affine, source)
        if not sheared:
            return Image(array, grid), tuple(warnings)
        square = enclosing(corners(grid.size, self.affine), grid)
        require_size(square.size, source)
        slanted = Grid(grid.size, grid.spacing, grid.origin, tuple((self.affine[:3, :3] / grid.spacing).flat))
        warnings.append("Its axes are sheared, so it was resampled onto square axes in the same patient space.")
        return resample(Image(array, slanted), square, nearest=nearest or masked), tuple(warnings)
