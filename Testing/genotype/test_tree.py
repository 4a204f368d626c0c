import numpy as np
import pandas as pd
import pytest
from support.tools import tool

from gliomakit.core.names import MARKERS
from gliomakit.genotype import who
from gliomakit.genotype.calls import fit_band
from gliomakit.genotype.joint import build_joint

POPULATION = build_joint(1, {}, list(MARKERS))


def typed(**known):
    return who.who_type(POPULATION.given(known), known, known)


def test_the_tree_agrees_with_every_graded_tcga_patient(data):
    table = pd.read_csv(data / "clinical/who_cns5_reclassified.csv")
    table = table[table["WHO_CNS5_grade"] != "Grade NA"]
    states = {
        "idh": table["IDH status"].str.lower().str.startswith("mutant"),
        "grade4": table["TCGA Grade"] == "G4",
        "codel_1p19q": table["1p/19q codeletion"] == "codel",
        "tert": table["TERT promoter status"] == "Mutant",
        "chr7_10": table["Chr 7 gain/Chr 10 loss"].str.startswith("Gain"),
        **(tool("marker_rates").copy_number_markers(table["EGFR_CNV"], table["CDKN2A_CNV"], table["CDKN2B_CNV"]) == 1),
    }
    astrocytoma = np.where(table["WHO_CNS5_grade"] == "Grade 4", who.ASTROCYTOMA_4, who.ASTROCYTOMA)
    others = {"Glioblastoma": who.GLIOBLASTOMA, "Oligodendroglioma": who.OLIGODENDROGLIOMA}
    expected = table["WHO_CNS5_histology"].map(others).fillna(pd.Series(astrocytoma, table.index))
    assert len(table) == 654
    assert pd.DataFrame(who.classify(states)).idxmax(axis=1).tolist() == expected.tolist()


def test_the_stored_counts_are_those_of_the_tcga_tables(data):
    assert tool("marker_rates").count(data) == {name: marker.rates for name, marker in MARKERS.items()}


def test_each_combination_is_possible_and_has_one_type():
    assert not (POPULATION.states["codel_1p19q"] & ~POPULATION.states["idh"]).any()
    assert (sum(who.classify(POPULATION.states).values()) == 1).all()
    assert (POPULATION.mass > 0).all()
    assert POPULATION.mass.sum() == pytest.approx(1)


@pytest.mark.parametrize("marker", ["idh", "grade4"])
def test_a_predicted_marker_keeps_its_probability_and_the_other_follows_by_its_rate(marker):
    joint = build_joint(2, {marker: lambda states: np.array([[0.2], [0.9]])})
    other = "grade4" if marker == "idh" else "idh"
    assert joint.probability(marker) == pytest.approx([0.2, 0.9])
    expected = POPULATION.given({marker: True}).probability(other)[0]
    assert joint.given({marker: True}).probability(other) == pytest.approx([expected] * 2)


def test_an_untested_marker_is_not_negative():
    result = typed(idh=False, grade4=False)
    assert 0.6 < result.probabilities[who.GLIOBLASTOMA] < 0.9
    assert result.name == who.INDETERMINATE
    assert "does not exclude molecular glioblastoma" in result.note
    assert result.path[-1].probability == pytest.approx(result.probabilities[who.GLIOBLASTOMA])


@pytest.mark.parametrize(
    ("known", "name"),
    [
        ({"idh": True, "codel_1p19q": True, "grade4": True}, who.OLIGODENDROGLIOMA),
        ({"idh": True, "codel_1p19q": False, "grade4": False}, who.ASTROCYTOMA),
        ({"idh": True, "codel_1p19q": False, "grade4": False, "cdkn2ab": True}, who.ASTROCYTOMA_4),
        ({"idh": False, "grade4": False, "chr7_10": True}, who.GLIOBLASTOMA),
        ({"idh": False, "grade4": False, "chr7_10": False, "tert": False, "egfr": False}, who.WILDTYPE_LOWER_GRADE),
        ({"idh": False, "grade4": False, "cdkn2ab": True}, who.INDETERMINATE),
        ({"idh": True}, who.INDETERMINATE),
        ({"grade4": True}, who.INDETERMINATE),
    ],
)
def test_known_results_name_the_type_only_where_they_support_it(known, name):
    assert typed(**known).name == name


def test_a_step_that_rests_on_rates_says_so():
    assert [step.question for step in typed(idh=True, grade4=False).path][:2] == ["IDH", "1p/19q (rate in TCGA)"]


def test_the_band_of_idh_protects_non_enhancing_wildtype_tumours():
    probability = np.r_[np.linspace(0, 0.2, 400), np.linspace(0.5, 0.9, 20), np.linspace(0.1, 1, 100)]
    truth, enhancing_ml = np.arange(520) >= 420, 5.0 * (probability < 0.5)
    plain, band = (fit_band(marker, truth, probability, enhancing_ml < 0.5) for marker in ("tert", "idh"))
    assert (plain.low, plain.high, band.high) == (0.19, 0.7, 0.86)
    np.testing.assert_array_equal(band.calls(np.array([0.19, 0.8, 0.86])), [0, np.nan, 1])
