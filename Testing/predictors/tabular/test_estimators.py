import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import AdaBoostClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support.learners import QUICK, as_sample, feature_cohort

from gliomakit.core.training import TrainOptions
from gliomakit.predictors.tabular import cnn_lstm
from gliomakit.predictors.tabular.arrays import ArrayModel
from gliomakit.predictors.tabular.estimators import ForestShape, Ridge, balanced, boost_trees, fit_brnn, grow_forest
from gliomakit.predictors.tabular.forest import Forest
from gliomakit.predictors.tabular.fusion import Fusion
from gliomakit.predictors.tabular.physio import LEARNERS, Physio
from gliomakit.predictors.tabular.predictor import Radiomics
from gliomakit.stats.roc import auc

KINDS = {"radiomics": Radiomics, "fusion": Fusion, "forest": Forest, "physio": Physio}
RECIPES = {name: kind.chosen(TrainOptions(settings=QUICK[name])) for name, kind in KINDS.items()}
ESTIMATORS = RECIPES | {f"physio {name}": replace(RECIPES["physio"], epochs=30).member(name, ()) for name in LEARNERS}
ALL = as_sample(feature_cohort(400, width=6))
SAMPLE, X, Y = replace(ALL, x=ALL.x[:100], y=ALL.y[:100]), ALL.x[100:], ALL.y[100:]
COLUMNS = np.arange(12)


@pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)
def test_every_estimator_keeps_the_interface(estimator):
    before = SAMPLE.x.copy()
    fit = estimator.fit(SAMPLE)
    p, known = fit.model.predict(X), ~np.isnan(fit.held_out)
    assert np.array_equal(SAMPLE.x, before)
    assert p.shape == Y.shape and ((p >= 0) & (p <= 1)).all() and auc(Y, p).value > 0.65
    assert known.sum() >= 20 and auc(SAMPLE.y[known], fit.held_out[known]).value > 0.6
    assert fit.model.predict(X[:1]) == pytest.approx(p[:1])
    assert np.array_equal(estimator.fit(SAMPLE).model.predict(X), p)

    outline, arrays = fit.model.pack("idh")
    assert all(array.dtype.kind in "if" for array in arrays.values()) and json.dumps(fit.notes, allow_nan=False)
    assert np.array_equal(ArrayModel.unpack("idh", json.loads(json.dumps(outline)), arrays).predict(X), p)
    assert np.array_equal(fit.model.predict(np.where(np.isin(COLUMNS, fit.model.used()), X, 9)), p)

    blind = estimator.fit(replace(SAMPLE, x=SAMPLE.x * 0)).model.predict(X)
    assert blind == pytest.approx(np.full(len(Y), SAMPLE.y.mean()), abs=0.01)


def test_ridge_is_scikit_learns_and_its_held_out_scores_are_those_of_leaving_one_out():
    fit = Ridge().fit(SAMPLE)
    peer = LogisticRegression(C=1 / fit.notes["penalty"], tol=1e-10)
    assert fit.model.predict(X) == pytest.approx(peer.fit(SAMPLE.x, SAMPLE.y).predict_proba(X)[:, 1], abs=1e-6)
    for row in range(5):
        peer.fit(np.delete(SAMPLE.x, row, 0), np.delete(SAMPLE.y, row))
        assert fit.held_out[row] == pytest.approx(peer.predict_proba(SAMPLE.x[[row]])[0, 1], abs=0.01)


def test_trees_predict_as_scikit_learn_does():
    x, y = SAMPLE.x[:, 2:3], SAMPLE.y
    one = grow_forest(x, y, COLUMNS[:1], ForestShape(1, leaf=3, bootstrap=False), 0)[0]
    assert one.predict(X[:, 2:3]) == pytest.approx(
        DecisionTreeRegressor(min_samples_leaf=3).fit(x, y).predict(X[:, 2:3])
    )

    ours, importance = grow_forest(SAMPLE.x, y, COLUMNS, ForestShape(100), 0)
    peer = RandomForestRegressor(max_features="sqrt", random_state=0).fit(SAMPLE.x, y)
    assert np.abs(ours.predict(X) - peer.predict(X)).mean() < 0.05
    assert importance == pytest.approx(peer.feature_importances_, abs=0.06)

    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, ccp_alpha=0.02)
    boosted = AdaBoostClassifier(tree, n_estimators=5, random_state=0).fit(SAMPLE.x, y)
    assert np.array_equal(boost_trees(SAMPLE.x, y, COLUMNS, 5, 0).predict(X) > 0.5, boosted.predict(X))


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(2, 10), st.integers(1, 5))
def test_a_small_tree_parts_the_patients_as_scikit_learns_does(seed, depth, split, leaf):
    random = np.random.default_rng(seed)
    # Columns with ties, and one that is constant. A continuous outcome leaves one best split.
    x, y = random.normal(size=(40, 4)).round(1) * [1, 1, 1, 0], random.normal(size=40)
    ours = grow_forest(x, y, COLUMNS[:4], ForestShape(1, depth, split, leaf, "all", bootstrap=False), seed)[0]
    peer = DecisionTreeRegressor(max_depth=depth, min_samples_split=split, min_samples_leaf=leaf).fit(x, y)
    assert ours.predict(x) == pytest.approx(peer.predict(x), abs=1e-6)


def test_a_forest_of_many_patients_is_scikit_learns():
    ours, importance = grow_forest(ALL.x, ALL.y, COLUMNS, ForestShape(5), 0)
    peer = RandomForestRegressor(5, max_features="sqrt", random_state=0).fit(ALL.x, ALL.y)
    assert ours.predict(X) == pytest.approx(peer.predict(X)) and importance == pytest.approx(peer.feature_importances_)


@pytest.mark.parametrize("kind", ["cnn", "lstm"])
@pytest.mark.parametrize("widths", [(1,), (7, 4), (110, 3)])
def test_a_stored_network_reads_every_feature_of_images_of_any_width(kind, widths):
    sources, random = np.repeat(["a", "b"][: len(widths)], widths), torch.Generator().manual_seed(0)
    weights = {name: w.detach().numpy() for name, w in cnn_lstm.first_weights(kind, sources, random).items()}
    model, x = (
        ArrayModel(kind, np.arange(len(sources)), weights),
        np.random.default_rng(0).normal(size=(20, len(sources))),
    )
    for feature in (0, -1):
        changed = x.copy()
        changed[:, feature] += 3
        assert not np.allclose(model.predict(changed), model.predict(x), rtol=0, atol=1e-9)


def test_brnn_follows_a_curve_and_not_the_noise():
    random, grid = np.random.default_rng(0), np.linspace(-2, 2, 50)[:, None]
    x, noise = random.uniform(-2, 2, (80, 1)), random.normal(0, 0.2, 80)
    early, late = fit_brnn(x, np.sin(2 * x[:, 0]) + noise, COLUMNS[:1], 12, 0.005, [1, 200], 0)
    errors = [np.sqrt(np.mean((net.predict(grid) - np.sin(2 * grid[:, 0])) ** 2)) for net in (early, late)]
    assert errors[1] < 0.1 < errors[0]
    # With 42 weights for 80 patients, an unregularised network would fit much of this.
    (idle,) = fit_brnn(SAMPLE.x[:80], noise, COLUMNS, 3, 0.005, [200], 0)
    assert idle.predict(X).std() < 0.25 * noise.std()


def test_smote_balances_with_points_between_the_rarer_patients():
    y = (np.arange(100) < 10) * 1.0
    made, labels = balanced(SAMPLE.x, y, COLUMNS[:2], 0)
    assert labels.sum() == 90 == len(labels) / 2
    assert SAMPLE.x[:10, 0].min() <= made[labels == 1, 0].min() <= made[labels == 1, 0].max() <= SAMPLE.x[:10, 0].max()
    assert len(np.unique(made[labels == 1, 0])) == 90
