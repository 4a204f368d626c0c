"""The bundled anatomy model, on the template, whose structures the atlas gives, and on real patients."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.anatomy import location_shares, moved_head, thick_slices, with_images

from gliomakit.anatomy.atlas import carry_atlas
from gliomakit.anatomy.model import anatomy_of, anatomy_of_brats_mask, standard_anatomy
from gliomakit.core.anatomy import PARTS, RIGHT_OFFSET, STRUCTURES
from gliomakit.core.errors import GliomaError
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.read import read_image
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import Study
from gliomakit.models.folder import load_model
from gliomakit.preprocess.prepare import PrepareOptions, prepare
from gliomakit.stats.distance import dice


@pytest.fixture(scope="module")
def patient(data):
    """A large right frontal tumour that pushes the midline to the left. It is stored RAS."""
    folder = data / "studies-1mm/BraTS-SSA-00002-000"
    return prepare(read_study(folder)), read_mask(folder / "seg.nii.gz", "brats2023")


@pytest.fixture(scope="module")
def atlas(data):
    return read_image(data / "atlas/CerebrA.nii.gz"), read_image(data / "atlas/icbm152_t1.nii.gz")


def test_the_card_carries_the_notice_of_the_atlas():
    assert "Copyright (C) 1993-2004 Louis Collins" in load_model("anatomy").card.terms


def test_another_kind_of_model_is_refused():
    with pytest.raises(GliomaError, match="not an anatomy model"):
        standard_anatomy("volumetric")


@pytest.mark.parametrize(
    ("mni", "name"),
    [
        ((-12, -18, 8), "left_thalamus"),
        ((25, 4, 0), "right_basal_ganglia"),
        ((-40, 6, -2), "left_insular_cortex"),
        ((26, -20, -16), "right_hippocampus"),
        ((3, -28, -32), "right_brainstem"),
        ((-30, -65, -35), "left_cerebellum"),
        ((-3, 26, 6), "left_corpus_callosum"),
        ((22, 30, 18), "right_frontal_white_matter"),
    ],
)
def test_well_known_mni_coordinates_have_their_structures(mni, name):
    labels = standard_anatomy().labels
    x, y, z, _ = np.rint(np.linalg.inv(labels.grid.affine) @ [-mni[0], -mni[1], mni[2], 1]).astype(int)
    assert {part.value: part.name for part in STRUCTURES}[labels.array[z, y, x]] == name


def test_the_template_is_found_in_standard_space(atlas):
    labels, template = atlas
    prepared = prepare(Study({"t1": template}), PrepareOptions(check_order=False))
    anatomy = anatomy_of(prepared)
    cerebra = resample(labels, prepared.brain.grid, nearest=True).array
    corners = np.array([[60, 0, 0, 1], [0, 80, 0, 1], [0, -60, 0, 1], [0, 0, 70, 1]]).T
    assert np.abs(anatomy.to_standard @ corners - corners).max() < 3
    assert abs(anatomy.midline_shift_mm) < 1
    assert dice(anatomy.labels.array == PARTS["thalamus"], cerebra == 91) > 0.75
    assert dice(anatomy.labels.array == PARTS["lateral_ventricle"] + RIGHT_OFFSET, np.isin(cerebra, (5, 41))) > 0.65


def test_the_sides_follow_a_displaced_midline(patient):
    prepared, mask = patient
    anatomy = anatomy_of(prepared)
    assert anatomy is anatomy_of(prepared)
    assert np.array_equal(anatomy.labels.array > 0, prepared.brain.array)
    tumour = resample(mask.image, prepared.brain.grid, nearest=True).array > 0
    assert (anatomy.labels.array[tumour] > RIGHT_OFFSET).mean() > 0.95
    assert 5 < anatomy.midline_shift_mm < 15


def test_moving_the_head_changes_no_share(patient):
    prepared, mask = patient
    moved, tumour = moved_head(prepared, mask.image, np.random.default_rng(0))
    before = location_shares(anatomy_of(prepared), mask.image)
    assert location_shares(anatomy_of(moved), tumour) == pytest.approx(before, abs=0.05)


@pytest.mark.parametrize("name", ["t1c", "flair"])
def test_one_sequence_in_thick_slices_gives_the_same_location(patient, name):
    prepared, mask = patient
    whole, poor = anatomy_of(prepared), anatomy_of(thick_slices(with_images(prepared, name)))
    assert poor is not whole
    assert location_shares(poor, mask.image) == pytest.approx(location_shares(whole, mask.image), abs=0.1)
    assert poor.midline_shift_mm == pytest.approx(whole.midline_shift_mm, abs=3)


def test_a_brats_mask_alone_gives_the_same_location(patient):
    prepared, mask = patient
    alone = anatomy_of_brats_mask(mask)
    assert alone.midline_shift_mm is None
    shares = location_shares(alone, mask.image)
    assert shares == pytest.approx(location_shares(anatomy_of(prepared), mask.image), abs=0.15)


def test_a_mask_outside_the_brain_is_not_in_brats_space(patient):
    _, mask = patient
    elsewhere = Image(np.roll(mask.image.array, 90, axis=2), mask.image.grid)
    assert anatomy_of_brats_mask(replace(mask, image=elsewhere)) is None


def test_an_atlas_in_another_space_is_carried_onto_the_patient(patient, atlas):
    prepared, _ = patient
    labels, template = (
        Image(image.array, replace(image.grid, origin=tuple(np.add(image.grid.origin, (40, -25, 10)))))
        for image in atlas
    )
    anatomy = anatomy_of(prepared)
    carried = carry_atlas(labels, template, prepared, anatomy).array
    assert not carried[~prepared.brain.array].any()
    for number, part in ((91, "thalamus"), (74, "insular_cortex"), (62, "brainstem")):
        ours = ndimage.binary_dilation(anatomy.labels.array == PARTS[part], iterations=2)
        assert ours[carried == number].mean() > 0.8
    with pytest.raises(GliomaError, match="within the brain of its template"):
        carry_atlas(atlas[0], template, prepared, anatomy)
