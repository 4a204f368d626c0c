"""A researcher's own question, from the command line: a column of two values, or a time to an event."""

import json

import numpy as np
import pandas as pd
import pytest
from support.learners import QUICK, feature_cohort
from support.networks import planted_mask

from gliomakit.cohort.read import read_cohort
from gliomakit.cohort.targets import define_target, find_covariates, with_target
from gliomakit.cohort.write import write_table
from gliomakit.core.errors import GliomaError
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation.wording import endpoint_of
from gliomakit.models.folder import load_model
from gliomakit.pipeline import recipes
from gliomakit.pipeline.case import predict
from gliomakit.pipeline.evaluate import metrics_of
from gliomakit.pipeline.predictions import predict_table
from gliomakit.predictors.tabular.extraction import describe, extract

TIME = "Follow-up (months)"


def own_cohort(patients=120, seed=0, prefix="P"):
    """Ki-67 is what the first two features tell. The fifth of T1c, and the resection, tell the time to a relapse."""
    cohort, random = feature_cohort(patients, width=8, seed=seed), np.random.default_rng(seed + 100)
    biopsy = random.random(patients) < 0.4
    months = random.exponential(20 / np.exp((cohort["t1c_f4"] - 10) / 2.5 + 0.7 * biopsy))
    followed = random.uniform(5, 80, patients)
    own = {"Ki-67": cohort["idh"].map({1: "High", 0: "low"}), "resection": np.where(biopsy, "biopsy", "GTR")}
    own |= {"Relapse": np.where(months < followed, "yes", "no"), TIME: np.minimum(months, followed).round(1)}
    return cohort.drop(columns=["idh", "codel_1p19q", "tert"]).assign(id=prefix + cohort["id"], **own)


@pytest.fixture
def tables(tmp_path):
    write_table(own_cohort(), tmp_path / "training.csv")
    write_table(own_cohort(70, 1, "T"), tmp_path / "test.csv")
    return tmp_path / "training.csv", tmp_path / "test.csv"


def test_a_binary_column_is_fitted_evaluated_and_predicted_under_its_own_name(glioma, tables, tmp_path):
    (training, test), model, out = tables, tmp_path / "model", tmp_path / "out"
    quick = [part for name, value in (QUICK["fusion"] | {"folds": 3}).items() for part in ("--set", f"{name}={value}")]
    status, said, _ = glioma(
        "train", "fusion", training, "--target", "ki 67", "--positive", "high", "--out", model, *quick
    )
    assert status == 0 and "It predicts: Ki-67." in said
    status, said, _ = glioma("evaluate", model, test, "--out", out)
    metrics = json.loads((out / "metrics.json").read_bytes())
    assert metrics["markers"]["own_target"]["pooled"]["auc"]["value"] > 0.85
    assert metrics["verdicts"] == {"own_target": "beats the clinical baseline"}
    page = (out / "report.html").read_text("utf-8")
    assert "Ki-67: ROC curve" in page and "The target" not in page
    # The fusion paper's comparators, on patients that are new to them all.
    learners = pd.read_csv(out / "tables/learners.csv", index_col="Model")
    assert {"T1c signature", "FLAIR signature", "Clinical", "Image and clinical", "The model"} <= set(learners.index)
    assert learners["AUC"]["Clinical"] < learners["AUC"]["T1c signature"] < learners["AUC"]["The model"]
    assert glioma("predict", model, test, "--out", tmp_path / "p.csv")[0] == 0
    predicted = pd.read_csv(tmp_path / "p.csv")["target"]
    assert list(predicted) == pytest.approx(list(pd.read_csv(out / "patients.csv")["pred_own_target"]))


def test_a_cox_signature_of_any_event_is_judged_against_the_chosen_covariates(glioma, tables, tmp_path):
    (training, test), model, out = tables, tmp_path / "model", tmp_path / "out"
    question = ("--target", "Relapse", "--time", TIME, "--covariates", "age,resection")
    assert glioma("train", "cox", training, *question, "--out", model)[0] == 0
    coefficients = load_model(model).card.settings["fits"]["survival"]["coefficients"]
    assert max(coefficients, key=lambda name: abs(coefficients[name])) == "t1c_f4"
    assert metrics_of(load_model(model), None)["clinical"]["survival"]["covariates"] == ["age", "resection"]

    assert glioma("evaluate", model, test, "--out", out)[0] == 0
    metrics = json.loads((out / "metrics.json").read_bytes())
    assert metrics["verdicts"] == {"survival": "beats the clinical baseline"}
    # Against the curves that the patients were drawn from.
    patients = pd.read_csv(test)
    at_a_year = np.exp(-12 / 20 * np.exp((patients["t1c_f4"] - 10) / 2.5 + 0.7 * (patients["resection"] == "biopsy")))
    predicted = pd.read_csv(out / "patients.csv")["alive_12"]
    assert predicted.mean() == pytest.approx(at_a_year.mean(), abs=0.05) and predicted.corr(at_a_year) > 0.85
    table = pd.read_csv(out / "tables/os_multivariable_cox_regression.csv", index_col="Name")
    assert table["Multivariable hazard ratio low"]["The model's score per SD"] > 1
    assert "Resection biopsy against GTR" in table.index and table["Proportional hazards P"].notna().all()
    page, methods = ((out / name).read_text("utf-8") for name in ("report.html", "methods.md"))
    assert "Time to Relapse" in page and "Overall survival" not in page and "deaths" not in page.lower()
    assert "Cox regression [" in methods and "on age and resection" in methods and "DeLong" not in methods


def test_a_signature_of_noise_does_not_validate(tmp_path):
    random = np.random.default_rng(0)
    cohort = feature_cohort(80, width=100).assign(os_days=random.exponential(500, 80), os_event=1.0)
    model = recipes.train("cox", cohort, tmp_path / "model", TrainOptions(settings={"folds": 3}))
    assert model.card.outputs == () and 0.38 < model.card.validation["survival"]["pooled"]["c_index"]["value"] < 0.6
    # A test cohort still judges it, and nobody is given its score.
    new = cohort.assign(id="T" + cohort["id"], os_days=random.exponential(500, 80))
    metrics = metrics_of(model, new)
    assert metrics["survival"]["pooled"]["patients"] == 80 and "scored only for this" in metrics["warnings"][0]
    assert predict_table(model, new).drop(columns=["id", "note"]).isna().all(axis=None)


def test_a_test_cohort_judges_a_marker_and_its_comparators_that_few_patients_could_not_validate(tmp_path):
    cohort = feature_cohort(60, width=4)
    cohort.loc[18:, "tert"], cohort.loc[:17, "tert"] = np.nan, (cohort["t1c_f3"][:18].rank() > 9) * 1.0
    options = TrainOptions(settings=QUICK["fusion"] | {"folds": 2, "markers": "idh,tert"})
    model = recipes.train("fusion", cohort, tmp_path / "model", options)
    new = feature_cohort(80, width=4, seed=1).assign(id=[f"T{n}" for n in range(80)])
    metrics, predicted = metrics_of(model, new), predict_table(model, new)
    assert model.card.outputs == ("idh",) and predicted["tert"].isna().all() and predicted["idh"].notna().all()
    assert metrics["comparison"]["tert"]["T1c signature"]["auc"]["value"] > 0.8
    assert [warning.split()[0] for warning in metrics["warnings"]] == ["TERT"]


def test_deep_features_are_read_and_the_networks_own_patients_do_not_validate(tmp_path):
    cohort = own_cohort().rename(columns=lambda name: name.replace("t1c_f", "deep_0"))
    cohort.loc[:4, "id"] = load_model("multitask").training_table("patients")["id"][:5].to_numpy()
    options = TrainOptions(target="Relapse", time=TIME, settings={"images": "deep", "folds": 3})
    card = recipes.train("cox", cohort, tmp_path / "model", options).card
    assert {name.split(":")[0] for name in card.settings["features"]} == {"deep"}
    assert (card.outputs, card.training["flow"]["excluded"]) == (("survival",), {"Used in training only": 5})


@pytest.mark.parametrize(
    ("recipe", "time", "words"),
    [("radiomics", None, "probability that Relapse is no"), ("cox", TIME, "score for Relapse being no")],
)
def test_in_an_analysis_an_own_target_adds_a_sentence_and_changes_nothing(tmp_path, recipe, time, words):
    cohort, masks = own_cohort(), [planted_mask(True, seed=seed) for seed in range(8)]
    shapes = pd.DataFrame([extract(describe("shape", []), None, mask, recipes.sources()).values for mask in masks])
    values = np.random.default_rng(0).normal(shapes.mean(), shapes.std() + 0.01, (120, shapes.shape[1]))
    values[:, 0] = shapes.iloc[:, 0].mean() + (cohort["t1c_f4"] - 10) / 30
    cohort = cohort[["id", TIME]].assign(Relapse=np.where(cohort["t1c_f4"] + cohort.index % 3 > 9, "no", "yes"))
    options = TrainOptions(target="Relapse", positive="no", time=time, settings={"extraction": "shape", "folds": 2})
    model = recipes.train(recipe, cohort.join(pd.DataFrame(values, columns=shapes.columns)), tmp_path / "m", options)
    usual, with_it = (predict(masks[0], age=50, models=models) for models in ([], [model.path]))
    assert (with_it.markers, with_it.survival) == (usual.markers, usual.survival)
    assert words in " ".join(next(one for one in with_it.opinions if one.recipe == recipe).notes)


def test_a_copy_of_the_target_is_no_feature(tmp_path):
    cohort = own_cohort().assign(t1c_copy=lambda table: (table["Ki-67"] == "High") * 2.0)
    options = TrainOptions(target="Ki-67", positive="High", settings={"folds": 2})
    notes = recipes.train("radiomics", cohort, tmp_path / "model", options).card.training["notes"]
    assert "repeat a label: t1c_copy" in " ".join(notes)


@pytest.mark.parametrize("cells", [["Yes", "no", "n/a", "YES"], [1, 0, np.nan, 1], [True, False, None, True]])
def test_yes_and_no_are_read_in_any_spelling_and_in_another_at_the_test(cells):
    cohort = pd.DataFrame({"id": list("abcd"), "Seizure": cells})
    trained = define_target(pd.DataFrame({"Seizure": ["positive", "negative"]}), "Seizure")
    for target in (define_target(cohort, "seizure"), trained):
        assert list(with_target(cohort, target)["own_target"]) == pytest.approx([1, 0, np.nan, 1], nan_ok=True)


@pytest.mark.parametrize(
    ("recipe", "options", "message"),
    [
        ("fusion", {"target": "Ki-67"}, 'with --positive "'),
        ("fusion", {"target": "Ki-67", "positive": "hi"}, "--positive is 'hi'"),
        ("fusion", {"target": "age"}, "two values, and 'age' has 120"),
        ("fusion", {"target": "Ki68"}, "which the cohort lacks"),
        ("fusion", {"target": "Relapse", "time": TIME}, "Use the cox recipe"),
        ("fusion", {"target": "Relapse", "covariates": ("risk",)}, "which the cohort lacks"),
        ("fusion", {"positive": "yes"}, "Name its column with --target"),
        ("volumetric", {"target": "Relapse"}, "takes no --target"),
        ("segmenter", {"target": "Relapse"}, "no use for it"),
        ("cox", {"target": "Relapse"}, "with --time"),
        ("cox", {"target": "Relapse", "time": "t1c_f0"}, "Give --time-unit"),
        ("cox", {"target": "Relapse", "time": "resection", "time_unit": "days"}, "not a time in days"),
        ("cox", {"target": "Censored", "time": TIME}, "means that the event happened"),
        ("cox", {}, "nothing to learn"),
    ],
)
def test_an_unclear_question_is_refused(tmp_path, recipe, options, message):
    with pytest.raises(GliomaError, match=message):
        recipes.train(recipe, own_cohort().assign(Censored=np.arange(120) % 2), tmp_path / "m", TrainOptions(**options))


def test_a_column_that_the_reader_renamed_is_found_under_the_sheets_heading():
    time, event = "Progress Free Survival (Months)", "Progression Free Status"
    sheet = {"id": ["a", "b"], "Diagnosis Age": [40, 50], time: [1, 12], event: ["1:PROGRESSION", "0:CENSORED"]}
    cohort = read_cohort(pd.DataFrame(sheet))
    target = define_target(cohort, event, time=time)
    assert with_target(cohort, target)[["os_days", "os_event"]].to_numpy().tolist() == [[30.4375, 1], [365.25, 0]]
    assert endpoint_of({"target": target}, "os").title == "Progression-free survival"
    assert find_covariates(cohort, ["Diagnosis Age"]) == ("age",)


def test_a_misspelt_column_is_answered_with_the_nearest_first():
    with pytest.raises(GliomaError, match="It has: Seizures, "):
        define_target(feature_cohort(10).assign(Seizures="yes"), "Siezures")
