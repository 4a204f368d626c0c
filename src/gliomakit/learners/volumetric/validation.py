"""Out-of-fold predictions, and from them the verdict on what a variant may predict."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gliomakit.evaluation.figures import Figures
from gliomakit.evaluation.metrics import summarise
from gliomakit.learners.gate import BY_SITE, failure, interval, performance_of
from gliomakit.learners.volumetric.baseline import baseline_scores
from gliomakit.learners.volumetric.features import Columns, select
from gliomakit.learners.volumetric.fitting import OUTPUTS, fit
from gliomakit.learners.volumetric.stored import Variant

FEWEST_PATIENTS = 30
FOLDS = 5
# With more sites than this, several are left out at once.
_MOST_SPLITS = 20


@dataclass(frozen=True, eq=False)
class Split:
    """Each group of patients is predicted by a fit on the others."""

    groups: np.ndarray
    method: str


def split(patients: Columns, seed: int) -> Split:
    """By site, unless the patients outside the largest site are too few to train on. Then by folds."""
    _, site, sizes = np.unique(patients["site"], return_inverse=True, return_counts=True)
    if len(site) - sizes.max() >= FEWEST_PATIENTS:
        return Split(np.argsort(np.argsort(-sizes, kind="stable"))[site] % _MOST_SPLITS, BY_SITE)
    fold = patients["fold"]
    if np.isnan(fold).any() or not 1 < len(np.unique(fold)) <= _MOST_SPLITS:
        fold = np.random.default_rng(seed).permutation(len(fold)) % FOLDS
    return Split(fold, f"{len(np.unique(fold))} left-out folds (no other site)")


def validate(patients: Columns, inputs: Sequence[str], seed: int) -> tuple[Variant, pd.DataFrame, Figures]:
    """The variant fitted on all `patients`, their out-of-fold predictions, and the figures of those."""
    by = split(patients, seed)
    _, reasons = fit(patients, inputs, OUTPUTS)
    scored = pd.DataFrame({name: values for name, values in patients.items() if name != "fold"})
    # Dropping a marker changes the models that depend on it, so those are validated again as they will be used.
    while True:
        outputs = [output for output in OUTPUTS if output not in reasons]
        scored = scored.assign(**_out_of_fold(patients, inputs, outputs, by.groups))
        failed = {output: why for output in outputs if (why := failure(scored, output, by.method))}
        if not failed:
            break
        reasons |= failed
    summary = summarise(scored, by.method)
    predictor, _ = fit(patients, inputs, outputs)
    performance = {marker: performance_of(summary["markers"][marker], by.method) for marker in predictor.markers}
    c_index = interval(summary["survival"]) if predictor.hazard else ()
    return Variant(predictor, performance, c_index, reasons), scored, summary | {"not_predictable": reasons}


def _out_of_fold(
    patients: Columns, inputs: Sequence[str], outputs: Collection[str], groups: np.ndarray
) -> dict[str, np.ndarray]:
    scores: dict[str, np.ndarray] = {}
    for group in np.unique(groups):
        left_out = groups == group
        training, tested = select(patients, ~left_out), select(patients, left_out)
        predictor, untaught = fit(training, inputs, outputs)
        taught = [output for output in outputs if output not in untaught]
        for name, values in (predictor.score(tested) | baseline_scores(training, tested, inputs, taught)).items():
            scores.setdefault(name, np.full(len(groups), np.nan))[left_out] = values
    return scores
