import numpy as np
import pytest
from scipy import ndimage

from gliomakit.stats.distance import hausdorff95

SPACING = (5.0, 0.5, 0.8)
# MONAI's compute_hausdorff_distance(percentile=95, spacing=SPACING) for seeds 0 to 2.
MONAI = (9.305535, 8.09404, 7.76241)


def blobs(seed):
    noise = np.random.RandomState(seed).normal(size=(2, 12, 40, 36))
    return ndimage.gaussian_filter(noise, (0, 1, 4, 4)) > 0.04


@pytest.mark.parametrize("seed", range(3))
def test_equals_monai(seed):
    assert hausdorff95(*blobs(seed), SPACING) == pytest.approx(MONAI[seed], rel=1e-6)


def test_a_shift_is_measured_in_mm_along_its_axis():
    first = np.zeros((9, 9, 9), bool)
    first[2] = True
    assert hausdorff95(first, np.roll(first, 3, axis=0), SPACING) == 15
    assert hausdorff95(first, first, SPACING) == 0


def test_empty_masks():
    empty, full = np.zeros((3, 3, 3), bool), np.ones((3, 3, 3), bool)
    assert hausdorff95(empty, empty, SPACING) == 0
    assert np.isnan([hausdorff95(empty, full, SPACING), hausdorff95(full, empty, SPACING)]).all()
