"""A reader's session in both panels. The study is in WORK/study."""

import json
import os
import signal
import subprocess

import qt
import SimpleITK as sitk
import slicer
from support.reader import all_words, choose, drag, layers, press, screenshot, take_brush, wholly_seen
from support.steps import WORK, answering, click, notes, open_module, settle, step, until, words

from gliomakit.core import summary
from gliomakit.scene import segments
from gliomakit.scene.session import State

slicer.util.mainWindow().setGeometry(0, 0, 1600, 1000)
panel = open_module("GliomaGenotyper")
session, logic, form = panel.session, panel.logic, panel.inputs.ui


def alive(pid):
    command = ["ps", "-o", "stat=", "-p", str(pid)]
    state = subprocess.run(command, capture_output=True, text=True, env=slicer.util.startupEnvironment()).stdout.strip()
    return bool(state) and not state.startswith("Z")


def type_age(text):
    form.ageEdit.selectAll()
    form.ageEdit.insert(text)


def brush_stroke():
    take_brush(panel, logic.segmentId("enhancing"))
    drag([(x / 20, 0.65) for x in (8, 9, 10, 11, 12)])


def shows(module, result):
    text = all_words(module)
    rows = [*summary.volume_rows(result), *(row[:3] for row in summary.marker_rows(result)), result.warnings]
    assert [cell for row in rows for cell in row if cell not in text] == []
    assert summary.answer(result).headline in text and "Up to date" in text and "For research only" in text


@step
def an_empty_form_says_why_it_cannot_run():
    assert not form.segmentButton.enabled and "at least one volume" in words(panel.parent)


@step
def volumes_are_assigned_from_their_names():
    for name in ("t2", "flair", "t1c", "t1"):
        slicer.util.loadVolume(str(WORK / "study" / f"{name}.nii.gz"))
    until(lambda: all(box.currentNode() for box in panel.inputs.selectors.values()), 30)
    assert {name: box.currentNode().GetName() for name, box in panel.inputs.selectors.items()} == {
        name: name for name in ("t1", "t1c", "t2", "flair")
    }


@step
def cancel_ends_the_run_and_its_process():
    click(form.segmentButton)
    until(lambda: session.worker.pid)
    pid = session.worker.pid
    assert alive(pid) and panel.status.ui.progressBar.visible and not form.segmentButton.enabled
    click(panel.status.ui.cancelButton)
    until(lambda: not alive(pid))
    assert "Cancelled" in words(panel.parent) and logic.segmentationNode() is None


@step
def a_killed_worker_is_reported():
    click(form.segmentButton)
    until(lambda: session.job.text)
    os.kill(session.worker.pid, signal.SIGKILL)
    until(lambda: not session.job)
    assert "killed" in words(panel.parent) and "memory" in words(panel.parent)


@step
def a_run_shows_the_segmentation_and_predictions():
    type_age("58")
    click(form.segmentButton)
    settle(session)
    notes["first"] = logic.result().to_dict()
    shows(panel, logic.result())
    assert list(segments.segments_of(logic.segmentationNode())) == ["oedema", "necrotic", "enhancing"]
    assert panel.editor.widget.segmentationNode() is logic.segmentationNode()


@step
def a_stroke_is_marked_at_once_and_refreshed():
    before, seen, requests = logic.result().volumes_ml, [], set()
    session.listeners.append(lambda: requests.update(session.worker._jobs.values()))
    session.listeners.append(lambda: seen.append((panel.header.ui.stateLabel.text, panel.header.ui.numbers.enabled)))
    brush_stroke()
    until(lambda: session.shown.volumes_ml != before, 60)
    settle(session)
    del session.listeners[-2:]
    assert [type(job.request).__name__ for job in requests if type(job.request).__name__ != "Hold"] == ["Analyze"]
    assert ("Out of date. Predicting again…", False) in seen
    assert logic.result().volumes_ml.enhancing > before.enhancing
    assert logic.result().provenance["mask"] == "automatic, then edited"
    shows(panel, logic.result())


@step
def undo_and_redo_are_followed():
    edited = logic.result().volumes_ml
    panel.editor.widget.undo()
    assert session.state is State.OUT_OF_DATE
    settle(session)
    assert vars(session.shown.volumes_ml) == notes["first"]["volumes_ml"]
    panel.editor.widget.redo()
    settle(session)
    assert session.shown.volumes_ml == edited


@step
def known_pathology_replaces_its_prediction():
    choose(panel.known.boxes["idh"], "mutant")
    settle(session)
    assert "mutant (entered)" in words(panel.parent)
    choose(panel.known.boxes["idh"], "Not entered")
    settle(session)
    assert "(entered)" not in words(panel.parent)


@step
def running_again_asks_about_edits():
    edited, result = logic.segmentationNode(), logic.result()
    with answering(qt.QMessageBox.Cancel) as asked:
        click(form.segmentButton)
    assert "edited" in asked[0] and not session.job and logic.result() == result
    with answering(qt.QMessageBox.Ok):
        click(form.segmentButton)
    settle(session)
    assert vars(logic.result().volumes_ml) == notes["first"]["volumes_ml"]
    form.segmentationSelector.setCurrentNode(edited)
    assert "No prediction yet" in words(panel.parent) and "mL" not in words(panel.parent)
    click(form.predictButton)
    settle(session)
    assert logic.result().markers == result.markers


@step
def the_report_is_saved_and_never_replaced_unasked():
    panel.save.save(WORK / "saved")
    settle(session)
    assert json.loads((WORK / "saved" / "result.json").read_bytes()) == logic.result().to_dict()
    with answering(qt.QMessageBox.Cancel) as asked:
        panel.save.save(WORK / "saved")
    assert "report.html" in asked[0] and not session.job


@step
def radiomics_appear_as_a_table():
    panel.radiomics.ui.radiomicsSection.collapsed = False
    press(panel.radiomics.ui.computeButton)
    assert not session.job or wholly_seen(panel.status.ui.cancelButton)
    settle(session)
    view = slicer.app.layoutManager().tableWidget(0).tableView()
    table = view.mrmlTableNode()
    assert view.verticalHeader().count() == table.GetNumberOfRows()
    assert table.GetNumberOfRows() > 400 and table.GetCellText(0, 0).startswith("t1_")
    panel.radiomics.export(WORK / "features.csv")
    settle(session)


@step
def survival_picks_up_the_case_and_plots_it():
    other, survival = open_module("GliomaSurvival"), logic.result().survival
    assert all(line.text in words(other.parent) for line in summary.survival_lines(survival))
    press(other.plots.ui.curveButton)
    settle(session)
    chart = slicer.mrmlScene.GetSingletonNode("PlotView1", "vtkMRMLPlotViewNode").GetPlotChartNode()
    table = chart.GetNthPlotSeriesNode(0).GetTableNode()
    other.inputs.ui.ageEdit.selectAll()
    other.inputs.ui.ageEdit.insert("75")
    settle(session)
    older = logic.result().survival
    assert older.risk > survival.risk
    assert slicer.util.arrayFromTableColumn(table, "high").tolist() == [point.high for point in older.curve]
    open_module("GliomaGenotyper")
    settle(session)
    assert form.ageEdit.text == "75"


@step
def no_view_stays_frozen_when_a_change_of_layout_is_given_up():
    click(open_module("GliomaSurvival").plots.ui.scoreButton)
    views = slicer.app.layoutManager().viewWidgets
    until(lambda: not all(view.updatesEnabled for view in views()), 30)
    open_module("GliomaGenotyper")
    settle(session)
    assert all(view.updatesEnabled for view in views())


@step
def unfolding_after_a_return_clips_no_text():
    press(panel.known.moreButton), press(panel.genotype.ui.detailsButton)
    until(lambda: "Mask 1 mm smaller" in words(panel.parent), 60)
    notes = [one for one in slicer.util.findChildren(panel.genotype.widget, className="QLabel") if one.visible]
    until(lambda: all(note.height >= note.heightForWidth(note.width) for note in notes), 30)
    press(panel.genotype.ui.detailsButton), press(panel.known.moreButton)


@step
def a_saved_scene_reopens_with_its_results():
    result = logic.result()
    assert slicer.util.saveScene(str(WORK / "case.mrb"))
    slicer.mrmlScene.Clear()
    settle(session)
    assert "mL" not in words(panel.parent) and form.ageEdit.text == "" and logic.result() is None
    slicer.util.loadScene(str(WORK / "case.mrb"))
    settle(session)
    assert logic.result() == result and session.features_current and form.ageEdit.text == "75"
    shows(panel, result)
    assert panel.editor.widget.segmentationNode() is logic.segmentationNode()


@step
def nothing_is_drawn_over_a_scan_from_outside_the_case():
    panel.open_tab("genotype")
    box = panel.overlays.ui.overlayBox
    choose(box, box.itemText(1))
    settle(session)
    assert layers().GetForegroundVolumeID()
    slicer.util.loadVolume(str(WORK / "study" / "t2.nii.gz"), {"name": "Someone else"})
    until(lambda: "not part of the case" in panel.annotation.actor.GetInput(), 10)
    assert not layers().GetForegroundVolumeID()
    click(panel.viewBar.ui.centreButton)
    until(lambda: "research only" in panel.annotation.actor.GetInput() and layers().GetForegroundVolumeID(), 10)


@step
def a_scene_added_to_an_open_case_opens_whole_and_hides_the_last_outline():
    result, before = logic.result(), logic.segmentationNode()
    slicer.util.loadScene(str(WORK / "case.mrb"))
    settle(session)
    assert logic.result() == result and logic.segmentationNode() is not before
    assert not before.GetDisplayNode().GetVisibility()


@step
def a_scene_added_to_itself_leaves_no_view_blank():
    assert slicer.util.saveScene(str(WORK / "itself.mrb"))
    slicer.util.loadScene(str(WORK / "itself.mrb"))
    settle(session)
    shown = {layers(view).GetBackgroundVolumeID() for view in ("Red", "Yellow", "Green", "Slice4")}
    assert logic.result() and shown == {node.GetID() for node in logic.volumeNodes().values()}


@step
def deleting_the_last_patients_scans_leaves_the_case_alone():
    open_module("GliomaSurvival"), open_module("GliomaGenotyper")
    last = logic.volumeNodes()
    panel.inputs.open_folder(WORK / "study")
    settle(session)
    volumes = logic.volumeNodes()
    for node in [*last.values(), volumes.pop("t1")]:
        slicer.mrmlScene.RemoveNode(node)
    settle(session)
    assert logic.volumeNodes() == volumes and form.t1Selector.currentNode() is None


@step
def survival_runs_a_case_itself_from_an_untagged_segmentation():
    slicer.mrmlScene.Clear()
    other = open_module("GliomaSurvival")
    slicer.util.loadVolume(str(WORK / "study" / "flair.nii.gz"))
    node = slicer.util.loadSegmentation(str(WORK / "saved" / "segmentation.nii.gz"))
    other.inputs.ui.segmentationSelector.setCurrentNode(node)
    until(lambda: session.case.volumes, 30)
    settle(session)
    click(other.inputs.ui.predictButton)
    until(lambda: not session.job)
    assert "not known which parts" in words(other.parent)
    titles = ("Non-enhancing core", "Oedema", "Enhancing tumour")
    for box, title in zip(other.inputs.roles.values(), titles, strict=True):
        choose(box, title)
    click(other.inputs.ui.predictButton)
    settle(session)
    assert vars(logic.result().volumes_ml) == json.loads((WORK / "saved" / "result.json").read_bytes())["volumes_ml"]
    assert "Median survival" in all_words(other)


@step
def a_mask_file_is_opened_and_its_labels_are_asked_for():
    open_module("GliomaGenotyper")
    volumes = logic.result().volumes_ml
    # As another program would write it. Our own file states what its labels mean.
    saved = sitk.ReadImage(WORK / "saved" / "segmentation.nii.gz")
    plain = sitk.GetImageFromArray(sitk.GetArrayFromImage(saved))
    plain.CopyInformation(saved)
    sitk.WriteImage(plain, WORK / "mask.nii.gz")
    timer, offered = qt.QTimer(), []

    def answer():
        if dialog := qt.QApplication.activeModalWidget():
            offered.extend(dialog.comboBoxItems())
            dialog.setTextValue(offered[1])
            dialog.accept()

    timer.timeout.connect(answer)
    timer.start(50)
    panel.inputs.open_mask(WORK / "mask.nii.gz")
    until(lambda: offered and "use this mask" in words(panel.parent))
    timer.stop()
    click(form.predictButton)
    settle(session)
    assert offered[1].startswith("brats2023") and logic.result().volumes_ml == volumes


@step
def a_further_model_is_chosen_and_a_wrong_folder_refused():
    panel.open_tab("more")
    click(panel.models.ui.modelsButton)
    panel.models.add(WORK / "saved")
    until(lambda: not session.job)
    assert session.error and session.case.facts.models == []
    bundled = logic.result().markers
    logic.train("volumetric", WORK / "training.csv", WORK / "our-model", seed=1)
    panel.models.add(WORK / "our-model")
    settle(session)
    name = logic.result().provenance["models"]["default"]["name"]
    panel.open_tab("genotype")
    screenshot("own-model")
    chances = {row.title.text: row.chance.text for row in panel.genotype.rows}
    assert name in chances["Grade"] and "120 patients" in chances["Grade"] and name not in chances["IDH"]
    panel.open_tab("more")
    click(slicer.util.findChildren(panel.models.ui.chosen, text="Remove")[-1])
    settle(session)
    assert logic.result().markers == bundled


@step
def swapped_sequences_are_noticed_and_can_be_exchanged():
    slicer.mrmlScene.Clear()
    panel.inputs.open_folder(WORK / "study")
    settle(session)
    volumes = logic.volumeNodes()
    form.t1cSelector.setCurrentNode(volumes["flair"])
    form.flairSelector.setCurrentNode(volumes["t1c"])
    settle(session)
    assert [layers(view).GetBackgroundVolumeID() for view in ("Red", "Yellow")] == [
        volumes[name].GetID() for name in ("flair", "t1c")
    ]
    click(form.segmentButton)
    until(lambda: not session.job)
    assert str(session.refusal) in words(panel.parent) and panel.refusal.ui.trustButton.visible
    click(panel.refusal.ui.reorderButton)
    settle(session)
    assert (
        vars(logic.result().volumes_ml) == notes["first"]["volumes_ml"] and not panel.refusal.ui.reorderButton.visible
    )


@step
def a_scene_saved_with_the_brush_in_hand_reopens_without_it():
    before = logic.result().volumes_ml.enhancing
    brush_stroke()
    until(lambda: session.shown.volumes_ml.enhancing > before, 60)
    result = logic.result()
    assert slicer.util.saveScene(str(WORK / "brush.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(WORK / "brush.mrb"))
    settle(session)
    assert logic.result() == result and panel.editor.widget.activeEffect() is None


@step
def slicer_is_closed_in_the_middle_of_a_run():
    session.segment()
    until(lambda: session.job.text)
    notes["pid"] = session.worker.pid
