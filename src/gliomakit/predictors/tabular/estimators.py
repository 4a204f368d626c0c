"""The estimators that the recipes are built from, what each is given, and what it returns."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import sklearn
from imblearn.over_sampling import SMOTE
from scipy.special import expit
from sklearn.ensemble import AdaBoostClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from gliomakit.predictors.splits import stratified_folds
from gliomakit.predictors.tabular import small_forest
from gliomakit.predictors.tabular.arrays import ArrayModel, constant, regression
from gliomakit.predictors.tabular.model import CLINICAL
from gliomakit.stats.logistic import fit_logistic, ridge_logistic

PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0, 10_000.0)
# The penalty leaves next to nothing of later components, and each costs time.
MOST_COMPONENTS = 300
_LARGEST_MU = 1e10
_SETTLED = 1e-4
_TINY = 1e-9
_CLASSES = 2
NEIGHBOURS = 5
# Up to here, our own trees grow at least twice as fast as scikit-learn's.
_FEW_PATIENTS = 250
# Ours first sorts every column, which few trees do not repay in a wide table.
_COLUMNS_A_TREE = 40
Splits = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Sample:
    """Training patients. `x` is standardised and has no gaps, and `y` is 0 or 1.

    For each column, `sources` is the image that it came from, and `variance` its variance before standardising.
    """

    x: np.ndarray
    y: np.ndarray
    names: np.ndarray
    sources: np.ndarray
    variance: np.ndarray
    # Each patient's scanner and site, with "" for unknown.
    batches: Mapping[str, np.ndarray] = field(default_factory=dict)
    marker: str = "idh"
    seed: int = 0
    # The fit that is kept may spend time on explaining itself.
    final: bool = False

    def columns(self, *sources: str) -> np.ndarray:
        """Those of `sources`, or of any source, that vary among these patients."""
        varies = np.ptp(self.x, axis=0) > 0
        return np.flatnonzero(varies & np.isin(self.sources, sources) if sources else varies)

    @property
    def images(self) -> list[str]:
        return [source for source in dict.fromkeys(self.sources.tolist()) if source != CLINICAL]


@dataclass(frozen=True, eq=False)
class Fit:
    """`held_out` is each training patient's score by a fit without them, or NaN. Thresholds come from it.

    `comparators` are validated beside the model and are not kept. `notes` are plain JSON for the card.
    """

    model: ArrayModel
    held_out: np.ndarray
    comparators: Mapping[str, ArrayModel] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)


class Estimator(Protocol):
    def fit(self, sample: Sample) -> Fit:
        """The same sample always gives the same model, whose output is a probability."""


def uninformed(sample: Sample) -> Fit:
    """For a sample in which nothing can be used."""
    return Fit(constant(sample.y.mean()), np.full(len(sample.y), sample.y.mean()))


def inner_folds(y: np.ndarray, folds: int, seed: int) -> Splits:
    """Training and test rows. There are fewer folds where a class could not fill them."""
    fold = stratified_folds(y, int(np.clip(min(y.sum(), len(y) - y.sum()), 2, folds)), seed)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def shuffled_splits(y: np.ndarray, count: int, tested: float, seed: int) -> Splits:
    return list(StratifiedShuffleSplit(count, test_size=tested, random_state=seed).split(y, y))


def calibrated(model: ArrayModel, held_out: np.ndarray, y: np.ndarray) -> Fit:
    """Platt scaling on held-out scores, which also undoes oversampling. It never reverses the model."""
    known = ~np.isnan(held_out)
    centre, scale = held_out[known].mean(), max(held_out[known].std(), 0.05)
    intercept, slope = ridge_logistic((held_out[known, None] - centre) / scale, y[known], 0.5).coefficients
    # A sliver of slope keeps the model's ranking, so that its validated AUC is its own.
    slope = max(slope, 0.01) / scale
    line = np.array([intercept - slope * centre, slope])
    probability = np.where(known, expit(line[0] + slope * np.nan_to_num(held_out)), np.nan)
    return Fit(regression("logistic", line, parts=[model]), probability)


@dataclass(frozen=True)
class Ridge:
    """Ridge logistic regression on the columns of `sources`, or on all. Approximate leave-one-out sets the penalty."""

    sources: tuple[str, ...] = ()

    def fit(self, sample: Sample) -> Fit:
        if not len(columns := sample.columns(*self.sources)):
            return uninformed(sample)
        x, y = sample.x[:, columns], sample.y
        # A rotation changes neither the fit nor the penalty, and leaves no more columns than patients.
        axes = np.linalg.svd(x, full_matrices=False)[2][:MOST_COMPONENTS].T
        design, tried = np.c_[np.ones(len(y)), x @ axes], []
        for penalty in reversed(PENALTIES):
            fit = fit_logistic(design, y, np.r_[0, np.full(axes.shape[1], penalty)])
            linear, leverage = design @ fit.coefficients, np.einsum("ij,ij->i", design @ fit.covariance, design)
            p = expit(linear)
            # One Newton step towards the fit without each patient.
            without = linear - leverage * (y - p) / (1 - leverage * p * (1 - p))
            tried.append((np.logaddexp(0, without).sum() - y @ without, penalty, fit.coefficients, without))
            # Once the loss has risen twice in a row, weaker penalties only overfit more.
            if len(tried) > 2 and tried[-1][0] > tried[-2][0] > tried[-3][0]:
                break
        _, penalty, beta, without = min(tried, key=lambda one: one[0])
        model = regression("logistic", np.r_[beta[0], axes @ beta[1:]], columns)
        return Fit(model, expit(without), notes={"penalty": penalty})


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
) -> tuple[ArrayModel, np.ndarray]:
    """A random forest regressor, and each column's share of the decrease in impurity.

    It is scikit-learn's, except for a small table.
    """
    values, width = np.asfortranarray(x[:, columns], np.float32), len(columns)
    tried = max(int({"all": width, "sqrt": np.sqrt(width), "log2": np.log2(width)}[shape.features]), 1)
    if len(y) <= _FEW_PATIENTS and width <= _COLUMNS_A_TREE * shape.trees:
        limits = shape.depth, shape.split, shape.leaf
        arrays, importance = small_forest.grow(values, y, shape.trees, limits, tried, shape.bootstrap, seed)
        return ArrayModel("trees", columns, arrays), importance
    rules = {"max_depth": shape.depth, "min_samples_split": shape.split, "min_samples_leaf": shape.leaf}
    forest = RandomForestRegressor(
        shape.trees, max_features=tried, bootstrap=shape.bootstrap, n_jobs=-1, random_state=seed, **rules
    )
    # Its threads each replace the warning filters, and can leave them empty.
    with warnings.catch_warnings():
        trees = [one.tree_ for one in forest.fit(values, y).estimators_]
    importance = np.mean([tree.compute_feature_importances() for tree in trees], axis=0)
    return _as_arrays(trees, [tree.value[:, 0, 0] for tree in trees], np.ones(len(trees)), columns), importance


def boost_trees(x: np.ndarray, y: np.ndarray, columns: np.ndarray, rounds: int, seed: int) -> ArrayModel:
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


def _as_arrays(trees: Sequence[Any], values: Sequence[np.ndarray], say: np.ndarray, columns: np.ndarray) -> ArrayModel:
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
    return ArrayModel("trees", columns, arrays)


def fit_brnn(
    x: np.ndarray, y: np.ndarray, columns: np.ndarray, neurons: int, mu: float, epochs: Sequence[int], seed: int
) -> list[ArrayModel]:
    """A Bayesian-regularised network of one tanh layer, after each number of `epochs`.

    Levenberg-Marquardt minimises beta * squared errors + alpha * squared weights, with MacKay's evidence updates.
    Each epoch sets alpha and beta from gamma, the number of weights that the data determine. `mu` damps the first step.
    """
    inputs, target = np.c_[np.ones(len(x)), x[:, columns]], y - y.mean()
    count, width = inputs.shape
    # The hidden units' weights, a unit at a time with its bias first, and then the output's.
    theta = np.random.default_rng(seed).normal(size=neurons * (width + 1)) * 0.5
    theta[:-neurons] /= np.sqrt(width)
    identity = np.eye(len(theta))

    def run(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = np.tanh(inputs @ weights[:-neurons].reshape(neurons, width).T)
        return hidden, target - hidden @ weights[-neurons:]

    (hidden, error), alpha, beta, path = run(theta), 1.0, 1.0, [theta]
    for epoch in range(max(epochs)):
        slopes = (1 - hidden**2) * theta[-neurons:]
        jacobian = np.hstack([(slopes[:, :, None] * inputs[:, None, :]).reshape(count, -1), hidden])
        curvature, errors, size = jacobian.T @ jacobian, error @ error, theta @ theta
        # The random start says nothing about the noise.
        if epoch:
            gamma = len(theta) - alpha * np.trace(np.linalg.inv(beta * curvature + alpha * identity))
            alpha, beta = max(gamma, _TINY) / (2 * size + _TINY), max(count - gamma, 1) / (2 * max(errors, 1e-3))
        gradient, cost = beta * (error @ jacobian) - alpha * theta, beta * errors + alpha * size
        while mu < _LARGEST_MU:
            trial = theta + np.linalg.solve(beta * curvature + (alpha + mu) * identity, gradient)
            hidden, error = run(trial)
            if (gain := cost - beta * (error @ error) - alpha * (trial @ trial)) > 0:
                break
            mu *= 10
        else:
            break
        theta, mu = trial, mu / 10
        path.append(theta)
        if epoch and gain < _SETTLED * cost:
            break

    def network(weights: np.ndarray) -> ArrayModel:
        first = weights[:-neurons].reshape(neurons, width).T
        arrays = {"hidden_bias": first[0], "hidden_weight": first[1:], "weight": weights[-neurons:]}
        return ArrayModel("brnn", columns, arrays | {"bias": np.array([y.mean()])})

    return [network(path[min(stop, len(path) - 1)]) for stop in epochs]


def fit_mlp(x: np.ndarray, y: np.ndarray, columns: np.ndarray, steps: int, seed: int) -> ArrayModel:
    """The physiology paper's perceptron: one hidden layer of sigmoid units, one for each feature and class."""
    network = MLPClassifier(
        (len(columns) + _CLASSES,), "logistic", solver="lbfgs", alpha=0.1, max_iter=steps, random_state=seed
    )
    with warnings.catch_warnings():
        # The number of steps is a setting, and part of what keeps the network from overfitting.
        warnings.simplefilter("ignore", ConvergenceWarning)
        network.fit(x[:, columns], y)
    (hidden, output), (hidden_bias, bias) = network.coefs_, network.intercepts_
    arrays = {"hidden_weight": hidden, "hidden_bias": hidden_bias, "weight": output[:, 0], "bias": bias}
    return ArrayModel("mlp", columns, arrays)


def balanced(x: np.ndarray, y: np.ndarray, columns: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """SMOTE: equal classes, in random order. A made-up patient must never be tested, nor be made from one who is.

    Neighbours are found on `columns`, and the other columns are left zero.
    """
    values, labels = x[:, columns], y
    if (rarer := int(min(y.sum(), len(y) - y.sum()))) > 1:
        values, labels = SMOTE(k_neighbors=min(NEIGHBOURS, rarer - 1), random_state=seed).fit_resample(values, y)
    order, wide = np.random.default_rng(seed).permutation(len(labels)), np.zeros((len(labels), x.shape[1]))
    wide[:, columns] = values[order]
    return wide, labels[order]
