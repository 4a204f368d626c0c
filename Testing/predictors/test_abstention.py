"""No marker is called, no type named and no curve drawn from what is only the age."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.learners import feature_cohort
from support.volumetric import made_up_cohort

from gliomakit.cohort.read import read_cohort
from gliomakit.core.names import WHOLE_ONLY
from gliomakit.core.training import TrainOptions
from gliomakit.genotype import who
from gliomakit.genotype.calls import not_predictable
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.study import TumourMask
from gliomakit.models.folder import load_model
from gliomakit.pipeline.assessment import predict_patient
from gliomakit.pipeline.predictions import predict_table
from gliomakit.pipeline.recipes import train


def without_t1c(ml=60):
    """A lesion whose enhancement is unknown."""
    side = (ml * 1000) ** (1 / 3) / 4
    return TumourMask(Image(np.full((4, 4, 4), 2, np.uint8), Grid((4, 4, 4), (side,) * 3)), WHOLE_ONLY)


def assert_silent(predicted):
    assert {marker.status for marker in predicted.markers.values()} == {"not_predictable"}
    assert (predicted.who_type, predicted.survival, predicted.nomogram) == (None, None, None)
    assert not any(opinion.markers or opinion.score for opinion in predicted.opinions)


@given(st.sampled_from([30, 60, None]) | st.floats(18, 120), st.just(60) | st.floats(0.5, 500))
def test_a_lesion_without_t1c_gets_no_prediction_with_or_without_an_age(age, ml):
    predicted = predict_patient(without_t1c(ml), age=age)
    assert_silent(predicted)
    assert "abstained" in [flag.code for flag in predicted.flags]


def test_one_flag_says_why_nothing_is_predicted_and_what_to_give():
    (flag,) = predict_patient(without_t1c(), age=50).flags
    assert flag.code == "abstained"
    assert flag.text.endswith("Give a T1c, or draw the enhancing part.")


def test_no_warning_speaks_of_numbers_that_are_not_shown():
    out_of_range, abstained = predict_patient(without_t1c(900), age=50).flags
    assert (out_of_range.code, abstained.code) == ("out_of_range", "abstained")
    assert "numbers shown" not in out_of_range.text


def test_a_marker_that_is_newer_than_the_model_has_a_reason():
    assert not_predictable("volumetric", None).note == "Not predictable: this model was not trained for it."


def test_pathology_still_settles_the_type_and_rates_do_not():
    settled = predict_patient(without_t1c(), age=30, known={"idh": "wildtype", "grade": "4"})
    assert (settled.who_type.name, settled.survival.group) == (who.GLIOBLASTOMA, "high")
    assert settled.nomogram
    young, old = (predict_patient(without_t1c(), age=age, known={"idh": "wildtype"}).who_type for age in (25, 75))
    assert young == old
    assert young.name == who.INDETERMINATE


def test_no_young_patients_glioblastoma_is_taken_for_mutant_without_t1c(data):
    cohort = read_cohort(data / "volumes.csv").query("age < 40 and idh == 0 and grade4 == 1")
    predictions = predict_table(load_model("volumetric"), cohort.drop(columns="enhancing_ml"))
    assert len(predictions) >= 20
    assert predictions[["idh", "grade4", "risk"]].isna().all(axis=None)


def test_leaving_out_the_age_is_no_way_round(tmp_path):
    # The volume tells IDH well above chance, but only because it follows the age.
    cohort = made_up_cohort(300)[["id", "site", "age", "idh"]]
    cohort["whole_ml"] = 130 - cohort["age"] + np.random.default_rng(0).normal(0, 5, 300)
    model = train("volumetric", cohort, tmp_path / "model")
    assert model.card.validation["variants"]["whole_only"]["markers"]["idh"]["beats_chance"]
    assert model.card.outputs == ()
    for age in (25, None):
        predicted = predict_patient(without_t1c(105), age=age, models=[model.path])
        assert_silent(predicted)
        assert "add to the age" in predicted.markers["idh"].note


@pytest.mark.parametrize("direction", [-1, 1])
def test_a_learner_whose_features_are_noise_does_not_call_from_the_age(tmp_path, direction):
    cohort = feature_cohort(120, width=4)
    cohort["idh"] = np.random.default_rng(0).permutation(cohort["idh"])
    cohort["age"] = 50 + direction * 15 * cohort["idh"] + np.random.default_rng(1).normal(0, 6, 120)
    options = TrainOptions(settings={"markers": "idh", "clinical": "age", "folds": 3})
    model = train("radiomics", cohort, tmp_path / "model", options)
    assert model.card.validation["markers"]["idh"]["beats_chance"]
    assert predict_table(model, cohort)["idh"].isna().all()


def test_a_nomogram_of_the_age_alone_is_not_drawn(tmp_path):
    model = train("nomogram", made_up_cohort(300), tmp_path / "model", TrainOptions(settings={"candidates": "age"}))
    assert model.card.validation["survival"]["beats_chance"]
    assert predict_patient(without_t1c(), age=60, models=[model.path]).nomogram is None
    assert predict_table(model, pd.DataFrame({"id": ["a"], "age": [60.0]}))["risk"].isna().all()
