"""The worklist as a tumour board's list, on a real scene with a real worker."""

import csv
import json
import shutil

import numpy as np
import pypdfium2 as pdfium
import pytest
from support.imaging import write_series
from support.scenes import nested_labels, stroke
from support.sessions import GRID, MORE, follow, undated

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.phantom import phantom_with_truth
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.batch import run_batch
from gliomakit.scene.case import Heading
from gliomakit.scene.worklist import Worklist

pytestmark = pytest.mark.usefixtures("alone")


def write_scan(path, seed):
    write_image(Image(np.random.default_rng(seed).integers(100, 200, GRID.shape, np.int16), GRID), path)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("project"), ["id,age,idh,grade,flair,mask,labels"]
    for number, name in enumerate(("007", "Müller", "c")):
        write_scan(folder / f"scans/{number}.nii.gz", number)
        write_image(Image(np.roll(nested_labels(), number, axis=2), GRID), folder / f"masks/{number}.nii.gz")
        rows.append(f"{name},{50 + number},mutant,3,scans/{number}.nii.gz,masks/{number}.nii.gz,brats2023")
    (folder / "cohort.csv").write_text("\n".join(rows), "utf-8")
    run_batch(folder / "cohort.csv", folder / "study", jobs=1, use_masks=True, known=["idh", "grade"])
    return folder


@pytest.fixture
def batch(project, tmp_path):
    """One run serves all tests, since whatever a test changes is put back."""
    untouched = shutil.copytree(project, tmp_path / "untouched")
    yield project / "study"
    shutil.rmtree(project)
    untouched.rename(project)


def pages(path):
    return [" ".join(page.get_textpage().get_text_range().split()) for page in pdfium.PdfDocument(path.read_bytes())]


def test_folders_make_a_list_that_opens_again_after_the_project_has_moved(logic, tmp_path):
    project = tmp_path / "scans"
    for seed, name in enumerate(("A/preop", "B/preop", "more/C", "more/D")):
        write_scan(project / name / "flair.nii.gz", seed)
    out = logic.addToWorklist(project / "A/preop", project / "board")
    for name in ("B/preop", "more", "more/C"):
        assert logic.addToWorklist(project / name) == out
    assert list(logic.worklistStatus()) == ["preop", "B_preop", "C", "D"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(GliomaError, match="No study"):
        logic.addToWorklist(tmp_path / "empty")
    logic.removeFromWorklist("C")
    logic.closeWorklist()

    moved = project.rename(tmp_path / "moved")
    assert logic.openWorklist(moved / "board") == moved / "board"
    assert list(logic.worklistStatus()) == ["preop", "B_preop", "D"]
    logic.addToWorklist(moved / "more/C")
    assert list(logic.worklistStatus()) == ["preop", "B_preop", "C", "D"]
    shutil.rmtree(moved / "B")
    logic.openWorklist(moved / "board")
    assert list(logic.worklistStatus()) == ["preop", "C", "D"]


def test_the_folder_around_a_first_patient_can_be_added_although_the_list_lies_in_it(logic, tmp_path):
    for seed, name in enumerate("AB"):
        write_scan(tmp_path / name / "flair.nii.gz", seed)
    out = logic.addToWorklist(tmp_path / "A")
    write_scan(out / "export/A/prepared/flair.nii.gz", 0)
    logic.addToWorklist(tmp_path)
    assert (out.parent, list(logic.worklistStatus())) == (tmp_path, ["A", "B"])


def test_the_list_keeps_the_age_that_the_headers_state(logic, tmp_path):
    flair = phantom_with_truth()[0].images["flair"]
    scan = Image(flair.array.astype(np.int16), flair.grid)
    write_series(tmp_path / "A", scan, SeriesDescription="FLAIR", PatientID="A", PatientAge="058Y")
    out = logic.addToWorklist(tmp_path / "A")
    logic.openCase()
    logic.closeWorklist()
    logic.openWorklist(out)
    assert Worklist.of(logic.session).reviews.facts(0).age == 58


def test_a_batch_opens_with_its_masks_its_pathology_and_its_answers(logic, batch):
    logic.openWorklist(batch)
    logic.openCase("Müller")
    stored, opened = json.loads((batch / "Müller/result.json").read_bytes()), logic.result()
    assert logic.session.case.facts.known == {"grade": "3", "idh": "mutant"}
    assert (opened.volumes_ml.whole, opened.provenance["age"]) == (stored["volumes_ml"]["whole"], 51)
    assert opened.who_type.probabilities == pytest.approx(stored["who_type"]["probabilities"])
    # The result that came with the case is the one that its segmentation gives.
    assert undated(logic.predict()) == undated(opened)


def test_the_worst_automatic_masks_can_come_first(logic, batch):
    for name, quality in (("Müller", 0.9), ("c", 0.6)):
        result, record = batch / name / "result.json", batch / f".batch/cases/{name}.json"
        result.write_text(json.dumps(json.loads(result.read_bytes()) | {"quality": quality}))
        record.write_bytes(record.read_bytes().replace(b'"mask_source": "given"', b'"mask_source": "automatic"'))
    out = logic.openWorklist(batch)
    logic.sortWorklist()
    assert list(logic.worklistStatus()) == ["c", "Müller", "007"]
    assert (logic.openCase(), logic.result().quality) == ("c", 0.6)
    logic.acceptCase()
    assert logic.openCase() == "Müller"
    assert next(csv.DictReader((out / "accepted.csv").open(encoding="utf-8")))["mask_source"] == "automatic"
    logic.sortWorklist(byQuality=False)
    assert list(logic.worklistStatus()) == ["007", "Müller", "c"]
    # Accepting the mask unedited does not take away its warning.
    logic.openCase("c")
    assert (logic.result().quality, logic.result().flags[0].code) == (0.6, "low_quality")


def test_the_export_has_each_patients_own_corrections_facts_and_note(logic, batch):
    case, out = logic.session.case, logic.openWorklist(batch)
    logic.openCase("Müller")
    case.set_heading(study_id="Board 2", note="=Biopsy first")
    case.set_facts(age=44)
    stroke(logic.segmentationNode(), logic.segmentId("oedema"), MORE)
    follow(logic.session)
    shown = logic.result()
    logic.openCase("007")
    assert case.heading == Heading("007")
    logic.rejectCase()
    logic.closeWorklist()
    logic.openWorklist(out)
    logic.openCase("Müller")
    assert (case.heading, logic.result().volumes_ml) == (Heading("Board 2", "=Biopsy first"), shown.volumes_ml)

    (batch.parent / "scans/2.nii.gz").unlink()
    assert list(logic.exportWorklist()) == ["c"]
    rejected, corrected, missing = pages(out / "export/board.pdf")
    assert rejected.startswith("007") and "rejected this mask" in rejected and "Biopsy" not in rejected
    assert all(text in corrected for text in ("Board 2", "Age 44", "IDH mutant", "Mask: corrected", "=Biopsy first"))
    assert "Not analysed" in missing and "does not exist" in missing
    assert read_mask(out / "export/Müller/segmentation.seg.nrrd").volumes() == shown.volumes_ml
    row = list(csv.DictReader((out / "export/board.csv").open(encoding="utf-8-sig")))[1]
    assert (row["id"], row["note"], float(row["risk"])) == (
        "Board 2",
        "'=Biopsy first",
        pytest.approx(shown.survival.risk),
    )

    write_scan(batch.parent / "scans/1.nii.gz", seed=9)
    assert "other scans" in logic.exportWorklist()["Müller"]
    assert not (out / "export/Müller/summary.pdf").exists()


def test_an_export_replaces_neither_a_batch_nor_a_users_own_file(logic, batch, tmp_path):
    logic.openWorklist(batch)
    with pytest.raises(GliomaError, match="holds a batch"):
        logic.exportWorklist(batch)
    (tmp_path / "board.pdf").write_text("Mine")
    with pytest.raises(GliomaError, match="not overwritten"):
        logic.exportWorklist(tmp_path)


def test_a_case_opens_even_if_what_was_typed_is_impossible(logic, batch):
    logic.openWorklist(batch)
    logic.openCase("007")
    logic.session.case.set_facts(known={"idh": "wildtype", "codel_1p19q": "codeleted"})
    logic.openCase("007")
    assert logic.segmentationNode() and logic.result() is None
