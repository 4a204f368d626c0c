import json
import shutil

import pandas as pd
import pytest
from support.volumetric import made_up_cohort

from gliomakit.cohort.write import write_table
from gliomakit.evaluation.metrics import summarise
from gliomakit.models.folder import Card, load_model, save_model


@pytest.fixture
def evaluate(glioma, tmp_path):
    def run(model, cohort=None):
        if cohort is not None:
            write_table(cohort, tmp_path / "cohort.csv")
        out = tmp_path / "Müller 患者"
        status, _, errors = glioma("evaluate", model, *[tmp_path / "cohort.csv"] * (cohort is not None), "--out", out)
        if status:
            assert (status, out.exists()) == (2, False)
            return errors
        return json.loads((out / "metrics.json").read_bytes()), (out / "report.html").read_text(encoding="utf-8")

    return run


def test_the_bundled_model_reports_its_card(evaluate):
    metrics, page = evaluate("volumetric")
    assert metrics["source"] == "card"
    assert metrics["markers"] == load_model("volumetric").card.validation["markers"]
    for text in ("UPENN", "Age alone", "IDH in non-enhancing tumours", "Variant on whole-tumour volume, age"):
        assert text in page


def test_a_trained_model_reports_its_stored_predictions(evaluate, glioma, tmp_path):
    write_table(made_up_cohort(120).drop(columns="enhancing_ml"), tmp_path / "training.csv")
    assert glioma("train", "volumetric", tmp_path / "training.csv", "--out", tmp_path / "mine")[0] == 0
    metrics, _ = evaluate(tmp_path / "mine")
    assert metrics["source"] == "stored predictions"
    assert metrics.items() >= load_model(tmp_path / "mine").card.validation.items()


def test_training_patients_are_left_out_and_counted(evaluate):
    cohort = made_up_cohort(80, sites=("<b>A</b>", "B")).assign(dice_whole=1.0, pred_mgmt=0.5)
    cohort.loc[:1, "id"] = ["TCGA_CS_4942", "tcga-ht-7473-02"]
    cohort.loc[3:4, "id"] = ["sub-01_ses-2", "sub-01_ses-1"]
    cohort.loc[2, ["whole_ml", "enhancing_ml"]] = 0
    metrics, page = evaluate("volumetric", cohort)
    assert (metrics["training_patients_left_out"], metrics["without_prediction"], metrics["patients"]) == (2, 1, 76)
    assert (list(metrics["markers"]), metrics["dice"]) == (["idh", "grade4"], {})
    assert metrics["markers"]["idh"]["sites"]["B"]["auc"]["low"] > 0.5
    assert "2 of 80 patients" in page
    assert "&lt;b&gt;A" in page
    assert "<b>A" not in page


def test_a_model_without_its_patient_list_says_so(evaluate, tmp_path):
    shutil.copytree(load_model("volumetric").path, tmp_path / "exported", ignore=shutil.ignore_patterns("training"))
    metrics, _ = evaluate(tmp_path / "exported", made_up_cohort(14).drop(columns=["os_days", "grade4"]))
    assert "does not list its training patients" in metrics["warnings"][0]


def test_a_segmenter_reports_its_held_out_dice(evaluate, tmp_path):
    dice = pd.DataFrame({"id": ["007", "8"], "site": ["A", "B"], "dice_whole": [0.9, 0.8]})
    card = Card("mine", "segmenter", validation=summarise(dice, "fold 0"))
    metrics, page = evaluate(save_model(tmp_path / "mine", card, {}, {"predictions": dice}).path)
    assert (metrics["method"], metrics["dice"]["whole"]["pooled"]["mean"]["value"]) == ("fold 0", 0.85)
    assert "0.850 (0.800 to 0.900)" in page


def test_nothing_to_evaluate_is_refused(evaluate, tmp_path):
    assert "trained on all 1 patients" in evaluate("volumetric", made_up_cohort(1).assign(id="TCGA-CS-4942"))
    assert "result to check it against" in evaluate("volumetric", made_up_cohort(5)[["id", "age", "whole_ml"]])
    assert "no validation figures" in evaluate(save_model(tmp_path / "bare", Card("bare", "segmenter"), {}).path)
    damaged = Card("odd", "segmenter", validation={"dice": {"whole": 0.9}})
    assert "damaged" in evaluate(save_model(tmp_path / "odd", damaged, {}).path)
