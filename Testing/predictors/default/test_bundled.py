"""The bundled model: its validation, and what it says of tables and of real scans."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from gliomakit.cohort.read import read_cohort
from gliomakit.cohort.rows import rows_of
from gliomakit.core.names import SEQUENCES, WHOLE_ONLY
from gliomakit.models.folder import load_model
from gliomakit.pipeline.assessment import predict_patient
from gliomakit.pipeline.predictions import predict_table
from gliomakit.predictors.default import network
from gliomakit.predictors.inputs import read_evidence, read_row_study
from gliomakit.predictors.table import CODEL

BUNDLED = load_model("default")
PATIENT = {"id": "a", "age": 35.0, "whole_ml": 60.0, "enhancing_ml": 0.0}


def predicted(**changes):
    return predict_table(BUNDLED, pd.DataFrame([PATIENT | changes])).iloc[0]


@pytest.fixture(scope="module")
def scanned(data):
    """A young patient with an astrocytoma that does not enhance: the cohort's row, and the mask on its scans."""
    cohort = read_cohort(data / "cohort.csv").query("id == 'TCGA-CS-4942'")
    (row,) = rows_of(cohort)
    return cohort, replace(read_evidence(row, read_row_study(row, SEQUENCES)), age=row["age"])


def analysed(evidence, **changes):
    return predict_patient(evidence.mask, **{"age": evidence.age, "scans": evidence.scans} | changes)


def test_on_left_out_hospitals_it_adds_to_the_age_and_to_the_volumes():
    validation = BUNDLED.card.validation
    for pooled in (validation["markers"]["idh"]["pooled"], validation["survival"]["pooled"]):
        assert min(pooled["age_alone"]["lead"]["low"], pooled["baseline"]["lead"]["low"]) > 0
    assert validation["further"]["lower_grade"]["idh"]["age_alone"]["lead"]["low"] > 0
    assert BUNDLED.card.outputs == ("idh", CODEL, "grade4", "survival")
    assert "CC BY-NC-SA 4.0" in BUNDLED.card.terms
    assert [file.name for file in (BUNDLED.path / "training").iterdir()] == ["patients.csv"]


def test_a_lobe_and_an_outline_each_move_idh_the_way_that_is_known():
    assert predicted(lobe="frontal")["idh"] > predicted()["idh"] > predicted(lobe="thalamus")["idh"]
    assert predicted(sphericity=0.8)["idh"] > predicted(sphericity=0.4)["idh"]
    assert np.isnan(predicted(lobe="frontal", sphericity=0.8)[CODEL])


@pytest.mark.parametrize("sphericity", [-1, 60])
def test_an_impossible_measure_is_left_out_and_named(sphericity):
    found = predicted(sphericity=sphericity)
    assert found["idh"] == pytest.approx(predicted()["idh"])
    assert "was not used" in found["note"]


def test_the_whole_volume_and_the_age_alone_give_nothing():
    found = predicted(enhancing_ml=np.nan)
    assert np.isnan([found["idh"], found["grade4"], found["risk"]]).all()


@pytest.mark.parametrize("table", ["volumes.csv", "features/flair_t1c.csv"])
def test_it_reads_the_published_tables(glioma, data, tmp_path, table):
    assert glioma("predict", "default", data / table, "--out", tmp_path / "out.csv")[0] == 0
    found = pd.read_csv(tmp_path / "out.csv", encoding="utf-8-sig")["idh"]
    truth = read_cohort(data / table)["idh"]
    assert found.notna().mean() > 0.99
    assert found[truth == 1].mean() > 0.6 > 0.12 > found[truth == 0].mean()


def test_the_drivers_of_real_scans_add_up_to_each_probability(scanned):
    markers = analysed(scanned[1]).markers
    for found in (markers[name] for name in ("idh", CODEL, "grade4")):
        total = sum(driver.contribution for driver in found.drivers)
        assert logit(found.typical) + total == pytest.approx(logit(found.probability), abs=0.02)
        assert network.DRIVER in [driver.text for driver in found.drivers]
    speaking_for = [driver.text for driver in markers["idh"].drivers if driver.contribution > 0]
    assert "no enhancement" in speaking_for[0] and "age 44" in speaking_for


def test_a_table_of_scans_gives_the_numbers_of_an_analysis(scanned):
    cohort, evidence = scanned
    row, markers = predict_table(BUNDLED, cohort).iloc[0], analysed(evidence).markers
    for name in ("idh", CODEL, "grade4"):
        assert row[name] == pytest.approx(markers[name].probability, abs=1e-4)


def test_a_call_of_a_mutation_without_the_enhancement_says_what_it_rests_on(scanned):
    (row,) = rows_of(scanned[0])
    evidence = read_evidence(row, read_row_study(row, ["t2", "flair"]))
    evidence = replace(evidence, mask=replace(evidence.mask, regions=WHOLE_ONLY))
    found = analysed(evidence, age=25)
    assert (found.markers["idh"].call, found.markers["grade4"].status) == ("mutant", "not_predictable")
    assert {"mutant_without_t1c", "missing_input", "no_survival"} <= {flag.code for flag in found.flags}
    assert (found.survival, found.nomogram) == (None, None)
    assert analysed(evidence, age=25, known={"idh": "mutant"}).survival.group == "low"


def test_it_works_without_the_scans_and_without_the_age(scanned):
    whole, mask_only, ageless = (analysed(scanned[1], **less) for less in ({}, {"scans": None}, {"age": None}))
    assert len({one.markers["idh"].probability for one in (whole, mask_only, ageless)}) == 3
    assert "needs a FLAIR" in mask_only.markers[CODEL].note
    assert "missing_input" not in [flag.code for flag in mask_only.flags]
    assert not [driver for driver in ageless.markers["idh"].drivers if driver.text.startswith("age")]
