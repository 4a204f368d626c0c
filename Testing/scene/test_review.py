"""What helps a reader to judge and mend a result, and what happens to it when the worker or the scene goes away."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from support.imaging import dice, small_phantom
from support.processes import until
from support.scenes import add_scan, stroke, turned
from support.sessions import GRID, MORE, follow, undated

import gliomakit
from gliomakit.core.errors import GliomaError
from gliomakit.core.measures import diameter_lines
from gliomakit.core.messages import Analyze
from gliomakit.core.names import WHOLE_ONLY
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import TumourMask
from gliomakit.pipeline.stability import stability
from gliomakit.scene import automatic, derived, marks, segments, tasks, voxels
from gliomakit.scene import volumes as scans
from gliomakit.scene.client import Cancelled
from gliomakit.scene.scheduler import one_step
from gliomakit.scene.session import State
from gliomakit.worker.jobs.case import changes
from gliomakit.worker.values import pack_image, unpack_image


def drawn(logic):
    return segments.read_drawing(logic.segmentationNode())


def test_the_automatic_mask_is_compared_with_restored_and_outlives_the_worker(logic, session, worker):
    images = small_phantom().images
    volumes = {name: scans.add_volume(session.scene, name, pack_image(images[name]), {}) for name in ("t1c", "flair")}
    first, key = logic.analyze(volumes, age=50), drawn(logic).key()
    assert logic.changes()["whole"] == {"dice": 1, "change_ml": 0}
    places = logic.uncertainRegions()
    assert [automatic.next_uncertain(session.case) for _ in range(len(places) + 1)] == (
        [*places, places[0]] if places else [None]
    )

    edited = logic.segmentationNode()
    stroke(edited, "oedema", np.s_[2:4, 2:7, 2:7])
    follow(session)
    added, whole = 2 * 5 * 5 * 0.008, first.volumes_ml.whole
    assert logic.changes()["whole"] == pytest.approx({"dice": 2 * whole / (2 * whole + added), "change_ml": added})
    assert logic.changes()["enhancing"]["dice"] == 1

    prepared = logic.preparedNodes()
    assert list(prepared) == ["t1c", "flair", "brain"] and session.case.recognised() == volumes
    brain = unpack_image(scans.read_volume(prepared["brain"]))
    assert dice(resample(images["t1c"], brain.grid, nearest=True).array > 0, brain.array > 0) > 0.95

    worker.stop()
    assert undated(logic.restoreAutomatic()) == undated(first) and drawn(logic).key() == key
    assert edited.GetScene() and not edited.GetDisplayNode().GetVisibility()

    volumes["t1c"].SetAndObserveTransformNodeID(turned(session.scene).GetID())
    with pytest.raises(GliomaError, match="no automatic mask"):
        logic.restoreAutomatic()
    session.case.start({})
    assert automatic.kept(session.case) is None and not any(node.GetScene() for node in prepared.values())


def test_changes_are_counted_by_region():
    then = np.zeros(GRID.shape, np.uint8)
    then[2:6, 2:6, 2:6] = 2
    now = then.copy()
    now[2:4, 2:6, 2:6], now[5] = 3, 0
    masks = [TumourMask(Image(array, GRID)) for array in (now, then)]
    found = changes(*masks)
    for region, change in found.items():
        ours, theirs = (mask.region(region) for mask in masks)
        assert change["dice"] == pytest.approx(dice(ours, theirs))
        assert change["change_ml"] == pytest.approx((int(ours.sum()) - int(theirs.sum())) * GRID.voxel_ml)
    assert list(changes(replace(masks[0], regions=WHOLE_ONLY), masks[1])) == ["whole"]


def test_a_given_mask_has_no_automatic_one(logic, first):
    assert logic.changes() is None
    with pytest.raises(GliomaError, match="no automatic mask"):
        logic.uncertainRegions()


def test_the_scans_are_sent_again_only_to_a_worker_that_lacks_them(logic, session, study, first, monkeypatch):
    other = Analyze(session.case_state(drawn(logic), new_run=True))
    sent, request = [], session.study_request
    monkeypatch.setattr(session, "study_request", lambda: sent.append(1) or request())
    logic.predict()
    assert not sent
    session.wait(session.ask(other))
    assert undated(logic.predict()) == undated(logic.predict()) == undated(first) and sent == [1]


def test_a_stroke_is_one_round_trip_and_stability_is_pythons(logic, session, study, first, monkeypatch):
    before = logic.stability()
    assert before == stability(read_mask(study / "seg.nii.gz", "brats2023"), age=58) and "idh" in before
    follow(session)
    lines, send = [], session.worker._send_line
    monkeypatch.setattr(session.worker, "_send_line", lambda line: lines.append(line) or send(line))
    stroke(logic.segmentationNode(), "enhancing", MORE)
    follow(session)
    assert len(lines) == 1 and b'"study": null' in lines[0] and session.case.record.stability is None
    assert logic.result().volumes_ml != first.volumes_ml and logic.stability() != before


def test_overlays_are_pythons_follow_edits_and_leave_with_the_patient(logic, session, study, first, tmp_path):
    expected = gliomakit.analyze(study, mask=study / "seg.nii.gz", labels="brats2023", age=58).overlays
    assert expected and set(session.case.derived.of(derived.OVERLAY)) == set(expected)
    name = next(iter(expected))
    node = logic.overlay(name)
    shown = unpack_image(scans.read_volume(node))
    assert np.allclose(shown.array, expected[name].array, atol=1e-4) and shown.grid.matches(expected[name].grid)
    stroke(logic.segmentationNode(), "enhancing", MORE)
    assert node.GetName().endswith("(out of date)")
    with pytest.raises(GliomaError, match="Predict first"):
        logic.overlay(name)
    follow(session)
    assert logic.overlay(name) is node and not node.GetName().endswith("(out of date)")
    assert not np.array_equal(voxels.array_of(node.GetImageData()), shown.array)
    logic.save(tmp_path)
    assert list(tmp_path.glob(f"**/*{name}*"))
    for sequence in ("t1c", "flair"):
        session.case.set_volume(sequence, add_scan(session.scene, f"next {sequence}"))
    assert node.GetScene() is None


def test_the_diameters_are_drawn_where_they_were_measured(session, first):
    assert list(marks.diameter_steps(session.case, first)) and not list(marks.diameter_steps(session.case, first))
    lines = list(session.case.derived.of(derived.MARKS).values())
    ends = [[tuple(line.GetNthControlPointPosition(n)) for n in (0, 1)] for line in lines]
    wanted = [line for pair in diameter_lines(first.measures).values() for line in pair]
    assert np.allclose(ends, np.multiply(wanted, [-1, -1, 1])) and all(line.GetLocked() for line in lines)
    marks.hide_diameters(session.case)
    assert not any(line.GetDisplayNode().GetVisibility() for line in lines)


def test_the_csv_has_the_result_in_one_row(logic, first, tmp_path):
    logic.exportCsv(tmp_path / "case.csv", "007")
    (row,) = csv.DictReader((tmp_path / "case.csv").read_text("utf-8").splitlines())
    assert row["id"] == "007" and float(row["idh"]) == first.markers["idh"].probability
    assert float(row["whole_longest_mm"]) == first.measures["diameters"]["whole"]["longest_mm"]


def test_a_case_as_the_first_release_stored_it_opens_and_follows_edits(logic, session, first):
    node = session.case.node
    record = json.loads(node.GetParameter("Record"))
    result = {key: value for key, value in record["result"].items() if key not in ("opinions", "nomogram", "measures")}
    context = {"run": "0" * 32, "grid": {}, "warnings": [], "provenance": first.provenance}
    session.case.derived.clear()
    for name in ("Automatic", "Derived", "View"):
        node.UnsetParameter(name)
    node.SetParameter("Record", json.dumps({"basis": record["basis"], "result": result, "context": context}))
    node.SetParameter("Options", json.dumps({"device": "auto", "n4": False, "deformable": False}))
    assert session.check() is State.CURRENT and logic.result().markers == first.markers
    assert logic.result().measures is None and logic.changes() is None
    stroke(logic.segmentationNode(), "oedema", MORE)
    follow(session)
    assert logic.result().volumes_ml.whole > first.volumes_ml.whole and logic.result().measures


def test_a_skull_stripped_scan_is_windowed_on_the_brain(session):
    array = np.zeros((30, 30, 30), np.int16)
    array[6:24, 6:24, 6:24] = np.random.default_rng(0).integers(500, 700, (18, 18, 18))
    low, high = scans.brain_window(add_scan(session.scene, "stripped", array))
    assert 450 < low < 510 and 680 < high < 700
    assert scans.brain_window(add_scan(session.scene, "whole head")) is None
    array[6:9, 6:24, 6:24] = 50
    low, high = scans.brain_window(add_scan(session.scene, "with dark fluid", array))
    assert (600 - low) / (high - low) < 0.65


def test_a_map_leaves_with_the_scan_that_it_belongs_to(session):
    case, scene = session.case, session.scene
    case.start({name: add_scan(scene, name) for name in ("t1c", "flair", "adc")})
    case.set_volume("flair", add_scan(scene, "a better flair"))
    assert "adc" in case.volumes
    case.set_volume("t1c", add_scan(scene, "the next patient"))
    assert list(case.volumes) == ["t1c", "flair"]


def test_a_long_answer_is_taken_in_steps_and_closing_the_scene_ends_them(session, study):
    job = tasks.open_study(session, study)
    until(lambda: session.scene.GetNumberOfNodesByClass("vtkMRMLScalarVolumeNode"), session.tick)
    assert not job.finished
    session.scene.Clear()
    follow(session)
    assert isinstance(job.error, Cancelled) and not session.scene.GetNumberOfNodesByClass("vtkMRMLScalarVolumeNode")


def test_steps_are_taken_one_a_tick_and_end_with_the_scene(session):
    taken = []
    session.schedule("test", (taken.append(number) for number in range(5)))
    until(lambda: len(taken) == 2, session.tick)
    assert session.pending
    session.scene.Clear()
    follow(session)
    assert taken == [0, 1]


def test_a_patient_who_lacks_a_sequence_inherits_nothing(logic, session, first):
    logic.predict(known={"idh": "mutant"})
    session.case.set_volume("flair", add_scan(session.scene, "the next patient"))
    session.case.set_volume("t1c", None)
    assert (session.case.facts.age, session.case.facts.known, logic.segmentationNode()) == (None, {}, None)


def test_a_view_that_turns_to_another_scan_is_noticed(logic, session, first):
    layers, told = session.scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode"), []
    session.listeners.append(lambda: told.append(session.case.is_foreign(layers)))
    for scan, foreign in ((logic.volumeNodes()["flair"], False), (add_scan(session.scene, "someone else"), True)):
        follow(session)
        told.clear()
        layers.SetBackgroundVolumeID(scan.GetID())
        session.tick()
        follow(session)
        assert told[-1] is foreign


def test_steps_for_one_patient_end_when_the_next_is_opened(session):
    taken = []
    session.schedule("test", (taken.append(number) for number in range(5)))
    until(lambda: taken, session.tick)
    session.case.start({"flair": add_scan(session.scene, "the next patient")})
    follow(session)
    assert taken == [0]


def test_new_steps_replace_only_those_of_their_own_topic(session):
    taken = []
    for topic, letters in (("views", "abc"), ("overlay", "xy"), ("views", "de")):
        session.schedule(topic, (taken.append(letter) for letter in letters))
    session.schedule("once", one_step(lambda: taken.append("!")))
    follow(session)
    assert "".join(taken) == "dexy!"
