"""The worklist on a real scene with real workers."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from support.processes import alive, until
from support.scenes import add_scan, add_tumour, nested_labels, stroke, turned
from support.sessions import GRID, MORE, follow

from gliomakit.cohort.read import read_cohort
from gliomakit.core.errors import MISMATCH, GliomaError
from gliomakit.core.messages import Facts
from gliomakit.core.model_results import OverlayInfo
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.write import write_image
from gliomakit.models.folder import load_model
from gliomakit.pipeline.recipes import score
from gliomakit.scene import overlay_colours, segments
from gliomakit.scene import worklist as stepping
from gliomakit.scene.derived import COLOURS, OVERLAY, SCAN
from gliomakit.scene.logic import GenotyperLogic

IDS = ("007", "=Müller/患者", "1e5")


def labels_of(number, edited=False):
    labels = np.roll(nested_labels(), number, axis=2)
    if edited:
        labels[MORE] = 2
    return labels


def write_scan(folder, number, seed):
    noise = np.random.default_rng(seed).integers(100, 200, GRID.shape, np.int16)
    write_image(Image(noise, GRID), folder / f"scans/{number}.nii.gz")


@pytest.fixture
def cohort(tmp_path):
    folder = tmp_path / "Müller 患者"
    rows = ["id,age,idh,whole_ml,flair,mask,labels,t1c_mean"]
    for number, name in enumerate(IDS):
        write_scan(folder, number, number)
        write_image(Image(labels_of(number), GRID), folder / f"masks/{number}.nii.gz")
        rows.append(f"{name},{50 + number},mutant,1,scans/{number}.nii.gz,masks/{number}.nii.gz,brats2023,3.5")
    (folder / "cohort.csv").write_text("\n".join(rows), "utf-8")
    return folder / "cohort.csv"


@pytest.fixture
def logic(session, worker, monkeypatch, request):
    monkeypatch.setattr(stepping, "SAVE_S", 0)
    monkeypatch.setattr(stepping, "RETRY_S", 0)
    if "ahead" not in request.node.name:
        request.getfixturevalue("alone")
    yield GenotyperLogic(session)
    if session.worker is not worker:
        session.worker.stop()


@pytest.fixture
def out(logic, cohort):
    folder = logic.openWorklist(cohort)
    assert logic.openCase() == "007"
    return folder


def paint(logic):
    stroke(logic.segmentationNode(), logic.segmentId("oedema"), MORE)


def ml(labels):
    return pytest.approx(np.count_nonzero(labels) * GRID.voxel_ml)


def drafted(out, case="007"):
    return read_mask(out / "cases" / case / "draft.seg.nrrd").volumes().whole


def test_accepted_masks_make_a_table_for_training_with_the_next_case_made_ready_ahead(logic, out):
    worklist = stepping.Worklist.of(logic.session)
    paint(logic)
    logic.acceptCase()
    until(lambda: not worklist.preparing, logic.session.tick)
    spare = worklist.spare.pid
    (out.parent / "masks/1.nii.gz").rename(out.parent / "masks/read already")
    assert logic.openCase() == IDS[1]
    assert logic.session.worker.pid == spare
    assert logic.session.case.facts.age == 51
    assert logic.result().volumes_ml.whole == ml(labels_of(1))
    logic.acceptCase()
    assert logic.openCase() == IDS[2]
    logic.rejectCase()
    assert logic.openCase() is None
    overlays = logic.session.case.derived.of(OVERLAY)
    assert logic.session.scene.GetNumberOfNodesByClass("vtkMRMLScalarVolumeNode") == 1 + len(overlays)
    pid = worklist.spare.pid
    logic.closeWorklist()
    until(lambda: not alive(pid))

    moved = out.parent.rename(out.parent.with_name("moved")) / out.name
    table = read_cohort(moved / "accepted.csv")
    assert table[["id", "idh", "mask_source"]].to_numpy().tolist() == [[IDS[0], 1, "corrected"], [IDS[1], 1, "given"]]
    assert "t1c_mean" not in table
    for number, row in enumerate(table.itertuples()):
        mask = read_mask(row.mask, row.labels)
        assert mask.image.grid.matches(GRID)
        assert np.array_equal(mask.image.array, labels_of(number, edited=number == 0))
        assert row.whole_ml == ml(mask.image.array)
        assert (moved / row.flair).samefile(moved.parent / f"scans/{number}.nii.gz")
    assert score(load_model("volumetric"), table, "cpu", print)["risk"].notna().all()
    rows = list(csv.DictReader((moved / "review.csv").open(encoding="utf-8")))
    assert [row["review"] for row in rows] == ["accepted", "accepted", "rejected"]
    assert rows[1]["id"].startswith("'=")


def test_a_mask_stays_on_the_grid_of_the_scan_that_it_was_drawn_on(logic, cohort):
    other = replace(GRID, spacing=(1.7, 1.7, 3.3))
    write_image(
        Image(np.random.default_rng(9).integers(100, 200, GRID.shape, np.int16), other), cohort.parent / "c.nii"
    )
    cohort.write_text("id,t1c,flair,mask,labels\n007,c.nii,scans/0.nii.gz,masks/0.nii.gz,brats2023")
    out = logic.openWorklist(cohort)
    logic.openCase()
    paint(logic)
    logic.openCase("007")  # From its draft.
    painted_on = logic.segmentationNode().GetSegmentation().GetConversionParameter("Reference image geometry")
    lattice = np.array(painted_on.split(";")[:16], float).reshape(4, 4)
    assert np.allclose(np.linalg.norm(lattice[:3, :3], axis=0), GRID.spacing)
    logic.acceptCase()
    mask = read_mask(out / "cases/007/mask.nii.gz", "brats2023").image
    assert mask.grid.matches(GRID) and np.array_equal(mask.array, labels_of(0, edited=True))


@pytest.mark.parametrize("ending", ["a pause", "a step", "closing the scene", "quitting", "deleting the node"])
def test_a_stroke_is_saved_and_comes_back(logic, cohort, out, ending):
    session = logic.session
    logic.segmentationNode().GetSegmentation().AddEmptySegment("note", "My own note")
    paint(logic)
    if ending == "deleting the node":
        session.scene.RemoveNode(logic.segmentationNode())
    if ending == "quitting":
        session.on_close.pop()()
    else:
        {"a step": logic.openCase, "closing the scene": session.scene.Clear}.get(ending, lambda: follow(session))()
    assert drafted(out) == ml(labels_of(0, edited=True))

    logic.openWorklist(cohort)
    assert (logic.openCase(), logic.worklistStatus()["007"]) == ("007", "edited")
    assert "note" in segments.segments_of(logic.segmentationNode())
    logic.acceptCase()
    assert np.array_equal(read_mask(out / "cases/007/mask.nii.gz", "brats2023").image.array, labels_of(0, True))


def test_looking_changes_no_verdict_but_an_edit_takes_back_an_acceptance(logic, out):
    logic.acceptCase()
    logic.openCase("007")
    logic.segmentationNode().GetSegmentation().GetSegment("oedema").SetName("Renamed")
    logic.openCase("007")
    assert list(logic.worklistStatus().values()) == ["accepted", "pending", "pending"]
    paint(logic)
    follow(logic.session)
    assert logic.worklistStatus()["007"] == "edited"
    assert len((out / "accepted.csv").read_text("utf-8").splitlines()) == 1


def test_another_patient_opened_meanwhile_never_reaches_the_case(logic, out):
    session, own = logic.session, logic.segmentationNode()
    paint(logic)
    other = add_tumour(session.scene, np.ones((20, 24, 28), np.uint8))
    session.case.segmentation = other
    follow(session)
    session.case.start({"flair": add_scan(session.scene, "Someone else")}, None, other)
    stroke(other, "oedema", MORE)
    follow(session)
    with pytest.raises(GliomaError, match="not this case's"):
        logic.acceptCase()
    logic.openCase()
    assert drafted(out) == ml(labels_of(0, edited=True))
    assert other.GetScene() and not own.GetScene()


def test_a_mask_chosen_instead_is_accepted_and_the_corrections_that_it_replaces_are_kept(logic, cohort, out):
    from gliomakit.scene import tasks

    session = logic.session
    paint(logic)
    session.case.segmentation = session.wait(tasks.import_mask(session, cohort.parent / "masks/2.nii.gz", "brats2023"))
    session.case.segmentation.SetAndObserveTransformNodeID(turned(session.scene).GetID())
    with pytest.raises(GliomaError, match="under a transform"):
        logic.acceptCase()
    session.case.segmentation.SetAndObserveTransformNodeID(None)
    logic.acceptCase()
    assert np.array_equal(read_mask(out / "cases/007/mask.nii.gz", "brats2023").image.array, labels_of(2))
    assert read_mask(out / "cases/007/earlier-1-draft.seg.nrrd").volumes().whole == ml(labels_of(0, edited=True))


def test_a_review_follows_its_scans_and_not_the_id(logic, cohort, out):
    logic.acceptCase()
    logic.closeWorklist()
    elsewhere = shutil.copytree(cohort.parent, cohort.parent.with_name("copy")) / cohort.name
    logic.openWorklist(elsewhere, out)
    assert logic.worklistStatus()["007"] == "pending"
    logic.openCase("007")
    assert logic.worklistStatus()["007"] == "accepted"

    write_scan(elsewhere.parent, 0, seed=9)
    with pytest.raises(GliomaError, match="of other scans"):
        logic.openCase("007")
    assert logic.segmentationNode() is None
    assert "007" not in (out / "accepted.csv").read_text("utf-8")
    assert logic.openCase() == IDS[1]


def test_what_cannot_be_saved_stays_in_the_scene_and_is_tried_again(logic, out):
    worklist, node = stepping.Worklist.of(logic.session), logic.segmentationNode()
    (out / "cases/007").write_text("in the way")
    paint(logic)
    until(lambda: "could not be saved" in worklist.problem, logic.session.tick)
    with pytest.raises(GliomaError, match="could not be saved"):
        logic.openCase()
    assert logic.segmentationNode() is node
    (out / "cases/007").unlink()
    (out / "review.csv").unlink()
    (out / "review.csv").mkdir()
    until(lambda: "tables are out of date" in worklist.problem, logic.session.tick)
    assert drafted(out) == ml(labels_of(0, edited=True))
    (out / "review.csv").rmdir()
    until(lambda: not worklist.problem, logic.session.tick)
    assert "edited" in (out / "review.csv").read_text("utf-8")


def test_an_emptied_mask_is_kept_but_not_accepted(logic, out):
    for name in ("oedema", "necrotic", "enhancing"):
        logic.segmentationNode().GetSegmentation().ClearSegment(name)
    with pytest.raises(GliomaError, match="mask is empty"):
        logic.acceptCase()
    logic.openCase("007")
    assert not any(array.any() for array in logic.session.require_drawing().arrays)
    paint(logic)
    logic.acceptCase()


def test_a_segmentation_without_segments_holds_nothing_up(logic, out):
    logic.segmentationNode().GetSegmentation().RemoveAllSegments()
    with pytest.raises(GliomaError, match="no segments"):
        logic.acceptCase()
    assert logic.openCase() == IDS[1]


def test_a_damaged_draft_is_named_and_left_alone(logic, out):
    paint(logic)
    logic.openCase()
    (out / "cases/007/draft.seg.nrrd").write_text("cut off")
    with pytest.raises(GliomaError, match=r"draft\.seg\.nrrd is damaged"):
        logic.openCase("007")
    assert not logic.volumeNodes() and (out / "cases/007/draft.seg.nrrd").read_text() == "cut off"


def test_what_the_reader_types_is_kept_for_that_patient_alone(logic, cohort, out):
    case = logic.session.case
    logic.predict(age=44, known={"mgmt": "methylated"})
    logic.acceptCase()
    logic.openCase()
    assert case.facts == Facts(51)
    case.set_facts(treated=True)
    logic.openCase("007")
    assert case.facts == Facts(44, {"mgmt": "methylated"})
    case.set_facts(age=None)
    logic.closeWorklist()
    logic.openWorklist(cohort)
    assert list(logic.worklistStatus().values()) == ["accepted", "pending", "pending"]
    assert logic.openCase() and case.facts == Facts(51, treated=True)
    assert logic.openCase("007") and case.facts == Facts(None, {"mgmt": "methylated"})


def test_a_case_whose_sequences_were_reordered_keeps_its_draft_but_is_not_accepted(logic, out):
    draft = stepping.Worklist.of(logic.session).draft
    assert not draft.reordered
    logic.session.case.reorder({"flair": "t2"})
    assert draft.reordered
    paint(logic)
    follow(logic.session)
    with pytest.raises(GliomaError, match="as its row names them"):
        logic.acceptCase()
    assert drafted(out) == ml(labels_of(0, edited=True))


def test_a_treated_row_gets_its_measures_only(logic, cohort):
    cohort.write_text("id,treated,flair,mask,labels\n007,yes,scans/0.nii.gz,masks/0.nii.gz,brats2023")
    logic.openWorklist(cohort)
    logic.openCase()
    assert logic.predict().flags[0].code == "treated" and not logic.result().markers


def test_another_patients_accepted_mask_is_refused_until_the_reader_has_checked(logic, cohort, out):
    logic.acceptCase()
    other = cohort.with_name("other.csv")
    other.write_text(f"id,flair,mask,labels\nB,scans/1.nii.gz,{out.name}/cases/007/mask.nii.gz,brats2023", "utf-8")
    folder = logic.openWorklist(other)
    for _visit in ("from the table", "from the draft"):
        logic.openCase("B")
        with pytest.raises(GliomaError) as refused:
            logic.acceptCase()
        assert refused.value.code == MISMATCH and logic.worklistStatus()["B"] != "accepted"
    logic.openCase("B", trustMatch=True)
    logic.acceptCase()
    assert read_cohort(folder / "accepted.csv")["trusted"].tolist() == [True]


def test_an_accepted_mask_keeps_its_regions_and_one_that_lacks_a_part_is_not_accepted(logic, out):
    node = logic.segmentationNode()
    logic.tagSegments(node, {"necrotic": "core", "enhancing": "core"})
    logic.acceptCase()
    (row,) = read_cohort(out / "accepted.csv").itertuples()
    assert read_mask(row.mask, row.labels).regions == {"whole", "core", "oedema"}
    node.GetSegmentation().RemoveSegment("oedema")
    with pytest.raises(GliomaError, match="lacks a part"):
        logic.acceptCase()


def test_refusals(logic, cohort, tmp_path):
    with pytest.raises(GliomaError, match="Open a worklist"):
        logic.acceptCase()
    with pytest.raises(GliomaError, match="among the cohort's own files"):
        logic.openWorklist(cohort, cohort.parent)
    (tmp_path / "accepted.csv").write_text("mine")
    with pytest.raises(GliomaError, match="not a worklist's"):
        logic.openWorklist(cohort, tmp_path)
    (cohort.parent / "scans/0.nii.gz").unlink()
    logic.openWorklist(cohort)
    with pytest.raises(GliomaError, match="does not exist"):
        logic.openCase()
    logic.rejectCase()
    assert logic.openCase() == IDS[1]


def test_the_next_case_opens_after_an_overlay_was_shown(logic, out):
    case, overlay = logic.session.case, OverlayInfo("mine_idh", "idh", "", "", "", "")
    overlay_colours.apply(case, case.derived.node(OVERLAY, overlay.key, SCAN, "overlay"), overlay)
    colours = case.derived.get(COLOURS, overlay.key)
    logic.rejectCase()
    assert logic.openCase() == IDS[1] and not colours.GetScene()


def test_a_mask_whose_edit_was_taken_back_does_not_count_as_corrected(logic, out):
    worklist, oedema = stepping.Worklist.of(logic.session), logic.segmentId("oedema")
    paint(logic)
    worklist.draft.save()
    assert worklist.reviews[0].source == "corrected"
    logic.segmentationNode().GetSegmentation().ClearSegment(oedema)
    stroke(logic.segmentationNode(), oedema, labels_of(0) == 2)
    logic.acceptCase()
    assert read_cohort(out / "accepted.csv")["mask_source"].tolist() == ["given"]
