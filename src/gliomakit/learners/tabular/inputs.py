"""Which patients, markers and features a recipe learns from, with a note on all that it leaves out."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from gliomakit.cohort.features import Features, keeping, listed
from gliomakit.cohort.patients import first_studies
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.names import MARKERS
from gliomakit.evaluation.figures import column
from gliomakit.learners.estimators.interface import CLINICAL
from gliomakit.learners.labels import unteachable
from gliomakit.learners.splits import FEWEST_PATIENTS
from gliomakit.learners.tabular.clinical import clinical_inputs
from gliomakit.learners.tabular.leaks import false_features, repeated_patients
from gliomakit.learners.tabular.predictor import Patients
from gliomakit.learners.tabular.score import described, presence
from gliomakit.learners.tabular.settings import Learner


def labelled(learner: Learner, cohort: pd.DataFrame) -> pd.DataFrame:
    """Each patient's first study, if they have a result. In order of id, so that the order of rows changes nothing."""
    if learner.combat != "no" and learner.combat not in cohort:
        raise GliomaError(f"combat={learner.combat} needs a {learner.combat} column, and the cohort has none.")
    if learner.clinical != type(learner)().clinical and (absent := [c for c in learner.clinical if c not in cohort]):
        raise GliomaError(f"The setting clinical names {listed(absent)}, and the cohort has no such column.")
    cohort = cohort[first_studies(cohort)].sort_values("id").reset_index(drop=True)
    cohort = cohort[~np.isnan([column(cohort, marker) for marker in learner.markers]).all(axis=0)]
    untaught(learner, cohort, "a result")
    return cohort


def untaught(learner: Learner, cohort: pd.DataFrame, having: str) -> dict[str, str]:
    """The reason for each marker that cannot be learnt. If that is all of them, it refuses."""
    labels = {marker: column(cohort, marker) for marker in MARKERS}
    reasons = {marker: why for marker in learner.markers if (why := unteachable(labels, marker))}
    require_a_marker(learner, reasons, f"the {len(cohort)} patients who have {having}")
    if len(cohort) < FEWEST_PATIENTS:
        raise GliomaError(f"Training needs {FEWEST_PATIENTS} patients who have {having}, and there are {len(cohort)}.")
    return reasons


def require_a_marker(learner: Learner, reasons: dict[str, str], patients: str) -> None:
    if reasons.keys() >= set(learner.markers):
        causes = " ".join(f"{MARKERS[marker].title}: {why}." for marker, why in reasons.items())
        raise GliomaError(
            f"There is nothing to learn from {patients}. {causes} "
            "Other markers are asked for with --set markers=NAME,NAME."
        )


def chosen_images(learner: Learner, available: Collection[str], common: Collection[str]) -> list[str]:
    """An image that most patients lack would cost those patients, so it is used only when it is asked for."""
    for image in learner.images:
        require_choice("image", image, available)
    if not (usable := [image for image in available if image in (learner.images or common)]):
        raise GliomaError("No image is there for half of the patients. Name those to use with --set images=NAME,NAME.")
    return learner.wanted(usable)


def usable(learner: Learner, cohort: pd.DataFrame, features: Features) -> tuple[pd.DataFrame, Features, pd.DataFrame]:
    """The patients who have features of every image that is used, those features, and the rows that repeat one."""
    held = presence(features)
    share = held[held.any(axis=1)].mean()
    images = chosen_images(learner, list(held), list(share.index[share >= 0.5]))
    notes = [f"Images not used: {listed(unused)}."] if (unused := [name for name in held if name not in images]) else []
    complete = held[images].all(axis=1)
    if not complete.all():
        # Notes go in the card, which never holds an id.
        notes.append(f"Left out, for want of features: {(~complete).sum()} of {len(cohort)} patients with a result.")
    cohort, values = cohort[complete], features.values[complete]
    columns = [name for name in values if features.sources[name] in images]
    false = false_features(cohort, values[columns])
    notes += [f"Not used, because they {what}: {listed(names)}." for what, names in false.items()]
    dropped = {name for names in false.values() for name in names}
    if not (columns := [name for name in columns if name not in dropped]):
        raise GliomaError(" ".join(["No feature is left.", *notes]))
    if (again := repeated_patients(cohort, values[columns])).any():
        notes.append(f"Left out, as another patient's features under a second id: {again.sum()} rows.")
    kept = keeping(Features(values[~again], features.sources, features.notes), columns, *notes)
    return cohort[~again], kept, cohort[again]


def as_patients(learner: Learner, cohort: pd.DataFrame, features: pd.DataFrame, sources: list[str]) -> Patients:
    columns = described(cohort)
    clinical = clinical_inputs({name: columns[name] for name in learner.clinical if name in columns})
    columns |= {name: column(cohort, name) for name in (*MARKERS, "fold", "enhancing_ml")}
    columns.setdefault("site", np.full(len(cohort), ""))
    x = np.column_stack([features.to_numpy(), *clinical.values()])
    return Patients(x, np.array([*features, *clinical]), np.array(sources + [CLINICAL] * len(clinical)), columns)
