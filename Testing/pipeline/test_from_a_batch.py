"""`train`, `evaluate` and `biology` on a batch's folder, with the batch's own masks and features."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from support.batches import make_cohort

import gliomakit
from gliomakit.cohort.read import read_cohort
from gliomakit.core.errors import GliomaError
from gliomakit.evaluation import flow
from gliomakit.models.folder import load_model
from gliomakit.pipeline import features
from gliomakit.pipeline.batch import run, run_batch, work
from gliomakit.pipeline.evaluate import metrics_of
from gliomakit.pipeline.recipes import score
from gliomakit.predictors.tabular.predictor import RadiomicsPredictor

PATIENTS = 7


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The larger tumours are IDH-wildtype, and the last study cannot be read."""
    folder, number = tmp_path_factory.mktemp("study"), np.arange(PATIENTS)
    table = make_cohort(folder / "scans", [f"p-{n:03}" for n in number])
    pd.read_csv(table).drop(columns=["age", "idh"]).to_csv(table, index=False)
    (folder / f"scans/{PATIENTS - 1}/flair.nii.gz").write_bytes(b"")
    sheet = {"Patient ID": [f"P-{n}" for n in number], "Age": 30 + number * 7 % 40, "adc_mean": number % 5}
    sheet |= {"IDH": np.where(number < 3, "mutant", "wildtype"), "Seizures": np.resize(["yes", "no"], PATIENTS)}
    pd.DataFrame(sheet).to_csv(folder / "sheet.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "run_locally", lambda cases, *_: ((case, work.run_case(case, "cpu")) for case in cases))
        return run_batch(table, folder / "study", clinical=folder / "sheet.csv", radiomics="standard").folder


def test_a_learner_takes_the_batchs_features_and_can_then_run_on_images(study, glioma, tmp_path, monkeypatch):
    monkeypatch.setattr(features, "study_features", lambda *_, **__: pytest.fail("The features were computed again."))
    monkeypatch.setattr(RadiomicsPredictor, "fewest_patients", PATIENTS - 1)
    monkeypatch.setattr("gliomakit.predictors.table.FEWEST_TO_FIT", 2)
    status, _, errors = glioma("train", "radiomics", study, "--target", "Seizures", "--out", tmp_path / "model")
    assert status == 0, errors
    card = load_model(tmp_path / "model").card
    assert (card.settings["extraction"]["preset"], card.inputs) == ("standard", ("mask", "flair"))
    assert card.training["flow"] == {"given": PATIENTS, "excluded": {flow.FAILED: 1}, "analysed": PATIENTS - 1}


def test_the_batchs_table_of_features_serves_as_its_folder_does(study, tmp_path, monkeypatch):
    monkeypatch.setattr(RadiomicsPredictor, "fewest_patients", PATIENTS - 1)
    monkeypatch.setattr("gliomakit.predictors.table.FEWEST_TO_FIT", 2)
    sheet, table = study.parent / "sheet.csv", study / "features.csv"
    from_folder = gliomakit.train("radiomics", study, tmp_path / "one")
    from_table = gliomakit.train(
        "radiomics", sheet, tmp_path / "two", features=table, settings={"extraction": "standard"}
    )
    assert from_table.card.settings["features"] == from_folder.card.settings["features"]
    expected = score(from_folder, read_cohort(study))["withheld_pred_idh"]
    found = score(from_folder, read_cohort(sheet), features=[table])["withheld_pred_idh"]
    assert expected.count() == PATIENTS - 1 and list(found) == pytest.approx(list(expected), nan_ok=True)


def test_a_model_is_evaluated_on_the_batchs_masks(study, glioma, tmp_path):
    status, _, errors = glioma("evaluate", "volumetric", study, "--out", tmp_path)
    assert status == 0, errors
    metrics = json.loads((tmp_path / "metrics.json").read_bytes())
    assert (metrics["flow"]["excluded"], metrics["markers"]["idh"]["pooled"]["altered"]) == ({flow.FAILED: 1}, 3)


def test_the_biology_takes_the_batchs_scores_and_sheet(study, glioma, tmp_path):
    status, _, errors = glioma("biology", study, "--score", "whole_ml", "--out", tmp_path)
    assert status == 0, errors
    found = pd.read_csv(tmp_path / "pathology_differences.csv", index_col=0).loc["IDH mutant"]
    assert (found["low"], found["high"]) == (1, 0)
    assert list(pd.read_csv(tmp_path / "excluded_patients.csv")["reason"]) == [flow.FAILED]


def test_a_segmenter_is_not_judged_on_automatic_masks(tmp_path):
    cohort = pd.DataFrame({"id": ["a", "b"], "mask_source": "automatic"})
    with pytest.raises(GliomaError, match="automatic, so they cannot judge a segmenter"):
        metrics_of(load_model("segmenter"), cohort)
    with pytest.raises(GliomaError, match="automatic, so they cannot judge a segmenter"):
        gliomakit.train("segmenter", cohort.assign(fold=[0, 1]), tmp_path / "model", holdout_fold=0)


def test_an_unclear_mask_is_met_with_advice_that_the_command_can_follow(glioma, tmp_path):
    table = make_cohort(tmp_path, ["a"])
    pd.read_csv(table).drop(columns="labels").to_csv(table, index=False)
    status, _, errors = glioma("evaluate", "volumetric", table, "--out", tmp_path / "out")
    assert status == 2 and "a column `labels` that says brats2023" in errors and not re.search(r" --\w", errors)
