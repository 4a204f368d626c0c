"""A result has one answer to each question, and none contradicts what was entered."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import logit
from support.networks import planted_mask
from support.volumetric import made_up_cohort

import gliomakit
from gliomakit.core import summary
from gliomakit.core.names import (
    ASTROCYTOMA,
    ASTROCYTOMA_4,
    CLINICAL,
    GLIOBLASTOMA,
    MARKERS,
    OLIGODENDROGLIOMA,
    WILDTYPE_LOWER_GRADE,
)
from gliomakit.core.results import Result
from gliomakit.genotype.known import parse_clinical, parse_known
from gliomakit.imaging.write import write_image
from gliomakit.models.folder import load_model
from gliomakit.pipeline.assessment import predict_patient
from gliomakit.pipeline.recipes import score, train

STORED = Path(__file__).parents[1] / "released/models"
PROVEN = {"idh": "wildtype", "grade": "4", "mgmt": "unmethylated"}


@cache
def mask_of(enhances):
    return planted_mask(enhances, seed=99)


def predict(enhances=True, age=55, models=(), **known):
    found = predict_patient(mask_of(enhances), age=age, known=known, models=[STORED / name for name in models])
    provenance = {"known": parse_known(known), "clinical": parse_clinical(known)}
    parts = found.markers, found.who_type, found.survival, found.flags, provenance, found.opinions, found.nomogram
    return Result(mask_of(enhances).volumes(), *parts)


def alive(result):
    return np.array([point.survival for point in result.survival.curve])


def is_possible(known):
    return not (known.get("codel_1p19q") and (known.get("idh") is False or known.get("grade") == "4"))


KNOWN = st.fixed_dictionaries(
    {},
    optional={name: st.booleans() for name in ("idh", "codel_1p19q", "tert", "mgmt", "cdkn2ab", "atrx")}
    | {name: st.sampled_from(fact.choices) for name, fact in CLINICAL.items()},
).filter(is_possible)


@settings(max_examples=30)
@given(st.booleans(), st.floats(18, 88), KNOWN)
@example(False, 18, {"idh": False, "grade": "4", "mgmt": True, "kps": "100", "resection": "GTR"})
@example(False, 20, {"idh": False, "grade": "2", "tert": True})
@example(False, 25, {"idh": False, "tert": True})
@example(True, 70, {"codel_1p19q": True})
@example(True, 88, {"idh": False, "grade": "4", "mgmt": False, "kps": "20", "resection": "biopsy"})
def test_nothing_contradicts_what_was_entered(enhances, age, known):
    result = predict(enhances, age, **known)
    assert Result.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False))) == result
    markers, types, survival = result.markers, result.who_type.probabilities, result.survival
    for name, altered in parse_known(known).items():
        assert (markers[name].status, markers[name].probability) == ("known", float(altered))

    # An oligodendroglioma is never grade 4.
    assert types[OLIGODENDROGLIOMA] + markers["grade4"].probability <= 1 + 1e-9
    assert (markers["codel_1p19q"].call, markers["grade4"].call) != ("codeleted", "grade 4")
    if known.get("codel_1p19q"):
        assert (types[OLIGODENDROGLIOMA], markers["grade4"].call) == (1, "grade 2-3")
    if known.get("grade") == "4":
        assert types[OLIGODENDROGLIOMA] == types[ASTROCYTOMA] == types[WILDTYPE_LOWER_GRADE] == 0
    if types[GLIOBLASTOMA] == 1 or types[ASTROCYTOMA_4] == 1:
        assert (markers["grade4"].status, markers["grade4"].call) != ("predicted", "grade 2-3")
    if types[GLIOBLASTOMA] == 1:
        assert survival.group == "high"
    if survival.ranked_type == GLIOBLASTOMA:
        assert survival.group != "low"
    if markers["idh"].call == "wildtype":
        assert markers["codel_1p19q"].call in ("intact", None) and markers["codel_1p19q"].status != "indeterminate"

    assert survival.ranked_type == max(types, key=types.get)
    assert sum(driver.contribution for driver in survival.drivers) == pytest.approx(survival.risk)
    for marker in markers.values():
        if marker.drivers and 1e-6 < marker.probability < 1 - 1e-6:
            total = logit(marker.typical) + sum(driver.contribution for driver in marker.drivers)
            assert total == pytest.approx(logit(marker.probability), abs=0.02)

    overall, progression = result.nomogram["endpoints"].values()
    assert overall["median_months"] == survival.median_months
    for outcome, without_progression in zip(overall["outcomes"], progression["outcomes"], strict=True):
        assert without_progression["value"] <= outcome["value"] == survival.curve[outcome["months"]].survival


@pytest.mark.parametrize("marker", ["idh", "grade4"])
def test_the_curve_is_the_average_of_those_that_pathology_could_give(marker):
    before = predict(False, 50)
    altered, unaltered = (predict(False, 50, **{marker: state}) for state in (True, False))
    chance = before.markers[marker].probability
    assert alive(before) == pytest.approx(chance * alive(altered) + (1 - chance) * alive(unaltered), abs=3e-5)


def test_a_proven_glioblastoma_is_ranked_among_glioblastomas():
    young, old = predict(age=30, resection="GTR", **PROVEN), predict(age=80, resection="biopsy", **PROVEN)
    assert young.survival.median_months > old.survival.median_months
    assert young.survival.rank_in_type < 25 < 90 < old.survival.rank_in_type
    assert summary.survival_rows(old.survival)[2][0] == "Among glioblastomas"
    said = {driver.text: driver.contribution for driver in old.survival.drivers}
    assert min(said[text] for text in ("age 80", "grade 4", "biopsy only", "MGMT promoter unmethylated")) > 0


@pytest.mark.parametrize("codeleted", [True, False])
def test_a_young_patient_with_a_grade_2_tumour_ranks_low_within_its_type(codeleted):
    young, old = (predict(False, age, idh=True, codel_1p19q=codeleted, grade=g) for age, g in ((28, "2"), (65, "3")))
    assert young.survival.rank_in_type < 25 < 75 < old.survival.rank_in_type


def test_a_likely_molecular_glioblastoma_is_not_put_in_the_low_risk_group():
    result = predict(False, 30, idh=False, grade="3")
    assert summary.answer(result).headline.startswith("Favours molecular glioblastoma")
    assert result.survival.group is None
    assert "possible_glioblastoma" in [flag.code for flag in result.flags]
    assert predict(False, 30, idh=False, grade="3", tert=False, egfr=False, chr7_10=False).survival.group == "low"


def test_a_predicted_glioblastoma_is_not_put_in_the_low_risk_group_either(data):
    study = data / "studies-2mm/TCGA-CS-6665"
    result = gliomakit.analyze(study, age=51).result
    assert summary.answer(result).headline.startswith("Favours glioblastoma")
    assert result.survival.group is None
    assert "possible_glioblastoma" in [flag.code for flag in result.flags]


def test_one_flag_warns_that_a_tumour_without_enhancement_may_be_wildtype():
    codes = [flag.code for flag in predict(False, 25).flags]
    assert "non_enhancing_mimic" in codes and "survival_averaged" not in codes
    uncalled = predict(False, 80)
    assert uncalled.markers["idh"].status == "indeterminate"
    assert "survival_averaged" in [flag.code for flag in uncalled.flags]


def test_a_molecular_glioblastoma_has_the_curve_of_grade_4_and_says_why():
    molecular, histological = (predict(idh=False, tert=True, grade=grade) for grade in "24")
    assert alive(molecular) == pytest.approx(alive(histological), abs=0.02)
    assert "molecular grade 4" in [driver.text for driver in molecular.survival.drivers]
    assert summary.answer(molecular).runner_up == "Grade 4 by its markers"


def test_the_bundled_models_are_not_named_or_compared():
    result = predict()
    assert summary.comparison_rows(result) == []
    assert {marker.own_patients for marker in result.markers.values()} == {result.survival.own_patients} == {None}


@pytest.mark.parametrize(("name", "patients"), [("volumetric", 500), ("nomogram", 160)])
def test_a_users_model_gives_the_one_curve_under_its_name_and_the_bundled_one_is_kept(name, patients):
    bundled, result = predict(), predict(models=[name])
    assert all(text.endswith(f"({name}, {patients} patients)") for _, text in summary.survival_rows(result.survival))
    assert summary.comparison_rows(result)[-2:] == summary.survival_rows(bundled.survival)[:2]
    if name == "nomogram":
        assert result.nomogram["endpoints"]["os"]["median_months"] == result.survival.median_months
    else:
        assert result.nomogram is None
        assert summary.marker_rows(result)[0][2].endswith("mutant (volumetric, 500 patients)")
        assert summary.marker_rows(bundled)[0][2] in dict(summary.comparison_rows(result))["IDH"]


def with_a_model_of(marker, folder):
    cohort = made_up_cohort(300)[["id", "site", "age", "whole_ml", "enhancing_ml", marker]]
    return predict(models=[train("volumetric", cohort, folder / "mine").path])


def test_the_bundled_model_gives_what_a_users_model_did_not_learn(tmp_path):
    result = with_a_model_of("grade4", tmp_path)
    assert (result.markers["grade4"].model, result.markers["grade4"].own_patients) == ("mine", 300)
    assert (result.markers["idh"].model, result.markers["idh"].own_patients) == ("default", None)
    assert result.markers["idh"].probability == pytest.approx(predict().markers["idh"].probability, abs=1e-4)
    assert "(mine, 300 patients)" in summary.answer(result).headline
    assert result.survival.median_months and not {"no_who_type", "no_survival"} & {flag.code for flag in result.flags}


def test_a_users_model_that_failed_its_validation_is_not_passed_over_in_silence(tmp_path):
    # In this cohort, the volumes add nothing to the age for IDH.
    result = with_a_model_of("idh", tmp_path)
    assert result.markers["idh"].own_patients is None
    assert any("mine is not validated for: IDH" in flag.text for flag in result.flags)


def test_the_bundled_volumetric_model_stands_alone():
    markers = predict_patient(mask_of(True), age=55, models=["volumetric"]).markers
    assert {marker.model for marker in markers.values()} == {"volumetric"}


def test_every_marker_can_be_entered():
    assert predict(**dict.fromkeys(MARKERS, False)).who_type.name == WILDTYPE_LOWER_GRADE


def test_a_table_gets_the_survival_of_an_analysis(tmp_path):
    for enhances in (True, False):
        write_image(mask_of(enhances).image, tmp_path / f"{enhances}.nii.gz")
    patients = [(True, 65), (False, 35), (True, 42), (False, None), (True, 110), (False, 9)]
    rows = [(str(tmp_path / f"{enhances}.nii.gz"), age) for enhances, age in patients]
    table = pd.DataFrame(rows, columns=["mask", "age"]).assign(id=list("abcdef"), labels="brats2023", idh=1.0)
    scores = score(load_model("default"), table)
    for patient, row in zip(patients[:-1], scores.itertuples(), strict=False):
        survival = predict(*patient).survival
        assert (row.risk, row.alive_36) == pytest.approx((survival.risk, survival.curve[36].survival), abs=1e-4)
        assert {0: "low", 1: "high"}.get(row.high_risk) == survival.group
    assert np.isnan(scores["risk"].iloc[-1])
