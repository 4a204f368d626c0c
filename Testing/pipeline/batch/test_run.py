import csv
import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from support.batches import GRID, ball, make_cohort, write_tumour

from gliomakit import analyze
from gliomakit.cohort.read import read_cohort
from gliomakit.core.errors import GliomaError
from gliomakit.imaging.corrections import MASK_FILES
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.imaging.write import write_image
from gliomakit.models.folder import load_model, save_model
from gliomakit.pipeline.batch import run_batch, work
from gliomakit.pipeline.batch.quality import qc_flags
from gliomakit.pipeline.case import predict
from gliomakit.pipeline.outputs import write_mask
from gliomakit.preprocess.prepare import PrepareOptions

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def table(tmp_path):
    return make_cohort(tmp_path / "Müller 患者")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_row_is_what_analyze_gives(table, out):
    messages = []
    batch = run_batch(table, out, progress=lambda text, done: messages.append((text, done)))
    alone = analyze(
        {"flair": table.parent / "0/flair.nii.gz"}, mask=table.parent / "0/mask.nii.gz", labels="brats2023", age=70
    ).result
    row = next(csv.DictReader(batch.results.open(encoding="utf-8")))
    assert (row["id"], row["status"], row["mask_source"]) == ("007", "ok", "given")
    expected = alone.volumes_ml.whole, alone.markers["idh"].probability, alone.survival.risk
    assert tuple(float(row[name]) for name in ("whole_ml", "idh", "risk")) == expected
    assert {*MASK_FILES, "result.json", "report.html"} <= {path.name for path in (out / "007").iterdir()}
    assert re.fullmatch(r"1 of 3 cases done, about \d+ s left", messages[1][0])
    assert messages[-1] == ("3 of 3 cases done", 1)


def test_true_markers_replace_predictions_only_when_asked(table, out):
    predicted = run_batch(table, out).table
    assert "known" not in set(predicted["idh_status"])
    assert predicted["idh"].max() < 0.5
    known = run_batch(table, out, known=["idh"]).table
    assert (set(known["idh_status"]), set(known["idh_call"])) == ({"known"}, {"mutant"})
    assert known["idh"].isna().all()


def test_a_sheets_grade_kps_and_resection_reach_the_curve(table, out):
    sheet = {"WHO CNS Grade": "IV", "Karnofsky": ["90", "50%", "Not Available"], "EOR": ["GTR", "Biopsy", ""]}
    pd.read_csv(table, dtype=str).assign(**sheet).to_csv(table, index=False)
    rows = run_batch(read_cohort(table).drop(columns="flair"), out, known=["grade", "KPS", "EOR"]).table
    results = [json.loads((out / folder / "result.json").read_bytes()) for folder in rows["folder"]]
    assert [result["provenance"]["clinical"] for result in results] == [
        {"grade": "4", "kps": "90", "resection": "GTR"},
        {"grade": "4", "kps": "50", "resection": "biopsy"},
        {"grade": "4"},
    ]
    assert {"KPS under 70", "biopsy only"} <= {driver["text"] for driver in results[1]["survival"]["drivers"]}


def test_a_failed_case_is_recorded_and_tried_again(table, out, glioma):
    scan = table.parent / "1/flair.nii.gz"
    content = scan.read_bytes()
    scan.write_bytes(b"")
    status, printed, errors = glioma("batch", table, "--out", out)
    assert (status, printed.splitlines()[0]) == (1, "2 computed, 0 up to date, 1 failed.")
    results = pd.read_csv(out / "results.csv")
    assert list(results["status"]) == ["ok", "failed", "ok"]
    assert "is empty" in results["error"][1]
    assert f"b failed: {results['error'][1]}" in errors
    scan.write_bytes(content)
    status, printed, _ = glioma("batch", table, "--out", out)
    assert (status, printed.splitlines()[0]) == (0, "1 computed, 2 up to date, 0 failed.")


def test_only_what_changed_is_recomputed(table, out, tmp_path):
    first = run_batch(table, out).results.read_bytes()
    assert run_batch(table, out).computed == []
    table = shutil.move(table.parent, tmp_path / "moved") / table.name
    os.utime(table.parent / "0/flair.nii.gz")
    assert run_batch(table, out, jobs=1).computed == []
    assert (out / "results.csv").read_bytes() == first

    mask = table.parent / "1/mask.nii.gz"
    times = mask.stat()
    write_tumour(mask, 4.5)
    os.utime(mask, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert run_batch(table, out).computed == ["b"]
    table.write_text(table.read_text().replace("c,68,mutant", "c,30,mutant").replace("b,69,mutant", "b,69,wt"))
    assert run_batch(table, out).computed == ["c"]
    (out / "007/report.html").unlink()
    (out / ".batch/cases/b.json").write_text("[1")
    assert run_batch(table, out).computed == ["007", "b"]

    model = load_model("volumetric")
    other = save_model(tmp_path / "model", replace(model.card, name="ours"), model.weights())
    assert run_batch(table, out, models=[other.path]).computed == ["007", "b", "c"]
    assert run_batch(table, out, models=[other.path], show_name=True).computed == ["007", "b", "c"]


@pytest.mark.parametrize("name", MASK_FILES)
def test_a_corrected_mask_is_kept_and_predicted_from(table, out, name):
    # These corrections are much larger than the tumour, which a user has to vouch for.
    table = read_cohort(table).assign(trusted=True)
    run_batch(table, out)
    for radius in (5, 6):
        mask = TumourMask(Image(ball(radius).astype(np.uint8) * 2, GRID))
        write_mask(mask, out / "b" / name)
        correction = (out / "b" / name).read_bytes()
        assert run_batch(table, out).computed == ["b"]
    assert run_batch(table, out).computed == []
    write_tumour(Path(table["mask"][1]), 2)
    row = run_batch(table, out, known=["idh"]).table.iloc[1]
    assert (row["mask_source"], row["whole_ml"]) == ("corrected", mask.volumes().whole)
    assert (out / "b" / name).read_bytes() == correction
    assert json.loads((out / "b/result.json").read_text())["volumes_ml"]["whole"] == mask.volumes().whole


def test_masks_without_scans(table, out):
    cohort = read_cohort(table)
    with_scans, without = run_batch(cohort, out), run_batch(cohort.drop(columns="flair"), out.with_name("masks"))
    pd.testing.assert_frame_equal(without.table.loc[:, :"oedema_ml"], with_scans.table.loc[:, :"oedema_ml"])
    # The predictions read the scans where there are any, so those of a mask alone are held to its own analysis.
    for row, given in zip(without.table.itertuples(), cohort.itertuples(), strict=True):
        alone = predict(read_mask(given.mask, given.labels), age=given.age)
        assert (row.idh, row.risk) == pytest.approx((alone.markers["idh"].probability, alone.survival.risk))
    assert "href" not in without.contact_sheet.read_text(encoding="utf-8")


def test_the_results_keep_each_studys_patient(table, out):
    cohort = read_cohort(table).drop(columns="flair").assign(patient="007")
    assert set(run_batch(cohort, out).table["patient"]) == {"007"}


def test_a_file_settles_a_study_folder(table, out):
    folder = table.parent / "0"
    shutil.copy(folder / "flair.nii.gz", folder / "flair_repeat.nii.gz")
    cohort = pd.DataFrame({"id": ["a"], "study": folder, "mask": folder / "mask.nii.gz"})
    assert "with the column `flair`" in run_batch(cohort, out, labels="brats2023").table["error"][0]
    cohort["flair"] = folder / "flair.nii.gz"
    assert run_batch(cohort, out, labels="brats2023").computed == ["a"]
    (folder / "flair_repeat.nii.gz").unlink()
    assert run_batch(cohort, out, labels="brats2023").computed == ["a"]


def test_a_decathlon_folder(table, out, tmp_path):
    root = table.parent / "Task01"
    for name in ("imagesTr", "labelsTr"):
        (root / name).mkdir(parents=True)
    # On Windows, SimpleITK opens only ASCII paths.
    scans = [sitk.ReadImage(shutil.copy(table.parent / f"{n}/flair.nii.gz", tmp_path)) for n in range(2)]
    sitk.WriteImage(sitk.JoinSeries(scans), tmp_path / "joined.nii.gz")
    (tmp_path / "joined.nii.gz").rename(root / "imagesTr/B_1.nii.gz")
    labels = write_tumour(root / "labelsTr/B_1.nii.gz", 4)
    about = {"modality": {0: "FLAIR", 1: "T2w"}, "labels": {0: "background", 1: "edema", 2: "core", 3: "enhancing"}}
    (root / "dataset.json").write_text(json.dumps(about))
    # The two channels are two patients' FLAIRs.
    unchecked = PrepareOptions(check_order=False, check_match=False)
    row = run_batch(root, out, use_masks=True, options=unchecked).table.iloc[0]
    assert (row["id"], row["oedema_ml"]) == ("B_1", (labels == 1).sum() * GRID.voxel_ml)


def test_a_cohort_without_masks_is_not_segmented_when_its_masks_were_asked_for(table, out):
    with pytest.raises(GliomaError, match="the cohort has no masks"):
        run_batch(read_cohort(table).drop(columns="mask"), out, use_masks=True)
    assert not out.exists()


def test_one_known_column_needs_no_list(table, out):
    batch = run_batch(read_cohort(table).iloc[:1].assign(idh=1.0), out, known="idh")
    assert batch.table["idh_status"].tolist() == ["known"]


def test_hostile_ids(tmp_path, out):
    ids = ["../up", "/root", "..", "CON", "results.csv", "=1+1", "<img src=x>", "a/b", "a_b", "javascript:x", "1e5"]
    cohort = read_cohort(make_cohort(tmp_path / "in", ["x"]))
    before = set(tmp_path.rglob("*"))
    batch = run_batch(cohort.loc[[0] * len(ids)].assign(id=ids), out)
    assert batch.computed == ids
    assert all(path.is_relative_to(out) for path in set(tmp_path.rglob("*")) - before)
    assert len(list(out.glob("*/result.json"))) == len(ids)
    assert "\n'=1+1," in batch.results.read_text(encoding="utf-8")
    page = batch.contact_sheet.read_text(encoding="utf-8")
    assert "<img src=x>" not in page
    assert [(out / unquote(link)).is_file() for link in re.findall(r'href="(.*?)"', page)] == [True] * len(ids)
    with pytest.raises(GliomaError, match="duplicate id 'X'"):
        run_batch(cohort.loc[[0, 0]].assign(id=["x", "X"]), out)


def test_the_contact_sheet_puts_doubtful_cases_first(tmp_path, out):
    table = make_cohort(tmp_path / "in", ["fine", "tiny", "none", "broken"])
    write_tumour(table.parent / "1/mask.nii.gz", 1.2)
    write_image(Image(np.zeros(GRID.shape, np.uint8), GRID), table.parent / "2/mask.nii.gz")
    (table.parent / "3/mask.nii.gz").unlink()
    page = run_batch(table, out).contact_sheet.read_text(encoding="utf-8")
    assert re.findall(r">(fine|tiny|none|broken)<", page) == ["broken", "none", "tiny", "fine"]
    assert page.count("data:image/jpeg") == 3


def test_doubts():
    def doubts(labels, bright):
        flair = Image((ball(13) * (100 + 80 * bright)).astype(np.int16), GRID)
        return qc_flags(TumourMask(Image(labels.astype(np.uint8), GRID)), Study({"flair": flair}))

    pieces = sum(ball(2, (15, 18, x)) for x in (8, 13, 18, 23))
    assert doubts(ball(4), ball(4)) == []
    assert doubts(pieces, pieces) == ["4 separate pieces"]
    assert doubts(ball(4), 0) == ["No brighter than the brain on FLAIR"]
    assert doubts(ball(3, (3, 3, 3)), 0) == ["100% lies where the FLAIR is empty"]


def test_a_worker_of_another_release_stops_the_run(table, out, monkeypatch):
    monkeypatch.setattr(work, "__version__", "0.0.1")
    with pytest.raises(GliomaError, match="another release"):
        run_batch(table, out)
    assert not list(out.glob("*/result.json"))


def test_what_is_refused_before_any_work(table, out, glioma):
    clinical = table.with_name("clinical.csv")
    clinical.write_text("id,age\na,50")
    numbered = make_cohort(out.with_name("numbered"), ["0"])
    for arguments, message in (
        ([clinical, "--out", out], "names no scans"),
        ([table, "--out", out, "--jobs", "0"], "at least 1"),
        ([table, "--out", out, "--known", "mgmt"], "no such column"),
        ([table, "--out", out, "--model", "absent"], "neither a model folder"),
        ([numbered, "--out", numbered.parent], "among its inputs"),
        ([shutil.copy(table, table.with_name("results.csv")), "--out", table.parent], "would replace the cohort"),
    ):
        status, _, errors = glioma("batch", *arguments)
        assert (status, message in errors) == (2, True), errors
    assert not out.exists()
