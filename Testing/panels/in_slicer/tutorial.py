"""The tutorial, step by step, with the real mouse on a small screen. Its screenshots are left in WORK/screenshots."""

import csv
import json
import re

import numpy as np
import qt
import slicer
from scipy.ndimage import distance_transform_edt
from support.reader import (
    arrange_window,
    choose,
    drag,
    layers,
    naming,
    open_tab,
    pause,
    press,
    screenshot,
    share_of_view,
    take_brush,
    wholly_seen,
)
from support.steps import WORK, open_module, settle, step, until, words

from gliomakit.core import summary
from gliomakit.core.findings import finding_rows
from gliomakit.core.model_results import overlays_of
from gliomakit.panels import views
from gliomakit.scene import segments
from gliomakit.scene.derived import MARKS, SURFACES

panel = open_module("GliomaGenotyper")
session, logic, form = panel.session, panel.logic, panel.inputs.ui
arrange_window()
seen = {}


def distance_from_slice(point):
    view = slicer.app.layoutManager().sliceWidget("Green").mrmlSliceNode()
    return abs((np.linalg.inv(slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())) @ [*point, 1])[2])


@step
def a_study_folder_is_opened():
    with naming(WORK / "study"):
        press(form.folderButton)
    settle(session)
    assert list(logic.volumeNodes()) == ["t1", "t1c", "t2", "flair"] and "Confirm the sequences" in words(panel.parent)
    form.ageEdit.insert("60")
    screenshot("inputs")


@step
def one_button_runs_everything():
    press(form.segmentButton)
    settle(session)
    seen["first"], seen["centre"] = logic.result(), segments.read_drawing(logic.segmentationNode()).centre()
    assert "The automatic mask, unedited" in words(panel.parent)
    answer, header = summary.answer(seen["first"]), words(panel.header.widget)
    assert answer.headline in header and answer.runner_up in header and "study, 60 years" in header
    assert not panel.header.ui.answerLabel.autoFillBackground and logic.segmentationNode().GetName() == "study tumour"
    assert "research only" in panel.annotation.actor.GetInput()
    screenshot("genotyper")


def main_controls():
    return {
        "scans": [form.folderButton, form.ageEdit, form.segmentButton, panel.check.ui.blendSlider],
        "correct": [
            panel.hintTool.ui.tumourButton,
            panel.brush.ui.paintButton,
            panel.brush.ui.growButton,
            panel.editor.ui.restoreButton,
        ],
        "measure": [panel.measure.ui.diametersCheck, panel.measure.ui.findingsLabel],
        "genotype": [panel.genotype.rows[0].bar, panel.known.boxes["grade"], panel.overlays.ui.overlayBox],
        "prognosis": [panel.prognosis.curve, panel.clinical.boxes["kps"]],
        "export": [panel.save.ui.noteEdit, panel.save.ui.saveButton, panel.save.ui.reasonLabel],
    }


@step
def no_tab_needs_scrolling_for_its_main_job_and_none_cites_an_option():
    for name in panel.pages:
        open_tab(panel, name)
        screenshot(f"tab-{name}")
    assert (slicer.util.mainWindow().width, slicer.util.mainWindow().height) == (1366, 700)
    for name, controls in main_controls().items():
        open_tab(panel, name)
        fixed = [panel.header.ui.answerLabel, panel.viewBar.ui.centreButton, panel.ui.footerLabel]
        assert [control.objectName for control in (*fixed, *controls) if not wholly_seen(control)] == [], name
    for child in slicer.util.findChildren(panel.form, className="QPushButton"):
        is_ours = not (panel.editor.widget.isAncestorOf(child) or child.parent().inherits("ctkPathLineEdit"))
        assert child.enabled or child.toolTip or not is_ours, f"{child.text} does not say why it is disabled"
    texts = [getattr(child, "toolTip", "") for child in slicer.util.findChildren(panel.form) if child.isWidgetType()]
    assert not re.search(r"\s--[a-z]", " ".join(texts))


def orientations():
    manager = slicer.app.layoutManager()
    normals = (manager.sliceWidget(name).mrmlSliceNode().GetSliceToRAS() for name in ("Red", "Yellow", "Green"))
    return ["RAS"[np.abs(slicer.util.arrayFromVTKMatrix(matrix)[:3, 2]).argmax()] for matrix in normals]


@step
def one_click_shows_three_planes_and_the_tumour_in_a_see_through_brain():
    ui, flair = panel.viewBar.ui, logic.volumeNodes()["flair"].GetID()
    open_tab(panel, "correct")
    press(ui.planesButton)
    until(lambda: len(session.case.derived.of(SURFACES)) == 4, 60)
    settle(session)
    displays = {name: node.GetDisplayNode() for name, node in session.case.derived.of(SURFACES).items()}
    assert orientations() == ["S", "R", "A"] and ui.planesButton.checked and not ui.sequencesButton.checked
    assert all(display.GetVisibility() for display in displays.values()) and displays["brain"].GetOpacity() < 0.5
    screenshot("planes")
    choose(ui.sequenceBox, "FLAIR")
    settle(session)
    assert {layers(view).GetBackgroundVolumeID() for view in ("Red", "Yellow", "Green")} == {flair}


@step
def centring_keeps_the_readers_layout_and_one_click_leads_back():
    manager, own = slicer.app.layoutManager(), slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpGreenSliceView
    manager.setLayout(own)
    manager.sliceWidget("Green").sliceLogic().SetSliceOffset(500)
    press(panel.viewBar.ui.centreButton)
    settle(session)
    assert manager.layout == own and orientations() == ["S", "R", "A"]
    assert distance_from_slice(segments.read_drawing(logic.segmentationNode()).centre()) < 1
    press(panel.viewBar.ui.sequencesButton)
    settle(session)
    assert orientations() == ["S", "S", "S"] and manager.sliceWidget("Slice4").visible


@step
def the_registration_and_brain_mask_are_shown():
    ui = panel.check.ui
    for box in (ui.registeredCheck, ui.brainCheck):
        if not box.checked:
            press(box)
            settle(session)
    ui.blendSlider.value = 40
    prepared = logic.preparedNodes()
    assert layers("Yellow").GetBackgroundVolumeID() == prepared["flair"].GetID()
    assert layers("Yellow").GetForegroundVolumeID() == prepared["t1c"].GetID()
    assert layers().GetLabelVolumeID() == prepared["brain"].GetID()
    assert form.t1Selector.nodeCount() == 4
    screenshot("check")
    ui.blendSlider.value = 0
    press(ui.brainCheck), press(ui.registeredCheck)
    settle(session)
    assert layers().GetBackgroundVolumeID() == logic.volumeNodes()["t1c"].GetID() and not layers().GetLabelVolumeID()


@step
def the_next_uncertain_region_is_shown():
    places, button = logic.uncertainRegions(), panel.editor.ui.uncertainButton
    assert button.enabled == bool(places)
    for place in places[:1]:
        press(button)
        assert distance_from_slice(place) < 0.6
    screenshot("correct")


def places():
    """Where the controls and the views lie on the screen."""
    manager = slicer.app.layoutManager()
    watched = [panel.ui.tabs, *main_controls()["correct"], panel.header.ui.volumes, manager.sliceWidget("Red")]
    return [(*_corner(widget), widget.width, widget.height) for widget in watched]


def _corner(widget):
    point = widget.mapToGlobal(qt.QPoint(0, 0))
    return point.x(), point.y()


def whole_ml_after(action):
    before = session.shown.volumes_ml
    action()
    until(lambda: session.shown.volumes_ml != before, 60)
    settle(session)
    return session.shown.volumes_ml.whole


def healthy_place(up_mm=0):
    """In the other hemisphere, in a slice that is then shown."""
    point, bounds = seen["centre"], np.zeros(6)
    logic.volumeNodes()["flair"].GetRASBounds(bounds)
    midline = bounds[:2].mean()
    place = [midline - 25 * np.sign(point[0] - midline), bounds[2:4].mean(), point[2] + up_mm]
    views.jump(place)
    return share_of_view(place)


def paint_at(x, y):
    drag([(x + 0.01 * n, y) for n in range(-2, 3)])


def deepest_in_oedema():
    """In a slice that is then shown."""
    drawing = segments.read_drawing(logic.segmentationNode())
    depth = distance_transform_edt(drawing.arrays[0])
    place = (drawing.matrix @ [*np.unravel_index(depth.argmax(), depth.shape)[::-1], 1])[:3]
    views.jump(place)
    return share_of_view(place)


@step
def a_click_redraws_its_neighbourhood_and_undo_takes_it_back():
    ui, first, before = panel.hintTool.ui, seen["first"].volumes_ml, places()
    assert _corner(ui.tumourButton)[1] < _corner(panel.brush.ui.paintButton)[1]
    press(ui.notTumourButton)
    place = deepest_in_oedema()
    less = whole_ml_after(lambda: drag([place]))
    assert less < first.whole and "Removed" in ui.hintLabel.text and places() == before
    screenshot("click-removed")
    press(ui.tumourButton)
    assert whole_ml_after(lambda: drag([place])) > less and "Added" in ui.hintLabel.text
    screenshot("click-added")
    assert whole_ml_after(lambda: press(panel.brush.ui.undoButton)) == less and "Added" not in ui.hintLabel.text
    whole_ml_after(lambda: press(panel.brush.ui.undoButton))
    assert logic.result().volumes_ml == first


@step
def a_click_outside_the_brain_is_explained_and_an_undone_one_is_no_longer_reported():
    ui = panel.hintTool.ui
    drag([(0.03, 0.5)])
    until(lambda: session.error, 60)
    assert "That click lies outside the brain." in words(panel.header.widget)
    whole_ml_after(lambda: drag([healthy_place()]))
    assert "Added" in ui.hintLabel.text
    whole_ml_after(panel.editor.widget.undo)  # As Ctrl+Z does.
    assert "Added" not in ui.hintLabel.text


@step
def the_click_tool_ignores_a_drag_and_is_put_down_with_its_tab():
    ui, (x, y) = panel.hintTool.ui, deepest_in_oedema()
    press(ui.notTumourButton)
    drag([(x - 0.1, y), (x - 0.05, y), (x, y)])
    open_tab(panel, "measure")
    drag([(x, y)])
    pause()
    settle(session)
    assert logic.result().volumes_ml == seen["first"].volumes_ml and not ui.notTumourButton.checked
    open_tab(panel, "correct")


@step
def the_numbers_follow_the_brush_and_nothing_moves_meanwhile():
    before, moments = places(), []
    session.listeners.append(lambda: moments.append(places()))
    take_brush(panel, logic.segmentId("oedema"))
    seen["painted"] = whole_ml_after(lambda: paint_at(*healthy_place()))
    session.listeners.pop()
    assert len(moments) > 2 and all(moment == before for moment in (*moments, places()))
    change = logic.changes()["whole"]
    assert change["dice"] < 1 and f"({change['change_ml']:+.1f} mL)" in words(panel.parent)


@step
def strokes_are_grown_or_filled_between_and_undo_takes_either_back():
    ui = panel.brush.ui
    assert whole_ml_after(lambda: press(ui.growButton)) > seen["painted"]
    assert whole_ml_after(lambda: press(ui.undoButton)) == seen["painted"]
    press(ui.paintButton), press(ui.paintButton)
    one, two = (whole_ml_after(lambda mm=mm: paint_at(*healthy_place(mm))) for mm in (-5, -10))
    assert whole_ml_after(lambda: press(ui.fillButton)) - two > 3 * (two - one) > 0
    press(ui.eraseButton)
    panel.editor.widget.setCurrentSegmentID(logic.segmentId("enhancing"))
    filled = session.shown.volumes_ml.whole
    assert whole_ml_after(lambda: paint_at(*healthy_place(-7))) < filled
    open_tab(panel, "measure")
    assert panel.editor.widget.activeEffect() is None


@step
def the_automatic_mask_is_restored():
    edited = logic.segmentationNode()
    press(panel.editor.ui.restoreButton)
    settle(session)
    assert logic.result().markers == seen["first"].markers and edited.GetScene()
    assert panel.editor.widget.segmentationNode() is logic.segmentationNode() is not edited


@step
def the_measures_are_listed_and_the_diameters_drawn():
    press(panel.measure.ui.diametersCheck)
    settle(session)
    assert all(value in words(panel.parent) for title, value in finding_rows(logic.result()) if "axial" in title)
    lines = [node for node in session.case.derived.of(MARKS).values() if node.GetDisplayNode().GetVisibility()]
    assert len(lines) == 2 * len(logic.result().measures["diameters"])
    assert min(distance_from_slice(line.GetNthControlPointPosition(0)) for line in lines) < 0.6
    screenshot("measure")
    press(panel.measure.ui.diametersCheck)


@step
def the_anatomy_is_shown_beside_the_findings():
    press(panel.measure.ui.anatomyCheck)
    settle(session)
    assert logic.anatomyNode().GetDisplayNode().GetVisibility() and logic.result().findings in words(panel.parent)
    screenshot("anatomy")
    press(panel.measure.ui.anatomyCheck)


@step
def a_prediction_has_its_drivers_and_its_overlay_a_legend():
    open_tab(panel, "genotype")
    box, result = panel.overlays.ui.overlayBox, logic.result()
    choose(box, box.itemText(1))
    settle(session)
    node, text = logic.overlay(box.currentData), words(panel.parent)
    overlay = next(one for one in overlays_of(result) if one.key == box.currentData)
    assert (
        layers("Green").GetForegroundVolumeID() == node.GetID() and overlay.title in panel.annotation.actor.GetInput()
    )
    assert not logic.segmentationNode().GetDisplayNode().GetVisibility2DFill()
    assert f"For {overlay.negative}" in text and f"For {overlay.positive}" in text
    assert summary.driver_list(result.markers["idh"].drivers, 1) in text and "AUC" not in text
    screenshot("genotype")
    press(panel.genotype.ui.detailsButton)
    until(lambda: "1 mm larger" in words(panel.parent), 60)
    shrunk, grown = map(summary.percent, logic.stability()["idh"])
    assert f"Mask 1 mm smaller: {shrunk}, 1 mm larger: {grown}" in words(panel.parent) and "AUC" in words(panel.parent)
    press(panel.genotype.ui.detailsButton)
    form.ageEdit.insert(".5")
    session.check()
    assert layers().GetForegroundVolumeID() is None and panel.annotation.actor.GetInput() == "Out of date"
    assert logic.segmentationNode().GetDisplayNode().GetVisibility2DFill()
    form.ageEdit.backspace(), form.ageEdit.backspace()
    settle(session)
    assert layers().GetForegroundVolumeID() == node.GetID()


@step
def entered_pathology_lights_another_path_and_looks_unlike_a_prediction():
    entries = {"idh": "mutant", "codel_1p19q": "codeleted", "grade": "3"}
    before = panel.known.widget.mapTo(panel.slot("genotype"), qt.QPoint())
    for name, text in entries.items():
        assert panel.known.widget.mapTo(panel.slot("genotype"), qt.QPoint()) == before, "The lists have moved."
        choose(panel.known.boxes[name], text)
        settle(session)
        pause()
    mutant = panel.genotype.ui.tree.topLevelItem(0)
    assert mutant.text(1) == "100%" and mutant.background(0).color() == slicer.app.palette().highlight().color()
    assert panel.header.ui.answerLabel.autoFillBackground and "From the entered pathology" in words(panel.parent)
    screenshot("known")
    for name in entries:
        choose(panel.known.boxes[name], "Not entered")
    settle(session)


@step
def performance_status_and_resection_are_entered_beside_the_curve():
    choose(panel.clinical.boxes["kps"], "80")
    choose(panel.clinical.boxes["resection"], "gross total")
    settle(session)
    result = logic.result()
    assert result.provenance["clinical"] == {"kps": "80", "resection": "GTR"}
    assert all(line.text in words(panel.parent) for line in summary.survival_lines(result.survival))
    screenshot("prognosis")
    for name in ("kps", "resection"):
        choose(panel.clinical.boxes[name], "Not entered")
    settle(session)


@step
def the_case_is_exported():
    (WORK / "exported").mkdir()
    ui = panel.save.ui
    open_tab(panel, "export")
    ui.idEdit.insert("Board 07")
    ui.noteEdit.insertPlainText("Discuss <b>awake</b> surgery.")
    settle(session)
    assert "Board 07, 60 years" in words(panel.header.widget) and logic.segmentationNode().GetName().startswith(
        "Board 07"
    )
    assert not ui.segButton.enabled and "not read from one" in words(panel.parent) and not ui.summaryButton.enabled
    with naming(WORK / "exported"):
        press(panel.save.ui.saveButton)
    settle(session)
    assert json.loads((WORK / "exported" / "result.json").read_bytes()) == logic.result().to_dict()
    report = (WORK / "exported" / "report.html").read_text("utf-8")
    assert "Board 07" in report and "Discuss &lt;b&gt;awake" in report
    assert (WORK / "exported" / "summary.pdf").read_bytes().startswith(b"%PDF") and ui.summaryButton.enabled
    screenshot("export")
    with naming(WORK / "exported" / "case.csv"):
        press(panel.save.ui.csvButton)
    settle(session)
    (row,) = csv.DictReader((WORK / "exported" / "case.csv").read_text("utf-8").splitlines())
    assert float(row["whole_ml"]) == logic.result().volumes_ml.whole


@step
def the_prognosis_is_in_the_other_module():
    other = open_module("GliomaSurvival")
    settle(session)
    assert "Median survival" in words(other.parent) and panel.annotation.actor.GetInput() == ""
    screenshot("survival")
    open_module("GliomaGenotyper")
    open_tab(panel, "genotype")
    settle(session)


@step
def a_saved_scene_reopens_with_everything_and_goes_on():
    result, overlay, places = logic.result(), session.case.view.overlay, logic.uncertainRegions()
    assert slicer.util.saveScene(str(WORK / "case.mrb"))
    slicer.mrmlScene.Clear()
    session.cancel()
    settle(session)
    assert panel.annotation.actor.GetInput() == ""
    slicer.util.loadScene(str(WORK / "case.mrb"))
    settle(session)
    assert logic.result() == result and logic.uncertainRegions() == places and not session.worker.running
    assert layers().GetForegroundVolumeID() == logic.overlay(overlay).GetID()
    assert panel.save.ui.idEdit.text == "Board 07" and "awake" in panel.save.ui.noteEdit.plainText
    screenshot("reopened")
    take_brush(panel, logic.segmentId("enhancing"))
    drag([(0.45, 0.6), (0.5, 0.6), (0.55, 0.6)])
    until(lambda: session.shown.volumes_ml != result.volumes_ml)
    assert logic.changes()["enhancing"]["dice"] < 1
    assert logic.restoreAutomatic().markers == result.markers
