"""Out-of-fold predictions, and from them the verdict on what a variant may predict."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gliomakit.core.results import Performance
from gliomakit.evaluation.figures import Figures
from gliomakit.evaluation.markers import JUDGED_ACROSS_IDH, marker_verdict
from gliomakit.evaluation.metrics import summarise
from gliomakit.evaluation.survival import survival_verdict
from gliomakit.learners.volumetric.baseline import baseline_scores
from gliomakit.learners.volumetric.features import Columns, select
from gliomakit.learners.volumetric.fitting import OUTPUTS, SURVIVAL, fit
from gliomakit.learners.volumetric.stored import Variant
from gliomakit.stats.calibration import calibration_line

FEWEST_PATIENTS = 30
FOLDS = 5
BY_SITE = "left-out sites"
# A marker can rank patients better than chance and still give each a number that means nothing.
FLATTEST_SLOPE = 0.5
# Many outputs are tested, and out-of-fold figures vary more than their standard errors say.
MARGIN_SE = 3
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
        failed = {output: why for output in outputs if (why := _failure(scored, output, by.method))}
        if not failed:
            break
        reasons |= failed
    summary = summarise(scored, by.method)
    predictor, _ = fit(patients, inputs, outputs)
    performance = {marker: _performance(summary["markers"][marker], by.method) for marker in predictor.markers}
    c_index = _interval(summary["survival"]) if predictor.hazard else ()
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


def _failure(scored: pd.DataFrame, output: str, method: str) -> str | None:
    verdict = survival_verdict(scored) if output == SURVIVAL else marker_verdict(scored, output)
    within = "" if output in (*JUDGED_ACROSS_IDH, SURVIVAL) else " within IDH groups"
    if verdict["within_sites"] is None:
        labelled = scored["site"][scored["os_event" if output == SURVIVAL else output].notna()]
        if method == BY_SITE and labelled.nunique() == 1:
            return "only one site has results, so it cannot be tested on another"
        return f"too few patients have a result to test it{within} on {method}"
    value, low, high = _interval(verdict)
    evidence = f"{within} on {method} ({'C-index' if output == SURVIVAL else 'AUC'} {value:.2f}, {low:.2f}-{high:.2f})"
    if not verdict["beats_chance"]:
        return f"it did not beat chance{evidence}"
    if output != SURVIVAL:
        slope = calibration_line(*scored[[output, f"pred_{output}"]].dropna().to_numpy().T).coefficients[1]
        if slope < FLATTEST_SLOPE:
            return f"its probabilities did not hold on {method} (calibration slope {slope:.2f})"
    if value - 0.5 < MARGIN_SE * verdict["within_sites"]["se"]:
        return f"it beat chance too narrowly{evidence}"
    return None


def _interval(verdict: Figures) -> tuple[float, ...]:
    return tuple(verdict["within_sites"][name] for name in ("value", "low", "high"))


def _performance(figures: Figures, method: str) -> Performance:
    calls: dict[str, Any] = figures["pooled"]["calls"]
    # A class of which no patient was called has none called rightly.
    shares = {name: calls[name]["value"] if calls[name] else 0.0 for name in ("sensitivity", "specificity")}
    value, low, high = _interval(figures)
    return Performance(
        value,
        low,
        high,
        **shares,
        patients=figures["pooled"]["patients"],
        method=method + ", within IDH groups" * figures["within_idh"],
        indeterminate=calls["indeterminate"]["value"],
    )
