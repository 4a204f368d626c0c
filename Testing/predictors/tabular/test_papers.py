"""What is particular to each paper."""

from dataclasses import replace

import numpy as np
import pytest
from support.learners import QUICK, as_sample, feature_cohort

from gliomakit.core.errors import GliomaError
from gliomakit.core.training import TrainOptions
from gliomakit.predictors.tabular.arrays import constant
from gliomakit.predictors.tabular.estimators import Fit
from gliomakit.predictors.tabular.forest import Forest
from gliomakit.predictors.tabular.fusion import Fusion
from gliomakit.predictors.tabular.physio import Physio
from gliomakit.predictors.tabular.reports import class_weighted
from gliomakit.predictors.tabular.selection import best_first


def chosen(kind, **settings):
    return kind.chosen(TrainOptions(settings=QUICK[kind.__name__.lower()] | settings))


def test_each_of_fusions_five_steps_removes_its_feature():
    cohort = feature_cohort(200, ["t1c"], 4).drop(columns=["t1c_f2", "t1c_f3"])
    random, scanner = np.random.default_rng(1), np.resize(["GE", "Philips"], 200)
    cohort["t1c_f10"] = 5 * cohort["idh"] + 9 * (scanner == "GE") + random.normal(size=200)
    cohort["t1c_f11"] = (cohort["idh"] + random.normal(size=200)) / 10
    cohort["t1c_f12"] = cohort.groupby("idh").cumcount() % 7
    cohort["t1c_f13"] = cohort["t1c_f0"] + random.normal(size=200)
    sample = as_sample(cohort, batches={"scanner": scanner})
    notes = chosen(Fusion).signature(sample, "t1c").notes
    assert list(notes["kept"].values()) == [6, 5, 4, 3, 2, 2]
    assert "t1c_f1" in notes["features"]
    # The paper's threshold for TERT is a thousandth.
    assert chosen(Fusion).signature(replace(sample, marker="tert"), "t1c").notes["kept"]["variance"] == 5


def test_fusion_leaves_out_a_sequence_of_noise_and_adds_clinical_inputs_when_asked():
    cohort = feature_cohort(200)
    cohort[cohort.filter(like="flair").columns] = np.random.default_rng(1).normal(0, 3, (200, 12))
    cohort["clinical_f0"] = cohort["age"] - 15 * cohort["idh"]
    sample = as_sample(cohort)
    image, both = (chosen(Fusion, model=model).fit(sample) for model in ("image", "combined"))
    assert set(sample.sources[image.model.used()]) == {"t1c"}
    assert set(sample.sources[both.model.used()]) == {"t1c", "clinical"}
    assert list(image.notes["coefficients"]["clinical"]) == ["intercept", "clinical_f0"]


def test_only_the_papers_fusion_lets_a_signature_count_against_its_marker(monkeypatch):
    # The second signature is the first one's noise, which a negative coefficient takes out.
    sample, noise = as_sample(feature_cohort(200)), np.random.default_rng(0).normal(size=200)
    held_out = {"t1c": sample.y + noise, "flair": noise + np.random.default_rng(1).normal(0, 0.5, 200)}
    monkeypatch.setattr(Fusion, "signature", lambda self, sample, image: Fit(constant(0.5), held_out[image]))
    ours, paper = (chosen(Fusion, preset=p).fit(sample).notes["coefficients"]["image"] for p in ("default", "paper"))
    assert "flair" not in ours and paper["flair"] < 0 < paper["t1c"]


def test_forest_eliminates_noise_and_ranks_what_matters():
    fit = chosen(Forest, splits=4, step=0.5, elimination_trees=15).fit(
        as_sample(feature_cohort(150, width=20), final=True)
    )
    assert fit.notes["features"] < 40
    assert {name[-3:] for name in list(fit.notes["importance"])[:2]} <= {"_f0", "_f1", "_f2"}
    assert fit.notes["splits"]["auc"][0] > 0.85
    curve = fit.notes["roc"]
    assert np.trapezoid(curve["mean"], curve["false_positive"]) == pytest.approx(
        fit.notes["splits"]["auc"][0], abs=0.01
    )
    assert (curve["mean"][-1], curve["sd"][-1]) == (1, 0) and max(curve["sd"]) > 0


def test_the_papers_presets_have_the_papers_sizes_and_can_be_changed():
    forest = Forest.chosen(TrainOptions(settings={"preset": "paper", "searches": "3"}))
    assert (forest.step, forest.trees, forest.splits, forest.searches, len(forest.markers)) == (
        0.01,
        (100, 10_000),
        10,
        3,
        9,
    )
    small = replace(forest, trees=(3,), elimination_trees=2, splits=1, step=0.2)
    assert len(small.fit(as_sample(feature_cohort(60, width=5))).model.used()) in (10, 8, 6, 4, 2, 1)
    physio = Physio.chosen(TrainOptions(settings={"preset": "paper"}))
    assert (physio.epochs, physio.lstm_batch, physio.inner_folds) == (300, 28, 10)


def test_physio_keeps_every_feature_that_one_ranking_chose(monkeypatch):
    subsets = []
    monkeypatch.setattr(
        "gliomakit.predictors.tabular.physio.best_first",
        lambda *given: subsets.append(best_first(*given)) or subsets[-1],
    )
    fit = chosen(Physio, learners="forest", rankings=3, candidates=6).fit(as_sample(feature_cohort(80)))
    assert len(subsets) == 3 and len(set(subsets)) > 1
    assert set(fit.model.used()) == set().union(*subsets)


@pytest.mark.parametrize(
    ("images", "settings", "groups"),
    [
        ("t1 t1c t2", {}, {"all": "t1 t1c t2"}),
        ("t1 t1c adc oef cmro2", {}, {"clinical": "t1c adc", "oxygen": "oef cmro2"}),
        ("oef mvd", {}, {"oxygen": "oef", "vessels": "mvd", "oxygen+vessels": "oef mvd"}),
        ("t2 oef mvd", {"groups": "t2+oxygen,mvd"}, {"t2+oxygen": "t2 oef", "mvd": "mvd"}),
    ],
)
def test_physio_groups_the_maps(images, settings, groups):
    found = chosen(Physio, **settings).grouped(images.split())
    assert {name: " ".join(members) for name, members in found.items()} == groups


def test_class_weighted_measures_are_the_physiology_papers():
    # Its best result: 12 wildtype and 4 mutant tumours, with two wildtype ones called mutant.
    found = class_weighted(np.arange(16) < 4, np.arange(16) < 6)
    assert (found["accuracy"], round(found["ppv"], 3), found["errors"]) == (0.875, 0.917, 2)


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        (Fusion, {"inner_folds": "1"}, "from 2"),
        (Fusion, {"neurons": ""}, "empty"),
        (Fusion, {"variance": "nan"}, "from 0"),
        (Fusion, {"combat": "collection"}, "Choose from: no, scanner, site"),
        (Fusion, {"clinical": "grade"}, "Unknown clinical variable"),
        (Forest, {"step": "1"}, "between 0 and 1"),
        (Forest, {"preset": "huge"}, "default, paper"),
        (Physio, {"learners": "svm"}, "Unknown learner"),
    ],
)
def test_bad_settings_are_refused(kind, settings, message):
    with pytest.raises(GliomaError, match=message):
        chosen(kind, **settings)
