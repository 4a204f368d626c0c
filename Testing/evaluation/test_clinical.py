"""A model against the clinical baseline. `stats/regression_reference.R` wrote the patients and R's answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support.scored import made_up_scores

from gliomakit.core.errors import GliomaError
from gliomakit.evaluation.clinical import against_baseline
from gliomakit.evaluation.metrics import summarise
from gliomakit.evaluation.tables import verdict_on

STATS = Path(__file__).parents[1] / "stats"
R = json.loads((STATS / "regression_values.json").read_bytes())
PATIENTS = pd.read_csv(STATS / "regression_input.csv")
SCORED = PATIENTS.rename(columns={"months": "os_days", "dead": "os_event", "marker": "mgmt"})
SCORED["pred_mgmt"] = expit(SCORED["risk"])


def close(values):
    return pytest.approx(np.array(values), rel=1e-5)


def ratios(terms, kind):
    found = [ratio for term in terms for ratio in term[kind].values()]
    return np.array([[ratio["value"], ratio["low"], ratio["high"]] for ratio in found])


def test_the_cox_table_is_rs():
    found, r = against_baseline(SCORED, ["age", "resection"])["survival"], R["cox"]
    terms = found["terms"]
    assert list(terms[2]["multivariable"]) == ["STR against GTR", "biopsy against GTR"]
    assert ratios(terms, "multivariable") == close(r["multivariable"])
    assert ratios(terms[:1], "univariable") == close(r["univariable"])
    assert [term["p_value"] for term in terms[:2]] == close(r["p_value"])
    assert [test["proportional_hazards"]["p_value"] for test in (*terms, found)] == close(r["zph"])
    c_indices = [found["alone"]["rival"], found["alone"]["model"], found["added"]["model"]]
    assert [c["value"] for c in c_indices] == close(r["c_index"])
    assert found["added"]["lead"]["value"] == pytest.approx(r["c_index"][2] - r["c_index"][0], abs=1e-6)
    assert found["likelihood_ratio"]["p_value"] == close(r["likelihood_ratio"])


def test_the_logistic_table_is_rs():
    found, r = against_baseline(SCORED, ["age", "resection"])["mgmt"], R["logistic"]
    assert ratios(found["terms"], "multivariable") == close(r["multivariable"])
    assert [found["added"][side]["value"] for side in ("rival", "model")] == close(r["auc"])
    assert found["likelihood_ratio"]["p_value"] == close(r["likelihood_ratio"])


def test_the_usual_covariates_are_those_that_the_patients_can_support():
    scored = made_up_scores(120, ("idh",), progression=False).assign(kps=np.resize([70, 90, 80, 60, 100], 120))
    assert against_baseline(scored)["idh"]["covariates"] == ["age", "kps", "sex"]
    scored.loc[:40, "kps"], scored.loc[:2, "age"] = np.nan, np.nan
    found = against_baseline(scored)["survival"]
    assert (found["covariates"], found["patients"], found["lacking_covariates"]) == (["age", "sex"], 117, 3)
    assert against_baseline(scored[-12:]).keys() <= {"survival"}


def test_a_covariate_that_decides_the_outcome_or_is_an_id_is_handled():
    found = against_baseline(SCORED.assign(copy=SCORED["mgmt"]), ["copy", "mgmt"])["mgmt"]
    assert (found["penalised"], found["covariates"], found["alone"]["rival"]["value"]) == (True, ["copy"], 1)
    with pytest.raises(GliomaError, match="'name' is text with 90 values"):
        against_baseline(SCORED.assign(name=[f"N{n}" for n in range(90)]), ["name"])


@pytest.mark.parametrize(
    ("own", "of_age", "expected"),
    [
        (1, 0, "beats the clinical baseline"),
        (1, -1, "does not beat the clinical baseline, but adds to it"),
        (0, 1, "does not beat the clinical baseline"),
    ],
)
def test_the_verdict_is_against_the_baseline_and_not_against_chance(own, of_age, expected):
    random = np.random.default_rng(0)
    look, age = random.normal(size=(2, 400))
    truth = random.random(400) < expit(2 * look + (0.5 if of_age == 0 else 2) * age)
    score = own * look + max(of_age, 0) * age + random.normal(0, 0.3, 400)
    scored = pd.DataFrame({"idh": truth * 1.0, "pred_idh": expit(score), "age": 55 + 10 * age})
    metrics = {**summarise(scored), "clinical": against_baseline(scored)}
    assert metrics["markers"]["idh"]["beats_chance"]
    assert verdict_on(metrics, "idh") == expected
