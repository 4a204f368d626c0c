"""The correction for thick slices."""

import numpy as np
import pytest

from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.study import Study
from gliomakit.segmentation.thick_slices import ThickSliceCorrection

T1C = SEQUENCES.index("t1c")
CORRECTION = ThickSliceCorrection(sharpening=2.5, narrowing=0.12)
AXIAL = (1, 0, 0, 0, 1, 0, 0, 0, 1)
# The file's third axis runs from right to left.
SAGITTAL = (0, 0, 1, 1, 0, 0, 0, 1, 0)


def study(direction=AXIAL, **thickness):
    grids = {name: Grid((2, 2, 2), (0.9, 0.9, mm), direction=direction) for name, mm in thickness.items()}
    return Study({name: Image(np.ones(grid.shape, np.float32), grid) for name, grid in grids.items()})


def with_a_sheet(axis):
    """Even scans with a background, and a bright sheet across one axis."""
    images = np.zeros((4, 30, 30, 30), np.float32)
    images[:, 2:-2, 2:-2, 2:-2] = 0.5
    np.moveaxis(images, axis + 1, 1)[:, 13:18] *= 3
    return images


@pytest.mark.parametrize(("direction", "across"), [(AXIAL, 0), (SAGITTAL, 2)])
@pytest.mark.parametrize("axis", range(3))
def test_only_the_t1c_is_sharpened_and_only_across_its_slices(direction, across, axis):
    before, images = with_a_sheet(axis), with_a_sheet(axis)
    CORRECTION.sharpen(images, study(direction, t1c=5, flair=5))
    assert np.array_equal(np.delete(images, T1C, 0), np.delete(before, T1C, 0))
    assert np.array_equal(images == 0, before == 0)
    if axis == across:
        assert images[T1C].max() > 1.3 * before[T1C].max()
    else:
        assert images == pytest.approx(before, abs=1e-4)


def test_the_whole_tumour_is_narrowed_by_the_flairs_thickness():
    def narrowed(correction=CORRECTION, **thickness):
        whole = np.array([0, 0.5, 1], np.float32)
        correction.narrow(whole, study(**thickness))
        assert (whole[0], whole[2]) == (0, 1)
        return whole[1]

    assert narrowed(flair=1, t1c=5) == narrowed(ThickSliceCorrection(), flair=5) == 0.5
    assert 0.5 > narrowed(flair=3) > narrowed(flair=5, t1c=1) > narrowed(flair=7) == narrowed(flair=12)


def test_a_thin_t1c_is_left_alone():
    images = with_a_sheet(0)
    CORRECTION.sharpen(images, study(t1c=1.2, flair=5))
    assert np.array_equal(images, with_a_sheet(0))
