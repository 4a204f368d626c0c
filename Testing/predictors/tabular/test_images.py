"""The recipes on features, from images and from the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from support.imaging import displaced, nested_balls, reoriented
from support.learners import QUICK, feature_cohort
from support.predictors import prediction_of

from gliomakit.cohort.features import cohort_features
from gliomakit.cohort.read import read_cohort
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import WHOLE_ONLY
from gliomakit.core.progress import silent
from gliomakit.core.radiomics import batch_name
from gliomakit.core.training import TrainOptions
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.phantom import phantom_with_truth
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.imaging.write import write_image
from gliomakit.models.folder import load_model
from gliomakit.pipeline import recipes
from gliomakit.predictors.tabular import extraction_cache
from gliomakit.predictors.tabular.extraction import columns_of, describe, extract, require_current

SOURCES = recipes.sources()
GRID = Grid((12, 12, 12), (1.0, 1.0, 1.0), (-5.5, -5.5, -5.5))
SETTINGS = {"learners": "forest", "candidates": 2, "inner_folds": 2, "trees": 8, "search_trees": 3, "folds": 2}


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(extraction_cache.CACHE_VARIABLE, str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def imaged(tmp_path_factory):
    """A model of maps in which mutant tumours have the higher ADC, and its cohort."""
    folder, random, rows = tmp_path_factory.mktemp("maps"), np.random.default_rng(0), []
    for n in range(36):
        # Rows with the same mask and no scans would be one patient.
        mask = nested_balls(GRID, radii=(5, 3, 2)).image
        mask.array.flat[np.flatnonzero(mask.array)[:n]] = 0
        write_image(mask, folder / f"mask{n}.nii")
        adc = random.normal(1e-3 + 5e-4 * (n % 2), 1e-4, GRID.shape).astype(np.float32)
        write_image(Image(adc, GRID), folder / f"{n}.nii")
        rows.append(f"P{n:02},{n % 2},{n}.nii,mask{n}.nii,brats2023\n")
    (folder / "cohort.csv").write_text("id,idh,adc,mask,labels\n" + "".join(rows))
    cohort = read_cohort(folder / "cohort.csv")
    return recipes.train("physio", cohort, folder / "model", TrainOptions(settings=SETTINGS)), cohort


def test_one_case_gets_the_numbers_that_its_row_gets(imaged):
    model, cohort = imaged
    assert model.card.inputs == ("mask", "adc") and model.card.settings["extraction"]["preset"] == "physiology"
    scores = recipes.score(model, cohort)
    for row, call in ((0, "wildtype"), (1, "mutant")):
        mask, study = read_mask(cohort["mask"][row], "brats2023"), read_study({"adc": cohort["adc"][row]})
        idh = prediction_of(model, mask, study=study).result.markers["idh"]
        assert (idh.call, idh.probability) == (call, pytest.approx(scores["pred_idh"][row]))
    with pytest.raises(GliomaError, match="Not given: adc"):
        prediction_of(model, mask)


def test_a_mask_finer_than_the_scans_gives_a_row_the_features_of_an_analysis(imaged, tmp_path):
    coarse, extraction = Grid((7, 7, 7), (2.0,) * 3, (-6.2,) * 3), describe("physiology", ["adc"])
    write_image(Image(np.random.default_rng(0).normal(1e-3, 1e-4, coarse.shape), coarse), tmp_path / "adc.nii")
    row = imaged[1][:1].assign(adc=str(tmp_path / "adc.nii"))
    mask = resample_mask(read_mask(row["mask"][0], "brats2023"), coarse)
    expected = extract(extraction, read_study({"adc": row["adc"][0]}), mask, SOURCES).values
    found = extraction_cache.extract_cohort(row, extraction, SOURCES, silent).values
    assert found.to_numpy()[0] == pytest.approx(np.array([expected[name] for name in found], float), nan_ok=True)


def test_features_are_extracted_again_only_when_a_file_changes(imaged, tmp_path, monkeypatch):
    (model, cohort), calls = imaged, []
    monkeypatch.setattr(extraction_cache, "extract", lambda *given: calls.append(1) or extract(*given))
    cohort = cohort[:3].assign(adc=[cohort["adc"][0], str(tmp_path / "new.nii"), None])
    for value, expected in ((1e-3, 1), (1e-3, 1), (1.5e-3, 2)):
        write_image(Image(np.random.default_rng(0).normal(value, 1e-4, GRID.shape), GRID), tmp_path / "new.nii")
        scores = recipes.score(model, cohort)
        assert len(calls) == expected and scores["call_idh"][1] == (value > 1e-3)
    assert np.isnan(scores["pred_idh"][2]) and "no features" in scores["note"][2]
    (tmp_path / "new.nii").unlink()
    with pytest.raises(GliomaError, match="Patient P01"):
        recipes.score(model, cohort)


def test_a_map_of_a_patient_who_moved_is_aligned_through_a_sequence_that_the_model_does_not_read():
    study, mask = phantom_with_truth()
    t1c, t2 = study.images["t1c"], study.images["t2"]
    still = Image(t2.array / t2.array.max() * 3e-3, t2.grid)
    rows = [
        extract(describe("physiology", ["adc"]), Study(images), mask, SOURCES).values
        for images in ({"adc": still}, {"t1c": t1c, "adc": displaced(still, 0, mm=14, degrees=3)[0]})
    ]
    assert list(rows[0]) == list(rows[1])
    mean = "adc_whole_original_firstorder_Mean"
    assert rows[1][mean] == pytest.approx(rows[0][mean], rel=0.02)


def test_features_extracted_with_other_settings_are_refused():
    extraction = describe("standard", ["t1c"])
    require_current(extraction)
    extraction["settings"]["t1c"]["binWidth"] += 1
    with pytest.raises(GliomaError, match="another binWidth"):
        require_current(extraction)


def test_another_tools_table_trains_predicts_and_evaluates_but_cannot_run_on_images(tmp_path, glioma):
    cohort, table, model = feature_cohort(160), tmp_path / "features.csv", tmp_path / "model"
    cohort.filter(regex=r"^id$|_f\d").to_csv(table, index=False)
    for name, rows in (("old", cohort[:100]), ("new", cohort[100:])):
        rows[["id", "age", "idh"]].to_csv(tmp_path / f"{name}.csv", index=False)
    status, out, err = glioma("train", "radiomics", tmp_path / "old.csv", "--features", table, "--out", model)
    assert status == 0 and "cannot run on images" in " ".join((out + err).split())
    assert glioma("predict", model, tmp_path / "new.csv", "--features", table, "--out", tmp_path / "p.csv")[0] == 0
    assert ((pd.read_csv(tmp_path / "p.csv")["idh"] > 0.5) == cohort["idh"][100:].to_numpy()).mean() > 0.8
    assert glioma("evaluate", model, tmp_path / "new.csv", "--features", table, "--out", tmp_path / "e")[0] == 0
    assert json.loads((tmp_path / "e/metrics.json").read_bytes())["markers"]["idh"]["pooled"]["patients"] == 60
    assert glioma("predict", model, tmp_path / "new.csv", "--out", tmp_path / "p.csv")[0] == 2
    with pytest.raises(GliomaError, match="cannot run on images"):
        prediction_of(load_model(model), nested_balls(GRID))


@pytest.mark.parametrize(("recipe", "copies"), [("radiomics", 1), ("fusion", 2)])
def test_a_regions_shape_is_fitted_once_unless_each_image_has_a_model(tmp_path, recipe, copies):
    names = list(dict.fromkeys(map(batch_name, columns_of(describe("physiology", ["t1c", "flair"])))))
    cohort = pd.DataFrame(np.random.default_rng(0).normal(size=(40, len(names))), columns=names)
    cohort = cohort.assign(id=[f"P{n}" for n in range(40)], idh=np.arange(40) % 2)
    settings = QUICK[recipe] | {"extraction": "physiology", "folds": 2}
    model = recipes.train(recipe, cohort, tmp_path / "model", TrainOptions(settings=settings))
    assert sum(name.endswith("shape_Sphericity") for name in model.card.settings["features"]) == copies


def test_a_masks_features_are_the_same_however_it_is_stored_and_no_volume_is_guessed():
    grid = Grid((60, 60, 60), (1.0, 1.0, 1.0), (-27, -29, -31))
    mask = nested_balls(grid, radii=(25, 16, 12))

    def features(mask):
        return extract(describe("mask", []), None, mask, SOURCES).values

    assert features(TumourMask(reoriented(mask.image, "SRA"))) == pytest.approx(features(mask))
    whole_only = features(TumourMask(Image((mask.image.array > 0) * np.uint8(2), grid), WHOLE_ONLY))
    assert (whole_only["log_whole_volume"], whole_only["log_enhancing_volume"]) == (
        features(mask)["log_whole_volume"],
        None,
    )


def test_our_shape_features_are_those_of_a_published_table(data):
    masks = read_cohort(data / "masks.csv").query("site == 'UCSF'")[:2]
    ours = extraction_cache.extract_cohort(masks, describe("shape", []), SOURCES, silent).values
    theirs = cohort_features(masks, [data / "features/ucsf_t1c_pyradiomics.csv.gz"]).values
    assert ours.to_numpy() == pytest.approx(theirs[ours.columns].to_numpy(), rel=1e-9)
