"""What every predictor must do, and that a new predictor or marker takes one file and one line."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.learners import feature_cohort
from support.networks import planted_mask
from support.released_predictors import NETWORKS, TABULAR, made_up_training
from support.volumetric import made_up_cohort

from gliomakit.core.names import MARKERS
from gliomakit.core.progress import silent
from gliomakit.pipeline import assessment
from gliomakit.pipeline.case import predict
from gliomakit.pipeline.evaluate import metrics_of
from gliomakit.pipeline.recipes import score, sources, train
from gliomakit.predictors.base import State
from gliomakit.predictors.registry import PREDICTORS, Recipe
from gliomakit.predictors.table import RESULT_COLUMNS, Table
from gliomakit.predictors.trained import CHILD, load_trained

NEW_RECIPE = Recipe("share_predictor:Share", "share_predictor:FittedShare", package="support")


@pytest.fixture(scope="module", autouse=True)
def registered():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PREDICTORS, "share", NEW_RECIPE)
        yield


@pytest.fixture(scope="module", params=[*PREDICTORS, "share"])
def trained(request, tmp_path_factory):
    """A model of each recipe, fitted to two sites, one child and one treated tumour; and its cohort."""
    recipe, folder = request.param, tmp_path_factory.mktemp(request.param)
    cohort, options = made_up_training("volumetric" if recipe in ("share", "cox") else recipe, folder, patients=72)
    if recipe == "cox":
        cohort = feature_cohort(140, width=4).assign(os_event=1.0)
        cohort["os_days"] = np.random.default_rng(0).exponential(500 * np.exp((10 - cohort["t1c_f0"]) / 3))
    if recipe in TABULAR:
        cohort = feature_cohort(140, width=4)
    cohort = cohort.assign(site=np.resize(list("AABB"), len(cohort)), treated=cohort.index == 1)
    cohort.loc[0, "age"] = 9
    if recipe in NETWORKS:
        options = replace(options, steps=10)
    return train(recipe, cohort, folder / "model", options), cohort


def numbers(table):
    return table.select_dtypes("number").drop(columns=["whole_ml", "enhancing_ml"], errors="ignore")


def test_it_is_validated_by_site_on_the_untreated_adults(trained):
    model, cohort = trained
    assert model.card.validation["method"] == "leave-one-site-out validation"
    assert set(model.training_table("predictions")["id"]) <= set(model.training_table("patients")["id"])
    assert not set(cohort["id"][:2]) & set(model.training_table("patients")["id"])
    assert model.card.outputs and model.card.description
    assert metrics_of(model, None)["patients"] == model.card.validation["patients"]


def test_a_child_and_a_treated_tumour_get_no_number(trained):
    model, cohort = trained
    scores = score(model, cohort[:4], "cpu")
    assert list(scores["id"]) == list(cohort["id"][:4])
    assert numbers(scores).notna().any(axis=1).tolist() == [False, False, True, True]
    assert scores["note"][0] == CHILD.text and "treated" in scores["note"][1]


def test_one_patient_is_a_table_of_one_and_no_outcome_is_read(trained):
    model, cohort = trained
    together = numbers(score(model, cohort[2:6], "cpu"))
    # A nomogram's inputs are pathology results.
    hidden = [name for name in RESULT_COLUMNS if model.card.recipe != "nomogram" or name not in MARKERS]
    alone = numbers(score(model, cohort[4:5].drop(columns=hidden, errors="ignore"), "cpu"))
    assert alone.iloc[0].to_dict() == pytest.approx(together.iloc[2].to_dict(), nan_ok=True)
    probabilities = together.filter(regex="^(pred_|alive_)").dropna(axis=1).to_numpy()
    assert probabilities.size and ((probabilities >= 0) & (probabilities <= 1)).all()


def test_its_state_is_plain_and_gives_the_same_model(trained):
    model, cohort = trained
    fitted = load_trained(model).best
    state = fitted.state()
    assert all(array.dtype.kind in "iuf" for array in state.weights.values())
    settings, thresholds = json.loads(json.dumps([state.settings, state.thresholds], allow_nan=False))
    restored = type(fitted).restore(State(state.weights, settings, thresholds), "cpu").keeping(fitted.outputs)
    for patients in fitted.read_cohort(cohort[2:5], sources(), silent):
        before = fitted.keeping(fitted.outputs).predict(patients)
        assert isinstance(before, Table) and before.size == 3
        pd.testing.assert_frame_equal(pd.DataFrame(restored.predict(patients)), pd.DataFrame(before))


def test_what_fails_the_gate_makes_no_call(trained):
    model, cohort = trained
    variant = next(iter(load_trained(model).variants.values()))
    failed = variant.withholding(dict.fromkeys(variant.model.outputs, "it failed"))
    for patients in variant.model.read_cohort(cohort[2:5], sources(), silent):
        assert not failed.validated and not [name for name in failed.predict(patients) if name.startswith("call_")]


def test_a_new_kind_of_predictor_takes_part_in_an_analysis(tmp_path):
    model = train("share", made_up_cohort(120), tmp_path / "mine")
    result = predict(planted_mask(False), age=50, models=[model.path])
    assert (result.markers["grade4"].model, result.markers["grade4"].call) == ("mine", "grade 2-3")
    assert result.markers["grade4"].performance.patients == 120


def test_an_analysis_runs_each_model_once(tmp_path, monkeypatch):
    mine, runs = train("share", made_up_cohort(120), tmp_path / "mine"), Counter()
    assessment.check_request(50, {}, [mine.path])
    for model in assessment.predict_patient(planted_mask(True), age=50, models=[mine.path]).models.values():
        kind = type(load_trained(model).best)

        def counted(self, *given, run=kind.explain, name=model.card.recipe):
            runs[name] += 1
            return run(self, *given)

        monkeypatch.setattr(kind, "explain", counted)
    (network,) = load_trained(assessment.bundled_models()["multitask"]).best.members
    hook = network.heads.register_forward_hook(lambda *_: runs.update(["forward pass"]))
    assessment.check_request(50, {"mgmt": "methylated"}, [mine.path])
    predict(planted_mask(True), age=50, known={"mgmt": "methylated"}, models=[mine.path])
    hook.remove()
    assert runs == dict.fromkeys(["share", "default", "multitask", "nomogram", "forward pass"], 1)


NEW_MARKER = """
import sys
from gliomakit.core.names import MARKERS, Marker
MARKERS["h3_k27"] = Marker("H3 K27", "altered", "wildtype")

from support.networks import planted_mask
from support.volumetric import made_up_cohort
from gliomakit.cohort.read import read_cohort
from gliomakit.core.summary import marker_rows
from gliomakit.pipeline.case import predict
from gliomakit.pipeline.evaluate import metrics_of
from gliomakit.pipeline.recipes import train

cohort = made_up_cohort(160, age_gap=0)[["id", "idh", "whole_ml"]]
cohort["H3 K27"] = (cohort["whole_ml"] < 45).map({True: "Altered", False: "wildtype"})
cohort.to_csv("cohort.csv", index=False)
model = train("volumetric", read_cohort("cohort.csv"), "model")
print(metrics_of(model, None)["markers"]["h3_k27"]["beats_chance"])
print(*marker_rows(predict(planted_mask(True), models=["model"]))[-1][:2])
print(*marker_rows(predict(planted_mask(True), age=50, known={"h3_k27": "wildtype"}))[-1][:2])
"""


def test_a_new_marker_is_read_fitted_evaluated_and_shown_from_its_one_entry(tmp_path):
    script = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})\n{NEW_MARKER}"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["True", "H3 K27 predicted altered", "H3 K27 wildtype (entered)"], done.stderr


def test_loading_any_predictor_needs_no_package_of_training():
    script = (
        "import sys; from pathlib import Path; from gliomakit.models.folder import load_model;"
        "from gliomakit.pipeline.assessment import load_trained;"
        "[load_trained(load_model(folder)) for folder in Path(sys.argv[1]).iterdir() if folder.name != 'multitask'];"
        "load_trained(load_model('multitask'));"
        "print({'pandas', 'sklearn', 'matplotlib', 'monai'} & set(sys.modules))"
    )
    models = Path(__file__).parents[1] / "released/models"
    assert subprocess.check_output([sys.executable, "-c", script, models], text=True).strip() == "set()"
