"""The driver that the recipes on features share."""

import json
import subprocess
import sys
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support.learners import QUICK, feature_cohort, medimage_tables, tcga_cohort

from gliomakit.core.errors import GliomaError
from gliomakit.core.progress import silent
from gliomakit.core.training import TrainOptions
from gliomakit.genotype.groups import GROUPS
from gliomakit.learners.radiomics import Radiomics
from gliomakit.learners.splits import Split
from gliomakit.learners.tabular.opinion import opinion
from gliomakit.learners.tabular.validation import unvalidated
from gliomakit.models.folder import load_model
from gliomakit.pipeline import learning, recipes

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
    model, module = models[recipe], recipes.recipe_named(recipe)
    assert "idh" in model.card.outputs and area(model) > 0.8
    predictions = model.training_table("predictions")
    assert list(predictions["id"]) == list(COHORT["id"]) == list(model.training_table("patients")["id"])
    assert predictions["pred_idh"].notna().all() and ("baseline_idh" in predictions) == (recipe != "radiomics")
    assert ((module.score(model, NEW)["pred_idh"] > 0.5) == NEW["idh"]).mean() > 0.7
    assert all(rows and rows[0]["Marker"] == "IDH" for rows in module.tables(model).values())
    drawn = module.figures(model) if recipe != "radiomics" else {}
    assert len(drawn) == {"fusion": 2, "radiomics": 0}.get(recipe, 1)
    assert all(ElementTree.fromstring(picture).tag.endswith("svg") for _, picture in drawn.values())


@pytest.mark.parametrize("recipe", QUICK)
def test_shuffled_labels_give_chance(tmp_path, recipe):
    # So many features for so few patients that selecting or oversampling before the split would give over 0.75.
    cohort = feature_cohort(90, width=150)
    cohort["idh"] = np.random.default_rng(0).permutation(np.arange(90) < 30) * 1.0
    model = train(tmp_path, cohort, recipe, markers="idh")
    assert 0.35 < area(model) < 0.65 and model.card.outputs == ()
    assert all(rival["auc"]["value"] < 0.68 for rival in model.card.validation["comparison"]["idh"].values())
    assert set(learning.score(model, cohort)["note"]) == {"Nothing is predictable."}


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


def test_combat_rescues_features_that_a_scanner_shifts(tmp_path):
    cohort = COHORT.assign(scanner=np.resize(list("ABCDEFGH"), 120))
    shifts = np.random.default_rng(0).normal(0, 20, (8, 24))
    cohort[cohort.filter(like="_f").columns] += np.resize(shifts, (120, 24))
    plain, harmonised = (train(tmp_path / by, cohort, "forest", markers="idh", combat=by) for by in ("no", "scanner"))
    assert area(harmonised) > 0.8 and area(harmonised) > area(plain) + 0.05
    notes = learning.score(harmonised, cohort[:2].assign(scanner=["A", "new"]))["note"]
    assert notes[0] == "" and "not harmonised" in notes[1]


@pytest.mark.parametrize(
    ("columns", "settings", "method"),
    [
        ({"site": list("ABC")}, {}, "left-out sites"),
        ({"site": list("ABC"), "fold": [0, 1, 2, 3, np.nan]}, {}, "4 left-out folds"),
        ({"site": list("ABC"), "fold": [0, 1]}, {"validation": "sites"}, "left-out sites"),
        ({"site": list("ABC")}, {"validation": "folds"}, "3 left-out folds"),
    ],
)
def test_the_split_follows_the_cohort(tmp_path, columns, settings, method):
    cohort = COHORT.assign(**{name: np.resize(values, 120) for name, values in columns.items()})
    validation = train(tmp_path, cohort, markers="idh", **settings).card.validation
    assert (validation["method"], validation["markers"]["idh"]["pooled"]["patients"]) == (method, 120)


def test_a_marker_is_not_judged_on_the_folds_that_happen_to_lack_it(tmp_path):
    cohort = COHORT.assign(fold=COHORT.index % 4, mgmt=COHORT.index.isin([0, 4, 8, 12, 1, 5, 9, 2, 3]) * 1.0)
    validation = train(tmp_path, cohort, markers="idh,mgmt").card.validation
    assert list(validation["markers"]) == ["idh"] and "cannot be validated" in validation["not_predictable"]["mgmt"]


def test_patients_whom_no_fit_could_score_are_counted():
    # Among IDH-mutant tumours, every intact one but five lies in fold 0.
    rows = np.arange(90)
    labels = {"idh": (rows < 70) * 1.0, "codel_1p19q": ((rows >= 30) & (rows < 70)) * 1.0}
    groups = np.where(rows < 25, 0, 1 + rows % 3)
    reasons, (warning,) = unvalidated(labels, ["codel_1p19q"], Split(groups, "4 left-out folds"))
    assert not reasons and "1p/19q leave out 25 patients: 1 of the 4 left-out folds" in warning


def test_a_held_out_fold_gives_the_figures_and_is_not_trained_on(tmp_path):
    model = train(tmp_path, COHORT.assign(fold=np.arange(120) % 4), options={"holdout_fold": 0}, markers="idh")
    assert set(model.training_table("predictions")["id"]) == set(COHORT["id"][::4])
    assert set(model.training_table("patients")["id"]) == set(COHORT["id"]) - set(COHORT["id"][::4])


def test_codeletion_is_fitted_among_mutant_tumours(tmp_path):
    seen = {}

    @dataclass(frozen=True)
    class Spy(Radiomics):
        def fit(self, sample):
            seen[sample.marker] = len(sample.y)
            return super().fit(sample)

    model = learning.train(Spy, COHORT, tmp_path / "m", TrainOptions(settings={"markers": "codel_1p19q"}), silent)
    assert seen == {"idh": 120, "codel_1p19q": COHORT["idh"].sum()}
    scores = learning.score(model, NEW)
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
        (COHORT[:25], {}, "needs 30 patients"),
        (COHORT[["id", "idh"]], {}, "no features to learn from"),
        (COHORT, {"validation": "sites"}, "needs a site column"),
        (COHORT, {"combat": "scanner"}, "needs a scanner column"),
        (COHORT.assign(idh=(COHORT.index < 8) * 1.0), {"markers": "idh"}, "cannot be validated: 3 of the 3 left-out"),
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
    scores = learning.score(models["radiomics"], cohort)
    assert scores["pred_idh"].isna().tolist() == [True, False, True, False] and scores["call_idh"][:3].isna().all()
    assert [
        word in note for word, note in zip(("under 18", "far outside", "of flair", ""), scores["note"], strict=True)
    ] == [True] * 4
    with pytest.raises(GliomaError, match="not given: t1c_f3"):
        learning.score(models["radiomics"], NEW.drop(columns="t1c_f3"))


def test_an_opinion_has_the_tables_numbers_and_the_molecular_groups(models):
    model, row = models["fusion"], NEW.iloc[0]
    said, scores = opinion(model, row.filter(like="_f").to_dict(), row["age"], groups=True), learning.score(model, NEW)
    p = {marker: result.probability for marker, result in said.markers.items()}
    assert p == pytest.approx({marker: scores[f"pred_{marker}"][0] for marker in ("idh", "codel_1p19q", "tert")})
    assert said.markers["idh"].performance.patients == 120 and said.markers["idh"].threshold >= 0.7
    assert tuple(said.groups) == GROUPS and sum(said.groups.values()) == pytest.approx(1)
    assert said.groups["TERT only"] + said.groups["Triple-negative"] == pytest.approx(1 - p["idh"], abs=1e-3)


def test_prediction_needs_numpy_alone(models):
    script = (
        "import sys; from gliomakit.models.folder import load_model;"
        "from gliomakit.learners.tabular.opinion import opinion;"
        "[opinion(load_model(path), {'t1c_f0': 1, 'flair_f0': 1}, 50, True) for path in sys.argv[1:]];"
        "print({'pandas', 'sklearn', 'scipy', 'torch'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *(m.path for m in models.values())], capture_output=True, text=True
    )
    assert (done.stdout.strip(), done.stderr) == ("set()", "")


def test_a_card_that_does_not_fit_its_weights_is_refused(tmp_path):
    path = train(tmp_path, markers="idh").path / "model.json"
    card = json.loads(path.read_bytes())
    card["settings"]["features"].pop()
    path.write_text(json.dumps(card))
    with pytest.raises(GliomaError, match="damaged"):
        learning.score(load_model(path), NEW)


def test_ridge_on_the_tcga_tables_reaches_the_known_figure(tmp_path, data):
    model = train(tmp_path, tcga_cohort(data), options={"features": medimage_tables(data)}, markers="idh")
    assert model.card.training["patients"] == 218 and 0.9 < area(model) < 0.94
