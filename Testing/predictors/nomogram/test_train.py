import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support.predictors import read_nomogram
from support.volumetric import made_up_cohort

from gliomakit.cohort.write import write_table
from gliomakit.core.errors import GliomaError
from gliomakit.core.training import TrainOptions
from gliomakit.models.folder import load_model
from gliomakit.pipeline.recipes import score, train
from gliomakit.predictors.nomogram.predictor import NomogramPredictor
from gliomakit.predictors.nomogram.selection import Rules, fit_nomogram
from gliomakit.predictors.table import Table
from gliomakit.predictors.trained import load_trained
from gliomakit.stats.cutpoint import max_rank_cut

REFERENCE = Path(__file__).parents[2] / "stats"


@pytest.fixture
def fit(tmp_path):
    return lambda cohort, fold=None, **settings: train(
        "nomogram", cohort, tmp_path / "model", TrainOptions(holdout_fold=fold, settings=settings)
    )


def test_hazard_ratios_the_test_of_proportion_and_a_curve_equal_rs():
    table = pd.read_csv(REFERENCE / "reference_input.csv")
    r = json.loads((REFERENCE / "reference_values.json").read_bytes())
    columns = {
        "age": table["age"].to_numpy(float),
        "grade": table["kind"].to_numpy(str),
        "idh": table["idh"].to_numpy(float),
    }
    # Just short of whole months, so that rounding cannot move a death past its month.
    days = table["months"].to_numpy() * 30.4374
    nomogram, cox = fit_nomogram(Table(columns), days, table["dead"].to_numpy(bool), list(columns), Rules(alpha=1))
    ratios = [ratio["value"] for term in cox["final"]["terms"].values() for ratio in term["hazard_ratios"].values()]
    assert ratios == pytest.approx(np.exp(np.multiply(r["cox"]["coefficients"], [10, 1, 1, 1])), rel=1e-6)
    assert cox["proportional_hazards"]["global"]["p_value"] == pytest.approx(r["zph"]["p"][-1], rel=1e-6)
    curve = nomogram.hazard.curve(np.array([[6.0, 1, 0, 1]]), np.ones(1))
    for name, expected in r["patient"].items():
        assert [getattr(curve[months], name) for months in (12, 36, 60)] == pytest.approx(expected, abs=1e-5)


def test_only_what_stands_beside_the_rest_is_kept(fit):
    model = fit(made_up_cohort(400))
    cox = model.card.validation["cox"]["os"]
    assert {"age", "grade4", "mgmt"} <= cox["multivariate"]["terms"].keys()
    assert (model.card.inputs, model.card.outputs) == (("idh",), ("survival",))
    assert cox["final"]["terms"]["idh"]["hazard_ratios"]["mutant against wildtype"]["low"] < 450 / 2500
    assert "pfs_days" in model.card.validation["not_predictable"]["pfs"]
    assert set(model.training_table("predictions")["high_risk"]) == {0, 1}


def test_selecting_among_noise_is_at_chance_and_predicts_nothing(fit):
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(120, 40))).add_prefix("x")
    cohort = made_up_cohort(120, sites=("A",)).join(noise)
    model = fit(cohort, candidates=",".join(noise), alpha=0.2)
    c_index = model.card.validation["survival"]["pooled"]["c_index"]
    assert c_index["low"] < 0.5 < c_index["high"]
    assert (model.card.outputs, read_nomogram(model, 50, idh=0.5).nomogram) == ((), None)
    assert "risk" not in score(model, cohort)
    assert "Not to be used" in NomogramPredictor.report(model).plots[0].title


def test_a_left_out_sites_outcomes_do_not_reach_its_scores(fit):
    cohort = made_up_cohort(200)
    left_out = (cohort["site"] == "A").to_numpy()
    changed = cohort.assign(os_days=np.where(left_out, cohort["age"] * 20, cohort["os_days"]))
    first, second = (fit(table).training_table("predictions")["risk"].to_numpy() for table in (cohort, changed))
    assert first[left_out] == pytest.approx(second[left_out])
    assert first[~left_out] != pytest.approx(second[~left_out])


def test_inputs_that_a_case_lacks_get_a_second_nomogram(glioma, tmp_path):
    cohort = made_up_cohort(240).assign(**{"<b>arm$": np.resize(["x", "y & $z$", "x"], 240)})
    cohort["os_days"] *= np.where(cohort["<b>arm$"] == "x", 1, 0.3)
    write_table(cohort.assign(pfs_days=cohort["os_days"] / 2, pfs_event=cohort["os_event"]), tmp_path / "cohort.csv")
    settings = "--set", "candidates=idh,<b>arm$"
    assert glioma("train", "nomogram", tmp_path / "cohort.csv", *settings, "--out", tmp_path / "model")[0] == 0
    model = load_model(tmp_path / "model")
    charts = read_nomogram(model, None, idh=0.5).nomogram["endpoints"]
    assert {name: [axis["title"] for axis in chart["axes"]] for name, chart in charts.items()} == {
        "os": ["IDH"],
        "pfs": ["IDH"],
    }
    patients = pd.DataFrame({"id": list("abcd"), "idh": [1, 1, 1, np.nan], "<b>arm$": ["x", "y & $z$", None, "x"]})
    scores = score(model, patients)
    assert scores["risk"][0] < scores["risk"][2] < scores["risk"][1]
    assert [note[:12] for note in scores["note"]] == ["", "", "Without <b>a", "An input is "]
    texts = [
        text.text
        for text in ElementTree.fromstring(NomogramPredictor.report(model).plots[0].svg).iterfind(".//{*}text")
    ]
    assert {"<b>arm$", "y & $z$"} <= set(texts)


def test_an_entered_kps_chooses_the_nomogram_that_takes_it(fit):
    cohort = made_up_cohort(240).assign(kps=np.resize([60.0, 90.0], 240))
    model = fit(cohort.assign(os_days=cohort["os_days"] * (cohort["kps"] / 60) ** 3), candidates="idh,kps")
    frail, unknown, fit_ = (read_nomogram(model, 50, facts, idh=False) for facts in ({"kps": "60"}, {}, {"kps": "90"}))
    assert frail.survival.median_months < unknown.survival.median_months < fit_.survival.median_months
    assert [len(one.nomogram["endpoints"]["os"]["axes"]) for one in (frail, unknown)] == [2, 1]


def test_the_prognosis_preset_keeps_patients_who_lack_a_value_and_cuts_on_its_own_patients(fit):
    cohort = made_up_cohort(400).assign(resection=np.resize(["GTR", "STR", "biopsy", "GTR"], 400))
    cohort["os_days"] *= cohort["resection"].map({"GTR": 1, "STR": 0.5, "biopsy": 0.25})
    cohort.loc[::3, "resection"] = None
    model = fit(cohort, preset="prognosis")
    final = model.card.validation["cox"]["os"]["final"]
    assert final["patients"] == cohort[["idh", "os_days"]].notna().all(axis=1).sum()
    assert final["terms"]["resection"]["hazard_ratios"]["biopsy against GTR"]["low"] > 1.5
    scored = cohort.assign(risk=score(model, cohort)["risk"]).dropna(subset=["risk", "os_days"])
    cut, _ = max_rank_cut(scored["risk"].to_numpy(), scored["os_days"].to_numpy(), scored["os_event"].to_numpy() == 1)
    assert model.card.thresholds["full"]["os"]["high_risk_over"] == pytest.approx(cut, abs=0.01)


def test_the_molecular_group_replaces_its_markers_and_other_gets_no_number(fit):
    cohort = made_up_cohort(300)
    cohort["tert"] = np.maximum(cohort["codel_1p19q"], np.resize([0, 0, 1], 300))
    model = fit(cohort)
    (group,) = (term for term in load_trained(model).best.nomograms["os"].terms if term.levels and len(term.levels) > 2)
    assert (group.name, len(group.levels)) == ("molecular_group", 5)
    odd = pd.DataFrame({"id": ["a", "b"], "age": 40.0, "grade4": 0, "idh": 1, "codel_1p19q": 1, "tert": [0, 1]})
    assert score(model, odd)["risk"].isna().tolist() == [True, False]


def test_a_category_without_an_event_has_a_finite_ratio(fit):
    cohort = made_up_cohort(200)
    cohort.loc[cohort["codel_1p19q"] == 1, "os_event"] = 0
    final = fit(cohort, candidates="codel_1p19q").card.validation["cox"]["os"]["final"]
    assert final["penalised"]
    assert 0 < final["terms"]["codel_1p19q"]["hazard_ratios"]["codeleted against intact"]["high"] < 1


def test_a_held_out_fold_is_not_trained_on(fit):
    model = fit(made_up_cohort(200).assign(fold=np.arange(200) % 5), fold=0)
    assert (model.card.training["patients"], model.card.validation["survival"]["pooled"]["patients"]) == (160, 40)
    assert not set(model.training_table("patients")["id"]) & set(model.training_table("predictions")["id"])


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda c: c.assign(os_event=(c.index < 7) * 1.0), {}, "20 deaths; there are 60, with 7"),
        (lambda c: c.drop(columns="os_days"), {}, "there are 0, with 0"),
        (lambda c: c.assign(idh=0.0), {"candidates": "idh"}, "fewer than two of its values"),
        (lambda c: c[["id", "os_days", "os_event"]], {}, "--set candidates"),
        (lambda c: c, {"candidates": "pfs_days"}, "it is the outcome"),
        (lambda c: c, {"candidates": "weight"}, "no values for the candidate 'weight'"),
        (lambda c: c, {"alpha": "5"}, "from 0 to 1"),
    ],
)
def test_refusals_name_the_cause(fit, tmp_path, change, settings, message):
    with pytest.raises(GliomaError, match=message):
        fit(change(made_up_cohort(60)), **settings)
    assert not (tmp_path / "model").exists()


def test_one_of_two_overlapping_terms_stays_unless_the_papers_rule_is_asked_for(fit):
    cohort = made_up_cohort(300).assign(kps=np.resize([60.0, 90.0], 300))
    cohort["os_days"] *= cohort["kps"] / 60 * np.where(cohort["kps"] > 60, 2, 1)
    cohort["grade4"] = 1 - cohort["idh"]
    kept = [fit(cohort, candidates="kps,idh,grade4", preset=preset).card.inputs for preset in ("default", "paper")]
    assert [len(inputs) for inputs in kept] == [2, 1]
