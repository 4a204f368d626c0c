"""The bundled `multitask` model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from support.deletion import deletion
from support.networks import planted_mask

from gliomakit.cohort.read import read_cohort
from gliomakit.core.errors import GPU_FULL
from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.resample import resample
from gliomakit.imaging.write import write_image
from gliomakit.models.folder import load_model
from gliomakit.pipeline.assessment import predict_patient
from gliomakit.pipeline.case import predict
from gliomakit.pipeline.predictions import predict_table
from gliomakit.predictors import trained
from gliomakit.predictors.inputs import read_evidence
from gliomakit.stats.roc import auc


def test_it_is_within_two_hundredths_of_the_predictor_that_it_was_distilled_from():
    validation = load_model("multitask").card.validation
    markers = validation["markers"]
    for outcome in (markers["idh"], markers["codel_1p19q"], markers["grade4"], validation["survival"]):
        assert outcome["pooled"]["baseline"]["lead"]["value"] > -0.02


@pytest.fixture(scope="module")
def studies(data):
    """All three at 1 mm. The two of TCGA lie in one space. They were trained on, so the benchmark uses others."""
    found = []
    for name in ("TCGA-02-0006", "TCGA-CS-4942", "BraTS-SSA-00002-000"):
        folder = data / "studies-1mm" / name
        study = read_study({sequence: folder / f"{sequence}.nii.gz" for sequence in SEQUENCES})
        mask = {"mask": folder / "seg.nii.gz", "labels": "brats2021" if name.startswith("TCGA") else "brats2023"}
        found.append(replace(read_evidence(mask, study), age=50))
    return found


@pytest.fixture
def patient(tmp_path):
    write_image(planted_mask(False).image, tmp_path / "mask.nii")
    return pd.DataFrame({"id": ["a"], "age": 35, "mask": str(tmp_path / "mask.nii"), "labels": "brats2023"})


def test_a_tables_types_are_an_analysis_own(patient):
    (opinion,) = predict(planted_mask(False), age=35).opinions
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


def test_the_stored_weights_tell_idh_from_real_masks(data):
    cohort = read_cohort(data / "masks.csv").dropna(subset="idh").groupby("idh").head(6)
    predictions = predict_table(load_model("multitask"), cohort)
    assert auc(cohort["idh"].to_numpy() == 1, predictions["idh"].to_numpy()).value > 0.8


def test_a_mask_alone_has_a_dps_and_only_its_overlay(data):
    row = read_cohort(data / "cohort.csv").query("collection == 'TCGA-GBM'").iloc[0]
    mask = read_mask(row["mask"], row["labels"])
    result = predict_patient(mask, age=60)
    (opinion,) = result.opinions
    assert set(result.overlays) == {"multitask_dps"}
    assert resample(result.overlays["multitask_dps"], mask.image.grid).array[mask.region("enhancing")].mean() > 0
    assert result.survival.dps == opinion.score.value
    assert (result.survival.model, result.markers["idh"].model) == ("nomogram", "default")
    assert predict(mask, age=30).survival.dps < result.survival.dps
    assert np.interp(opinion.score.percentile, range(101), opinion.score.training) == pytest.approx(
        opinion.score.value, abs=0.01
    )


def test_with_the_same_mask_and_other_scans_its_numbers_move(studies):
    network, (own, other, _) = trained.load_trained(load_model("multitask")).best, studies
    before, after = (network.predict(network.read_patient(replace(own, scans=one.scans), None)) for one in (own, other))
    assert abs(after["pred_idh"] - before["pred_idh"]) > 0.1
    assert abs(after["dps"] - before["dps"]) > 0.1


def test_the_strongest_tenth_moves_its_number_three_times_as_much_as_a_random_one(studies):
    """On average. It does not hold for each tumour: the two of TCGA hardly enhance, and their evidence is weak."""
    network, random = trained.load_trained(load_model("multitask")).best, np.random.default_rng(0)
    patients = [deletion(network, evidence, random) for evidence in studies]
    for output in ("idh", "grade4", "dps"):
        moves = pd.DataFrame([patient[output] for patient in patients]).mean()
        assert moves["strongest"] > 3 * moves.drop("strongest").max()
