import numpy as np
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from gliomakit.segmentation.labelling import Thresholds, label
from gliomakit.stats.distance import dice

LIMITS = Thresholds(probability=0.5, focus_ml=0.25, focus_probability=0.85, enhancing_ml=0.1)


def test_specks_and_doubtful_second_foci_go_and_sure_ones_stay():
    p = np.zeros((3, 60, 20, 20), np.float32)
    p[0, 0:15], p[0, 20:25], p[0, 30:35], p[0, 50:53, :3, :3] = 0.7, 0.7, 0.95, 1.0
    assert np.flatnonzero(label(p, LIMITS).any(axis=(1, 2))).tolist() == [*range(15), *range(30, 35)]


def test_a_small_lone_focus_counts_only_if_it_is_sure():
    p = np.zeros((3, 10, 10, 10), np.float32)
    p[0] = 0.7
    assert not label(p, LIMITS).any()
    p[0] = 0.95
    assert label(p, LIMITS).all()


def test_a_trace_of_enhancement_is_not_called_and_more_is():
    p = np.zeros((3, 20, 20, 20), np.float32)
    p[0], p[1, :10], p[2, :4, :4, :4] = 1, 1, 1
    assert np.bincount(label(p, LIMITS).ravel()).tolist() == [0, 4000, 4000]
    p[2, :5, :5, :5] = 1
    assert np.bincount(label(p, LIMITS).ravel()).tolist() == [0, 3875, 4000, 125]


@given(st.integers(0, 2**32 - 1))
def test_labels_lie_within_the_whole_tumour(seed):
    p = 0.5 + 8 * ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(3, 20, 20, 20)), (0, 2, 2, 2))
    labels = label(p.clip(0, 1), LIMITS)
    assert not labels[p[0] <= 0.5].any()
    assert (p[2][labels == 3] > 0.5).all()


@given(st.integers(0, 2**32 - 1))
def test_dice_equals_simpleitks(seed):
    first, second = np.random.default_rng(seed).random((2, 6, 6, 6)) < 0.4
    overlap = sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(*(sitk.GetImageFromArray(mask.astype(np.uint8)) for mask in (first, second)))
    assert np.isclose(dice(first, second), overlap.GetDiceCoefficient())
    assert (dice(first, first & False), dice(first & False, first & False)) == (0, 1)
