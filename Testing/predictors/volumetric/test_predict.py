import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.predictors import predict_case
from support.shapes import centred, mask_of
from support.volumetric import made_up_cohort

from gliomakit.core import summary
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS
from gliomakit.core.results import Result, Volumes
from gliomakit.core.training import TrainOptions
from gliomakit.genotype import who
from gliomakit.models.folder import load_model, save_model
from gliomakit.pipeline.assessment import predict_patient
from gliomakit.pipeline.predictions import predict_table
from gliomakit.pipeline.recipes import train

BUNDLED = load_model("volumetric")
MUTANT_TYPES = (who.OLIGODENDROGLIOMA, who.ASTROCYTOMA, who.ASTROCYTOMA_4)


def predict(whole=60, enhancing=0, age=32, model=BUNDLED, **known):
    return predict_case(model, Volumes(whole, None, enhancing, None), age, known)


def codes(result):
    return [flag.code for flag in result.flags]


@pytest.fixture(scope="module")
def with_codeletion(tmp_path_factory):
    model = train("volumetric", made_up_cohort(600, age_gap=3), tmp_path_factory.mktemp("model"), TrainOptions())
    assert "codel_1p19q" in model.card.outputs
    return model


def test_an_older_patient_with_an_enhancing_tumour_has_a_glioblastoma():
    result = predict(90, 25, 65)
    assert (result.markers["idh"].call, result.markers["grade4"].call) == ("wildtype", "grade 4")
    assert (result.who_type.name, result.survival.group) == (who.GLIOBLASTOMA, "high")
    assert (
        9 < result.survival.median_low_months < result.survival.median_months < result.survival.median_high_months < 15
    )
    assert [name for name, _ in summary.survival_rows(result.survival)][-3:] == [
        f"Alive at {months} months" for months in (12, 36, 60)
    ]


def test_without_enhancement_only_the_young_are_called_mutant():
    young, older = predict(age=30), predict(age=55)
    assert (young.markers["idh"].call, older.markers["idh"].status) == ("mutant", "indeterminate")
    assert "molecular glioblastoma" in young.who_type.note
    assert any("specificity does not hold" in warning for warning in young.warnings)
    assert older.who_type.note.startswith("No type is named")
    assert summary.marker_rows(older)[0][1] == "indeterminate"


def test_a_speck_of_enhancement_changes_little():
    clean, speck = (predict(enhancing=ml, age=50).markers["idh"].probability for ml in (0, 0.05))
    assert 0 < clean - speck < 0.03


def test_each_variant_has_its_own_figures_and_verdicts():
    full, ageless = predict(), predict(age=None)
    assert full.markers["idh"].performance.auc > ageless.markers["idh"].performance.auc
    assert "missing_input" in codes(ageless)
    bare = predict(enhancing=None, age=None)
    assert {marker.status for marker in bare.markers.values()} == {"not_predictable"}
    assert (bare.who_type, bare.survival) == (None, None)


def test_a_known_result_replaces_its_prediction_and_updates_the_rest():
    before, after = predict(age=50), predict(age=50, idh=False)
    assert (after.markers["idh"].status, after.markers["idh"].call) == ("known", "wildtype")
    assert after.markers["grade4"].probability > before.markers["grade4"].probability
    assert after.survival.median_months < before.survival.median_months
    assert predict(age=50, tert=True, egfr=True).markers["idh"].probability < before.markers["idh"].probability / 2
    assert predict(90, 25, 65, codel_1p19q=True).markers["idh"].call == "mutant"


@pytest.mark.parametrize("case", [{"age": 110}, {"whole": 0.3}, {"whole": 900}])
def test_an_outlier_gets_no_call(case):
    result = predict(**case)
    assert {marker.status for marker in result.markers.values()} == {"indeterminate", "not_predictable"}
    assert (result.who_type.name, result.survival.group) == (who.INDETERMINATE, None)
    assert "out_of_range" in codes(result)


@pytest.mark.parametrize("age", [8, 17.9])
def test_a_child_gets_no_number_of_an_adult(age):
    result = predict(age=age, grade4=True)
    assert summary.marker_rows(result) == [("IDH", "indeterminate", ""), ("Grade", "grade 4 (entered)", "")]
    assert (result.markers["idh"].probability, result.who_type, result.survival) == (None, None, None)
    assert codes(result) == ["child"]


def test_pathology_names_the_type_of_an_outlier():
    assert predict(whole=900, idh=False, grade4=True).who_type.name == who.GLIOBLASTOMA


@pytest.mark.parametrize(
    ("known", "marker"),
    [({"idh": False, "mgmt": True}, "tert"), ({"idh": True, "codel_1p19q": False, "mgmt": True}, "cdkn2ab")],
)
def test_a_tumour_that_is_grade_4_by_its_markers_gets_the_survival_of_grade_4(known, marker):
    upgraded, lower = (predict(age=44, grade4=False, **known, **{marker: state}) for state in (True, False))
    assert upgraded.survival.risk == pytest.approx(predict(age=44, grade4=True, **known).survival.risk)
    assert upgraded.survival.risk > lower.survival.risk + 0.1
    assert any("WHO grade 4" in warning for warning in upgraded.warnings)
    assert any("no term of its own" in warning for warning in lower.warnings)


def test_no_tumour_gives_no_prediction():
    predicted = predict_patient(mask_of(centred((9, 9, 9))), known={"idh": "mutant"})
    assert (predicted.markers, predicted.who_type, codes(predicted)) == ({}, None, ["no_tumour"])


@pytest.mark.parametrize(
    "case",
    [
        {"age": -1},
        {"age": 650},
        {"age": np.nan},
        {"whole": 9e4},
        {"enhancing": 70},
        {"idh": False, "codel_1p19q": True},
    ],
)
def test_the_impossible_is_refused(case):
    with pytest.raises(GliomaError, match=r"impossible|cannot be"):
        predict(**case)


KNOWN = st.dictionaries(st.sampled_from(list(MARKERS)), st.booleans(), max_size=5).filter(
    lambda known: not known.get("codel_1p19q") or (known.get("idh", True) and not known.get("grade4"))
)


@pytest.mark.parametrize("bundled", [True, False])
@given(st.floats(1e-3, 2000) | st.floats(20, 150), st.floats(0, 1), st.floats(18, 120) | st.none(), KNOWN)
def test_nothing_contradicts_anything(with_codeletion, bundled, whole, share, age, known):
    result = predict(whole, share and whole * share, age, BUNDLED if bundled else with_codeletion, **known)
    assert Result.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False))) == result
    assert "note" not in codes(result)

    types, markers = result.who_type.probabilities, result.markers
    assert sum(types.values()) == pytest.approx(1)
    assert sum(types[name] for name in MUTANT_TYPES) == pytest.approx(markers["idh"].probability)
    assert markers["codel_1p19q"].probability in (None, pytest.approx(types[who.OLIGODENDROGLIOMA]))
    assert np.prod([step.probability for step in result.who_type.path]) == pytest.approx(max(types.values()))
    if result.who_type.name != who.INDETERMINATE:
        assert markers["idh"].call == MARKERS["idh"].call(result.who_type.name in MUTANT_TYPES)
    assert markers["codel_1p19q"].call != "codeleted" or markers["idh"].call == "mutant"
    for name, marker in markers.items():
        assert (marker.probability is None) == (marker.status == "not_predictable")
        assert marker.call in (None, MARKERS[name].call((marker.probability or 0) > 0.5))

    curve = np.array([(p.low, p.survival, p.high) for p in result.survival.curve])
    assert (curve[0] == 1).all()
    assert (np.diff(curve, axis=0) <= 0).all()
    assert (np.diff(curve, axis=1) >= 0).all()


def test_a_table_gives_the_numbers_of_single_cases_and_ignores_its_labels():
    rows = [(90, 25, 65), (60, 0, None), (60, None, 40), (60, 0, 9), (60, None, None), (0, 0, 50), (None, None, 50)]
    table = pd.DataFrame(rows, columns=["whole_ml", "enhancing_ml", "age"], index=range(7, 0, -1))
    predictions = predict_table(BUNDLED, table.assign(id=list("abcdefg"), idh=1.0))
    assert list(predictions) == ["id", *MARKERS, "risk", "note"]
    for row, case in enumerate(rows[:2]):
        result = predict(*case)
        expected = result.markers["idh"].probability, result.survival.risk
        assert tuple(predictions.loc[row, ["idh", "risk"]]) == pytest.approx(expected)
    assert predictions["mgmt"].isna().all()
    assert predictions.loc[2:, ["idh", "risk"]].isna().all(axis=None)
    assert [note[:10] for note in predictions["note"]] == [
        *("", "Without ag", "Nothing is", "The patien", "Nothing is", "No tumour.", "No whole-t")
    ]


@pytest.mark.parametrize(("change", "message"), [({"thresholds": {}}, "damaged"), ({"recipe": "nomogram"}, "damaged")])
def test_a_card_that_does_not_fit_is_refused(tmp_path, change, message):
    with pytest.raises(GliomaError, match=message):
        predict(model=save_model(tmp_path, replace(BUNDLED.card, **change), BUNDLED.weights()))
