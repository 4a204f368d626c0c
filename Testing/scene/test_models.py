"""Training, evaluating and choosing a model through the worker."""

import json

import pytest
from support.sessions import follow
from support.volumetric import made_up_cohort

from gliomakit.core.errors import GliomaError
from gliomakit.core.messages import CheckModels


def test_a_model_is_trained_evaluated_and_then_follows_the_case(logic, session, first, tmp_path):
    made_up_cohort(120, age_gap=3).to_csv(tmp_path / "cohort.csv", index=False)
    steps = []
    trained = logic.train("volumetric", tmp_path / "cohort.csv", tmp_path / "ours", progress=lambda *s: steps.append(s))
    assert trained["patients"] == 120 and "idh" in trained["outputs"] and steps
    metrics = logic.evaluate(tmp_path / "ours", None, tmp_path / "figures")
    assert metrics == json.loads((tmp_path / "figures" / "metrics.json").read_bytes())
    options = {"include_training": True, "covariates": "age", "against": "volumetric"}
    again = logic.evaluate(tmp_path / "ours", tmp_path / "cohort.csv", tmp_path / "again", **options)
    assert again["training_patients_included"] == 120 and again["against"]["name"] == "volumetric"
    assert again["clinical"]["idh"]["covariates"] == ["age"]

    ours = logic.predict(models=[tmp_path / "ours"])
    assert ours.provenance["models"]["default"]["checksum"] == metrics["model"]["checksum"]
    assert ours.markers["idh"].probability != first.markers["idh"].probability
    assert logic.predict(models=[]).provenance["models"] == first.provenance["models"]
    follow(session)


@pytest.mark.parametrize(
    ("recipe", "options", "words"),
    [("volumetrix", {}, "Unknown recipe"), ("volumetric", {"sead": 1}, "Unknown option 'sead'")],
)
def test_a_slip_is_refused_by_name(logic, tmp_path, recipe, options, words):
    with pytest.raises(GliomaError, match=words):
        logic.train(recipe, tmp_path / "cohort.csv", tmp_path / "model", **options)


def test_a_folder_that_is_no_model_is_refused_when_it_is_chosen(session, tmp_path):
    with pytest.raises(GliomaError, match=r"model\.json|not a model"):
        session.wait(session.start(CheckModels([str(tmp_path)])))
