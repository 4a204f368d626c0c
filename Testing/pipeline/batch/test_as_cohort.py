"""A batch with a clinical sheet and features, and its folder as the cohort of other commands."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.batches import make_cohort, write_tumour

from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.read import read_cohort, understand
from gliomakit.core.errors import GliomaError
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.masks import read_mask
from gliomakit.models.folder import load_model
from gliomakit.pipeline import features
from gliomakit.pipeline.batch import run, run_batch, work
from gliomakit.pipeline.predictions import predict_table
from gliomakit.pipeline.recipes import sources
from gliomakit.predictors.default import reading
from gliomakit.predictors.tabular.extraction import describe
from gliomakit.predictors.tabular.extraction_cache import extract_cohort
from gliomakit.report.contact_sheet import Tile, write_contact_sheet

pytestmark = pytest.mark.usefixtures("in_process")
SHEET = """Patient ID;Age;IDH1 status;OS (months);Dead;Seizures
P-004;41;R132H;12;1;yes
P-005;66;WT;3;0;no
P-9;50;WT;1;1;no
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Three studies, of which the last cannot be read."""
    folder = tmp_path_factory.mktemp("made")
    table = make_cohort(folder / "scans", ("p-0004", "p-0005", "p-0006"))
    pd.read_csv(table).drop(columns=["age", "idh"]).to_csv(table, index=False)
    (folder / "scans/2/flair.nii.gz").write_bytes(b"")
    (folder / "sheet.csv").write_text(SHEET)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "run_locally", lambda cases, *_: ((case, work.run_case(case, "cpu")) for case in cases))
        return run_batch(table, folder / "study", clinical=folder / "sheet.csv", radiomics="standard")


@pytest.fixture
def copy(made, tmp_path):
    return shutil.copytree(made.folder, tmp_path / "study")


def run_again(made, out, **options):
    folder = made.folder.parent
    return run_batch(folder / "scans/cohort.csv", out, **{"clinical": folder / "sheet.csv"} | options)


def forbid(monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail(f"{name} ran again"))


def test_the_sheet_is_joined_and_the_join_is_reported(made):
    assert "Scans without a row in the sheet (1): p-0006." in made.notes
    assert "Rows of the sheet without scans (1): P-9." in made.notes
    assert list(pd.read_csv(made.folder / "join.csv")["match"]) == ["similar id"] * 2 + ["only scans", "only sheet"]
    assert json.loads((made.folder / "p-0004/result.json").read_bytes())["provenance"]["age"] == 41


def test_a_forgotten_sheet_is_pointed_out_once(made, copy):
    first, second = (run_again(made, copy, clinical=()) for _ in range(2))
    assert [any("give --clinical again" in note for note in done.notes) for done in (first, second)] == [True, False]


def test_a_batchs_file_in_place_of_its_folder_is_refused_in_one_line(made):
    with pytest.raises(GliomaError, match=r"^results.csv: It holds a batch's predictions. Give the batch's folder.*$"):
        read_cohort(made.results)
    with pytest.raises(GliomaError, match="is a file"):
        run_again(made, made.results)


def test_the_folder_is_a_cohort_whose_markers_are_pathology(made):
    cohort, failed = read_cohort(made.folder)[:2], read_cohort(made.folder).iloc[2]
    assert cohort[["id", "age", "idh", "os_event", "Seizures"]].to_numpy().tolist() == [
        ["p-0004", 41, 1, 1, "yes"],
        ["p-0005", 66, 0, 0, "no"],
    ]
    assert cohort["os_days"][0] == pytest.approx(365.25)
    assert list(cohort["predicted_idh"]) == list(made.table["idh"][:2])
    assert [read_mask(path).volumes().whole for path in cohort["mask"]] == list(cohort["whole_ml"])
    assert pd.isna(failed["mask"]) and "is empty" in failed["batch_error"]


def test_features_are_those_of_one_study_with_shape_once(made):
    row = read_cohort(made.folder).iloc[0]
    alone = features.study_features(read_study({"flair": row["flair"]}), read_mask(row["mask"]), preset="standard")
    table = pd.read_csv(made.folder / "features.csv", index_col="id")
    assert list(table.index) == ["p-0004", "p-0005"]
    assert list(table.filter(like="Sphericity")) == [
        f"{r}_original_shape_Sphericity" for r in ("whole", "core", "enhancing")
    ]
    expected = pd.Series(features.shape_once(alone.values), dtype=float)
    np.testing.assert_allclose(table.iloc[0][expected.index], expected, rtol=1e-12)


def test_a_learner_and_a_new_age_reuse_the_features_of_a_moved_batch(made, copy, monkeypatch):
    forbid(monkeypatch, features, "patient_features")
    found = extract_cohort(read_cohort(copy), describe("standard", ["flair"]), sources(), lambda *_: None)
    assert found.values["flair_whole_original_firstorder_Mean"][:2].notna().all()
    again = run_again(made, copy, clinical=pd.DataFrame({"id": ["P-004", "P-005"], "age": [41, 30]}))
    assert (again.computed, again.reused) == (["p-0005"], ["p-0004"])
    assert (copy / "features.csv").read_bytes() == (made.folder / "features.csv").read_bytes()


def test_the_default_model_reads_no_scan_again_unless_the_age_has_changed(made, monkeypatch):
    cohort, model = read_cohort(made.folder)[:2], load_model("default")
    older = predict_table(model, cohort.assign(age=[41, 80]))
    forbid(monkeypatch, reading, "read_evidence")
    stored = predict_table(model, cohort)
    np.testing.assert_allclose(stored["idh"], made.table["idh"][:2], atol=1e-4)
    assert older["idh"][0] == pytest.approx(stored["idh"][0], rel=1e-14, abs=0) and older["idh"][1] < stored["idh"][1]


def test_other_features_need_no_second_analysis(made, copy, monkeypatch):
    forbid(monkeypatch, work, "analyze")
    assert run_again(made, copy, radiomics="physiology").computed == ["p-0004", "p-0005"]
    assert not len(pd.read_csv(copy / "features.csv").filter(like="_core_").columns)


def test_a_corrected_mask_counts_at_once(copy):
    write_tumour(copy / "p-0004/segmentation.nii.gz", 3.6)
    understood = understand(copy, ReadOptions())
    cohort = understood.frame
    assert list(cohort["mask_source"][:2]) == ["corrected", "given"] and "p-0004" in understood.notes[-1]
    assert cohort[["whole_ml", "predicted_idh"]].iloc[0].isna().all()

    mask = read_mask(cohort["mask"][0])
    found = extract_cohort(cohort, describe("standard", ["flair"]), sources(), lambda *_: None).values
    assert found["flair_whole_original_shape_VoxelVolume"][0] == pytest.approx(1000 * mask.volumes().whole, rel=0.05)
    volumes = {"whole_ml": mask.volumes().whole, "enhancing_ml": mask.volumes().enhancing}
    by_hand, model = pd.DataFrame([{"id": "a", "age": 41.0, **volumes}]), load_model("volumetric")
    assert predict_table(model, cohort)["idh"][0] == pytest.approx(predict_table(model, by_hand)["idh"][0])


def test_a_users_table_is_never_replaced(made, copy, tmp_path):
    with (copy / "cohort.csv").open("a") as file:
        file.write("\n")
    with pytest.raises(GliomaError, match="was changed since the batch wrote it"):
        run_again(made, copy)

    table = make_cohort(tmp_path / "scans", "a").rename(tmp_path / "scans/list.csv")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/cohort.csv").write_text("mine")
    run_batch(table, tmp_path / "out")
    assert (tmp_path / "out/cohort.csv").read_text() == "mine"
    assert list(read_cohort(tmp_path / "out")["age"]) == [70]


def test_a_batch_of_the_first_release_is_a_cohort():
    cohort = read_cohort(Path(__file__).parents[2] / "released/batch")
    assert list(cohort["id"]) == ["007"] and "idh" not in cohort
    assert read_mask(cohort["mask"][0]).volumes().whole > 0


def test_the_contact_sheet_begins_with_the_lowest_expected_dice(tmp_path):
    qualities = {"drawn": None, "good": 0.93, "poor": 0.55, "fair": 0.8}
    write_contact_sheet([Tile(name, "ok", whole_ml=9, quality=q) for name, q in qualities.items()], tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert sorted(qualities, key=lambda name: page.index(f"mask of {name}")) == ["poor", "fair", "good", "drawn"]
    assert "Expected Dice 0.55" in page
