import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gliomakit.segmentation.architecture import architecture_of
from gliomakit.segmentation.coarse_to_fine import EITHER_PASS, coarse_to_fine
from gliomakit.stats.distance import dice


def look(volume):
    """With a stand-in for the network, which calls the first sequence's value the probability."""
    seen = []

    def predict(images):
        seen.append(math.prod(images.shape[1:]))
        return images[:1].repeat(3, 1, 1, 1)

    return coarse_to_fine(predict, volume, 16, EITHER_PASS), seen


@given(st.tuples(*[st.integers(40, 100)] * 3), st.tuples(*[st.floats(0.1, 0.9)] * 3))
def test_both_looks_put_the_tumour_back_where_it_was(shape, place):
    ball = np.linalg.norm(np.indices(shape).T - np.multiply(shape, place), axis=-1).T < 12
    regions, _ = look(torch.tensor(ball).float().expand(4, *shape))
    assert dice((regions[0] > 0.5).numpy(), ball) > 0.95


@pytest.mark.parametrize("side", [30, 120])
def test_two_passes_cost_about_one_pass(side):
    volume = torch.zeros(4, 140, 170, 140)
    volume[:, 10 : 10 + side, 10 : 10 + side, 10 : 10 + side] = 1
    assert sum(look(volume)[1]) < 1.05 * volume[0].numel()


def test_a_focus_that_shrinking_blurs_away_is_still_found():
    volume = torch.zeros(4, 96, 96, 96)
    volume[:, 20:30, 20:30, 20:30] = torch.tensor(np.indices((10,) * 3).sum(0) % 2)
    assert torch.equal(look(volume)[0][0], volume[0])


def test_a_card_without_the_setting_gets_one_look():
    assert not architecture_of("segmenter").stored_settings({"widths": [8, 8]}).second_look
