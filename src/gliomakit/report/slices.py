"""Pictures of axial slices, with the patient's right on the left."""

import base64
import io

import numpy as np
from PIL import Image as Picture

from gliomakit.core.names import COMPARTMENTS
from gliomakit.imaging.geometry import block_around, corners
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import TumourMask

_BRIGHTEST_PERCENTILE = 99.7
_HEAT_OPACITY = 0.75


def tumour_heights(mask: TumourMask) -> np.ndarray:
    """The height, in mm, of each tumour voxel; that of the image's centre where there is none."""
    grid = mask.image.grid
    indices = np.unravel_index(np.flatnonzero(mask.image.array), grid.shape)[::-1]
    if not len(indices[0]):
        return corners(grid.size, grid.affine)[:, 2].mean(keepdims=True)
    return grid.affine[2, :3] @ np.array(indices) + grid.origin[2]


def widest_height(heights: np.ndarray) -> float:
    """The level with the most tumour."""
    levels = np.rint(heights - heights.min()).astype(int)
    return float(heights[levels == np.bincount(levels).argmax()].mean())


def slice_picture(
    image: Image,
    mask: TumourMask | None,
    height: float | None = None,
    *,
    pixels: int = 360,
    frame: Grid | None = None,
    fill: float = 0.0,
    heat: Image | None = None,
) -> Picture.Image:
    """The slice at `height`, by default the tumour's widest, with the mask outlined and filled to opacity `fill`."""
    frame = frame or image.grid
    points = corners(frame.size, frame.affine)
    centre, width = points.mean(axis=0), 1.04 * float(np.ptp(points[:, :2], axis=0).max())
    if height is None:
        height = widest_height(tumour_heights(mask)) if mask else float(centre[2])
    origin = (float(centre[0] - width / 2), float(centre[1] - width / 2), height)
    plane = Grid((pixels, pixels, 1), (width / pixels, width / pixels, 1.0), origin)

    sample = image.array[::3, ::4, ::4]
    darkest = min(float(sample.min()), 0)
    brightest = np.percentile(sample[sample > darkest], _BRIGHTEST_PERCENTILE) if (sample > darkest).any() else 1
    grey = (_on(plane, image) - darkest) / (brightest - darkest)
    colours = np.repeat(255 * grey.clip(0, 1)[..., None], 3, axis=2)
    if heat:
        warmth = _on(plane, heat)[..., None]
        colours += _HEAT_OPACITY * warmth * (255 * (warmth * [3, 2, 4] - [0, 1, 3.5]).clip(0, 1) - colours)
    if mask:
        labels = _on(plane, mask.image, nearest=True)
        inside = labels > 0
        # Each compartment is outlined on its side of any border with one that it lies within.
        for compartment in COMPARTMENTS.values():
            own = labels == compartment.label
            interior = np.logical_and.reduce([np.roll(inside, step, axis) for step in (-1, 1) for axis in (0, 1)])
            colours[own] += fill * (compartment.colour - colours[own])
            colours[own & ~interior] = compartment.colour
            inside &= ~own
    return Picture.fromarray(colours.astype(np.uint8))


def _on(plane: Grid, image: Image, nearest: bool = False) -> np.ndarray:
    """Cut down first, because ITK would copy the whole volume for each picture."""
    points, margin = corners(plane.size, plane.affine), 2 * max(image.grid.spacing)
    near = block_around(np.vstack([points - margin, points + margin]), image.grid)
    return resample(resample(image, near, nearest=True) if min(near.size) else image, plane, nearest=nearest).array[0]


def data_uri(picture: Picture.Image) -> str:
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=88, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()
