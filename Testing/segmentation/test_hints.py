"""One click corrects its own neighbourhood, and nothing else."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.imaging import dice, positions, reoriented

import gliomakit
from gliomakit.core.errors import GliomaError
from gliomakit.core.hints import Hint, read_hints
from gliomakit.core.names import WHOLE_ONLY
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.phantom import phantom_with_truth
from gliomakit.imaging.resample import resample, resample_mask
from gliomakit.imaging.study import TumourMask
from gliomakit.preprocess.prepare import prepare
from gliomakit.segmentation.hints import REACH_MM, apply_hint


@pytest.fixture(scope="module")
def phantom():
    study, truth = phantom_with_truth()
    return study, prepare(study), truth


def at(index, mask, tumour):
    left, posterior, superior, _ = mask.image.grid.affine @ [*index[::-1], 1]
    return Hint((-left, -posterior, superior), tumour)


def inside(region):
    return np.unravel_index(ndimage.distance_transform_cdt(region).argmax(), region.shape)


def relabelled(mask, labels):
    return replace(mask, image=Image(labels.astype(np.uint8), mask.image.grid))


def ball(mask, index, radius_mm):
    places = positions(mask.image.grid)
    return np.linalg.norm(places - places[tuple(index)], axis=-1) < radius_mm


def mirrored_index(truth):
    z, y, x = inside(truth.region("whole"))
    return z, y, truth.image.array.shape[2] - 1 - x


def test_a_missed_tumour_is_drawn_with_its_compartments(phantom):
    _, prepared, truth = phantom
    empty = relabelled(truth, np.zeros_like(truth.image.array))
    found = apply_hint(empty, prepared, at(inside(truth.region("oedema")), truth, True))
    assert dice(found.region("whole"), truth.region("whole")) > 0.8
    assert dice(found.region("core"), truth.region("core")) > 0.7
    assert dice(found.region("enhancing"), truth.region("enhancing")) > 0.5


def test_a_false_focus_goes_and_the_tumour_stays(phantom):
    _, prepared, truth = phantom
    index = mirrored_index(truth)
    wrong = relabelled(truth, np.where(ball(truth, index, 9), 2, truth.image.array))
    assert np.array_equal(apply_hint(wrong, prepared, at(index, truth, False)).image.array, truth.image.array)


def test_a_mask_without_compartments_gets_none(phantom):
    _, prepared, truth = phantom
    empty = TumourMask(Image(np.zeros_like(truth.image.array), truth.image.grid), WHOLE_ONLY)
    found = apply_hint(empty, prepared, at(inside(truth.region("whole")), truth, True))
    assert set(np.unique(found.image.array)) == {0, 2} and found.regions == WHOLE_ONLY


@pytest.mark.parametrize("seed", range(6))
def test_a_click_is_obeyed_and_changes_one_piece_in_one_direction(phantom, seed):
    _, prepared, truth = phantom
    random, tumour = np.random.default_rng(seed), bool(seed % 2)
    thick = Grid((120, 120, 40), tuple(random.uniform([1.5, 1.5, 4], [2, 2, 6])), truth.image.grid.origin)
    mask = resample_mask(truth, thick)
    mask = relabelled(mask, np.roll(mask.image.array, random.integers(-6, 7, 2), (1, 2)))
    whole = mask.region("whole")
    brain = resample(prepared.brain, thick, nearest=True).array
    index = tuple(random.choice(np.argwhere(brain & (whole != tumour))))

    after = apply_hint(mask, prepared, at(index, mask, tumour))
    changed = after.image.array != mask.image.array
    assert changed[index] and (after.region("whole")[changed] == tumour).all() and (whole[changed] != tumour).all()
    assert ndimage.label(changed, np.ones((3, 3, 3)))[1] == 1
    assert ball(mask, index, REACH_MM + 10)[changed].all()
    assert apply_hint(after, prepared, at(index, mask, tumour)) is after


def test_the_order_of_the_masks_axes_does_not_matter(phantom):
    _, prepared, truth = phantom
    empty = relabelled(truth, np.zeros_like(truth.image.array))
    hint = at(inside(truth.region("oedema")), truth, True)
    turned = apply_hint(replace(empty, image=reoriented(empty.image, "ASR")), prepared, hint)
    back = resample(turned.image, truth.image.grid, nearest=True)
    assert np.array_equal(back.array, apply_hint(empty, prepared, hint).image.array)


def test_what_was_erased_by_hand_stays_erased_unless_it_is_clicked_on(phantom):
    _, prepared, truth = phantom
    empty = relabelled(truth, np.zeros_like(truth.image.array))
    centre, edge = inside(truth.region("core")), inside(truth.region("oedema"))
    by_hand = ball(truth, centre, 5)
    assert not by_hand[edge]
    assert not apply_hint(empty, prepared, at(edge, truth, True), by_hand).region("whole")[by_hand].any()
    assert apply_hint(empty, prepared, at(centre, truth, True), by_hand).region("whole")[by_hand].all()


def test_python_takes_points_and_says_that_the_mask_was_corrected(phantom):
    study, _, truth = phantom
    index = inside(truth.region("oedema"))
    lacking = relabelled(truth, truth.image.array * ~ball(truth, index, 10))
    found = gliomakit.analyze(study, mask=lacking, hints=[(at(index, truth, True).point, True)], age=50)
    assert lacking.volumes().whole + 1 < found.result.volumes_ml.whole < 1.1 * truth.volumes().whole
    assert found.result.provenance["mask"] == "corrected" and found.result.quality is None


def test_a_point_outside_the_brain_is_refused(phantom):
    _, prepared, truth = phantom
    for hint in (at((1, 1, 1), truth, True), Hint((900, 0, 0), False)):
        with pytest.raises(GliomaError, match="outside the brain"):
            apply_hint(truth, prepared, hint)


@pytest.mark.parametrize(
    "given", [[(1, 2, 3)], ((1, 2, 3), True), [((1, 2), True)], [((1, 2, 3), "no")], [((1, 2, np.nan), True)], 5]
)
def test_a_malformed_hint_is_refused(given):
    with pytest.raises(GliomaError, match="hint"):
        read_hints(given)
