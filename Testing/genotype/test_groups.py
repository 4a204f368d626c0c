import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gliomakit.genotype.groups import GROUPS, group_of, group_probabilities


def test_every_combination_has_its_group_and_odd_ones_are_other():
    found = group_of([1, 1, 1, 0, 0, 1, 0, 0, 1], [1, 0, 0, 0, 0, 1, 1, 1, 0], [1, 1, 0, 1, 0, 0, 0, 1, np.nan])
    assert found.tolist() == [*GROUPS, "Other", "Other", ""]
    assert group_of(True, False, False) == "IDH only"


@settings(max_examples=30, derandomize=True, deadline=None)
@given(*[st.floats(0, 1)] * 3)
def test_probabilities_sum_to_one(idh, codel, tert):
    shares = group_probabilities(idh, codel, tert)
    assert tuple(shares) == GROUPS
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["TERT only"] == pytest.approx((1 - idh) * (1 - codel) * tert)
