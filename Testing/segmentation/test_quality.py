"""The expected Dice of an automatic mask, and the map of its uncertainty."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.special import expit

from gliomakit.segmentation.labelling import Thresholds, uncertainty
from gliomakit.segmentation.quality import LOW_DICE, DiceModel, quality_flags, signs


def ball_signs(blur_mm=1.0, brightness=2.0, half_seen=False):
    ball = np.linalg.norm(np.indices((60, 60, 60)) - 24, axis=0) < 12
    probability = ndimage.gaussian_filter(ball.astype(np.float32), blur_mm)
    if half_seen:
        probability[45:] = 0.3
    return signs(ball, probability, np.stack([0.1 + brightness * ball] * 4))


def test_a_vague_edge_a_faint_tumour_and_a_half_seen_part_are_bad_signs():
    plain = ball_signs()
    assert ball_signs(blur_mm=4)["own_dice"] < plain["own_dice"]
    assert ball_signs(half_seen=True)["own_dice"] < plain["own_dice"]
    assert ball_signs(brightness=0.5)["contrast"] < plain["contrast"]


def test_a_mask_of_one_voxel_has_finite_signs():
    whole = np.zeros((9, 9, 9), bool)
    whole[3, 3, 3] = True
    assert np.isfinite(list(signs(whole, whole.astype(np.float32), np.zeros((4, 9, 9, 9))).values())).all()


def test_the_curve_recovers_a_planted_relation():
    own, contrast = np.random.default_rng(0).uniform(0, 3, (2, 400))
    found = [{"own_dice": one, "contrast": other} for one, other in zip(own, contrast, strict=True)]
    dice = expit(-0.5 + 0.9 * own + 0.2 * contrast)
    model = DiceModel.fit(found, dice)
    assert [model.expected(one) for one in found] == pytest.approx(dice, abs=0.005)


@given(st.floats(0, 1))
def test_a_flag_never_shows_a_dice_that_would_pass(quality):
    flags = quality_flags(quality)
    assert bool(flags) == (quality < LOW_DICE)
    assert all(float(flag.text.split()[-1].rstrip(".")) < LOW_DICE for flag in flags)


@given(st.floats(0.1, 0.9))
def test_uncertainty_peaks_at_the_models_own_threshold(threshold):
    probabilities = np.array([0, threshold / 2, threshold, (1 + threshold) / 2, 1]).reshape(1, 1, 1, -1)
    values = uncertainty(probabilities, Thresholds(probability=threshold))
    assert values.ravel().tolist() == pytest.approx([0, 127.5, 255, 127.5, 0], abs=0.6)
