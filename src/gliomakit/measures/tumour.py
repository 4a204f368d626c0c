"""All the measures of one mask."""

from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from gliomakit.core.names import COMPARTMENTS
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.measures.diameters import diameters
from gliomakit.measures.midline import laterality
from gliomakit.measures.mismatch import mismatch_share
from gliomakit.measures.scans import Untold, midline_of, t2_and_flair
from gliomakit.preprocess.prepare import PreparedStudy

# Anything smaller is a speck, such as a brush leaves.
FOCUS_ML, ENHANCING_FOCUS_ML = 0.25, 0.1


def measure(mask: TumourMask, study: Study | None = None, prepared: PreparedStudy | None = None) -> dict[str, Any]:
    """Plain JSON, laid out in `core.measures`. Nothing is registered: what would need it is left out, with a reason.

    Whatever depends on the scans alone is kept for as long as the same `Image` objects are passed.
    """
    if not mask.image.array.max():
        return {}
    # In one order of axes, so that the order in a file changes nothing and the first is the axial one.
    tumour = Image.from_sitk(sitk.DICOMOrient(mask.image.crop(bounding_box(mask.image.array)).to_sitk(), "LPS"))
    grid, whole = tumour.grid, tumour.array != 0
    enhancing, necrotic = (tumour.array == COMPARTMENTS[name].label for name in ("enhancing", "necrotic"))
    found: dict[str, Any] = {
        "diameters": {"whole": diameters(Image(whole, grid))},
        "foci": max(_foci(whole, whole, FOCUS_ML / grid.voxel_ml), 1),
    }
    left_out = {}

    lesion = np.zeros_like(whole)
    if mask.compartments:
        found["enhancing_share"] = round(float(np.count_nonzero(enhancing) / np.count_nonzero(whole)), 4)
        found["enhancing_foci"] = 0
    else:
        left_out = dict.fromkeys(("enhancing_share", "enhancing_foci"), "the mask has no compartments")
    if enhancing.any():
        box = bounding_box(enhancing | necrotic)
        lesion[box] = enhancing[box] | (necrotic[box] & _surrounded(enhancing[box]))
        found["diameters"]["enhancing"] = diameters(Image(lesion, grid).crop(box))
        found["enhancing_foci"] = _foci(
            enhancing[box] | necrotic[box], enhancing[box], ENHANCING_FOCUS_ML / grid.voxel_ml
        )

    try:
        found |= laterality(tumour, midline_of(study, prepared))
    except Untold as reason:
        left_out |= dict.fromkeys(("side", "midline"), str(reason))
    try:
        scans = t2_and_flair(study, prepared)
        found["mismatch_share"] = mismatch_share(Image(whole & ~lesion, grid), *scans)
    except Untold as reason:
        left_out["mismatch_share"] = str(reason)
    return found | {"left_out": left_out}


def _foci(region: np.ndarray, counted: np.ndarray, voxels: float) -> int:
    """The connected parts of `region` that hold at least so many voxels of `counted`."""
    sizes = np.bincount(ndimage.label(region, np.ones((3, 3, 3)))[0][counted])
    return int(np.count_nonzero(sizes >= voxels))


def _surrounded(enhancing: np.ndarray) -> np.ndarray:
    """Where enhancement lies on at least three sides within the slice. A ring is often open on one."""
    sides = np.zeros(enhancing.shape, np.uint8)
    for axis in (1, 2):
        sides += np.logical_or.accumulate(enhancing, axis)
        sides += np.flip(np.logical_or.accumulate(np.flip(enhancing, axis), axis), axis)
    return sides >= 3
