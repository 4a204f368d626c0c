"""A Slicer that has none of the worker's packages."""

import os
import sys

import qt
import slicer
from support.steps import answering, click, open_module, settle, step, until, words

AT_START = {name for name in sys.modules if name.startswith("gliomakit")}


@step
def slicer_starts_without_the_panels_and_the_scene_logic():
    assert {name for name in AT_START if name.startswith(("gliomakit.scene", "gliomakit.panels."))} == {
        "gliomakit.panels.module"
    }
    assert slicer.util.getModuleLogic("GliomaSurvival").result() is None


@step
def both_modules_open_with_nothing_installed():
    for name in ("GliomaSurvival", "GliomaGenotyper"):
        panel = open_module(name)
        assert "not installed yet" in words(panel.parent) and "For research only" in words(panel.parent)
        assert panel.firstUse.ui.installButton.visible and not panel.inputs.ui.segmentButton.enabled
    assert not panel.session.worker.running
    assert not {"torch", "pandas", "gliomakit.pipeline"} & set(sys.modules)


@step
def nothing_is_installed_without_consent():
    from gliomakit.panels import application

    panel = open_module("GliomaGenotyper")
    with answering(qt.QMessageBox.Cancel) as asked:
        click(panel.firstUse.ui.installButton)
    assert "download" in asked[0] and not panel.session.job
    assert not application.packages_folder().parent.exists()


@step
def a_failed_installation_says_why_and_can_be_tried_again():
    from gliomakit.panels import application

    panel = open_module("GliomaGenotyper")
    os.environ["PIP_NO_INDEX"] = "1"
    with answering(qt.QMessageBox.Ok):
        click(panel.firstUse.ui.installButton)
    until(lambda: not panel.session.job)
    assert "installation failed" in words(panel.parent) and "No matching distribution" in words(panel.parent)
    assert panel.firstUse.ui.installButton.enabled and not application.packages_folder().exists()


@step
def the_setting_points_the_worker_at_another_python():
    panel = open_module("GliomaGenotyper")
    panel.settings.ui.pythonEdit.currentPath = python = os.environ["GLIOMA_TEST_PYTHON"]
    assert qt.QSettings().value("GliomaKit/Python") == python
    assert not panel.firstUse.ui.installButton.visible
    click(panel.inputs.ui.demoButton)
    settle(panel.session)
    assert "Synthetic" in panel.inputs.ui.flairSelector.currentNode().GetName()
    assert open_module("GliomaSurvival").settings.ui.pythonEdit.currentPath == python


@step
def the_device_is_shown_and_the_doctor_checks_the_installation():
    panel = open_module("GliomaGenotyper")
    until(lambda: "running on" in panel.settings.ui.settingsSection.text)
    panel.open_tab("more")
    panel.settings.ui.settingsSection.collapsed = False
    click(panel.settings.ui.doctorButton)
    until(lambda: not panel.session.job)
    assert "The installation works" in words(panel.parent) and "The phantom was analysed" in words(panel.parent)


@step
def sample_data_offers_the_synthetic_case():
    slicer.mrmlScene.Clear()
    slicer.util.selectModule("SampleData")
    click(slicer.util.findChild(slicer.util.getModuleWidget("SampleData").parent, "Synthetic gliomaPushButton"))
    assert len(open_module("GliomaGenotyper").session.case.volumes) == 4
