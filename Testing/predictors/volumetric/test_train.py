from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.predictors import predict_case
from support.volumetric import made_up_cohort

from gliomakit.core.errors import GliomaError
from gliomakit.core.results import Volumes
from gliomakit.core.training import TrainOptions
from gliomakit.genotype.calls import Band
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.predictions import predict_table
from gliomakit.pipeline.recipes import train
from gliomakit.predictors import base
from gliomakit.predictors.inputs import measure_cohort

OUTCOMES = ["idh", "grade4", "codel_1p19q", "mgmt", "os_days", "os_event"]


@pytest.fixture
def trained(tmp_path):
    return lambda cohort, **options: train("volumetric", cohort, tmp_path / "model", TrainOptions(**options))


def small(**arguments):
    """Without the age there are two variants and not four, which keeps a test quick."""
    return made_up_cohort(**arguments).drop(columns="age")


def test_only_what_holds_on_a_left_out_site_is_predictable(trained):
    cohort = small()
    model = trained(cohort.assign(tert=cohort["idh"].where(cohort["site"] == "A")))
    reasons = model.card.validation["not_predictable"]
    assert model.card.validation["method"] == "leave-one-site-out validation"
    assert {"idh", "grade4", "survival"} <= set(model.card.outputs)
    assert "did not beat chance within IDH groups" in reasons["mgmt"]
    assert "only one site" in reasons["tert"]
    assert "no training patient" in reasons["egfr"]


def test_a_sites_own_labels_reach_none_of_its_predictions_thresholds_or_groups(trained):
    cohort = small(patients=600, sites=["A"] * 7 + ["B"] * 7 + ["C"]).drop(columns=["codel_1p19q", "mgmt"])
    changed, at_c = cohort.copy(), cohort["site"] == "C"
    outcomes = ["idh", "grade4", "os_days", "os_event"]
    changed.loc[at_c, outcomes] = cohort.loc[at_c, outcomes].to_numpy()[::-1]
    before, after = (
        trained(table).training_table("predictions").filter(regex="pred_|call_|risk|alive")
        for table in (cohort, changed)
    )
    pd.testing.assert_frame_equal(before[at_c], after[at_c])
    assert not np.allclose(before["pred_idh"][~at_c], after["pred_idh"][~at_c])


def test_thresholds_come_from_patients_that_their_scores_were_not_fitted_on(trained, monkeypatch):
    cohort, seen = small(patients=60, sites="A")[["id", "whole_ml", "enhancing_ml", "grade4"]], []
    monkeypatch.setattr(base, "fit_band", lambda marker, truth, scores, _: seen.append(scores) or Band(0.3, 0.7))
    model = trained(cohort)
    # Five folds set theirs within their 48 training patients, and then the model that is kept within all 60.
    assert [len(scores) for scores in seen[:6]] == [48] * 5 + [60]
    own = predict_table(model, cohort)["grade4"].to_numpy()
    assert (np.abs(seen[5] - own) > 1e-9).all() and np.corrcoef(seen[5], own)[0, 1] > 0.9


def test_shuffled_labels_teach_nothing(trained):
    cohort = made_up_cohort()
    cohort[OUTCOMES] = cohort[OUTCOMES].sample(frac=1, random_state=0).to_numpy()
    model = trained(cohort)
    assert model.card.outputs == ()
    assert model.card.validation["markers"]["idh"]["pooled"]["auc"]["value"] == pytest.approx(0.5, abs=0.1)


def test_one_site_without_folds_is_validated_by_folds_whatever_its_order(trained):
    cohort = small().drop(columns="site")
    model = trained(cohort)
    idh = predict_case(model, Volumes(60, 20, 0.5, 40), 30, {}).markers["idh"]
    assert idh.probability > 0.5 and idh.performance.method == "5-fold cross-validation"
    assert trained(cohort[::-1]).checksum == model.checksum


@pytest.mark.parametrize("named", [False, True])
def test_a_follow_up_scan_reaches_no_split_and_no_figure(trained, named):
    cohort = small().drop(columns=["site", "codel_1p19q", "mgmt", "os_days"])
    cohort["id"] = cohort["id"].str.replace("P-", "P" if named else "UPENN-GBM-00")
    first = (cohort.assign(patient=cohort["id"]) if named else cohort).assign(id=cohort["id"] + "_11")
    later = first.assign(id=cohort["id"] + "_21", whole_ml=5.0)
    # Only the count of the rows that were left out may differ.
    both, alone = trained(pd.concat([later, first])), trained(first)
    np.testing.assert_equal(dict(both.weights()), dict(alone.weights()))
    assert (both.card.thresholds, both.card.validation) == (alone.card.thresholds, alone.card.validation)
    # Folds that were dealt out by row.
    folds = np.arange(len(first)) % 3
    model = trained(pd.concat([first.assign(fold=folds), later.assign(fold=(folds + 1) % 3)]), holdout_fold=0)
    learnt, tested = (set(model.training_table(name)["id"].str[:-3]) for name in ("patients", "predictions"))
    assert (len(learnt), len(tested), learnt & tested) == (160, 80, set())


def test_a_marker_of_one_class_is_skipped_and_the_rest_are_learnt(trained):
    model = trained(small().assign(grade4=1.0).drop(columns=["os_days", "os_event"]))
    result = predict_case(model, Volumes(60, 40, 28, 20), 75, {})
    assert "240 grade 4 and 0 grade 2-3" in result.markers["grade4"].note
    assert (result.markers["idh"].call, result.survival) == ("wildtype", None)


def test_a_marker_that_the_inputs_decide_is_learnt(trained):
    cohort = small()[["id", "site", "whole_ml"]]
    large = cohort["whole_ml"] >= 55
    model = trained(cohort.assign(idh=~large * 1.0, whole_ml=cohort["whole_ml"] + 20 * large))
    assert model.card.validation["markers"]["idh"]["within_sites"]["value"] == 1
    assert model.card.outputs == ("idh",)


@pytest.mark.parametrize("recipe", ["volumetric", "nomogram"])
def test_without_cross_validation_only_a_held_out_fold_lets_it_predict(recipe, tmp_path):
    cohort = made_up_cohort(400, age_gap=0).assign(fold=np.arange(400) % 2)
    cohort.loc[:9, "age"] = np.nan
    options = TrainOptions(settings={"folds": 1})
    assert train(recipe, cohort, tmp_path / "m", options).card.outputs == ()
    model = train(recipe, cohort, tmp_path / "m", replace(options, holdout_fold=1))
    assert "survival" in model.card.outputs and model.card.validation["patients"] == 200


def test_a_held_out_fold_gives_the_figures(trained):
    cohort = small().assign(fold=np.arange(240) % 5)
    model = trained(cohort, holdout_fold=0)
    held = set(cohort["id"][cohort["fold"] == 0])
    assert set(model.training_table("predictions")["id"]) == held
    assert set(model.training_table("patients")["id"]) == set(cohort["id"]) - held
    assert model.card.validation["markers"]["idh"]["pooled"]["patients"] == len(held)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda c: c[:25], {}, "at least 30 patients.*has 25"),
        (lambda c: c.drop(columns=OUTCOMES), {}, "nothing to learn.*no training patient has a result"),
        (lambda c: c.drop(columns=OUTCOMES).assign(idh=0.0), {}, "nothing to learn.*0 mutant and 240 wildtype"),
        (lambda c: c.drop(columns="whole_ml"), {}, "neither a whole_ml column nor a mask"),
        (lambda c: c.assign(enhancing_ml=1500.0), {}, "Patient P-000: An enhancing volume"),
        (lambda c: c, {"steps": 5}, "--steps is for networks"),
        (lambda c: c, {"holdout_fold": 0}, "needs a fold column"),
    ],
)
def test_a_cohort_that_cannot_teach_is_refused(trained, tmp_path, change, options, message):
    with pytest.raises(GliomaError, match=message):
        trained(change(made_up_cohort()), **options)
    assert not list(tmp_path.iterdir())


def test_masks_are_measured_where_there_is_no_volume(tmp_path):
    labels = np.zeros((10, 10, 10), np.uint8)
    labels[:5], labels[:1] = 2, 4
    write_image(Image(labels, Grid((10, 10, 10), (2, 2, 5))), tmp_path / "mask.nii.gz")
    cohort = pd.DataFrame(
        {"id": list("abc"), "whole_ml": [np.nan, np.nan, 7], "labels": ["brats2021", "whole", None]}
    ).assign(mask=str(tmp_path / "mask.nii.gz"))
    measured = measure_cohort(cohort)
    np.testing.assert_array_equal([measured["whole_ml"], measured["enhancing_ml"]], [[10, 10, 7], [2, np.nan, np.nan]])
