"""The `physio` recipe: five learners on each group of maps. The model is their average.

It follows the physiology paper. Each of `learners` is fitted on each of `groups`. The default groups are those of
`core.maps.PAPER_SETS` and `oxygen+vessels`. `--set groups=oxygen,adc+cbv` makes others.

- `mlp` has one layer of sigmoid units, two more than the features, and takes up to `mlp_steps`.
- `adaboost` takes ten rounds of pruned entropy trees, in place of Weka's J48.
- `forest` has `trees` trees, or `search_trees` during the search.
- `cnn` has three convolutions with max pooling, and two dense layers.
- `lstm` has a layer for each map, with hard-sigmoid gates and recurrent dropout, and two dense layers.

The first three take selected features. ReliefF keeps the top `relief_share`, of which the best `candidates` that are no
near copies of each other go on. A best-first search then finds the subset on which that learner is most accurate in
`inner_folds`, and stops after `patience` rounds without a gain. The features of `rankings` such searches are pooled.
The two networks take all features. Their widths are ours, since the paper's main text does not give them. SMOTE
balances the classes, always after a split.

The report compares every pair of learner and group. As in the paper, each class takes its turn as the positive one and
counts by its size, so sensitivity equals accuracy. To keep one pair, train again with it alone, and test it on new
patients, because the best of twenty metrics is optimistic.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.maps import PAPER_SETS
from gliomakit.core.names import SEQUENCES
from gliomakit.evaluation.wording import Section
from gliomakit.models.folder import Model
from gliomakit.predictors.tabular import reports
from gliomakit.predictors.tabular.arrays import ArrayModel, regression
from gliomakit.predictors.tabular.cnn_lstm import first_weights, logits
from gliomakit.predictors.tabular.estimators import (
    Estimator,
    Fit,
    ForestShape,
    Sample,
    balanced,
    boost_trees,
    calibrated,
    fit_mlp,
    grow_forest,
    inner_folds,
    shuffled_splits,
    uninformed,
)
from gliomakit.predictors.tabular.model import CLINICAL
from gliomakit.predictors.tabular.predictor import Learner, TabularPredictor
from gliomakit.predictors.tabular.selection import Subset, best_first, relief, uncorrelated

LEARNERS = {"adaboost": "AdaBoost", "mlp": "MLP", "forest": "Random forest", "cnn": "1D-CNN", "lstm": "LSTM"}
BOOSTING_ROUNDS = 10
# A subset must be this much more accurate to count as better.
MARGIN = 0.01
TWINS = 0.9
DROPOUT = 0.2
VALIDATED = 0.2
# The paper's, for its batch of 28. A larger batch takes fewer steps, and so longer ones.
RATE = 0.001


@dataclass(frozen=True)
class Physio(Learner):
    EXTRACTION = "physiology"
    BY_IMAGE = True
    PAPER: ClassVar[dict[str, Any]] = {
        "candidates": 100_000,
        "rankings": 10,
        "inner_folds": 10,
        "patience": 5,
        "search_trees": 100,
        "mlp_steps": 500,
        "epochs": 300,
        "lstm_batch": 28,
    }

    markers: tuple[str, ...] = ("idh",)
    learners: tuple[str, ...] = tuple(LEARNERS)
    # Each is images or the names of `PAPER_SETS`, joined by +.
    groups: tuple[str, ...] = ()
    relief_share: float = 0.25
    candidates: int = 10
    rankings: int = 1
    inner_folds: int = 3
    patience: int = 1
    trees: int = 100
    search_trees: int = 15
    mlp_steps: int = 30
    epochs: int = 15
    cnn_batch: int = 28
    # A step of the LSTM takes about as long for any batch.
    lstm_batch: int = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_shares("relief_share")
        for learner in self.learners:
            require_choice("learner", learner, LEARNERS)

    def wanted(self, images: Sequence[str]) -> list[str]:
        return [image for image in images if any(image in group for group in self.grouped(images).values())]

    def grouped(self, images: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """The groups asked for, or the paper's, cut down to `images`. Without any of its maps, all are one group."""
        maps = {image for group in PAPER_SETS.values() for image in group} - set(SEQUENCES)
        if not self.groups and (self.images or not maps & set(images)):
            return {"all": tuple(images)}
        found: dict[str, tuple[str, ...]] = {}
        for name in self.groups or (*PAPER_SETS, "oxygen+vessels"):
            parts = [require_choice("group or image", part.strip(), [*PAPER_SETS, *images]) for part in name.split("+")]
            members = tuple(image for image in images if any(image in PAPER_SETS.get(part, (part,)) for part in parts))
            if self.groups and not members:
                raise GliomaError(f"The cohort has no image of the group {name}. It has: {', '.join(images)}.")
            if members and members not in found.values():
                found[name] = members
        return found

    def member(self, learner: str, sources: tuple[str, ...]) -> Estimator:
        if learner in ("cnn", "lstm"):
            return Network(learner, sources, self.epochs, self.cnn_batch if learner == "cnn" else self.lstm_batch)
        return Wrapped(learner, sources, self)

    def fit(self, sample: Sample) -> Fit:
        fits = {
            f"{group}: {LEARNERS[learner]}": self.member(learner, (*images, CLINICAL)).fit(sample)
            for group, images in self.grouped(sample.images).items()
            for learner in self.learners
        }
        # Keeping the best of twenty would take a further level of folds to validate. Their average takes none.
        average = regression("linear", np.r_[0, np.ones(len(fits)) / len(fits)], parts=(f.model for f in fits.values()))
        held_out = np.ma.masked_invalid([fit.held_out for fit in fits.values()]).mean(axis=0).filled(np.nan)
        # As in the paper, each learner is judged by its own vote, before calibration.
        comparators = {name: (fit.model.parts or (fit.model,))[0] for name, fit in fits.items()}
        notes = {"selected": {name: fit.notes["features"] for name, fit in fits.items() if fit.notes}}
        return replace(calibrated(average, held_out, sample.y), comparators=comparators, notes=notes)


@dataclass(frozen=True)
class Wrapped:
    """`adaboost`, `mlp` or `forest`, on the features that ReliefF and then a search with that learner choose."""

    kind: str
    sources: tuple[str, ...]
    settings: Physio

    def fit(self, sample: Sample) -> Fit:
        x, y, seed, s = sample.x, sample.y, sample.seed, self.settings
        if not len(columns := sample.columns(*self.sources)):
            return uninformed(sample)
        ranked = columns[np.argsort(-relief(x[:, columns], y), kind="stable")]
        candidates = ranked[: math.ceil(s.relief_share * len(ranked))]
        if len(candidates) > s.candidates:
            # The first few of a ranking are often one feature under several names.
            candidates = candidates[uncorrelated(x[:, candidates], TWINS)[: s.candidates]]
        parts = [rows for rows, _ in inner_folds(y, s.rankings, seed)] if s.rankings > 1 else [np.arange(len(y))]
        chosen = np.unique(np.concatenate([self._search(x[rows], y[rows], candidates, seed) for rows in parts]))

        held_out = np.empty(len(y))
        # Other folds than the search's, whose luck it has used up.
        for trained, tested in inner_folds(y, s.inner_folds, seed + 1):
            model = self._learn(*balanced(x[trained], y[trained], chosen, seed), chosen, s.trees, seed)
            held_out[tested] = model.predict(x[tested])
        model = self._learn(*balanced(x, y, chosen, seed), chosen, s.trees, seed)
        return replace(calibrated(model, held_out, y), notes={"features": sample.names[chosen].tolist()})

    def _search(self, x: np.ndarray, y: np.ndarray, candidates: np.ndarray, seed: int) -> Subset:
        folds = [
            (*balanced(x[trained], y[trained], candidates, seed), tested)
            for trained, tested in inner_folds(y, self.settings.inner_folds, seed)
        ]

        def merit(subset: Subset) -> float:
            scores = np.empty(len(y))
            for made, labels, tested in folds:
                model = self._learn(made, labels, np.array(subset), self.settings.search_trees, seed)
                scores[tested] = model.predict(x[tested])
            # Accuracy moves in whole patients, so the squared error breaks its many ties.
            return float(((scores >= 0.5) == y).mean() - 1e-6 * ((scores - y) ** 2).mean())

        return best_first(candidates.tolist(), merit, self.settings.patience, MARGIN)

    def _learn(self, x: np.ndarray, y: np.ndarray, columns: np.ndarray, trees: int, seed: int) -> ArrayModel:
        if self.kind == "mlp":
            return fit_mlp(x, y, columns, self.settings.mlp_steps, seed)
        if self.kind == "adaboost":
            return boost_trees(x, y, columns, BOOSTING_ROUNDS, seed)
        return grow_forest(x, y, columns, ForestShape(trees, features="log2"), seed)[0]


@dataclass(frozen=True)
class Network:
    """`kind` is `cnn` or `lstm`, on every feature of `images`. The epoch that did best on a held-out fifth is kept."""

    kind: str
    images: tuple[str, ...] = ()
    epochs: int = 15
    batch: int = 28

    def fit(self, sample: Sample) -> Fit:
        if not len(columns := sample.columns(*self.images)):
            return uninformed(sample)
        ((trained, tested),) = shuffled_splits(sample.y, 1, VALIDATED, sample.seed)
        made, labels = balanced(sample.x[trained], sample.y[trained], columns, sample.seed)
        x, y, check, truth = (
            torch.tensor(a, dtype=torch.float32)
            for a in (made[:, columns], labels, sample.x[tested][:, columns], sample.y[tested])
        )
        random = torch.Generator().manual_seed(sample.seed)
        weights = first_weights(self.kind, sample.sources[columns], random)
        optimiser = torch.optim.Adam([w for w in weights.values() if w.requires_grad], RATE * min(self.batch, 128) / 28)

        def drop(values: torch.Tensor) -> torch.Tensor:
            return values * (torch.rand(values.shape, generator=random) >= DROPOUT) / (1 - DROPOUT)

        lowest, kept = math.inf, {}
        for _ in range(self.epochs):
            for rows in torch.randperm(len(y), generator=random).split(self.batch):
                optimiser.zero_grad()
                cross_entropy(logits(self.kind, weights, x[rows], drop), y[rows]).backward()
                optimiser.step()
            with torch.no_grad():
                loss = float(cross_entropy(logits(self.kind, weights, check), truth))
            if loss < lowest:
                lowest, kept = loss, {name: w.detach().numpy().copy() for name, w in weights.items()}
        model, held_out = ArrayModel(self.kind, columns, kept), np.full(len(sample.y), np.nan)
        held_out[tested] = model.predict(sample.x[tested])
        return calibrated(model, held_out, sample.y)


class PhysioPredictor(TabularPredictor):
    description = "Markers from the radiomic features of physiological maps, by the average of several learners."
    learner = Physio

    @classmethod
    def report(cls, model: Model) -> Section:
        return reports.physio(model)
