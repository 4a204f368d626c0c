"""The one driver of the recipes on feature tables: features in, a validated model folder out."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gliomakit.cohort.features import Features
from gliomakit.core.names import MARKERS
from gliomakit.core.progress import Progress
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation.description import provenance
from gliomakit.evaluation.figures import Figures, column
from gliomakit.evaluation.metrics import summarise, with_truth
from gliomakit.learners.estimators.interface import CLINICAL
from gliomakit.learners.gate import failure, performance_of
from gliomakit.learners.labels import CODEL
from gliomakit.learners.splits import in_holdout
from gliomakit.learners.tabular.comparison import BASELINE, compare
from gliomakit.learners.tabular.fitting import Taught
from gliomakit.learners.tabular.inputs import as_patients, require_a_marker, untaught, usable
from gliomakit.learners.tabular.predictor import Patients
from gliomakit.learners.tabular.preparation import LIMIT_SD
from gliomakit.learners.tabular.score import score_features
from gliomakit.learners.tabular.settings import Learner
from gliomakit.learners.tabular.stored import Learnt, pack
from gliomakit.learners.tabular.validation import cross_validate, outer_split, unvalidated
from gliomakit.models.folder import Card, Model, save_model


def train(
    learner: Learner,
    cohort: pd.DataFrame,
    features: Features,
    extraction: Mapping[str, Any] | None,
    out: Path,
    options: TrainOptions,
    progress: Progress,
) -> Model:
    """`cohort` is what `inputs.labelled` returned, and `features` has its index."""
    given, (cohort, features, repeats) = len(cohort), usable(learner, cohort, features)
    held = in_holdout(column(cohort, "fold"), fold := options.holdout_fold)
    training = cohort[~held]
    reasons = untaught(learner, training, "a result and features")
    markers = [marker for marker in MARKERS if marker in learner.markers and marker not in reasons]
    # 1p/19q is predicted through IDH.
    if CODEL in markers and "idh" not in learner.markers:
        markers.insert(0, "idh")
    patients = as_patients(learner, training, features.values[~held], list(features.sources.values()))

    by = outer_split(learner, patients.columns, markers, options.seed)
    too_rare, warnings = unvalidated(patients.columns, [m for m in markers if m in learner.markers], by)
    reasons, markers = reasons | too_rare, [marker for marker in markers if marker not in too_rare]
    require_a_marker(learner, reasons, f"these {len(training)} patients")
    taught, columns, rivals = cross_validate(learner, patients, markers, by.groups, options.seed, progress)
    scored = with_truth(pd.DataFrame({"id": training["id"].to_numpy(), **columns}), training)
    reasons |= _failures(scored, list(taught.fits), by.method)
    summary: Figures = {**summarise(scored, by.method), "warnings": warnings}

    kept = [marker for marker in taught.fits if marker not in reasons]
    whole = taught.predictor
    predictor = replace(whole, models={m: whole.models[m] for m in kept}, bands={m: whole.bands[m] for m in kept})
    performance = {marker: performance_of(summary["markers"][marker], by.method) for marker in kept}
    learnt = Learnt(predictor, patients.names, patients.sources, extraction, performance, reasons)
    comparison = {marker: found for marker in taught.fits if (found := compare(scored, marker, rivals))}
    if fold is not None:
        scores = score_features(learnt, cohort[held], replace(features, values=features.values[held]))
        scored = with_truth(scores.drop(columns="note"), cohort[held])
        summary = summarise(scored, f"fold {fold}, kept out of training")

    thresholds, settings, weights = pack(learnt)
    notes = [*features.notes, *summary.get("warnings", [])]
    if learner.combat != "no" and not whole.preparation.batches:
        notes.append(f"ComBat was not applied: it needs two {learner.combat}s of five patients or more.")
    if not extraction:
        notes.append("The features are another tool's, so this model scores tables and cannot run on images.")
    clinical = [name.partition("=")[0] for name in patients.names[predictor.used()] if name not in features.sources]
    card = Card(
        name=out.resolve().name,
        recipe=learner.RECIPE,
        description=learner.DESCRIPTION,
        inputs=list(dict.fromkeys([*(["mask", *extraction["images"]] if extraction else ["features"]), *clinical])),
        outputs=kept,
        normalisation=f"Gaps take the training median. Features are standardised, and cut off at {LIMIT_SD:g} SD.",
        thresholds=thresholds,
        settings={
            "recipe": asdict(learner),
            "seed": options.seed,
            "fits": {marker: fit.notes for marker, fit in taught.fits.items()},
            **settings,
        },
        training=provenance(training) | {"without_features": given - len(cohort) - len(repeats), "notes": notes},
        terms=options.terms,
        validation=summary
        | {"not_predictable": reasons, "baseline_name": BASELINE, "rival_names": rivals, "comparison": comparison},
    )
    tables = {"patients": pd.concat([training, repeats]).filter(["id", "patient"]), "predictions": scored}
    if learner.KEEPS_SELECTED:
        tables["selected"] = _selected(taught, patients, training)
    return save_model(out, card, weights, tables)


def _failures(scored: pd.DataFrame, markers: list[str], method: str) -> dict[str, str]:
    scored = scored if "site" in scored else scored.assign(site="")
    failed = {marker: why for marker in markers if (why := failure(scored, marker, method))}
    if "idh" in failed and CODEL in markers:
        failed.setdefault(CODEL, "it is predicted through IDH, which is not predictable")
    return failed


def _selected(taught: Taught, patients: Patients, cohort: pd.DataFrame) -> pd.DataFrame:
    """The training patients' labels, and their standardised values of each feature that some model or rival chose."""
    used = np.unique(np.concatenate([m.used() for f in taught.fits.values() for m in (f.model, *f.rivals.values())]))
    used = used[patients.sources[used] != CLINICAL]
    values = pd.DataFrame(taught.predictor.prepared(patients)[:, used].round(3), cohort.index, patients.names[used])
    return pd.concat([cohort[["id", *taught.fits]], values], axis=1)
