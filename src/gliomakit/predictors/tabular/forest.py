"""The `forest` recipe: a random forest regressor, after recursive feature elimination and a randomised search.

It follows the nine-marker paper (doi 10.1038/s41598-020-68857-8). Stratified 60/40 `splits` of the training patients
choose, by squared error, how many features the elimination leaves, up to `most_features`. They then choose among
`searches` shapes of the forest, whose number of trees is drawn from the range `trees`. The regressor's output is
calibrated on the splits' test patients. `preset=paper` grows about five million trees for each marker and fold.

The paper reports metrics on the splits that also did the tuning. The report shows those beside the nested ones.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import f1_score, matthews_corrcoef, precision_score, recall_score, roc_curve

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS
from gliomakit.evaluation.wording import Section
from gliomakit.models.folder import Model
from gliomakit.predictors.tabular import reports
from gliomakit.predictors.tabular.arrays import ArrayModel
from gliomakit.predictors.tabular.estimators import (
    Fit,
    ForestShape,
    Sample,
    Splits,
    calibrated,
    grow_forest,
    shuffled_splits,
    uninformed,
)
from gliomakit.predictors.tabular.predictor import Learner, TabularPredictor
from gliomakit.stats.roc import auc

TESTED = 0.4
LISTED = 20
_ROC_POINTS = 51


@dataclass(frozen=True)
class Forest(Learner):
    EXTRACTION = "nine-marker"
    PAPER: ClassVar[dict[str, Any]] = {
        "step": 0.01,
        "step_of_all": True,
        "most_features": 100_000,
        "elimination_trees": 100,
        "searches": 100,
        "trees": (100, 10_000),
        "search_trees": 10_000,
    }

    markers: tuple[str, ...] = tuple(marker for marker in MARKERS if marker not in ("codel_1p19q", "grade4"))
    splits: int = 10
    # The share of the remaining features that each step drops, or with `step_of_all`, of those at the start.
    step: float = 0.5
    step_of_all: bool = False
    most_features: int = 100
    elimination_trees: int = 25
    searches: int = 6
    trees: tuple[int, ...] = (100, 500)
    # More trees only steady a forest, so the search may judge a shape on fewer than it will have.
    search_trees: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_shares("step")
        if len(self.trees) > 2:
            raise GliomaError("The setting trees is a number, or the fewest and the most, such as 100,500.")

    def fit(self, sample: Sample) -> Fit:
        x, y, seed = sample.x, sample.y, sample.seed
        if not len(sample.columns()):
            return uninformed(sample)
        splits = shuffled_splits(y, self.splits, TESTED, seed)
        # Each split eliminates by itself, so that its test patients have no say in its features.
        paths = [
            [
                (columns, ((forest.predict(x[tested]) - y[tested]) ** 2).mean())
                for columns, forest in self._eliminate(sample, trained, seed + n)
                if len(columns) <= self.most_features
            ]
            for n, (trained, tested) in enumerate(splits)
        ]
        best = np.mean([[error for _, error in path] for path in paths], axis=0).argmin()
        subsets = [path[best][0] for path in paths]

        tried = []
        for shape in self._shapes(seed):
            forests = self._on_splits(sample, splits, subsets, shape)
            scores = np.full((len(splits), len(y)), np.nan)
            for row, forest, (_, tested) in zip(scores, forests, splits, strict=True):
                row[tested] = forest.predict(x[tested])
            tried.append((np.nanmean((scores - y) ** 2), shape, scores))
        _, shape, scores = min(tried, key=lambda one: one[0])

        chosen = next(c for c, _ in self._eliminate(sample, np.arange(len(y)), seed) if len(c) == len(subsets[0]))
        held_out = np.ma.masked_invalid(scores).mean(axis=0).filled(np.nan)
        fit = calibrated(grow_forest(x, y, chosen, shape, seed)[0], held_out, y)
        if not sample.final:
            return fit
        importance = _importance(sample, splits, self._on_splits(sample, splits, [chosen] * len(splits), shape))
        notes = {"features": len(chosen), "shape": asdict(shape), "splits": _by_split(scores, y)}
        notes |= {"roc": _mean_roc(scores, y)}
        return replace(fit, notes=notes | {"importance": importance})

    def _eliminate(self, sample: Sample, rows: np.ndarray, seed: int) -> Iterator[tuple[np.ndarray, ArrayModel]]:
        """Ever fewer columns, down to one, each with its forest."""
        x, y, columns = sample.x[rows], sample.y[rows], sample.columns()
        first = len(columns)
        while True:
            forest, importance = grow_forest(x, y, columns, ForestShape(self.elimination_trees), seed % 2**32)
            yield columns, forest
            if len(columns) == 1:
                return
            dropped = max(math.floor(self.step * (first if self.step_of_all else len(columns))), 1)
            # Most of thousands of columns are in no tree. Their order in the table must not decide between them.
            order = np.lexsort([np.random.default_rng(seed).random(len(columns)), -importance])
            columns = np.sort(columns[order[: max(len(columns) - dropped, 1)]])

    def _shapes(self, seed: int) -> Iterator[ForestShape]:
        """Drawn from the paper's ranges."""
        random = np.random.default_rng(seed)
        for _ in range(self.searches):
            ranges = ((min(self.trees), max(self.trees)), (10, 100), (2, 10), (1, 5))
            trees, depth, split, leaf = (int(random.integers(low, high + 1)) for low, high in ranges)
            yield ForestShape(trees, depth, split, leaf, str(random.choice(["all", "sqrt"])), random.random() < 0.5)

    def _on_splits(
        self, sample: Sample, splits: Splits, subsets: list[np.ndarray], shape: ForestShape
    ) -> Iterator[ArrayModel]:
        shape = replace(shape, trees=min(shape.trees, self.search_trees))
        for (trained, _), columns in zip(splits, subsets, strict=True):
            yield grow_forest(sample.x[trained], sample.y[trained], columns, shape, sample.seed)[0]


def _importance(sample: Sample, splits: Splits, forests: Iterator[ArrayModel]) -> dict[str, list[float]]:
    """The rise in squared error when a feature is shuffled among a split's test patients: its mean and SD."""
    random, rises = np.random.default_rng(sample.seed), []
    for forest, (_, tested) in zip(forests, splits, strict=True):
        x, y, errors = sample.x[tested], sample.y[tested], []
        for column in forest.columns:
            x[:, column] = random.permutation(x[:, column])
            errors.append(((forest.predict(x) - y) ** 2).mean())
            x[:, column] = sample.x[tested, column]
        rises.append(np.array(errors) - ((forest.predict(x) - y) ** 2).mean())
    order = np.argsort(-np.mean(rises, axis=0), kind="stable")[:LISTED]
    return {str(sample.names[forest.columns[n]]): _mean_and_sd(np.array(rises)[:, n]) for n in order}


def _by_split(scores: np.ndarray, y: np.ndarray) -> dict[str, list[float]]:
    """The metrics that the paper reports. The best threshold of each split flatters all but the AUC."""
    rows = []
    for row in scores:
        truth, score = y[~np.isnan(row)], row[~np.isnan(row)]
        false, true, thresholds = roc_curve(truth, score)
        called = (score >= thresholds[1:][(true - false)[1:].argmax()]) * 1.0
        rows.append(
            {
                "auc": auc(truth, score).value,
                "sensitivity": recall_score(truth, called),
                "specificity": recall_score(truth, called, pos_label=0),
                "precision": precision_score(truth, called),
                "f1": f1_score(truth, called),
                "mcc": matthews_corrcoef(truth, called),
            }
        )
    return {name: _mean_and_sd(np.array([row[name] for row in rows])) for name in rows[0]}


def _mean_roc(scores: np.ndarray, y: np.ndarray) -> dict[str, list[float]]:
    """At evenly spaced false-positive rates, the mean and the SD of the splits' sensitivities."""
    rates, curves = np.linspace(0, 1, _ROC_POINTS), []
    for row in scores:
        false, true, _ = roc_curve(y[~np.isnan(row)], row[~np.isnan(row)])
        curves.append(np.interp(rates, false, true))
    found = {"false_positive": rates, "mean": np.mean(curves, axis=0), "sd": np.std(curves, axis=0)}
    return {name: values.round(4).tolist() for name, values in found.items()}


def _mean_and_sd(values: np.ndarray) -> list[float]:
    return [round(float(values.mean()), 5), round(float(values.std()), 5)]


class ForestPredictor(TabularPredictor):
    description = "Markers from a random forest for each, on radiomic features chosen by recursive elimination."
    learner = Forest

    @classmethod
    def report(cls, model: Model) -> Section:
        return reports.forest(model)
