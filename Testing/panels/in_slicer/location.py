"""The location, the findings and the anatomy in Glioma Genotyper. Screenshots are left in WORK/screenshots."""

import numpy as np
import qt
import slicer
from support.reader import arrange_window, drag, open_tab, press, screenshot, take_brush
from support.steps import WORK, open_module, settle, step, until, words

from gliomakit.core.errors import GliomaError
from gliomakit.core.findings import finding_rows
from gliomakit.scene import anatomy, segments

panel = open_module("GliomaGenotyper")
session, logic, form, ui = panel.session, panel.logic, panel.inputs.ui, panel.measure.ui
arrange_window()


@step
def the_location_is_listed_and_the_findings_can_be_copied():
    panel.inputs.open_folder(WORK / "study")
    settle(session)
    panel.inputs.open_mask(WORK / "study/seg.nii.gz", "brats2021")
    settle(session)
    press(form.predictButton)
    settle(session)
    press(ui.vasariButton), press(ui.detailsButton)
    result, text = logic.result(), words(panel.parent)
    assert result.location and all(value in text for _title, value in finding_rows(result))
    assert result.findings in text and "F1 Tumour location" in text
    press(ui.vasariButton), press(ui.detailsButton)
    press(ui.copyButton)
    assert qt.QApplication.clipboard().text() == result.findings


@step
def the_anatomy_is_shown_on_the_right_sides_and_is_never_the_mask():
    mask, result = logic.segmentationNode(), logic.result()
    press(ui.anatomyCheck)
    settle(session)
    node = logic.anatomyNode()
    assert ui.anatomyCheck.checked and node.GetDisplayNode().GetVisibility()
    left, right = (node.GetSegmentCenterRAS(f"{side}_thalamus") for side in ("left", "right"))
    assert 10 < right[0] - left[0] < 35 and np.abs(np.subtract(left, right)[1:]).max() < 10
    assert logic.segmentationNode() is mask is panel.editor.widget.segmentationNode() and logic.result() == result
    assert form.segmentationSelector.nodeCount() == 1
    try:
        logic.analyze(logic.volumeNodes(), mask=node)
    except GliomaError as error:
        assert "no tumour mask" in str(error) and logic.result() == result
    else:
        raise AssertionError("The anatomy was taken for a mask.")
    screenshot("location")


@step
def the_findings_follow_the_brush_and_the_anatomy_stays():
    before, node = logic.result(), logic.anatomyNode()
    structures = segments.read_drawing(node).content_key()
    take_brush(panel, logic.segmentId("enhancing"))
    drag([(0.4 + 0.02 * n, 0.4) for n in range(8)])
    until(lambda: session.shown.volumes_ml != before.volumes_ml, 120)
    settle(session)
    open_tab(panel, "measure")
    assert logic.result().location.distances_mm != before.location.distances_mm
    assert ui.findingsLabel.text == logic.result().findings != before.findings
    assert node.GetDisplayNode().GetVisibility() and segments.read_drawing(node).content_key() == structures
    press(ui.anatomyCheck)
    assert not node.GetDisplayNode().GetVisibility()


@step
def the_anatomy_leaves_with_its_patient():
    press(ui.anatomyCheck)
    panel.inputs.open_folder(WORK / "other")
    settle(session)
    assert anatomy.node_of(session.case) is None and not ui.anatomyCheck.checked
    assert not any("Anatomy" in node.GetName() for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"))
