import numpy as np

from gliomakit.genotype.groups import GROUPS, group_of


def test_every_combination_has_its_group_and_odd_ones_are_other():
    found = group_of([1, 1, 1, 0, 0, 1, 0, 0, 1], [1, 0, 0, 0, 0, 1, 1, 1, 0], [1, 1, 0, 1, 0, 0, 0, 1, np.nan])
    assert found.tolist() == [*GROUPS, "Other", "Other", ""]
    assert group_of(True, False, False) == "IDH only"
