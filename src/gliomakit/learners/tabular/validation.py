"""Nested validation: each group of patients is predicted by a whole run of the recipe on the others."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS
from gliomakit.core.progress import Progress
from gliomakit.evaluation.figures import FEWEST_CASES
from gliomakit.evaluation.markers import smaller_class
from gliomakit.learners.columns import Columns, fill, select
from gliomakit.learners.estimators.fitted import Fitted
from gliomakit.learners.labels import FEWEST_TO_TEACH, unteachable
from gliomakit.learners.splits import BY_SITE, FEWEST_PATIENTS, Split, deal, split
from gliomakit.learners.tabular.fitting import Taught, teach
from gliomakit.learners.tabular.predictor import Patients
from gliomakit.learners.tabular.settings import Learner

MOST_FOLDS = 100


def outer_split(learner: Learner, columns: Columns, markers: Collection[str], seed: int) -> Split:
    """By the fold column; failing that, by site if there are enough; failing that, by stratified folds."""
    fold, by_site = columns["fold"], split(columns, seed)
    has_folds = 1 < len(np.unique(fold[~np.isnan(fold)])) <= MOST_FOLDS
    if learner.validation == "sites" and by_site.method != BY_SITE:
        raise GliomaError(f"validation=sites needs a site column, and {FEWEST_PATIENTS} patients outside the largest.")
    if learner.validation == "sites" or (learner.validation == "auto" and not has_folds and by_site.method == BY_SITE):
        return by_site
    names = np.unique(fold[~np.isnan(fold)]) if has_folds else np.arange(min(learner.folds, len(fold)))
    # Patients without a fold are dealt among the others.
    waiting, groups = np.isnan(fold) | (not has_folds), fold.copy()
    labels = np.column_stack([columns[marker][waiting] for marker in markers])
    groups[waiting] = names[deal(labels, len(names), seed)]
    return Split(groups, f"{len(names)} left-out folds")


def unvalidated(columns: Columns, markers: Collection[str], by: Split) -> tuple[dict[str, str], list[str]]:
    """A left-out group gets no prediction of a marker if it takes too many of the rarer class with it.

    Returns the reason for each marker that then has too few patients to be judged, and a warning for the others.
    """
    reasons, warnings = {}, []
    for marker in markers:
        labels = {name: columns[name] for name in (marker, "idh")}
        lost = [group for group in np.unique(by.groups) if unteachable(select(labels, by.groups != group), marker)]
        known = ~np.isnan(columns[marker])
        if not (unscored := known & np.isin(by.groups, lost)).any():
            continue
        cause = f"{len(lost)} of the {by.method} leave under {FEWEST_TO_TEACH} patients of a class to train on"
        if smaller_class(columns[marker][known & ~unscored] == 1) < FEWEST_CASES:
            reasons[marker] = f"it cannot be validated: {cause}"
        else:
            warnings.append(f"The figures of {MARKERS[marker].title} leave out {unscored.sum()} patients: {cause}.")
    return reasons, warnings


def cross_validate(
    learner: Learner, patients: Patients, markers: Collection[str], groups: np.ndarray, seed: int, progress: Progress
) -> tuple[Taught, dict[str, np.ndarray], dict[str, str]]:
    """The fit on all patients, the out-of-fold columns, and the title of each rival among those."""
    left_out = [groups == group for group in np.unique(groups)]
    runs = Parallel(min(learner.jobs, len(left_out) + 1), return_as="generator")(
        delayed(_run)(learner, patients, markers, rows, seed) for rows in (*left_out, np.zeros(len(groups), bool))
    )
    columns: dict[str, np.ndarray] = {}
    titles: dict[str, str] = {}
    for done, rows in enumerate(left_out):
        progress(f"Validating: {done + 1} of {len(left_out)}", done / (len(left_out) + 1))
        scores, named = _scores(next(runs), patients.rows(rows))
        titles |= named
        fill(columns, len(groups), rows, scores)
    progress("Fitting on all patients", len(left_out) / (len(left_out) + 1))
    (final,) = runs
    return final, columns, titles


def _run(learner: Learner, patients: Patients, markers: Collection[str], left_out: np.ndarray, seed: int) -> Taught:
    # The matrices are so small that more threads only wait for each other.
    with threadpool_limits(1):
        return teach(learner, patients.rows(~left_out), markers, seed, final=not left_out.any())


def _scores(taught: Taught, tested: Patients) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    predictor, x = taught.predictor, taught.predictor.prepared(tested)
    scores = {name: values for name, values in predictor.score(tested).items() if name != "note"}
    others: dict[str, dict[str, Fitted]] = {"baseline": {m: fit.model for m, fit in taught.baselines.items()}}
    titles = {}
    for marker, fit in taught.fits.items():
        for title, model in fit.rivals.items():
            titles[name := re.sub(r"[^a-z\d]+", "_", title.lower())] = title
            others.setdefault(f"rival_{name}", {})[marker] = model
    for prefix, models in others.items():
        scores |= {f"{prefix}_{m}": p for m, p in replace(predictor, models=models).probabilities(x).items()}
    return scores, titles
