"""The section for physiological maps, driven as a user would."""

import time

import numpy as np
import slicer
import vtk
from support.steps import WORK, click, notes, open_module, settle, step, until, words

from gliomakit.core.maps import MAPS
from gliomakit.scene import maps, voxels

RAW = WORK / "raw"


def section():
    return open_module("GliomaGenotyper").maps


def foreground():
    return slicer.app.layoutManager().sliceWidget("Red").sliceLogic().GetForegroundLayer().GetVolumeNode()


def picture(name):
    end = time.monotonic() + 1
    until(lambda: time.monotonic() > end)
    slicer.util.forceRenderAllViews()
    slicer.app.processEvents()
    slicer.app.screens()[0].grabWindow(slicer.util.mainWindow().winId()).save(str(WORK / f"{name}.png"))


@step
def a_missing_echo_time_is_asked_for():
    slicer.util.mainWindow().setGeometry(0, 0, 1700, 1150)
    panel, part = open_module("GliomaGenotyper"), section()
    panel.logic.analyze({"t1c": WORK / "t1c.nii.gz"}, mask=WORK / "seg.nii.gz", labels="brats2023", age=60)
    panel.onAnalysed(None)
    panel.open_tab("more")
    part.ui.mapsSection.collapsed = False
    assert not part.ui.computeButton.enabled
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", "DSC")
    for number, file in enumerate(sorted((WORK / "frames").iterdir())):
        frame = slicer.vtkMRMLScalarVolumeNode()
        image = vtk.vtkImageData()
        voxels.fill(image, np.load(file))
        frame.SetAndObserveImageData(image)
        frame.SetIJKToRASMatrix(voxels.vtk_matrix(np.load(WORK / "to_ras.npy")))
        sequence.SetDataNodeAtValue(frame, str(number))
    part.rows["dsc-ge"].node.setCurrentNode(sequence)
    for name in ("dwi", "dsc-se", "gre", "se"):
        part.rows[name].path.currentPath = str(RAW / f"{name}.nii")
    click(part.ui.computeButton)
    until(lambda: not part.session.job)
    assert "What is the echo time of the gradient-echo DSC series?" in words(panel.parent)
    assert "--te" not in words(panel.parent)


@step
def every_map_is_shown_with_its_legend():
    part = section()
    part.rows["dsc-ge"].stated.text, part.ui.repetitionEdit.text = "25 ms", "1.5 s"
    click(part.ui.computeButton)
    settle(part.session)
    nodes = maps.map_nodes(part.case)
    notes["median_vsi"] = float(np.nanmedian(slicer.util.arrayFromVolume(nodes["vsi"])))
    click(part.ui.arteryButton)
    settle(part.session)
    picture("artery")
    assert list(nodes) == list(MAPS)
    assert foreground() is nodes["cbv"]
    assert "Invalid voxels, masked: " in words(part.widget)
    part.ui.mapBox.activated(part.ui.mapBox.findData("mti"))
    legend = slicer.modules.colors.logic().GetColorLegendDisplayNode(nodes["mti"])
    assert foreground() is nodes["mti"] and legend.GetVisibility() and "s^-5/2" in legend.GetTitleText()


@step
def the_table_has_each_compartment():
    part = section()
    part.ui.moreButton.click()
    click(part.ui.tableButton)
    settle(part.session)
    table = part.case.linked(maps.TABLE)
    assert (table.GetNumberOfRows(), table.GetNumberOfColumns()) == (len(MAPS), 5)
    picture("table")


@step
def the_artery_is_replaced_by_edited_points():
    part = section()
    points = part.case.linked(maps.POINTS)
    for _ in range(9):
        points.RemoveNthControlPoint(0)
    part.ui.arteryBox.setCurrentNode(points)
    click(part.ui.computeButton)
    settle(part.session)
    assert part.case.linked(maps.CHART).GetNthPlotSeriesNode(0).GetName().startswith("Given artery")
    assert "out of date" in words(part.widget)


@step
def radiomics_reads_the_maps():
    panel, part = open_module("GliomaGenotyper"), section()
    click(part.ui.caseCheck)
    table = panel.logic.radiomics("physiology")
    values = {table.GetCellText(row, 0): table.GetCellText(row, 1) for row in range(table.GetNumberOfRows())}
    assert len(values) == (len(MAPS) + 1) * 107 and float(values["oef_whole_original_firstorder_Minimum"]) > 0


@step
def maps_survive_saving_and_do_not_pass_to_the_next_patient():
    part = section()
    assert slicer.util.saveScene(str(WORK / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(WORK / "scene.mrb"))
    settle(part.session)
    nodes = maps.map_nodes(part.case)
    assert len(nodes) == len(MAPS) and np.isnan(slicer.util.arrayFromVolume(nodes["oef"])).any()
    part.ui.mapBox.activated(part.ui.mapBox.findData("adc"))
    picture("reloaded")
    part.case.set_volume("t1c", slicer.util.loadVolume(str(WORK / "other.nii.gz")))
    settle(part.session)
    assert list(part.case.volumes) == ["t1c"] and not part.ui.resultsBox.visible and not part.rows["se"].source
