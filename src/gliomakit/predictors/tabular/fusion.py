"""The `fusion` recipe: a signature for each sequence, joined by stepwise logistic regression.

It follows the fusion paper (doi 10.1038/s41698-021-00205-z). Each sequence's features pass five steps:

- Kruskal-Wallis keeps those that do not differ between scanners. `robust_across` is `scanner`, `site` or `no`, and the
  step is skipped without that column.
- The variance must be over `variance` for IDH and 1p/19q, and over `other_variance` for other markers. The paper
  applies this after z-scoring, where it means nothing. Here it comes before, and so depends on each feature's unit.
- Mann-Whitney keeps those that differ between the classes. `significance` is the limit of both tests.
- Of two that correlate by more than `correlation`, the one that differs less goes.
- The LASSO keeps those with a coefficient at the penalty that `inner_folds` choose.

A Bayesian-regularised network turns them into the sequence's signature. The same folds choose among `neurons`, `epochs`
and `mu`. The paper's main text does not give its grid, so that of `preset=paper` is ours too.

Stepwise logistic regression by BIC then gives three models: `image` from the signatures, `clinical` from age, sex, KPS,
side and lobe, and `combined` from both. All are validated, and `model` names the one that is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from gliomakit.core.errors import require_choice
from gliomakit.evaluation.wording import Section
from gliomakit.imaging.checks import title
from gliomakit.models.folder import Model
from gliomakit.predictors.tabular import reports
from gliomakit.predictors.tabular.arrays import ArrayModel, constant, regression
from gliomakit.predictors.tabular.estimators import Fit, Sample, fit_brnn, inner_folds
from gliomakit.predictors.tabular.model import BATCHES, CLINICAL, VARIABLES, FittedFusion
from gliomakit.predictors.tabular.predictor import Learner, TabularPredictor
from gliomakit.predictors.tabular.selection import MannWhitney, kruskal_wallis, lasso, stepwise, uncorrelated

MODELS = {"image": "Image fusion", "clinical": "Clinical", "combined": "Image and clinical"}
STEPS = ("extracted", "kruskal_wallis", "variance", "mann_whitney", "correlation", "lasso")


@dataclass(frozen=True)
class Fusion(Learner):
    EXTRACTION = "fusion"
    BY_IMAGE = True
    PAPER: ClassVar[dict[str, Any]] = {
        "neurons": (1, 2, 3, 4, 5),
        "epochs": (10, 50, 1000),
        "mu": (0.005, 0.05, 0.5),
        "negative_coefficients": True,
    }

    markers: tuple[str, ...] = ("idh", "codel_1p19q", "tert")
    clinical: tuple[str, ...] = tuple(VARIABLES)
    model: str = "image"
    robust_across: str = "scanner"
    # The paper's thresholds: for IDH and 1p/19q, and for any other marker.
    variance: float = 1.0
    other_variance: float = 0.001
    significance: float = 0.05
    correlation: float = 0.9
    inner_folds: int = 10
    neurons: tuple[int, ...] = (1, 2, 3)
    epochs: tuple[int, ...] = (5, 20)
    mu: tuple[float, ...] = (0.005,)
    # Whether a signature may count against the marker that it was fitted to. That is seldom more than noise.
    negative_coefficients: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("model", self.model, MODELS)
        require_choice("batch for robust_across", self.robust_across, ("no", *BATCHES))
        self.require_shares("significance", "correlation")

    def fit(self, sample: Sample) -> Fit:
        signatures = {image: self.signature(sample, image) for image in sample.images}
        clinical = sample.columns(CLINICAL)
        fused = partial(_fused, sample, self.negative_coefficients)
        fits = {"image": fused(signatures, clinical[:0])}
        if len(clinical) or self.model != "image":
            fits |= {"clinical": fused({}, clinical), "combined": fused(signatures, clinical)}
        comparators = {f"{title(image)} signature": fit.model for image, fit in signatures.items()}
        comparators |= {MODELS[name]: fit.model for name, fit in fits.items()}
        notes = {
            "signatures": {image: fit.notes for image, fit in signatures.items()},
            "coefficients": {name: fit.notes for name, fit in fits.items()},
        }
        return Fit(fits[self.model].model, fits[self.model].held_out, comparators, notes)

    def signature(self, sample: Sample, image: str) -> Fit:
        """The five steps and the network. Each inner fold repeats the steps that see labels.

        So the held-out scores, on which the signatures are fused, do not flatter a sequence for having many features.
        """
        x, y, everyone = sample.x, sample.y, np.arange(len(sample.y))
        robust = sample.columns(image)
        if self.robust_across in sample.batches:
            robust = robust[kruskal_wallis(x[:, robust], sample.batches[self.robust_across]) >= self.significance]
        least = self.variance if sample.marker in ("idh", "codel_1p19q") else self.other_variance
        varied = robust[sample.variance[robust] > least]
        test = MannWhitney(x[:, varied])

        def filtered(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            p = test.p(rows, y[rows])
            # Of a correlated pair, the paper drops one at random. Here the one that differs less goes.
            differing = varied[np.argsort(p, kind="stable")[: (p < self.significance).sum()]]
            return differing, differing[uncorrelated(x[np.ix_(rows, differing)], self.correlation)]

        folds, paths, errors = inner_folds(y, self.inner_folds, sample.seed), [], []
        for trained, tested in folds:
            columns = filtered(trained)[1]
            intercepts, coefficients = lasso(x[np.ix_(trained, columns)], y[trained])
            errors.append(((intercepts + x[np.ix_(tested, columns)] @ coefficients - y[tested, None]) ** 2).sum(axis=0))
            paths.append((columns, coefficients != 0))
        penalty = np.sum(errors, axis=0).argmin()

        grid = list(product(self.neurons, self.mu, self.epochs))
        scores = np.empty((len(grid), len(y)))
        for (trained, tested), (columns, kept) in zip(folds, paths, strict=True):
            networks = _networks(sample, trained, columns[kept[:, penalty]], self.neurons, self.mu, self.epochs)
            scores[:, tested] = [network.predict(x[tested]) for network in networks]
        best = ((scores - y) ** 2).sum(axis=1).argmin()
        neurons, mu, epochs = grid[best]

        differing, distinct = filtered(everyone)
        chosen = distinct[lasso(x[:, distinct], y)[1][:, penalty] != 0]
        (network,) = _networks(sample, everyone, chosen, [neurons], [mu], [epochs])
        counts = [int((sample.sources == image).sum()), *map(len, (robust, varied, differing, distinct, chosen))]
        notes = {"kept": dict(zip(STEPS, counts, strict=True)), "features": sample.names[chosen].tolist()}
        held_out = scores[best] if len(chosen) else np.full(len(y), y.mean())
        return Fit(network, held_out, notes=notes | {"neurons": neurons, "mu": mu, "epochs": epochs})


def _networks(
    sample: Sample,
    rows: np.ndarray,
    columns: np.ndarray,
    neurons: Sequence[int],
    mu: Sequence[float],
    epochs: Sequence[int],
) -> list[ArrayModel]:
    if not len(columns):
        return [constant(sample.y.mean())] * (len(neurons) * len(mu) * len(epochs))
    x, y = sample.x[rows], sample.y[rows]
    return [net for n, m in product(neurons, mu) for net in fit_brnn(x, y, columns, n, m, epochs, sample.seed)]


def _fused(sample: Sample, may_be_negative: bool, signatures: dict[str, Fit], clinical: np.ndarray) -> Fit:
    fits, names = list(signatures.values()), [*signatures, *sample.names[clinical].tolist()]
    design = np.column_stack([*(fit.held_out for fit in fits), sample.x[:, clinical]])
    chosen, beta = stepwise(design, sample.y, rising=() if may_be_negative else range(len(fits)))
    parts = [fits[c].model for c in chosen if c < len(fits)]
    model = regression("logistic", beta, (clinical[c - len(fits)] for c in chosen if c >= len(fits)), parts)
    terms = dict(zip(["intercept", *(names[c] for c in chosen)], beta.round(4).tolist(), strict=True))
    return Fit(model, expit(beta[0] + design[:, chosen] @ beta[1:]), notes=terms)


class FusionPredictor(TabularPredictor):
    description = "Markers and molecular groups from a radiomic signature for each sequence, fused by regression."
    learner = Fusion
    fitted = FittedFusion
    keeps_selected = True

    @classmethod
    def report(cls, model: Model) -> Section:
        return reports.fusion(model)
