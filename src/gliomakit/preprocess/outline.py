"""Noticing that an image is already skull-stripped."""

import fill_voids
import numpy as np

from gliomakit.imaging.geometry import upright
from gliomakit.imaging.image import Image
from gliomakit.imaging.resample import resample

COARSE_MM = 4.0
# A brain cropped as tightly as can be still leaves about half of its box empty.
MIN_BACKGROUND_SHARE = 0.25
# Above any brain and below an adult head. Scanners also blank the air around a head, so a clean background is no proof.
MAX_BRAIN_ML = 2300.0
MAX_BRAIN_SECTION_MM2 = 23_500.0


def as_stripped(image: Image) -> Image | None:
    """The image with its constant background at zero, or None if it holds more than a brain."""
    array = image.array
    corners, counts = np.unique(array[np.ix_(*([0, -1],) * 3)], return_counts=True)
    background = corners[counts.argmax()]
    filled = Image(array != background, image.grid)
    if np.count_nonzero(filled.array) > (1 - MIN_BACKGROUND_SHARE) * array.size:
        return None
    coarse = resample(filled, upright(image.grid, COARSE_MM), nearest=True)
    sections = np.array([np.count_nonzero(fill_voids.fill(section)) for section in coarse.array])
    if sections.sum() * coarse.grid.voxel_ml > MAX_BRAIN_ML or sections.max() * COARSE_MM**2 > MAX_BRAIN_SECTION_MM2:
        return None
    return Image(array.astype(np.float32) - np.float32(background), image.grid) if background else image
