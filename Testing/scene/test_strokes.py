"""Grow from seeds and Fill between slices, which complete only what the reader has just painted."""

import numpy as np
import pytest
from support.scenes import add_scan, add_tumour, new_scene, stroke, turned

from gliomakit.core.errors import GliomaError
from gliomakit.scene import voxels
from gliomakit.scene.strokes import Strokes

SHAPE, MATRIX = (50, 60, 70), np.diag([-1.0, -1.0, 1.5, 1.0])
Z, Y, X = np.indices(SHAPE)
MISSED = (1.5 * (Z - 25)) ** 2 + (Y - 30) ** 2 + (X - 45) ** 2 <= 9**2


def drawn(scene):
    labels = np.zeros(SHAPE, np.uint8)
    labels[15:35, 20:40, 5:20], labels[20:30, 25:35, 8:16] = 2, 3
    return add_tumour(scene, labels, MATRIX)


def whole(addition):
    array, (x0, x1, y0, y1, z0, z1) = np.zeros(SHAPE, bool), addition.GetExtent()
    array[z0 : z1 + 1, y0 : y1 + 1, x0 : x1 + 1] = voxels.array_of(addition)
    return array


@pytest.mark.parametrize("moved", [False, True])
def test_a_stroke_grows_to_the_edge_of_the_lesion_that_it_lies_in(moved):
    scene = new_scene()
    noise = np.random.default_rng(0).integers(100, 120, SHAPE)
    node, scan = drawn(scene), add_scan(scene, "flair", (noise + 200 * MISSED).astype(np.int16), MATRIX)
    if moved:
        for one in (node, scan):
            one.SetAndObserveTransformNodeID(turned(scene).GetID())
    strokes, seed = Strokes(node), np.s_[25, 29:32, 42:49]
    node.SetAndObserveTransformNodeID(None)
    stroke(node, "oedema", seed)
    node.SetAndObserveTransformNodeID(turned(scene).GetID() if moved else None)
    (segment, addition), *others = strokes.grown(lambda compartment: scan).items()
    grown = whole(addition)
    grown[seed] = True
    assert segment == "oedema" and not others
    assert 2 * (grown & MISSED).sum() / (grown.sum() + MISSED.sum()) > 0.9


def test_the_slices_between_two_strokes_are_filled_and_oedema_spares_the_core():
    node = drawn(new_scene())
    strokes = Strokes(node)
    for level in (10, 40):
        stroke(node, "oedema", np.s_[level, 24:36, 10:30])
    expected = np.zeros(SHAPE, bool)
    expected[11:40, 24:36, 10:30], expected[15:35, 20:40, 5:20] = True, False
    assert np.array_equal(whole(strokes.filled()["oedema"]), expected)


def test_without_strokes_or_a_gap_the_reader_is_told_what_to_paint():
    node = drawn(new_scene())
    strokes = Strokes(node)
    with pytest.raises(GliomaError, match="Paint a few strokes first"):
        strokes.filled()
    stroke(node, "enhancing", np.s_[10, 24:36, 40:50])
    with pytest.raises(GliomaError, match="no gap to fill"):
        strokes.filled()
