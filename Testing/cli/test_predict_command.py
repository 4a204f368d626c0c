import csv
import shutil

import pytest
from support.released_predictors import MODELS
from support.volumetric import made_up_cohort

TABLE = "id,age,whole_ml,enhancing_ml\n007,65,90,25\n=1+1,,60,0\n1e5,50,0,0\n"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    return tmp_path / "table.csv"


def test_every_patient_gets_a_row_and_ids_stay_text(glioma, table, tmp_path):
    status, printed, _ = glioma("predict", "volumetric", table, "--out", tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert (status, [row["id"] for row in rows]) == (0, ["007", "'=1+1", "1e5"])
    assert float(rows[0]["idh"]) < 0.05 < 0.5 < float(rows[1]["idh"])
    assert (rows[0]["mgmt"], rows[2]["idh"], rows[2]["note"]) == ("", "", "No tumour.")
    assert "Predicted 2 of 3" in printed
    assert "does not predict these, so their columns are empty: 1p/19q, TERT" in printed
    assert "untreated adult diffuse glioma" in printed


def test_the_table_is_never_replaced_by_its_predictions(glioma, table):
    status, _, errors = glioma("predict", "volumetric", table, "--out", table)
    assert (status, table.read_text()) == (2, TABLE)
    assert "would replace" in errors


def test_only_an_earlier_table_of_predictions_is_replaced(glioma, table, tmp_path):
    own, out = tmp_path / "mine.csv", tmp_path / "out.csv"
    own.write_text("id,idh,risk,note\na,mutant,high,seen in clinic\n")
    status, _, errors = glioma("predict", "volumetric", table, "--out", own)
    assert (status, "seen in clinic" in own.read_text()) == (2, True)
    assert "is not overwritten" in errors
    assert [glioma("predict", "volumetric", table, "--out", out)[0] for _ in range(2)] == [0, 0]


def test_nor_is_a_feature_table_or_the_model(glioma, table, tmp_path):
    model, features = shutil.copytree(MODELS / "radiomics", tmp_path / "m"), shutil.copy(table, tmp_path / "f")
    for out in (features, model / "model.json"):
        status, _, errors = glioma("predict", model, table, "--features", f"t1c={features}", "--out", out)
        assert status == 2 and "would replace" in errors


def test_an_unknown_model_is_refused_with_the_bundled_names(glioma, table, tmp_path):
    status, _, errors = glioma("predict", "volumetrix", table, "--out", tmp_path / "out.csv")
    assert status == 2
    assert "volumetric" in errors


def test_training_without_validation_says_why_nothing_is_predicted(glioma, tmp_path):
    made_up_cohort().to_csv(tmp_path / "cohort.csv", index=False)
    arguments = ("train", "volumetric", tmp_path / "cohort.csv", "--out", tmp_path / "model", "--set", "folds=1")
    status, printed, _ = glioma(*arguments)
    assert status == 0
    assert "It predicts: nothing." in printed
    assert "Not idh: it has not been validated." in printed


def test_models_lists_the_bundled_ones(glioma):
    assert glioma("models") == glioma("models", "list")
    assert "volumetric" in glioma("models")[1]


def test_csv_is_not_written_under_the_name_of_a_workbook(glioma, table, tmp_path):
    status, _, errors = glioma("predict", "volumetric", table, "--out", tmp_path / "out.xlsx")
    assert (status, "out.csv" in errors, (tmp_path / "out.xlsx").exists()) == (2, True, False)


def test_a_scan_is_not_taken_for_a_table_in_another_encoding(glioma, tmp_path):
    (tmp_path / "seg.nii").write_bytes(b"\x5c\x01\0\0")
    status, _, errors = glioma("predict", "volumetric", tmp_path / "seg.nii", "--out", tmp_path / "out.csv")
    assert (status, "This is an image" in errors) == (2, True)
