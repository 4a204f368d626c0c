"""Forests and AdaBoost from scikit-learn's trees, kept as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from gliomakit.learners.estimators.fitted import Fitted, constant


@dataclass(frozen=True)
class ForestShape:
    trees: int = 100
    depth: int = 100
    split: int = 2
    leaf: int = 1
    # Considered at each split: "sqrt", "log2" or "all".
    features: str = "sqrt"
    bootstrap: bool = True


def grow_forest(
    x: np.ndarray, y: np.ndarray, columns: np.ndarray, shape: ForestShape, seed: int
) -> tuple[Fitted, np.ndarray]:
    """A random forest regressor, and each column's share of the decrease in impurity.

    On a few hundred patients, `RandomForestRegressor` spends longer on copying and checking a tree than on growing it.
    """
    values, random = np.asfortranarray(x[:, columns], np.float32), np.random.RandomState(seed)
    grower = DecisionTreeRegressor(
        max_depth=shape.depth,
        min_samples_split=shape.split,
        min_samples_leaf=shape.leaf,
        max_features=None if shape.features == "all" else shape.features,
        random_state=random,
    )
    trees = []
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for _ in range(shape.trees):
            drawn = np.bincount(random.randint(len(y), size=len(y)), minlength=len(y)) if shape.bootstrap else None
            trees.append(grower.fit(values, y, drawn, check_input=False).tree_)
    importance = np.mean([tree.compute_feature_importances() for tree in trees], axis=0)
    return _as_arrays(trees, [tree.value[:, 0, 0] for tree in trees], np.ones(len(trees)), columns), importance


def boost_trees(x: np.ndarray, y: np.ndarray, columns: np.ndarray, rounds: int, seed: int) -> Fitted:
    """AdaBoost.M1 over pruned entropy trees. The output is the share of the weighted vote."""
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, ccp_alpha=0.02)
    try:
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            boosted = AdaBoostClassifier(tree, n_estimators=rounds, random_state=seed).fit(x[:, columns], y)
    except ValueError:  # The first tree is no better than chance.
        return constant(y.mean())
    trees = [one.tree_ for one in boosted.estimators_]
    votes = [one.value[:, 0].argmax(axis=1) for one in trees]
    return _as_arrays(trees, votes, boosted.estimator_weights_[: len(trees)], columns)


def _as_arrays(trees: Sequence[Any], values: Sequence[np.ndarray], say: np.ndarray, columns: np.ndarray) -> Fitted:
    def joined(part: str) -> np.ndarray:
        return np.concatenate([getattr(tree, part) for tree in trees])

    sizes = [tree.node_count for tree in trees]
    roots, leaf = np.cumsum([0, *sizes[:-1]]), joined("children_left") < 0
    arrays = {
        side: np.where(leaf, np.arange(len(leaf)), joined(f"children_{side}") + np.repeat(roots, sizes)).astype("i4")
        for side in ("left", "right")
    }
    arrays |= {
        "roots": roots,
        "depth": np.array([max(tree.max_depth for tree in trees)]),
        "feature": np.where(leaf, 0, joined("feature")).astype("i4"),
        "threshold": joined("threshold"),
        "value": np.concatenate(values).astype(np.float32),
        "share": say / say.sum(),
    }
    return Fitted("trees", columns, arrays)
