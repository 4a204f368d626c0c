import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gliomakit.genotype.joint import build_joint
from gliomakit.genotype.margins import joint_from_margins, with_margins


def joint(**probabilities):
    return joint_from_margins({marker: np.array([p]) for marker, p in probabilities.items()}, ["mgmt"])


@given(st.floats(0, 1), st.floats(0.02, 0.98), st.floats(0, 0.9))
def test_the_probabilities_are_kept(idh, grade4, share):
    found = joint(idh=idh, grade4=grade4, codel_1p19q=idh * share)
    assert found.probability("idh") == pytest.approx(idh)
    assert found.probability("grade4") == pytest.approx(grade4, abs=0.01)
    assert found.probability("codel_1p19q") == pytest.approx(idh * share, abs=0.01)


@given(st.floats(0.001, 0.999), st.floats(0.001, 0.999), st.floats(0.01, 0.9))
def test_other_probabilities_keep_how_a_patients_markers_go_together(idh, grade4, share):
    own = build_joint(1, {"grade4": lambda _: 0.6, "idh": lambda states: np.where(states["grade4"], 0.1, 0.7)})
    wanted = {"idh": idh, "grade4": grade4}
    found = with_margins(own, wanted)
    (both, mutant), (grade, neither) = (
        [found.probability((own.states["idh"] == a) & (own.states["grade4"] == b))[0] for b in (1, 0)] for a in (1, 0)
    )
    assert both * neither / (mutant * grade) == pytest.approx((0.1 / 0.9) / (0.7 / 0.3))
    wanted["codel_1p19q"] = idh * share
    found = with_margins(own, wanted)
    assert {marker: found.probability(marker)[0] for marker in wanted} == pytest.approx(wanted, abs=1e-9)


def test_known_results_give_the_rates_in_tcga_for_the_rest():
    expected = build_joint(1, {}, ["mgmt"]).given({"idh": True, "grade4": False})
    assert joint(idh=1, grade4=0, codel_1p19q=np.nan).mass == pytest.approx(expected.mass)


def test_idh_and_grade_go_together():
    found = joint(idh=0.5, grade4=0.5)
    assert found.probability(found.states["idh"] & found.states["grade4"]) < 0.1


@pytest.mark.parametrize(("idh", "codel", "mutant"), [(0.3, 1, 1), (0, 1, 0), (0.2, 0.9, 0.2), (np.nan, 1, 1)])
def test_a_codeletion_never_outweighs_idh(idh, codel, mutant):
    found = joint(idh=idh, codel_1p19q=codel)
    assert found.probability("idh") == pytest.approx(mutant)
    assert found.probability("codel_1p19q") <= mutant + 1e-9
