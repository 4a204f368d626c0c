import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from support.networks import TINY, as_options, planted_cohort, planted_mask

from gliomakit.cohort.read import read_cohort
from gliomakit.core.names import WHOLE_ONLY
from gliomakit.core.results import Result
from gliomakit.core.training import TrainOptions
from gliomakit.imaging.read import read_image
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import Study
from gliomakit.models.folder import lists_patients, load_model, save_model
from gliomakit.pipeline.assessment import predict_patient
from gliomakit.pipeline.case import analyze, predict
from gliomakit.pipeline.evaluate import metrics_of
from gliomakit.pipeline.predictions import predict_table
from gliomakit.pipeline.recipes import train
from gliomakit.predictors import base
from gliomakit.predictors.deep import fitting, predictor
from gliomakit.predictors.deep.model import Ensemble
from gliomakit.predictors.deep.network import Network
from gliomakit.predictors.deep.settings import Settings
from gliomakit.predictors.table import Table
from gliomakit.training import loop
from gliomakit.training.workspace import stored_weights


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return planted_cohort(tmp_path_factory.mktemp("planted"))


@pytest.fixture(scope="module")
def model(table):
    options = TrainOptions(steps=60, settings=TINY | {"folds": 2, "width": 8, "learning_rate": 0.005})
    return train("multitask", read_cohort(table), table.parent / "planted", options)


def quick(**settings):
    return TrainOptions(steps=2, settings=TINY | {"folds": 1} | settings)


def test_a_planted_signal_is_recovered_and_noise_is_not(model):
    metrics = metrics_of(model, None)
    assert metrics["markers"]["idh"]["pooled"]["auc"]["value"] > 0.95
    assert metrics["survival"]["pooled"]["c_index"]["value"] > 0.7
    reasons = model.card.validation["not_predictable"]
    assert set(reasons) == {"grade4", "codel_1p19q"}
    assert "3 codeleted" in reasons["codel_1p19q"]


def test_a_chosen_network_overrides_only_what_was_validated(model):
    mask = planted_mask(True, seed=99)
    result = predict(mask, age=30, models=[model.path])
    opinion, _bundled = result.opinions
    assert (result.markers["idh"].model, result.markers["idh"].call) == ("planted", "wildtype")
    assert result.markers["idh"].probability == pytest.approx(opinion.markers["idh"].probability, abs=1e-5)
    mutant = sum(chance for name, chance in result.who_type.probabilities.items() if "IDH-mutant" in name)
    assert mutant == pytest.approx(result.markers["idh"].probability)
    assert result.markers["grade4"].probability == pytest.approx(predict(mask, age=30).markers["grade4"].probability)
    assert opinion.markers["grade4"].call is None
    assert (result.survival.model, result.survival.group) == ("planted", "high")
    assert result.survival.dps == opinion.score.value
    assert Result.from_dict(json.loads(json.dumps(result.to_dict()))) == result

    informed = predict(mask, age=30, known={"idh": "mutant"}, models=[model.path])
    assert (informed.markers["idh"].status, informed.survival.model) == ("known", "nomogram")
    assert informed.opinions[0] == opinion


def test_a_child_and_a_mask_without_compartments_get_no_numbers(model):
    for mask, age in ((planted_mask(True), 9), (replace(planted_mask(False), regions=WHOLE_ONLY), 50)):
        result = predict_patient(mask, age=age, models=[model.path])
        overlays = result.overlays
        (opinion,) = result.opinions
        assert not (opinion.markers or opinion.score or overlays)
        assert opinion.notes


@pytest.mark.parametrize("side", [(1, 0, 0), (0, -1, 0), (0, 0, 1)])
def test_overlays_find_the_planted_cue(model, side):
    mask = planted_mask(True, seed=99, side=side)
    result = predict_patient(mask, models=[model.path])
    overlays = result.overlays
    cue, points = mask.region("enhancing"), np.indices(mask.image.grid.shape).reshape(3, -1)
    for output in ("idh", "dps"):
        heat = resample(overlays[f"multitask_{output}"], mask.image.grid).array
        assert np.linalg.norm(points @ heat.ravel() ** 2 / (heat**2).sum() - np.argwhere(cue).mean(0)) < 4
        # The cue speaks against an IDH mutation, and for a high DPS.
        assert np.sign(heat[cue].mean()) == (1 if output == "dps" else -1)
        shares = result.opinions[0].overlays[output]
        assert sum(shares.values()) == pytest.approx(1, abs=0.01)
        assert shares["enhancing"] > 2 * cue.sum() / mask.region("whole").sum()


def test_overlays_change_when_the_weights_are_randomised(model, tmp_path):
    mask, likeness = planted_mask(True, seed=99), []
    heat = predict_patient(mask, models=[model.path]).overlays["multitask_idh"].array
    for seed in range(5):
        torch.manual_seed(seed)
        fresh = stored_weights(Network(Settings.of(model.card.settings), model.card.settings["members"][0]))
        weights = model.weights() | {f"0.{name}": w for name, w in fresh.items() if w.ndim == 5}
        other = predict_patient(mask, models=[save_model(tmp_path / "random", model.card, weights).path]).overlays[
            "multitask_idh"
        ]
        likeness.append(np.corrcoef(heat.ravel(), other.array.ravel())[0, 1] if other.array.any() else 0)
    assert np.mean(likeness) < 0.5


def test_analyze_writes_overlays_on_the_users_grid_beside_their_numbers(model, tmp_path):
    mask = planted_mask(True, seed=99)
    study = Study({"t1c": replace(mask.image, array=10.0 + mask.image.array)})
    result = analyze(study, mask=mask, models=[model.path], out=tmp_path).result
    assert {path.name for path in (tmp_path / "overlays").iterdir()} == {
        f"multitask_{output}.nii.gz" for output in ("idh", "grade4", "dps")
    }
    written = read_image(tmp_path / "overlays/multitask_dps.nii.gz")
    assert written.grid.matches(mask.image.grid)
    assert 20 < written.array.max() <= 100
    assert read_image(tmp_path / "overlays/multitask_idh.nii.gz").array.min() < -20
    assert f"{result.survival.dps:.2f}" in (tmp_path / "report.html").read_text()

    analyze(study, mask=mask, age=9, models=[model.path], out=tmp_path)
    assert not list((tmp_path / "overlays").iterdir())


def test_predict_and_batch_give_the_numbers_of_one_case(model, table, tmp_path, glioma):
    few = table.with_name("few.csv")
    pd.read_csv(table)[:2].to_csv(few, index=False)
    assert glioma("predict", model.path, few, "--out", tmp_path / "p.csv")[0] == 0
    assert glioma("batch", few, "--model", model.path, "--jobs", 1, "--out", tmp_path / "b")[0] == 0
    opinion = predict(planted_mask(True, seed=1), models=[model.path]).opinions[0]
    for file in ("p.csv", "b/results.csv"):
        row = pd.read_csv(tmp_path / file).iloc[1]
        expected = [opinion.markers["idh"].probability, opinion.score.value, *opinion.score.features]
        np.testing.assert_allclose(row.filter(regex=r"^(idh|dps|deep_\d+)$").astype(float), expected, atol=2e-5)
        assert row["dps_group"] == "high"


def test_pdnet_votes_by_fold_and_follows_the_tree(table, tmp_path, glioma):
    settings = as_options(TINY | {"folds": 2, "blocks": 2, "width": 8, "tasks": "idh,tert"})
    status, printed, _ = glioma("train", "pdnet", table, "--steps", 40, *settings, "--out", tmp_path / "tree")
    assert status == 0
    assert "Not tert: no training patient has a result" in printed
    assert load_model(tmp_path / "tree").card.settings["members"] == [["idh"], ["idh"]]
    result = predict(planted_mask(True, seed=99), models=[tmp_path / "tree"])
    assert result.opinions[0].who_type.name == "Glioblastoma, IDH-wildtype"
    assert result.markers["idh"].model == "tree"


@pytest.mark.parametrize("task", ["idh", "survival"])
def test_a_single_task_is_one_setting_away(task, table, tmp_path):
    options = TrainOptions(steps=30, holdout_fold=1, settings=TINY | {"tasks": task, "stop_share": 0.25})
    model = train("multitask", read_cohort(table), tmp_path / "single", options)
    assert model.card.outputs == (task,)
    assert model.training_table("losses")["validation_loss"].notna().any()
    pooled = (model.card.validation["markers"].get(task) or model.card.validation["survival"])["pooled"]
    assert (pooled.get("auc") or pooled["c_index"])["value"] > 0.65
    assert not set(model.training_table("patients")["id"]) & set(model.training_table("predictions")["id"])


def test_no_validation_patient_reaches_the_volumetric_model(table, tmp_path, monkeypatch):
    cohort, fitted_on, fit = read_cohort(table), [], predictor.fit_on_volumes
    tabled = cohort.assign(id=cohort["id"] + "t", mask=None, whole_ml=30.0, enhancing_ml=1 - cohort["idh"])
    monkeypatch.setattr(predictor, "fit_on_volumes", lambda rows: fitted_on.append(set(rows["id"])) or fit(rows))
    model = train("multitask", pd.concat([cohort, tabled]), tmp_path / "m", quick(distil="yes", folds=2, tasks="idh"))
    everyone = {*cohort["id"], *tabled["id"]}
    # Each fold fits it on its training patients, and then without each half of them, for its thresholds.
    *folds, last = fitted_on
    for fold, (whole, *halves) in enumerate((folds[:3], folds[3:])):
        assert whole == everyone - set(cohort["id"][cohort["fold"] == fold])
        assert halves[0] | halves[1] == whole
        assert halves[0] & halves[1] == set(tabled["id"])
    assert last == everyone
    assert set(model.training_table("patients")["id"]) == everyone


def test_thresholds_and_cut_offs_come_from_networks_that_did_not_see_the_patient(table, tmp_path, monkeypatch):
    """Each network here scores its own training patients perfectly, and anyone else at random."""
    fit, random, scored = predictor.fit_network, np.random.default_rng(0), []

    def remember(network, data, *rest):
        network.seen = set(data.patients["id"])
        return fit(network, data, *rest)

    def recite(ensemble, patients, predict=Ensemble.predict):
        seen, noise = np.isin(patients["id"], list(ensemble.members[0].seen)), random.random(patients.size)
        recited = {"pred_idh": np.nan_to_num(patients["idh"]), "dps": -patients["os_days"] / 1000}
        return Table(predict(ensemble, patients) | {name: np.where(seen, one, noise) for name, one in recited.items()})

    def spy(ensemble, patients, held_out, calibrated=predictor.calibrated):
        scored.append((patients, held_out))
        return calibrated(ensemble, patients, held_out)

    monkeypatch.setattr(predictor, "fit_network", remember)
    monkeypatch.setattr(predictor, "calibrated", spy)
    monkeypatch.setattr(Ensemble, "predict", recite)
    monkeypatch.setattr(base, "fit_band", lambda *given, fit=base.fit_band: scored.append(given[2]) or fit(*given))
    train("multitask", read_cohort(table), tmp_path / "m", quick(folds=2, tasks="idh,survival"))
    assert len(scored) == 6
    for (patients, held_out), for_thresholds in zip(scored[::2], scored[1::2], strict=True):
        assert not np.isin(for_thresholds, (0, 1)).any()
        assert abs(np.corrcoef(held_out["dps"], patients["os_days"])[0, 1]) < 0.6


def test_a_killed_run_goes_on_to_the_same_model(table, tmp_path, monkeypatch):
    cohort, options = read_cohort(table), replace(quick(tasks="idh,survival"), steps=4)
    whole, seen = train("multitask", cohort, tmp_path / "whole", options), []

    def kill(message, share):
        if "Step 3 of 4" in message:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(loop, "CHECKPOINT_SECONDS", -1)
        train("multitask", cohort, tmp_path / "broken", options, kill)
    resumed = train("multitask", cohort[::-1], tmp_path / "broken", options, lambda text, _: seen.append(text))
    assert not any("Step 2 of 4," in text for text in seen)
    assert resumed.checksums == whole.checksums


def test_fine_tuning_starts_from_the_parent_and_is_not_validated_on_its_patients(model, table, tmp_path):
    # The first eight are the parent's patients, of whom four have another id now.
    cohort = read_cohort(planted_cohort(tmp_path, 96))[40:]
    cohort["id"] = cohort["id"].where(cohort.index < 44, np.where(cohort.index < 48, "renamed", "new") + cohort["id"])
    options = TrainOptions(steps=2, holdout_fold=0, start_from=model.path)
    tuned = train("multitask", cohort, tmp_path / "tuned", options)
    assert tuned.card.validation["markers"]["idh"]["pooled"]["auc"]["value"] > 0.95
    assert tuned.training_table("predictions")["id"].str.startswith("new").all()
    assert tuned.card.training["started_from"]["name"] == "planted"


def test_a_parent_that_hides_its_patients_cannot_be_validated_on_them(model, table, tmp_path, glioma):
    shutil.copytree(model.path, tmp_path / "shared", ignore=shutil.ignore_patterns("training"))
    status, printed, _ = glioma(
        "train", "multitask", table, "--steps", 1, "--from", tmp_path / "shared", "--out", tmp_path / "m"
    )
    tuned = load_model(tmp_path / "m")
    assert (status, tuned.card.validation, lists_patients(tuned)) == (0, {}, False)
    assert "It predicts: nothing" in printed
    assert "does not list its training patients" in predict_table(tuned, read_cohort(table)[:1])["note"][0]


def test_a_network_calls_without_an_age_only_if_it_beat_chance_without_one(table, tmp_path):
    options = TrainOptions(steps=40, settings=TINY | {"folds": 2, "age": "yes", "tasks": "idh", "learning_rate": 0.01})
    model = train("multitask", read_cohort(table), tmp_path / "m", options)
    stricter = replace(model.card, settings=model.card.settings | {"needs_age": True})
    models = model, save_model(tmp_path / "stricter", stricter, model.weights())
    markers = [predict(planted_mask(True, seed=99), models=[one.path]).opinions[0].markers["idh"] for one in models]
    assert [marker.call for marker in markers] == ["wildtype", None]


def test_a_cohort_without_ages_gives_a_model_that_does_not_read_one(table, tmp_path):
    model = train("multitask", read_cohort(table).drop(columns="age"), tmp_path / "m", quick(age="yes", tasks="idh"))
    assert model.card.inputs == ("mask",)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "widht=3"], "Unknown setting 'widht'"),
        (["--set", "width=wide"], "must be a whole number"),
        (["--set", "size=88,112"], "three even numbers"),
        (["--set", "size=9000,9000,9000"], "between 16 and 256"),
        (["--set", "network=local"], "as in preset=local"),
        (["--set", "preset=local", "--set", "sequences=adc"], "needs sequences among"),
        (["--set", "tasks=tert"], "nothing to learn"),
        ([], "only a mask was given"),
        (["--patch-size", 64], "no use for it"),
        (["--holdout-fold", 7], "needs a fold column"),
        (["--from", "volumetric"], "needs a multitask model"),
    ],
)
def test_bad_requests_name_their_cause(arguments, message, table, tmp_path, glioma):
    status, _, errors = glioma("train", "multitask", table, *arguments, "--out", tmp_path / "m")
    assert status == 2
    assert message in " ".join(errors.split())
    assert not (tmp_path / "m").exists()


def test_the_papers_preset_trains_the_cox_branch_at_the_papers_rate_and_batch_size(table, tmp_path, monkeypatch):
    rates, batches, fit, loss = [], set(), fitting.fit, fitting.cox_loss
    monkeypatch.setattr(fitting, "fit", lambda *given: rates.append(given[2].learning_rate) or fit(*given))
    monkeypatch.setattr(fitting, "cox_loss", lambda risk, *rest: batches.add(len(risk)) or loss(risk, *rest))
    options = quick(preset="paper", tasks="idh,survival", stop_share=0, learning_rate=0.001)
    train("multitask", read_cohort(table), tmp_path / "model", options)
    assert (set(rates), max(batches)) == ({0.001}, 32)
