import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support.scored import made_up_scores
from support.volumetric import made_up_cohort

from gliomakit.cohort.write import write_table
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import WINDOWS
from gliomakit.evaluation.metrics import summarise
from gliomakit.models.folder import Card, load_model, save_model
from gliomakit.pipeline.evaluate import metrics_of


@pytest.fixture
def evaluate(glioma, tmp_path):
    def run(model, cohort=None, *options):
        if cohort is not None:
            write_table(cohort, tmp_path / "cohort.csv")
        out = tmp_path / "Müller 患者"
        status, _, errors = glioma(
            "evaluate", model, *[tmp_path / "cohort.csv"] * (cohort is not None), "--out", out, *options
        )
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


def test_a_trained_model_reports_its_stored_predictions(glioma, tmp_path):
    write_table(made_up_cohort(120).drop(columns="enhancing_ml"), tmp_path / "training.csv")
    assert glioma("train", "volumetric", tmp_path / "training.csv", "--out", tmp_path / "mine")[0] == 0
    metrics = metrics_of(load_model(tmp_path / "mine"), None)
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


def test_a_model_without_its_patient_list_says_so(tmp_path):
    shutil.copytree(load_model("volumetric").path, tmp_path / "exported", ignore=shutil.ignore_patterns("training"))
    metrics = metrics_of(load_model(tmp_path / "exported"), made_up_cohort(14))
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
    assert "no validation metrics" in evaluate(save_model(tmp_path / "bare", Card("bare", "segmenter"), {}).path)
    damaged = Card("odd", "segmenter", validation={"dice": {"whole": 0.9}})
    assert "damaged" in evaluate(save_model(tmp_path / "odd", damaged, {}).path)


def stored(path, predictions, **tables):
    card = Card(path.name, "volumetric", validation={"method": "folds"})
    if WINDOWS:  # There, only the card's name can hold these characters.
        path = path.with_name(path.name.replace("<", "").replace(">", ""))
    return save_model(path, card, {}, {"predictions": predictions, **tables})


def test_every_figure_is_a_file_and_those_of_an_earlier_run_go(evaluate, tmp_path):
    scored = made_up_scores(150, ("idh", "codel_1p19q", "tert"), progression=False)
    losses = pd.DataFrame(
        {"stage": ["$a$"] * 4, "member": [0, 0, 1, 1], "loss": 1.0, "validation_loss": [np.nan, 2] * 2}
    )
    rival = stored(tmp_path / "<i>rival", scored.assign(id=scored["id"].str.lower(), risk=scored["age"])[::-1][:100])
    metrics, page = evaluate(stored(tmp_path / "mine", scored, losses=losses).path, None, "--against", rival.path)
    folder = tmp_path / "Müller 患者/figures"
    drawn = {file.stem: ElementTree.parse(file).getroot() for file in folder.iterdir()}
    assert drawn.keys() >= {
        "idh_roc",
        "tert_confusion",
        "idh_calibration",
        "idh_decision",
        "types_confusion",
        "losses_1",
    }
    assert drawn.keys() >= {"os_kaplan_meier", "os_roc", "os_calibration", "os_predicted_groups", "os_actual_groups"}
    assert page.count("<svg") == len(drawn) == len(metrics["figures"])
    at_risk = metrics["prognosis"]["os"]["kaplan_meier"]["groups"]["high"]["at_risk"]
    assert " ".join(map(str, at_risk)) in " ".join(
        text.text for text in drawn["os_kaplan_meier"].iterfind(".//{*}text")
    )
    compared = metrics["against"]["outputs"]
    assert (compared["idh"]["patients"], compared["idh"]["lead"]["value"]) == (100, 0)
    assert compared["survival"]["lead"]["value"] > 0
    assert "<i>rival" not in page

    (folder / "my_own.svg").touch()
    evaluate("segmenter")
    assert {file.stem for file in folder.iterdir()} & {*drawn, "my_own"} == {"my_own"}


def test_two_models_meet_on_the_patients_that_neither_was_trained_on():
    cohort = made_up_cohort(60)
    nomogram, volumetric = (
        set(load_model(name).training_table("patients")["id"]) for name in ("nomogram", "volumetric")
    )
    cohort.loc[0, "id"] = max(nomogram - volumetric)
    metrics = metrics_of(load_model("volumetric"), cohort, against=load_model("nomogram"))
    assert (metrics["patients"], metrics["against"]["patients"], list(metrics["against"]["outputs"])) == (
        60,
        59,
        ["survival"],
    )
    with pytest.raises(GliomaError, match="Give a cohort to compare on"):
        metrics_of(load_model("volumetric"), None, against=load_model("nomogram"))


def test_one_class_or_too_few_events_is_refused_or_for_one_part_stated(evaluate):
    cohort = made_up_cohort(40).assign(idh=0.0, os_event=[1.0] * 2 + [0.0] * 38)
    metrics = metrics_of(load_model("volumetric"), cohort)
    assert (list(metrics["not_evaluated"]), list(metrics["classification"])) == (["idh", "survival"], ["grade4"])
    message = evaluate("volumetric", cohort.drop(columns=["grade4", "codel_1p19q"]))
    assert "only one class (0 mutant, 40 wildtype)" in message
    assert "too few events (2 among 40 patients)" in message


def test_features_are_for_learners_on_a_cohort(evaluate):
    assert "no use for it" in evaluate("volumetric", made_up_cohort(9), "--features", "table.csv")
    assert "needs a cohort" in evaluate("volumetric", None, "--features", "table.csv")


@pytest.mark.parametrize("name", ["report.html", "metrics.json", "figures/idh_roc.svg"])
def test_a_users_own_file_is_not_overwritten(tmp_path, glioma, name):
    (tmp_path / "figures").mkdir()
    (tmp_path / name).write_text("mine")
    status, _, errors = glioma("evaluate", "volumetric", "--out", tmp_path)
    assert (status, [file.read_text() for file in tmp_path.rglob("*.*")]) == (2, ["mine"])
    assert "overwritten" in errors


def test_treated_studies_are_left_out_and_counted():
    metrics = metrics_of(load_model("volumetric"), made_up_cohort(40).assign(treated=np.arange(40) < 3))
    assert metrics["patients"] == 37
    assert any("after treatment: 3 of 40" in warning for warning in metrics["warnings"])
