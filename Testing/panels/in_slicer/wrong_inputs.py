"""Wrong scans, masks and patients in both panels. Screenshots are left in WORK/screenshots."""

from pathlib import Path

import numpy as np
import slicer
from support.reader import all_words, arrange_window, choose, layers, open_tab, press, screenshot, wholly_seen
from support.steps import WORK, open_module, settle, step, until, words

from gliomakit.core.errors import TWO_POSITIONS, GliomaError
from gliomakit.core.messages import Facts
from gliomakit.core.summary import FOOTER
from gliomakit.scene import segments, voxels

panel = open_module("GliomaGenotyper")
session, logic, form, refusal = panel.session, panel.logic, panel.inputs.ui, panel.refusal.ui
arrange_window()
seen = {}


def open_patient(name, age):
    panel.inputs.open_folder(WORK / name)
    settle(session)
    form.ageEdit.insert(age)
    return logic.volumeNodes()


def refused(button, shown=panel):
    press(button)
    until(lambda: not (session.job or session.pending))
    assert str(session.refusal) in words(shown.parent) and wholly_seen(shown.refusal.ui.trustButton)


def select(volumes):
    for name, node in volumes.items():
        panel.inputs.selectors[name].setCurrentNode(node)


@step
def a_treated_tumour_shows_its_measures_and_why_there_is_no_more():
    seen["a"] = open_patient("a", "31")
    press(form.treatedCheck)
    press(form.segmentButton)
    settle(session)
    result, text = logic.result(), words(panel.parent)
    assert result.flags[0].text in text and "Mask and measures only" in text and "mutant" not in text
    assert f"{result.volumes_ml.whole:.1f} mL" in text and FOOTER in panel.ui.footerLabel.text
    screenshot("treated")
    other = open_module("GliomaSurvival")
    settle(session)
    assert result.flags[0].text in words(other.parent) and "Median survival" not in words(other.parent)
    screenshot("treated-survival")
    press(other.inputs.ui.treatedCheck)
    settle(session)
    assert "Median survival" in all_words(other)
    open_module("GliomaGenotyper")
    settle(session)


@step
def without_the_oedema_segment_the_core_is_shown_and_nothing_is_predicted():
    logic.segmentationNode().GetSegmentation().RemoveSegment("oedema")
    settle(session)
    result = logic.result()
    assert result.flags[0].text in words(panel.parent) and "mutant" not in words(panel.parent)
    volumes = {title.text: value.text for title, value in panel.header.cells}
    assert volumes["Tumour core"] == f"{result.volumes_ml.core:.1f} mL"
    screenshot("no-oedema")
    logic.restoreAutomatic()
    choose(panel.known.boxes["idh"], "mutant")
    settle(session)


@step
def one_patients_segmentation_is_refused_on_another_until_the_reader_has_checked():
    mask = logic.segmentationNode()
    seen["b"] = open_patient("b", "72")
    assert session.case.facts == Facts(72)
    form.segmentationSelector.setCurrentNode(mask)
    refused(form.predictButton)
    assert not refusal.reorderButton.visible and "Up to date" not in words(panel.parent)
    screenshot("mismatch")
    press(refusal.trustButton)
    settle(session)
    assert "The user accepted it" in words(panel.parent) and not refusal.trustButton.visible
    screenshot("trusted")


@step
def a_foreign_flair_is_refused_and_facts_come_back_with_their_patient():
    form.segmentationSelector.setCurrentNode(None)
    select({"flair": seen["a"]["flair"]})
    refused(form.segmentButton)
    select(seen["a"])
    until(lambda: form.ageEdit.text == "31", 30)
    assert panel.known.boxes["idh"].currentText == "mutant" and not refusal.trustButton.visible
    select(seen["b"])
    until(lambda: form.ageEdit.text == "72", 30)
    assert panel.known.boxes["idh"].currentText == "Not entered"


@step
def exchanged_t1_and_t1c_are_put_right_in_the_survival_panel():
    select({"t1": seen["b"]["t1c"], "t1c": seen["b"]["t1"]})
    other = open_module("GliomaSurvival")
    refused(other.inputs.ui.segmentButton, other)
    screenshot("order")
    press(other.refusal.ui.reorderButton)
    settle(session)
    assert logic.volumeNodes() == seen["b"] and "Median survival" in words(other.parent)
    open_module("GliomaGenotyper")


@step
def scans_whose_names_say_too_little_are_shown_as_what_they_are():
    slicer.mrmlScene.Clear()
    given = open_patient("unnamed", "60")
    press(form.segmentButton)
    settle(session)
    assert form.t1cSelector.currentNode() is given["t1"] and form.t1Selector.currentNode() is given["t1c"]
    assert layers().GetBackgroundVolumeID() == given["t1"].GetID() and logic.result().volumes_ml.enhancing > 1
    open_tab(panel, "scans")
    screenshot("provisional")


@step
def a_worklist_shows_a_refused_case_and_keeps_what_is_typed():
    slicer.mrmlScene.Clear()
    ui, cases = panel.worklist.ui, panel.worklist.list
    ui.tableEdit.currentPath = str(WORK / "cases.csv")
    settle(session)
    press(ui.openListButton)
    until(lambda: session.error and not session.pending)
    assert session.refusal and layers().GetBackgroundVolumeID()
    screenshot("worklist-refused")
    press(refusal.trustButton)
    settle(session)
    form.ageEdit.selectAll(), form.ageEdit.insert("44")
    settle(session)
    for button, index, age in ((ui.acceptButton, 1, "50"), (ui.previousButton, 0, "44")):
        press(button)
        until(lambda index=index: session.error or (cases.cursor == index and cases.showing and session.shown))
        settle(session)
        assert form.ageEdit.text == age and form.treatedCheck.checked == (index == 1)
    press(ui.closeListButton)


@step
def a_nifti_whose_qform_and_sform_differ_coincides_with_its_mask_or_is_refused():
    slicer.mrmlScene.Clear()
    agreed, disputed = sorted((WORK / "forms").iterdir())
    scan = slicer.util.loadVolume(str(agreed / "flair.nii.gz"))
    logic.analyze({"flair": scan}, mask=agreed / "mask.nii.gz", labels="whole")
    drawing = segments.read_drawing(logic.segmentationNode())
    to_scan = voxels.matrix_from(scan.GetRASToIJKMatrix) @ drawing.matrix
    x, y, z = np.rint(np.argwhere(drawing.arrays[0])[:, ::-1] @ to_scan[:3, :3].T + to_scan[:3, 3]).astype(int).T
    assert slicer.util.arrayFromVolume(scan)[z, y, x].min() >= 500

    codes = []
    for flair, mask in (
        (slicer.util.loadVolume(str(disputed / "flair.nii.gz")), agreed / "mask.nii.gz"),
        (scan, disputed / "mask.nii.gz"),
        (scan, slicer.util.loadSegmentation(str(disputed / "mask.nii.gz"))),
        (scan, slicer.util.loadLabelVolume(str(disputed / "mask.nii.gz"))),
    ):
        try:
            logic.analyze({"flair": flair}, mask=mask)
        except GliomaError as error:
            codes.append(error.code)
    assert codes == [TWO_POSITIONS] * 4


@step
def a_scene_of_the_last_release_opens_whole():
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(Path(__file__).parents[2] / "released/slicer/scene.mrb"))
    settle(session)
    press(panel.genotype.ui.detailsButton)
    text = all_words(panel)
    assert "Up to date" in text and "244.2 mL" in text and "methylated (entered)" in text and "1 mm larger" in text
    assert form.ageEdit.text == "58" and panel.editor.ui.restoreButton.enabled
    assert panel.known.boxes["mgmt"].currentText == "methylated"
    box = panel.overlays.ui.overlayBox
    choose(box, box.itemText(1))
    settle(session)
    assert layers().GetForegroundVolumeID() == logic.overlay(box.currentData).GetID()
