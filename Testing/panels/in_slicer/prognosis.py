"""Glioma Survival and the worklist, with the real mouse. Screenshots are left in WORK/screenshots."""

import os

import qt
import slicer
from support.reader import (
    all_words,
    arrange_window,
    choose,
    drag,
    layers,
    open_tab,
    pause,
    press,
    screenshot,
    take_brush,
)
from support.steps import WORK, notes, open_module, settle, step, until, words

from gliomakit.core import model_results, summary
from gliomakit.core.nomogram import nomogram_rows
from gliomakit.scene import automatic

os.chdir(WORK)
panel = open_module("GliomaSurvival")
session, logic = panel.session, panel.logic
arrange_window()


def titles():
    views = sorted(slicer.util.getNodesByClass("vtkMRMLPlotViewNode"), key=lambda view: view.GetLayoutName())
    return [view.GetPlotChartNode().GetTitle() for view in views if view.IsMappedInLayout()]


def shows(widget, rows):
    return all(value in words(widget) for _, value in rows)


@step
def the_score_and_the_curves_are_shown():
    result = logic.analyze("study", age=60)
    panel.onAnalysed(None)
    settle(session)
    assert panel.tab == "prognosis" and panel.prognosis.curve.survival == result.survival and titles() == []
    press(panel.prognosis.ui.detailsButton)
    assert shows(panel.parent, summary.survival_rows(result.survival) + model_results.score_rows(logic.score()))
    press(panel.prognosis.ui.detailsButton)
    press(panel.plots.ui.scoreButton)
    settle(session)
    assert titles() == ["Predicted survival", "Survival by DPS", "Deep prognosis score"]
    pause()
    assert slicer.util.mainWindow().width == 1366


@step
def the_overlay_is_drawn_beside_its_score():
    box = panel.scoreOverlay.ui.overlayBox
    assert box.count == 2 and f"{logic.score().value:.2f}" in box.itemText(1)
    choose(box, box.itemText(1))
    settle(session)
    assert layers().GetForegroundVolumeID() == logic.overlay("multitask_dps").GetID()
    screenshot("survival")


@step
def the_nomogram_marks_the_patient():
    ui = panel.nomogram.ui
    open_tab(panel, "nomogram")
    assert shows(panel.parent, nomogram_rows(logic.nomogram()))
    picture = ui.pictureLabel.pixmap.toImage()
    assert picture.width() == ui.pictureLabel.width
    colours = {picture.pixel(x, y) for x in range(0, picture.width(), 2) for y in range(0, picture.height(), 2)}
    assert qt.QColor("#d55e00").rgb() in colours
    screenshot("nomogram")
    choose(ui.endpointBox, "Progression-free survival")
    assert ui.pictureLabel.pixmap.toImage() != picture
    press(ui.enlargeButton)
    assert panel.nomogram.window.visible
    panel.nomogram.window.grab().save(str(WORK / "screenshots/enlarged.png"))


@step
def an_edit_greys_everything_until_it_is_predicted_again():
    panel.open_tab("prognosis")
    before = logic.score().value
    logic.segmentationNode().GetSegmentation().ClearSegment(logic.segmentId("necrotic"))
    assert all(title.endswith("(out of date)") for title in titles())
    assert not (panel.prognosis.curve.enabled or panel.nomogram.window.visible or layers().GetForegroundVolumeID())
    settle(session)
    assert logic.score().value != before and shows(panel.parent, model_results.score_rows(logic.score()))
    assert titles()[0] == "Predicted survival" and layers().GetForegroundVolumeID()


@step
def a_cohort_is_evaluated():
    ui = panel.cohort.ui
    ui.cohortEdit.currentPath = str(WORK / "survival.csv")
    settle(session)
    press(ui.evaluateButton)
    settle(session)
    assert "Log-rank test" in words(panel.parent) and "At risk at month" in words(panel.parent)
    assert titles() == ["Cohort: Kaplan-Meier", "Cohort: ROC", "Cohort: calibration"]
    screenshot("cohort")


@step
def a_saved_scene_reopens_with_all_of_it():
    session.check()
    before, saved = all_words(panel), str(WORK / "scene.mrb")
    assert slicer.util.saveScene(saved)
    slicer.mrmlScene.Clear()
    settle(session)
    assert "DPS" not in all_words(panel) and "C-index" not in all_words(panel)
    slicer.util.loadScene(saved)
    settle(session)
    assert all_words(panel) == before
    press(panel.plots.ui.scoreButton)
    settle(session)
    assert titles() == ["Predicted survival", "Survival by DPS", "Deep prognosis score"]


def worklist():
    return open_module("GliomaGenotyper").worklist


def until_shown(index):
    until(lambda: session.error or (worklist().list.cursor == index and session.shown and not session.job))
    pause()
    settle(session)


@step
def a_worklist_opens_its_first_case_and_saves_a_stroke():
    slicer.mrmlScene.Clear()
    notes["bystander"] = slicer.util.loadVolume("other/t2.nii.gz", {"name": "Someone else"}).GetID()
    ui = worklist().ui
    open_tab(open_module("GliomaGenotyper"), "worklist")
    ui.tableEdit.currentPath = str(WORK / "cases.csv")
    screenshot("worklist-closed")
    press(ui.openListButton)
    until_shown(0)
    assert ui.caseLabel.text == "007 (1 of 3): to do"
    take_brush(open_module("GliomaGenotyper"), logic.segmentId("oedema"))
    drag([(0.76, 0.47), (0.8, 0.47), (0.84, 0.47)])
    until(lambda: ui.caseLabel.text.endswith("edited"), 60)
    settle(session)
    notes["corrected_ml"] = logic.result().volumes_ml.whole
    open_tab(open_module("GliomaGenotyper"), "worklist")
    until(lambda: "The next case is ready." in words(worklist().widget))
    screenshot("worklist")


@step
def accepting_opens_the_case_that_was_segmented_meanwhile():
    ui, spare = worklist().ui, worklist().list.spare.pid
    press(ui.acceptButton)
    until_shown(1)
    assert session.worker.pid == spare and automatic.kept(session.case)
    assert logic.result().provenance["mask"] == "automatic" and logic.result().provenance["age"] == 41
    take_brush(open_module("GliomaGenotyper"), logic.segmentId("oedema"))
    drag([(0.76, 0.47), (0.8, 0.47), (0.84, 0.47)])
    until(lambda: ui.caseLabel.text.endswith("edited"), 60)
    settle(session)
    session.restore()
    until(lambda: (WORK / "cases-review/cases/second/earlier-1-draft.seg.nrrd").exists(), 60)
    settle(session)
    screenshot("worklist-second")


@step
def a_case_that_cannot_be_read_is_named_and_can_be_rejected():
    ui = worklist().ui
    press(ui.acceptButton)
    until(lambda: session.error)
    assert "absent.nii.gz does not exist" in words(worklist().status.widget) and not ui.acceptButton.enabled
    assert not layers().GetBackgroundVolumeID()
    press(ui.rejectButton)
    until(lambda: ui.caseList.topLevelItem(2).text(4) == "rejected", 30)
    screenshot("worklist-failed")
    press(ui.previousButton)
    until_shown(1)
    assert ui.caseLabel.text == "second (2 of 3): accepted"
    screenshot("worklist-again")
    press(ui.closeListButton)
    assert [node.GetID() for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")] == [notes["bystander"]]


@step
def the_console_evaluates_a_cohort_compares_its_biology_and_accepts_a_mask():
    metrics = logic.evaluateCohort("survival.csv", model="volumetric")
    assert metrics["kaplan_meier"]["log_rank"] and logic.cohortPlot("kaplan_meier").GetNumberOfPlotSeriesNodes()
    logic.biology("scores.csv", "biology", maf="mutations.maf")
    reader = open_module("GliomaGenotyper").logic
    reader.openWorklist("cohort.csv")
    assert reader.openCase() == "007"
    reader.acceptCase()
    reader.closeWorklist()
    assert (WORK / "biology/report.html").exists() and "007" in (WORK / "cohort-review/accepted.csv").read_text()


@step
def a_stroke_just_before_quitting_is_saved():
    reader = open_module("GliomaGenotyper").logic
    reader.openWorklist("cohort.csv")
    reader.openCase("007")
    notes["pids"] = [session.worker.pid, worklist().list.spare.pid]
    reader.segmentationNode().GetSegmentation().ClearSegment(reader.segmentId("enhancing"))
