"""What is drawn besides the mask: its surfaces, the diameters' lengths, and an overlay's colours."""

import numpy as np
import pytest
import vtk
from support.scenes import add_scan, add_tumour, new_scene, stroke

from gliomakit.core.measures import diameter_text
from gliomakit.core.model_results import OverlayInfo
from gliomakit.scene import marks, overlay_colours, segments, surfaces
from gliomakit.scene.case import Case
from gliomakit.scene.derived import MARKS, SURFACES


def enclosed_ml(model):
    properties = vtk.vtkMassProperties()
    properties.SetInputData(model.GetPolyData())
    return properties.GetVolume() / 1000


def test_the_surfaces_enclose_the_segments_follow_a_stroke_and_leave_with_the_case():
    case = Case(new_scene())
    case.segmentation = node = add_tumour(case.scene)
    assert len(list(surfaces.tumour_steps(case))) == 3 and not list(surfaces.tumour_steps(case))
    drawing, oedema = segments.read_drawing(node), case.derived.get(SURFACES, "Segment.0")
    voxel_ml, before = abs(np.linalg.det(drawing.matrix)) / 1000, enclosed_ml(oedema)
    assert before == pytest.approx(drawing.arrays[0].sum() * voxel_ml, rel=0.15)
    centre = drawing.matrix @ [*np.argwhere(drawing.arrays[0]).mean(axis=0)[::-1], 1]
    assert oedema.GetPolyData().GetCenter() == pytest.approx(centre[:3], abs=1)
    stroke(node, "oedema", np.s_[15:19, 5:19, 6:23])
    list(surfaces.tumour_steps(case))
    assert enclosed_ml(oedema) - before == pytest.approx(4 * 14 * 17 * voxel_ml, rel=0.15)
    case.start({})
    assert not case.scene.GetNumberOfNodesByClass("vtkMRMLModelNode")


def test_the_diameters_carry_their_millimetres(session, first):
    list(marks.diameter_steps(session.case, first))
    pair, lines = first.measures["diameters"]["whole"], session.case.derived.of(MARKS)
    labels = [lines[f"whole.{line}"].GetNthControlPointLabel(end) for line in range(2) for end in range(2)]
    assert sorted(labels) == ["", "", "", diameter_text(pair)]


def test_an_overlay_is_red_for_and_blue_against_and_clear_between():
    case = Case(new_scene())
    node = add_scan(case.scene, "overlay", np.float32([[[-1, -0.3, 0, 0.02, 0.3, 1]]]))
    overlay = OverlayInfo("multitask_idh", "idh", "", "", "", "")
    overlay_colours.apply(case, node, overlay)
    shown = node.GetDisplayNode().GetOutputImageDataConnection().GetProducer()
    shown.Update()
    image = shown.GetOutputDataObject(0)
    pixels = np.array([[image.GetScalarComponentAsFloat(x, 0, 0, c) for c in range(4)] for x in range(6)])
    assert pixels[0].tolist() == [*overlay.negative_colour, 255]
    assert pixels[-1].tolist() == [*overlay.positive_colour, 255]
    assert pixels[:, 3].tolist() == [255, 255, 0, 0, 255, 255]
    assert pixels[1, 0] < pixels[1, 2] < pixels[0, 2] and pixels[4, 2] < pixels[4, 0] < pixels[5, 0]
    case.start({})
    assert not case.scene.GetNumberOfNodesByClass("vtkMRMLColorTableNode")
