"""The bundled `multitask` model."""

import numpy as np
import pandas as pd
import pytest
import torch
from support.networks import planted_mask
from support.tools import tool

from gliomakit.cohort.read import read_cohort
from gliomakit.core.errors import GPU_FULL
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.write import write_image
from gliomakit.models.folder import load_model
from gliomakit.pipeline.assessment import predict_patient
from gliomakit.pipeline.case import predict
from gliomakit.pipeline.predictions import predict_table
from gliomakit.predictors import trained
from gliomakit.stats.roc import auc


def test_it_overrides_nothing_until_it_is_shown_to_be_no_worse():
    model = load_model("multitask")
    assert model.card.validation["markers"]["idh"]["pooled"]["baseline"]["lead"]["low"] < 0


@pytest.fixture
def patient(tmp_path):
    write_image(planted_mask(False).image, tmp_path / "mask.nii")
    return pd.DataFrame({"id": ["a"], "age": 35, "mask": str(tmp_path / "mask.nii"), "labels": "brats2023"})


def test_a_tables_types_are_an_analysis_own_and_owe_nothing_to_a_marker_that_failed_validation(patient):
    (opinion,) = predict(planted_mask(False), age=35).opinions
    assert opinion.markers["codel_1p19q"].status == "not_predictable"
    types = predict_table(load_model("multitask"), patient).filter(regex="^type_").iloc[0]
    assert list(types) == pytest.approx(list(opinion.who_type.probabilities.values()), abs=1e-4)


def test_a_full_gpu_leaves_the_work_to_the_cpu_and_says_so(patient, monkeypatch):
    def load(model, device, load=trained.load_trained):
        if device != "cpu":
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return load(model, device)

    monkeypatch.setattr(trained, "load_trained", load)
    (opinion,) = predict(planted_mask(False), age=35, device="cuda").opinions
    row = predict_table(load_model("multitask"), patient, device="cuda").iloc[0]
    assert row["dps"] == pytest.approx(opinion.score.value, abs=2e-5)
    assert row["note"] == opinion.notes[-1] == GPU_FULL


def test_its_tool_trains_on_the_same_patients(data):
    cohort, model = tool("build_multitask").training_cohort(data), load_model("multitask")
    assert set(cohort["id"]) == set(model.training_table("patients")["id"])
    assert set(cohort["id"][cohort["mask"].notna()]) == set(model.training_table("scores")["id"])


def test_the_stored_weights_tell_idh_from_real_masks(data):
    cohort = read_cohort(data / "masks.csv").dropna(subset="idh").groupby("idh").head(6)
    predictions = predict_table(load_model("multitask"), cohort)
    assert auc(cohort["idh"].to_numpy() == 1, predictions["idh"].to_numpy()).value > 0.8
    assert predictions["codel_1p19q"].isna().all()


def test_a_default_analysis_has_a_dps_and_overlays_that_lean_to_enhancement(data):
    row = read_cohort(data / "cohort.csv").query("collection == 'TCGA-GBM'").iloc[0]
    mask = read_mask(row["mask"], row["labels"])
    result = predict_patient(mask, age=60)
    overlays = result.overlays
    (opinion,) = result.opinions
    assert set(overlays) == {"multitask_idh", "multitask_grade4", "multitask_dps"}
    assert opinion.overlays["idh"]["enhancing"] > 2 * mask.volumes().enhancing / mask.volumes().whole
    assert result.survival.dps == opinion.score.value
    assert (result.survival.model, result.markers["idh"].model) == ("nomogram", "default")
    assert predict(mask, age=30).survival.dps < result.survival.dps
    assert np.interp(opinion.score.percentile, range(101), opinion.score.training) == pytest.approx(
        opinion.score.value, abs=0.01
    )
