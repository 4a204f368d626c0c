from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from support.imaging import OBLIQUE, dice, nested_balls, noise, positions, reoriented

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.resample import resample, resample_mask
from gliomakit.imaging.study import TumourMask

FINE = Grid((44, 44, 44), origin=(-21.5, -21.5, -21.5))
ORIENTATIONS = st.tuples(*map(st.sampled_from, ("LR", "PA", "SI"))).flatmap(st.permutations).map("".join)


@given(ORIENTATIONS, st.tuples(*[st.integers(-14, 14)] * 3))
def test_coinciding_voxels_are_copied_as_itk_would_place_them(code, shift):
    stored = reoriented(noise(), code)
    grid = replace(OBLIQUE, origin=tuple((OBLIQUE.affine @ [*shift, 1])[:3]))
    by_itk = resample(stored, grid, nearest=True, transform=sitk.Transform())
    assert np.array_equal(resample(stored, grid).array, by_itk.array)


def test_different_matrix_sizes_align_by_position():
    ramp = Image(positions(FINE) @ [1.0, 2.0, 3.0], FINE)
    grid = replace(OBLIQUE, size=(9, 8, 4), origin=(0.0, 0.0, -8.0))
    assert np.allclose(resample(ramp, grid).array, positions(grid) @ [1, 2, 3], atol=1e-3)


def test_a_flipped_cropped_or_finer_mask_gives_the_same_labels():
    mask = nested_balls(FINE, centre=(2, -1, 1))
    doubled = mask.image.array.repeat(2, 0).repeat(2, 1).repeat(2, 2)
    for image in (
        reoriented(mask.image, "IRA"),
        mask.image.crop((slice(2, None),) * 3),
        Image(doubled, Grid((88,) * 3, (0.5,) * 3, (-21.75,) * 3)),
    ):
        assert np.array_equal(resample_mask(TumourMask(image), FINE).image.array, mask.image.array)


@pytest.mark.parametrize("height", [0.0, 1.3, 2.9, 4.4])
def test_thick_slices_keep_every_volume(height):
    thick = Grid((100, 100, 14), (0.9, 0.9, 6.5), (-25.0, -45.0, -50.0 + height), OBLIQUE.direction)
    mask = nested_balls(FINE)
    moved = resample_mask(mask, thick)
    for region in ("whole", "core", "enhancing", "oedema"):
        assert getattr(moved.volumes(), region) == pytest.approx(
            getattr(mask.volumes(), region), abs=thick.voxel_ml * 1.1
        )
    assert dice(moved.region("whole"), nested_balls(thick).region("whole")) > 0.95


def test_a_thick_mask_keeps_its_volumes_on_a_fine_grid():
    thick = nested_balls(Grid((50, 50, 9), (0.9, 0.9, 5.5), (-22.0, -22.0, -22.0)))
    fine = resample_mask(thick, FINE)
    assert fine.volumes().enhancing == pytest.approx(thick.volumes().enhancing, abs=0.002)
    assert dice(fine.region("whole"), nested_balls(FINE).region("whole")) > 0.93


@pytest.mark.parametrize(("shift", "share"), [(500, "100%"), (22, "50%")])
def test_a_mask_outside_the_image_is_refused(shift, share):
    with pytest.raises(GliomaError, match=f"{share} of the mask lies outside"):
        resample_mask(nested_balls(FINE), replace(FINE, origin=(shift - 21.5, -21.5, -21.5)))


def test_an_empty_mask_stays_empty():
    mask = resample_mask(nested_balls(FINE, centre=(99, 0, 0)), OBLIQUE)
    assert mask.image.array.shape == OBLIQUE.shape and not mask.image.array.any()
