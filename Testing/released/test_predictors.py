"""Models that 0.3.0 wrote still predict the same, and no recipe's numbers move unnoticed."""

import json

import pytest
from support.networks import planted_mask
from support.released_predictors import MODELS, RECIPES, RELEASED, made_up_numbers, real_numbers
from support.results import leaves

from gliomakit.models.folder import load_model
from gliomakit.pipeline.case import predict
from gliomakit.pipeline.evaluate import evaluate

STORED, REAL = (json.loads((RELEASED / f"predictors_{name}.json").read_bytes()) for name in ("models", "real"))


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_model_of_the_release_predicts_the_same_numbers(recipe, tmp_path):
    found = made_up_numbers(recipe, load_model(MODELS / recipe), tmp_path)
    assert leaves(found) == pytest.approx(leaves(STORED[recipe]), abs=1e-4)


@pytest.mark.parametrize("recipe", ["nomogram", "forest"])
def test_a_model_of_the_release_still_has_its_report(recipe, tmp_path):
    metrics = evaluate(load_model(MODELS / recipe), None, tmp_path)
    assert any(file.startswith("figures/model_") for file in metrics["figures"])


def test_a_model_of_the_release_no_longer_calls_what_it_knew_only_from_the_age():
    model = load_model(MODELS / "volumetric-by-age")
    assert "idh" in model.card.outputs
    result = predict(planted_mask(True, seed=99), age=61, models=[model.path])
    assert (result.markers["idh"].model, result.markers["idh"].own_patients) == ("default", None)
    assert result.markers["grade4"].probability == pytest.approx(0.608518, abs=1e-5)


@pytest.mark.parametrize("recipe", REAL)
def test_a_recipe_gives_its_frozen_numbers_on_real_patients(recipe, data, tmp_path):
    assert leaves(real_numbers(recipe, data, tmp_path)) == pytest.approx(leaves(REAL[recipe]), abs=2e-3)
