"""The scores of one mask against another, and the ICC."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gliomakit.evaluation.agreement import score_masks
from gliomakit.evaluation.lesions import score_lesions
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.study import TumourMask
from gliomakit.stats.agreement import icc

SHAPE = (40, 50, 60)


def balls(*spheres):
    z, y, x = np.ogrid[tuple(map(slice, SHAPE))]
    inside = np.zeros(SHAPE, bool)
    for cz, cy, cx, radius in spheres:
        inside |= (z - cz) ** 2 + (y - cy) ** 2 + (x - cx) ** 2 <= radius**2
    return inside


def mask_of(inside, spacing=(1.0, 1.0, 1.0)):
    return TumourMask(Image(inside.astype(np.uint8) * 2, Grid(SHAPE[::-1], spacing)), frozenset({"whole"}))


# Two lesions are found, one is missed and one is false.
REFERENCE = balls((12, 12, 12, 8), (28, 36, 14, 5), (10, 38, 48, 4))
FOUND = balls((13, 12, 14, 7), (28, 35, 14, 6), (30, 10, 48, 3))


def test_scores_are_those_of_panoptica():
    """Its values, from version 2.1.7. `Testing/Benchmarks/compare_panoptica.py` compares on real masks."""
    scores = score_masks(mask_of(FOUND), mask_of(REFERENCE))
    assert scores["dice_whole"] == pytest.approx(0.6787584)
    assert scores["lesion_dice_whole"] == pytest.approx(0.3630598)
    # From its surface distances. Its own HD95 pools the two directions, which gives 31.257.
    assert scores["hd95_whole"] == pytest.approx(31.890437)
    assert [scores[f"lesions_{kind}_whole"] for kind in ("found", "missed", "false")] == [2, 1, 1]


def test_lesions_follow_the_rules_of_brats():
    lesion, satellite, speck = (12, 12, 12, 6), (12, 12, 26, 3), (30, 40, 50, 2)
    # A satellite within reach of the dilations is part of the lesion, and 33 mm³ are too few to be missed.
    overlap = 2 * balls(lesion).sum() / (balls(lesion).sum() + balls(lesion, satellite).sum())
    assert score_lesions(balls(lesion), balls(lesion, satellite, speck)) == (overlap, 1, 0, 0)
    # Outlining that speck is no false lesion either, but any other speck is.
    assert score_lesions(balls(lesion, speck), balls(lesion, speck)) == (1, 1, 0, 0)
    assert score_lesions(balls(lesion, speck), balls(lesion)) == (0.5, 1, 0, 1)
    assert score_lesions(balls(), balls()) == (1, 0, 0, 0)
    assert score_lesions(balls(), balls(lesion)) == (0, 0, 1, 0)


def test_a_cropped_or_reversed_file_scores_the_same():
    found, reference = mask_of(FOUND), mask_of(REFERENCE & balls((12, 12, 12, 9)))
    cropped = TumourMask(reference.image.crop(bounding_box(reference.image.array)), reference.regions)
    flipped = Grid(SHAPE[::-1], origin=(59.0, 0.0, 0.0), direction=(-1.0, 0, 0, 0, 1.0, 0, 0, 0, 1.0))
    reversed_file = TumourMask(Image(found.image.array[:, :, ::-1], flipped), found.regions)
    assert score_masks(reversed_file, cropped) == pytest.approx(score_masks(found, reference))


def test_thick_slices_are_measured_in_millimetres():
    reference = mask_of(balls((20, 20, 20, 8)), (1.0, 1.0, 3.0))
    scores = score_masks(mask_of(balls((22, 20, 20, 8)), (1.0, 1.0, 3.0)), reference)
    assert 4 < scores["hd95_whole"] <= 6 and scores["lesion_dice_whole"] == pytest.approx(scores["dice_whole"])


def test_the_icc_is_that_of_shrout_and_fleiss():
    """Their example of 1979, with the interval that R's psych::ICC prints for it."""
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float)
    assert icc(ratings) == pytest.approx((0.290, 0.019, 0.761), abs=5e-4)
    assert icc(np.vstack([ratings, [1, np.nan, 3, 4]])) == icc(ratings)
    assert np.isnan(icc(np.full((5, 2), 0.1))).all() and icc(ratings[:, [0, 0]]) == (1, 1, 1)


@given(st.integers(0, 1000), st.floats(1e-6, 1e9))
def test_the_icc_ignores_units_and_the_order_of_raters(seed, scale):
    random = np.random.default_rng(seed)
    ratings = random.normal(size=(12, 1)) + random.normal(size=(12, 2)) / 2
    found = icc(ratings)
    assert icc(scale * (ratings[:, ::-1] + 3)) == pytest.approx(found, abs=1e-6)
    assert found.low < found.value < found.high < 1
