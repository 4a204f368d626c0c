"""A click, from the console, through the worker, into a real segmentation node."""

import numpy as np
import pytest
import slicer
from scipy import ndimage
from support.imaging import small_phantom
from support.scenes import stroke, turned
from support.sessions import follow

import gliomakit
from gliomakit.core.errors import GliomaError
from gliomakit.core.hints import Hint
from gliomakit.imaging.study import Study
from gliomakit.scene import hints, segments
from gliomakit.scene import volumes as scans
from gliomakit.worker.values import pack_image


@pytest.fixture
def images():
    return {name: image for name, image in small_phantom().images.items() if name in ("t1c", "flair")}


@pytest.fixture
def volumes(session, images):
    return {name: scans.add_volume(session.scene, name, pack_image(image), {}) for name, image in images.items()}


def within_oedema(logic):
    drawing = segments.read_drawing(logic.segmentationNode())
    depth = ndimage.distance_transform_edt(drawing.arrays[drawing.compartments.index("oedema")])
    return tuple((drawing.matrix @ [*np.unravel_index(depth.argmax(), depth.shape)[::-1], 1])[:3])


def test_the_console_and_python_draw_the_same_from_the_same_points(logic, volumes, images):
    first = logic.analyze(volumes, age=50)
    point = within_oedema(logic)
    less = logic.hint(point, tumour=False)
    assert less.volumes_ml.whole < first.volumes_ml.whole and less.provenance["mask"] == "automatic, then edited"
    more = logic.hint(point, tumour=True)
    assert more.volumes_ml.whole > less.volumes_ml.whole
    assert logic.hint(point, tumour=True).volumes_ml == more.volumes_ml

    in_python = gliomakit.segment(Study(images), hints=[(point, False), (point, True)])
    assert in_python.result.volumes_ml == more.volumes_ml


def test_a_click_leaves_other_segments_and_distant_strokes_alone(logic, session, volumes):
    for node in volumes.values():
        node.SetAndObserveTransformNodeID(volumes["t1c"].GetTransformNodeID() or turned(session.scene).GetID())
    logic.analyze(volumes, age=50)
    node, point = logic.segmentationNode(), within_oedema(logic)
    segmentation = node.GetSegmentation()
    oedema, copy, layer = segmentation.GetSegment("oedema"), slicer.vtkSegment(), slicer.vtkOrientedImageData()
    layer.DeepCopy(oedema.GetRepresentation(segments.LABELMAP))
    copy.AddRepresentation(segments.LABELMAP, layer)
    copy.SetLabelValue(oedema.GetLabelValue())
    segmentation.AddSegment(copy, "biopsy")
    copy.SetName("Biopsy target")
    segments.set_compartment(copy, None)
    stroke(node, "oedema", np.s_[2:4, 2:7, 2:7])
    follow(session)
    before = segments.read_drawing(node)

    result = logic.hint(point, tumour=False)
    after = segments.read_drawing(node)
    assert after.arrays[3].sum() == before.arrays[3].sum()
    assert 2 * 5 * 5 <= after.arrays[0].sum() < before.arrays[0].sum()
    assert np.array_equal(after.matrix, before.matrix) and result.volumes_ml.whole > 0


def test_a_click_is_dropped_if_the_mask_was_painted_meanwhile(logic, session, volumes):
    with pytest.raises(GliomaError, match="Segment or predict first"):
        logic.hint((0, 0, 0), tumour=True)
    logic.analyze(volumes, age=50)
    job = hints.redraw(session, Hint(within_oedema(logic), False))
    stroke(logic.segmentationNode(), "oedema", np.s_[2:4, 2:7, 2:7])
    painted = session.basis().mask
    with pytest.raises(GliomaError, match="changed meanwhile"):
        session.wait(job)
    assert session.basis().mask == painted
