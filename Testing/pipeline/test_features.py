from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from support.radiomics import small_patient

from gliomakit.core import radiomics
from gliomakit.core.errors import GliomaError
from gliomakit.imaging.image import Image
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.pipeline.features import study_features
from gliomakit.radiomics.presets import PRESETS

STUDY, MASK = small_patient()


def test_every_listed_preset_exists():
    assert list(PRESETS) == list(radiomics.PRESETS)


@pytest.mark.parametrize(
    ("preset", "columns"),
    [
        ("standard", 2 * 3 * 107),
        ("filtered", 2 * 3 * 1223),
        ("fusion", 2 * 2 * 873),
        ("nine-marker", 5 * 17 + 2 * 5 * 94),
        ("physiology", 2 * 107),
    ],
)
def test_presets_give_the_papers_counts(preset, columns):
    shares = []
    row = study_features(STUDY, MASK, preset=preset, progress=lambda message, done: shares.append(done))
    assert len(row.values) == columns
    assert all(column.startswith(("t1c_", "flair_")) and np.isfinite(value) for column, value in row.values.items())
    assert shares == sorted(shares) and shares[-1] == 1


def test_regions_hold_their_labels():
    values, counts = study_features(STUDY, MASK, preset="nine-marker").values, np.bincount(MASK.image.array.ravel())
    labels = {"whole": [1, 2, 3], "core": [1, 3], "enhancing": [3], "nonenhancing": [1], "oedema": [2]}
    for region, held in labels.items():
        assert values[f"t1c_{region}_original_shape_VoxelVolume"] == counts[held].sum()


def test_axis_order_and_order_of_images_change_nothing():
    def turned(image):
        return Image.from_sitk(sitk.DICOMOrient(image.to_sitk(), "ASR"))

    study = Study({name: turned(STUDY.images[name]) for name in ("flair", "t1c")})
    found, expected = study_features(study, MASK).values, study_features(STUDY, MASK).values
    assert list(found.items()) == list(expected.items())


@pytest.mark.parametrize("with_file", [False, True])
def test_thick_slices_give_true_volumes(tmp_path, with_file):
    flair = Image.from_sitk(STUDY.images["flair"].to_sitk()[:, :, ::3])
    (tmp_path / "params.yaml").write_text("featureClass: {shape: [VoxelVolume]}")
    row = study_features(
        Study({**STUDY.images, "flair": flair}), MASK, params=tmp_path / "params.yaml" if with_file else None
    )
    assert row.values["flair_whole_original_shape_VoxelVolume"] == pytest.approx(
        np.count_nonzero(MASK.image.array), abs=2
    )


def test_missing_parts_give_empty_cells():
    oedema = Image(np.where(MASK.image.array, 2, 0).astype(np.uint8), MASK.image.grid)
    row = study_features(STUDY, TumourMask(oedema))
    assert row.notes == ["core: the region is empty", "enhancing: the region is empty"]
    row = study_features(STUDY, TumourMask(oedema, compartments=False), preset="fusion")
    assert set(row.values.values()) == {None}
    assert "oedema: the mask does not tell the tumour's parts apart" in row.notes


def test_maps_keep_their_units_and_masked_voxels_are_left_out():
    array = np.where(MASK.image.array == 1, 0, STUDY.images["t1c"].array / 1000)
    values = study_features(Study({"oef": Image(array, MASK.image.grid)}), MASK, preset="physiology").values
    assert values["oef_whole_original_firstorder_Mean"] == pytest.approx(array[MASK.image.array > 1].mean())


def test_sequence_that_misses_the_tumour_is_refused_by_name():
    flair = STUDY.images["flair"]
    study = Study({**STUDY.images, "flair": replace(flair, grid=replace(flair.grid, origin=(0, 0, 300)))})
    with pytest.raises(GliomaError, match=r"flair: .* outside the image"):
        study_features(study, MASK)
