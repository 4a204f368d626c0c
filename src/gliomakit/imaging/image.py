"""An image that carries its geometry. Patient space is LPS, in mm."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import SimpleITK as sitk

# Headers store geometry in single precision, so equal grids differ by rounding.
POSITION_TOLERANCE_MM = 1e-2
DIRECTION_TOLERANCE = 1e-4

# Array slices, in z, y, x order.
Box = tuple[slice, ...]


@dataclass(frozen=True)
class Grid:
    """Where voxels lie. As in SimpleITK, fields are in x, y, z order and `direction` is a row-major matrix."""

    size: tuple[int, ...]
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    direction: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size[::-1]

    @property
    def voxel_ml(self) -> float:
        return math.prod(self.spacing) / 1000

    @property
    def affine(self) -> np.ndarray:
        """The 4 x 4 matrix from an x, y, z index to a position."""
        matrix = np.eye(4)
        matrix[:3, :3] = np.reshape(self.direction, (3, 3)) * self.spacing
        matrix[:3, 3] = self.origin
        return matrix

    def matches(self, other: "Grid") -> bool:
        extent, other_extent = np.multiply(self.size, self.spacing), np.multiply(other.size, other.spacing)
        return (
            self.size == other.size
            and np.allclose(self.origin, other.origin, rtol=0, atol=POSITION_TOLERANCE_MM)
            and np.allclose(extent, other_extent, rtol=0, atol=POSITION_TOLERANCE_MM)
            and np.allclose(self.direction, other.direction, rtol=0, atol=DIRECTION_TOLERANCE)
        )

    def crop(self, box: Box) -> Self:
        spans = [range(n)[part] for n, part in zip(self.size, box[::-1], strict=True)]
        origin = self.affine @ [*(span.start for span in spans), 1]
        return replace(self, size=tuple(len(span) for span in spans), origin=tuple(origin[:3].tolist()))


@dataclass(frozen=True, eq=False)
class Image:
    """`array` is indexed z, y, x, and is never changed in place."""

    array: np.ndarray
    grid: Grid

    @classmethod
    def from_sitk(cls, image: sitk.Image) -> Self:
        grid = Grid(image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection())
        return cls(sitk.GetArrayFromImage(image), grid)

    def to_sitk(self) -> sitk.Image:
        image = sitk.GetImageFromArray(self.array.view(np.uint8) if self.array.dtype == bool else self.array)
        image.SetSpacing(self.grid.spacing)
        image.SetOrigin(self.grid.origin)
        image.SetDirection(self.grid.direction)
        return image

    def crop(self, box: Box) -> Self:
        return replace(self, array=self.array[box], grid=self.grid.crop(box))


def bounding_box(mask: np.ndarray, margin: int = 0) -> Box:
    """The smallest box around the non-zero voxels, of which there must be one, widened within the array."""
    # The largest of some bytes is NumPy's fastest way to find a non-zero one.
    box, rest = [], (mask if mask.itemsize == 1 else mask != 0).view(np.uint8)
    for length in mask.shape:
        first, last = np.flatnonzero(rest.max(axis=tuple(range(1, rest.ndim))))[[0, -1]].tolist()
        box.append(slice(max(first - margin, 0), min(last + 1 + margin, length)))
        rest = rest[first : last + 1].max(axis=0)
    return tuple(box)
