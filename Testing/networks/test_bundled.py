"""The bundled `multitask` model."""

import numpy as np
import pytest

from gliomakit.cohort.read import read_cohort
from gliomakit.imaging.masks import read_mask
from gliomakit.models.folder import load_model
from gliomakit.pipeline.case import assess, predict
from gliomakit.pipeline.opinions import earned
from gliomakit.pipeline.predictions import predict_table
from gliomakit.stats.roc import auc


def test_it_takes_over_nothing_until_it_is_shown_to_be_no_worse():
    model = load_model("multitask")
    assert model.card.validation["markers"]["idh"]["pooled"]["baseline"]["lead"]["low"] < 0
    assert earned(model) == set()


def test_the_stored_weights_tell_idh_from_real_masks(data):
    cohort = read_cohort(data / "masks.csv").dropna(subset="idh").groupby("idh").head(6)
    predictions = predict_table(load_model("multitask"), cohort)
    assert auc(cohort["idh"].to_numpy() == 1, predictions["idh"].to_numpy()).value > 0.8
    assert predictions["codel_1p19q"].isna().all()


def test_a_default_analysis_has_a_dps_and_overlays_that_lean_to_enhancement(data):
    row = read_cohort(data / "cohort.csv").query("collection == 'TCGA-GBM'").iloc[0]
    mask = read_mask(row["mask"], row["labels"])
    result, overlays = assess(mask, age=60)
    (opinion,) = result.opinions
    assert set(overlays) == {"multitask_idh", "multitask_grade4", "multitask_dps"}
    assert opinion.overlays["idh"]["enhancing"] > 2 * result.volumes_ml.enhancing / result.volumes_ml.whole
    assert result.survival.dps == opinion.score.value
    assert {result.survival.model, result.markers["idh"].model} == {"volumetric"}
    assert predict(mask, age=30).survival.dps < result.survival.dps
    assert np.interp(opinion.score.percentile, range(101), opinion.score.training) == pytest.approx(
        opinion.score.value, abs=0.01
    )
