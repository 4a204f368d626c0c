import pytest

from gliomakit.core.results import WhoType
from gliomakit.core.who_tree import who_branches
from gliomakit.genotype import who


def lit_path(branches):
    (lit,) = [branch for branch in branches if branch.lit]
    return [lit, *(lit_path(lit.children) if lit.children else ())]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (who.OLIGODENDROGLIOMA, ["IDH-mutant", "oligodendroglioma"]),
        (who.ASTROCYTOMA, ["IDH-mutant", "astrocytoma", "Grade 2-3"]),
        (who.ASTROCYTOMA_4, ["IDH-mutant", "astrocytoma", "CDKN2A/B"]),
        (who.WILDTYPE_LOWER_GRADE, ["IDH-wildtype", "not a WHO type"]),
        (who.GLIOBLASTOMA, ["IDH-wildtype", "glioblastoma"]),
    ],
)
def test_the_lit_path_leads_to_the_likeliest_type(name, words):
    probabilities = {other: 0.6 if other == name else 0.1 for other in who.TREE}
    branches = who_branches(WhoType(name, probabilities, []))
    path = lit_path(branches)
    assert len(path) == len(who.TREE[name])
    assert all(word in branch.text for word, branch in zip(words, path, strict=True))
    assert path[-1].probability == 0.6 and sum(branch.probability for branch in branches) == pytest.approx(1)


def test_the_branch_of_a_known_result_is_certain():
    probabilities = dict(zip("abcde", (0.1, 0.7, 0.2 - 1e-16, 0, 0), strict=True))
    assert [branch.probability for branch in who_branches(WhoType("b", probabilities, []))] == [1, 0]
