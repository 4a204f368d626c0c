"""The measures mean the same however a tumour was scanned, drawn and stored."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.imaging import reoriented
from support.shapes import centred, ellipsoid, mask_of

from gliomakit.cohort.read import read_cohort
from gliomakit.core.errors import GliomaError
from gliomakit.imaging.image import Image
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.predictors.default.measures import SHARES, measure_patient
from gliomakit.predictors.default.reading import RAW_INTENSITIES, read_patients
from gliomakit.preprocess.prepare import PreparedStudy

GRID = centred((100, 100, 80))
AXES = (30, 21, 15)


def shape_on(grid):
    return measure_patient(mask_of(grid, oedema=ellipsoid(grid, AXES, degrees=30)), None, None)


def scanned(flair):
    images = {"flair": Image(flair.astype(np.float32), GRID)}
    return PreparedStudy(Study(images), images, Image(flair != 0, GRID), GRID)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.5, 0.5, 5), (1, 6, 1)])
def test_an_ellipsoid_has_the_proportions_of_its_axes_on_any_slices(spacing):
    found, fine = shape_on(centred((100, 100, 80), spacing)), shape_on(GRID)
    assert (found["elongation"], found["flatness"]) == pytest.approx((21 / 30, 15 / 30), abs=0.03)
    assert found["sphericity"] == pytest.approx(fine["sphericity"], abs=0.04)


def test_the_order_of_a_files_axes_changes_nothing():
    mask = mask_of(GRID, oedema=ellipsoid(GRID, AXES, degrees=30))
    assert measure_patient(TumourMask(reoriented(mask.image, "SRA")), None, None) == pytest.approx(shape_on(GRID))


def test_the_signal_is_in_standard_deviations_of_the_brain_whatever_the_scanners_scale():
    tumour = ellipsoid(GRID, AXES)
    mask, flair = mask_of(GRID, oedema=tumour), np.where(tumour, 200.0, 100.0)
    found = measure_patient(mask, scanned(flair), None)
    assert found["flair_edge"] == pytest.approx(100 / flair.std(), rel=0.02)
    assert (found["flair_core"], found["flair_upper_spread"]) == (0, 0)
    assert measure_patient(mask, scanned(7 * flair + 50), None) == pytest.approx(found, abs=1e-5)


def test_what_cannot_be_measured_is_left_out():
    tumour = ellipsoid(GRID, AXES)
    mask, half_covered = mask_of(GRID, oedema=tumour), np.where(tumour, 200.0, 100.0)
    half_covered[40:] = 0
    assert set(measure_patient(mask, scanned(half_covered), None)) == {"sphericity", "elongation", "flatness"}
    assert measure_patient(mask_of(GRID, oedema=ellipsoid(GRID, (4, 4, 4))), None, None) == {}
    assert measure_patient(replace(mask, regions=frozenset(["core"])), None, None) == {}


def test_a_lobe_is_read_in_its_usual_spellings():
    lobes = ["Frontal", "left frontal lobe", "Fronto-insular", "?", None]
    found = read_patients(pd.DataFrame({"id": list("abcde"), "whole_ml": 50.0, "lobe": lobes}))
    frontal, insular = found[SHARES["frontal"]], found[SHARES["insula"]]
    assert frontal[0] == frontal[1] > frontal[2] > insular[2] > insular[0]
    assert np.isnan(frontal[3:]).all()
    assert sum(found[column][0] for column in SHARES.values()) == pytest.approx(1)


def test_intensities_count_only_as_z_scores_and_a_word_is_refused():
    table = pd.DataFrame({"id": ["a", "b"], "original_shape_VoxelVolume_FLAIR": 50_000.0})
    table = table.assign(original_firstorder_Median_T1c=[2.5, 900], original_firstorder_90Percentile_T1c=[4, 1500])
    found = read_patients(table)
    assert found["t1c_upper_spread"] == pytest.approx([1.5, np.nan], nan_ok=True)
    assert (found["whole_ml"].tolist(), found[RAW_INTENSITIES].tolist()) == ([50, 50], [0, 1])
    with pytest.raises(GliomaError, match="b: sphericity is 'round', which is no number"):
        read_patients(table.assign(sphericity=["0.5", "round"]))


def test_the_shape_of_real_masks_agrees_with_the_published_table(data):
    masks = read_cohort(data / "masks.csv").query("site == 'UCSF'")
    published = read_cohort(data / "features/flair_t1c.csv").set_index("id", drop=False).loc[masks["id"]]
    ours, theirs = read_patients(masks), read_patients(published)
    assert ours["whole_ml"] == pytest.approx(theirs["whole_ml"], rel=0.01)
    for name, tolerance in (("elongation", 0.02), ("flatness", 0.02), ("sphericity", 0.06)):
        assert np.abs(ours[name] - theirs[name]).mean() < tolerance
