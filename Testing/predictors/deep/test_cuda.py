"""The networks on CUDA, against the CPU."""

from functools import partial

import numpy as np
import pytest
import torch
from support.networks import TINY, planted_cohort, planted_mask
from support.predictors import prediction_of

from gliomakit.cohort.read import read_cohort
from gliomakit.core.training import TrainOptions
from gliomakit.models.folder import load_model
from gliomakit.pipeline.recipes import score, train
from gliomakit.predictors.trained import load_trained

DEVICE = "cuda"
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no CUDA device")

# Between them they pass through distillation, early stopping, the prognosis branch, the focal loss and voting.
SETTINGS = {
    "multitask": {"tasks": "idh,survival", "stop_share": 0.25},
    "distilled": {"tasks": "idh,survival", "age": "yes", "distil": "yes", "pooling": "tumour", "folds": 1},
    "local": {"tasks": "idh,survival", "preset": "local", "sequences": "t1c", "width": 64},
    "pdnet": {"tasks": "idh", "blocks": "2,2"},
}
close = partial(pytest.approx, abs=2e-4)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return read_cohort(planted_cohort(tmp_path_factory.mktemp("planted")))


@pytest.fixture(scope="module")
def models(cohort, tmp_path_factory):
    found = {"bundled": load_model("multitask")}
    for name, own in SETTINGS.items():
        settings = TINY | {"folds": 2, "width": 8, "learning_rate": 0.01} | own
        options = TrainOptions(seed=1, steps=60, batch_size=8, device=DEVICE, settings=settings)
        recipe = "pdnet" if name == "pdnet" else "multitask"
        found[name] = train(recipe, cohort, tmp_path_factory.mktemp("models") / name, options)
    return found


@pytest.mark.parametrize("recipe", ["multitask", "pdnet"])
def test_training_recovers_the_planted_signal(models, recipe):
    validation = models[recipe].card.validation
    assert validation["markers"]["idh"]["pooled"]["auc"]["value"] > 0.85
    if recipe == "multitask":
        assert validation["survival"]["pooled"]["c_index"]["value"] > 0.65


@pytest.mark.parametrize("name", [*SETTINGS, "bundled"])
def test_a_cohorts_scores_agree_with_the_cpus(models, cohort, name):
    assert load_trained(models[name], DEVICE).best.device.type == DEVICE
    gpu, cpu = (score(models[name], cohort[:6], d).filter(regex="^(pred_|dps$|deep_)") for d in (DEVICE, "cpu"))
    assert np.ptp(cpu["pred_idh"].to_numpy()) > 0.05
    assert gpu.to_numpy() == close(cpu.to_numpy())


@pytest.mark.parametrize("name", [*SETTINGS, "bundled"])
def test_one_patients_numbers_and_overlays_agree_with_the_cpus(models, name):
    both = [prediction_of(models[name], planted_mask(True, seed=99), 60, device=device) for device in (DEVICE, "cpu")]
    (gpu, gpu_heats), (cpu, cpu_heats) = ((one.result, one.explanation.overlays) for one in both)
    assert gpu.markers["idh"].probability == close(cpu.markers["idh"].probability)
    assert name == "pdnet" or gpu.score.value == close(cpu.score.value)
    assert gpu_heats.keys() == cpu_heats.keys() >= {"dps" if name == "bundled" else "idh"}
    for output, heat in cpu_heats.items():
        # Rounding can settle a near-tie in max pooling the other way, which moves a gradient by one cell.
        assert np.corrcoef(gpu_heats[output].array.ravel(), heat.array.ravel())[0, 1] > 0.98
        assert gpu.overlays[output] == pytest.approx(cpu.overlays[output], abs=0.03)
