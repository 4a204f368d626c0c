"""One regression learns from patients who each have only some of the inputs."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit
from support.volumetric import made_up_cohort

from gliomakit.predictors.default import network
from gliomakit.predictors.default.predictor import fit_default
from gliomakit.predictors.table import CODEL, Table

OUTPUTS = ("grade4", "idh", CODEL, "survival")


def patients(seed=0, count=600):
    """Mutant tumours are rounder and have sharper margins. A half has an outline, and another third has scans."""
    cohort, random = made_up_cohort(count, seed=seed, age_gap=5), np.random.default_rng(seed + 100)
    found = Table(Table.of(cohort, cohort.columns[2:]), site=cohort["site"].to_numpy(str))
    found["sphericity"] = np.where(random.random(count) < 0.5, random.normal(0.5 + 0.1 * found["idh"], 0.07), np.nan)
    found["flair_edge"] = np.where(random.random(count) < 0.33, random.normal(1 + found["idh"], 0.5), np.nan)
    return found


@pytest.fixture(scope="module")
def model():
    return fit_default(patients(), "full", OUTPUTS)[0]


def brier(model, tested, *hidden):
    shown = Table({name: values for name, values in tested.items() if name not in hidden})
    return np.mean((model.predict(shown)["pred_idh"] - tested["idh"]) ** 2)


def test_each_block_that_a_patient_has_improves_the_prediction(model):
    tested = patients(seed=1, count=3000)
    tested = tested.rows(~np.isnan(tested["sphericity"] + tested["flair_edge"]))
    neither = brier(model, tested, "sphericity", "flair_edge")
    assert brier(model, tested) < brier(model, tested, "flair_edge") < neither
    assert brier(model, tested) < 0.7 * neither


def test_signal_that_gives_the_collection_away_does_not_move_the_grade():
    training = patients()
    training["flair_median"] = np.where(np.isnan(training["flair_edge"]), np.nan, 1 + training["grade4"])
    model = fit_default(training, "full", OUTPUTS)[0]
    same = Table({name: np.full(2, value) for name, value in {"age": 50, "whole_ml": 60, "enhancing_ml": 3}.items()})
    same |= {"sphericity": np.full(2, 0.5), "flair_edge": np.ones(2), "flair_median": np.array([1.0, 2.0])}
    assert np.ptp(model.predict(same)["pred_grade4"]) < 1e-6


def test_the_network_has_its_share_of_the_log_odds_only_where_it_ran(model):
    tested = patients(seed=1, count=40)
    tested = tested.rows(np.flatnonzero(~np.isnan(tested["flair_edge"]))[:2])
    alone = model.predict(tested)
    both = model.predict(Table(tested, network_idh=np.array([0.9, np.nan]), network_grade4=np.array([0.2, np.nan])))
    for marker, theirs in (("idh", 0.9), ("grade4", 0.2)):
        own = logit(alone[f"pred_{marker}"])
        expected = [(1 - network.SHARE) * own[0] + network.SHARE * logit(theirs), own[1]]
        assert logit(both[f"pred_{marker}"]) == pytest.approx(expected)
    assert both[f"pred_{CODEL}"][1] == pytest.approx(alone[f"pred_{CODEL}"][1])


def test_1p19q_is_judged_only_on_patients_with_scans_and_is_never_grade_4(model):
    tested = patients(seed=1, count=50)
    assert (np.isnan(model.predict(tested)[f"pred_{CODEL}"]) == np.isnan(tested["flair_edge"])).all()
    scores = replace(model, required=()).predict(tested)
    assert (scores[f"pred_{CODEL}"] <= np.minimum(scores["pred_idh"], 1 - scores["pred_grade4"]) + 1e-5).all()
