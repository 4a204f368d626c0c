"""The driver that the recipes on features share."""

import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support.learners import QUICK, feature_cohort, medimage_tables, tcga_cohort

from gliomakit.core.errors import GliomaError
from gliomakit.core.training import TrainOptions
from gliomakit.genotype.groups import GROUPS
from gliomakit.models.folder import load_model
from gliomakit.pipeline import recipes
from gliomakit.pipeline.evaluate import metrics_of
from gliomakit.predictors.registry import predictor_class
from gliomakit.predictors.table import Table, objects
from gliomakit.predictors.tabular.model import feature_table
from gliomakit.predictors.tabular.physio import LEARNERS
from gliomakit.predictors.tabular.predictor import Radiomics
from gliomakit.predictors.trained import load_trained

COHORT, NEW = feature_cohort(), feature_cohort(60, seed=1)


def train(folder, cohort=COHORT, recipe="radiomics", options=None, **settings):
    options = TrainOptions(**(options or {}), settings=QUICK[recipe] | {"folds": 3} | settings)
    return recipes.train(recipe, cohort, folder / recipe, options)


def area(model, marker="idh"):
    return model.card.validation["markers"][marker]["pooled"]["auc"]["value"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {name: train(folder, recipe=name, **({"markers": "idh"} if name == "forest" else {})) for name in QUICK}


@pytest.mark.parametrize("recipe", QUICK)
def test_a_recipe_validates_predicts_and_draws(models, recipe):
    model = models[recipe]
    assert "idh" in model.card.outputs and area(model) > 0.8
    predictions = model.training_table("predictions")
    assert list(predictions["id"]) == list(COHORT["id"]) == list(model.training_table("patients")["id"])
    assert predictions["pred_idh"].notna().all() and ("baseline_idh" in predictions) == (recipe != "radiomics")
    assert ((recipes.score(model, NEW)["pred_idh"] > 0.5) == NEW["idh"]).mean() > 0.7
    report = predictor_class(recipe).report(model)
    assert report.tables and all(table.rows[0]["Marker"] == "IDH" for table in report.tables)
    assert len(report.plots) == {"fusion": 2, "forest": 2, "physio": 1, "radiomics": 0}[recipe]
    assert all(ElementTree.fromstring(plot.svg).tag.endswith("svg") for plot in report.plots)


@pytest.mark.parametrize("recipe", QUICK)
def test_shuffled_labels_give_chance(tmp_path, recipe):
    # So many features for so few patients that selecting or oversampling before the split would give over 0.75.
    cohort = feature_cohort(90, width=150)
    cohort["idh"] = np.random.default_rng(0).permutation(np.arange(90) < 30) * 1.0
    model = train(tmp_path, cohort, recipe, markers="idh")
    assert 0.35 < area(model) < 0.65 and model.card.outputs == ()
    assert all(rival["auc"]["value"] < 0.68 for rival in model.card.validation["comparison"]["idh"].values())
    assert set(recipes.score(model, cohort)["note"]) == {"Nothing is predictable."}


def test_five_learners_by_four_sets_are_each_tested_on_a_separate_cohort(tmp_path):
    images = ("t1c", "oef", "mvd")
    settings = QUICK["physio"] | {"learners": ",".join(LEARNERS), "epochs": 2, "candidates": 1, "folds": 2}
    model = recipes.train("physio", feature_cohort(80, images, 4), tmp_path / "model", TrainOptions(settings=settings))
    new = feature_cohort(40, images, 4, seed=1).assign(id=lambda table: "T" + table["id"])
    found = metrics_of(model, new)["comparison"]["idh"]
    groups = ("clinical", "oxygen", "vessels", "oxygen+vessels")
    assert list(found)[:20] == [f"{group}: {title}" for group in groups for title in LEARNERS.values()]
    assert found["oxygen: MLP"]["auc"]["value"] > 0.7 and found["oxygen: MLP"] != found["vessels: MLP"]
    # Each learner is part of the average, and is stored once.
    assert not [name for name in model.weights() if name.startswith("rival_")]


def test_nothing_about_a_left_out_patient_reaches_the_fit(tmp_path):
    cohort = COHORT.assign(fold=np.arange(120) % 3, scanner=np.repeat(["GE", "Philips"], 60))
    changed, others = cohort.copy(), cohort.index[cohort["fold"] == 0][1:]
    changed.loc[others, "idh"] = 1 - cohort["idh"]
    changed.loc[others, cohort.filter(like="_f").columns] *= 3
    one, two = (
        train(tmp_path, c, "fusion", markers="idh", combat="scanner").training_table("predictions")
        for c in (cohort, changed)
    )
    pd.testing.assert_series_equal(one.iloc[0], two.iloc[0])
    assert one["pred_idh"][1] != two["pred_idh"][1]


def test_folds_fitted_at_once_give_the_same_model(tmp_path, models):
    assert train(tmp_path, jobs=2).checksums == models["radiomics"].checksums


def test_combat_rescues_features_that_a_scanner_shifts(tmp_path):
    cohort = COHORT.assign(scanner=np.resize(list("ABCDEFGH"), 120))
    shifts = np.random.default_rng(0).normal(0, 20, (8, 24))
    cohort[cohort.filter(like="_f").columns] += np.resize(shifts, (120, 24))
    plain, harmonised = (train(tmp_path / by, cohort, "forest", markers="idh", combat=by) for by in ("no", "scanner"))
    assert area(harmonised) > 0.8 and area(harmonised) > area(plain) + 0.05
    notes = recipes.score(harmonised, cohort[:2].assign(scanner=["A", "new"]))["note"]
    assert notes[0] == "" and "not harmonised" in notes[1]


@pytest.mark.parametrize(
    ("columns", "settings", "method"),
    [
        ({"site": list("ABC")}, {}, "leave-one-site-out validation"),
        ({"site": list("ABC"), "fold": [0, 1]}, {}, "leave-one-site-out validation"),
        ({"site": list("A"), "fold": [0, 1, 2, 3, np.nan]}, {}, "4-fold cross-validation"),
        ({"site": [f"S{n}" for n in range(24)]}, {"validation": "sites"}, "20-fold cross-validation by site"),
        ({"site": list("ABC")}, {"validation": "folds"}, "3-fold cross-validation"),
    ],
)
def test_the_split_follows_the_cohort(tmp_path, columns, settings, method):
    cohort = COHORT.assign(**{name: np.resize(values, 120) for name, values in columns.items()})
    validation = train(tmp_path, cohort, markers="idh", **settings).card.validation
    assert (validation["method"], validation["markers"]["idh"]["pooled"]["patients"]) == (method, 120)


def test_a_marker_is_not_judged_on_the_folds_that_happen_to_lack_it(tmp_path):
    cohort = COHORT.assign(fold=COHORT.index % 4, mgmt=COHORT.index.isin([0, 4, 8, 12, 1, 5, 9, 2, 3]) * 1.0)
    validation = train(tmp_path, cohort, markers="idh,mgmt").card.validation
    assert "too few patients" in validation["not_predictable"]["mgmt"]
    assert "MGMT promoter leave out 60 patients" in validation["warnings"][0]


def test_patients_whom_no_fit_could_score_do_not_validate_it(tmp_path):
    # Fold 0 holds all but six of the wildtype tumours that have a result, and the other folds are scored by it.
    cohort = feature_cohort(240)
    wildtype = np.flatnonzero(cohort["idh"] == 0)
    cohort["fold"] = 1 + cohort.index % 2
    cohort.loc[wildtype[6:], "fold"] = 0
    model = train(tmp_path, cohort, markers="idh")
    assert model.training_table("predictions")["pred_idh"].isna().sum() == len(wildtype) - 6
    assert "too few patients have a result and a prediction" in model.card.validation["not_predictable"]["idh"]


def test_a_held_out_fold_gives_the_figures_and_is_not_trained_on(tmp_path):
    model = train(tmp_path, COHORT.assign(fold=np.arange(120) % 4), options={"holdout_fold": 0}, markers="idh")
    assert set(model.training_table("predictions")["id"]) == set(COHORT["id"][::4])
    assert set(model.training_table("patients")["id"]) == set(COHORT["id"]) - set(COHORT["id"][::4])


def test_codeletion_is_fitted_among_mutant_tumours(tmp_path, monkeypatch):
    seen, fit = {}, Radiomics.fit
    monkeypatch.setattr(
        Radiomics, "fit", lambda self, sample: seen.update({sample.marker: len(sample.y)}) or fit(self, sample)
    )
    model = train(tmp_path, markers="codel_1p19q")
    assert seen == {"idh": 120, "codel_1p19q": COHORT["idh"].sum()}
    scores = recipes.score(model, NEW)
    assert (scores["pred_codel_1p19q"] <= scores["pred_idh"]).all()
    assert (scores["call_idh"][scores["call_codel_1p19q"] == 1] == 1).all()


def test_row_order_later_studies_and_copies_of_the_label_change_nothing(tmp_path, models):
    later = COHORT[:10].assign(patient=COHORT["id"][:10], id=COHORT["id"][:10] + "-post")
    cohort = pd.concat([later, COHORT[::-1]]).assign(collection=lambda c: c["idh"], t1c_f99=lambda c: 2 - c["idh"])
    cohort.loc[50, "t1c_f99"] = np.nan
    model = train(tmp_path, cohort)
    assert model.card.validation == models["radiomics"].card.validation
    assert "repeat a label: t1c_f99" in " ".join(model.card.training["notes"])


def test_a_rare_marker_is_skipped_and_patients_without_an_image_are_counted(tmp_path):
    cohort = COHORT.assign(mgmt=(np.arange(120) < 5) * 1.0, adc_f0=np.where(np.arange(120) < 20, 1.0, np.nan))
    cohort.loc[117:, cohort.filter(like="flair").columns] = np.nan
    card = train(tmp_path, cohort, markers="idh,mgmt").card
    assert "5 methylated and 112 unmethylated" in card.validation["not_predictable"]["mgmt"]
    assert card.training["notes"][:2] == [
        "Images not used: adc.",
        "Left out, for want of features: 3 of 120 patients with a result.",
    ]


@pytest.mark.parametrize(
    ("cohort", "settings", "message"),
    [
        (COHORT.assign(idh=1.0), {"markers": "idh"}, "nothing to learn.*120 mutant and 0 wildtype"),
        (COHORT[["id", "t1c_f0"]], {}, "nothing to learn"),
        (COHORT[:25], {}, "at least 30 patients"),
        (COHORT[["id", "idh"]], {}, "no features to learn from"),
        (COHORT, {"validation": "sites"}, "needs a site column"),
        (COHORT, {"combat": "scanner"}, "needs a scanner column"),
        (COHORT.drop(columns="age"), {"clinical": "age"}, "clinical names age"),
        (COHORT, {"images": "adc"}, "Unknown image 'adc'"),
        (COHORT, {"extraction": "standard"}, "there is no t1c_whole_original"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(tmp_path, cohort, settings, message):
    with pytest.raises(GliomaError, match=message):
        train(tmp_path, cohort, **settings)
    assert not list(tmp_path.iterdir())


def test_unusual_patients_get_no_call_or_no_number(models):
    cohort, features = NEW[:4].copy(), NEW.filter(like="_f").columns
    cohort.loc[0, "age"], cohort.loc[1, features], cohort.loc[2, features[12:]] = 9, 1000, np.nan
    scores = recipes.score(models["radiomics"], cohort)
    assert scores["pred_idh"].isna().tolist() == [True, False, True, False] and scores["call_idh"][:3].isna().all()
    assert [
        word in note for word, note in zip(("under 18", "far outside", "of flair", ""), scores["note"], strict=True)
    ] == [True] * 4
    with pytest.raises(GliomaError, match="not given: t1c_f3"):
        recipes.score(models["radiomics"], NEW.drop(columns="t1c_f3"))


def test_one_patient_has_the_tables_numbers_and_the_molecular_groups(models):
    (variant,), scores = load_trained(models["fusion"]).variants.values(), recipes.score(models["fusion"], NEW)
    patient = Table(feature_table(variant.model.names, NEW[:1], NEW[:1].filter(like="_f")), warnings=objects([[]]))
    said = variant.model.explain(patient, None)
    assert {name: p[0] for name, p in said.scores.items()} == pytest.approx(
        scores.filter(like="pred_").iloc[0].to_dict()
    )
    assert variant.performance["idh"].patients == 120 and variant.bands["idh"].high >= 0.7
    groups = said.molecular_groups
    assert tuple(groups) == GROUPS and sum(groups.values()) == pytest.approx(1)
    assert groups["TERT only"] + groups["Triple-negative"] == pytest.approx(1 - scores["pred_idh"][0], abs=1e-3)


def test_a_card_that_does_not_fit_its_weights_is_refused(tmp_path):
    path = train(tmp_path, markers="idh").path / "model.json"
    card = json.loads(path.read_bytes())
    card["settings"]["features"].pop()
    path.write_text(json.dumps(card))
    with pytest.raises(GliomaError, match="damaged"):
        recipes.score(load_model(path), NEW)


def test_ridge_on_the_tcga_tables_reaches_the_known_figure(tmp_path, data):
    model = train(
        tmp_path, tcga_cohort(data), options={"features": medimage_tables(data)}, markers="idh", validation="folds"
    )
    assert model.card.training["patients"] == 218 and 0.9 < area(model) < 0.94
