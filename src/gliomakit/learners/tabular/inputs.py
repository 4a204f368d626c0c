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
from gliomakit.learners.tabular.clinical import clinical_inputs
from gliomakit.learners.tabular.fitting import unteachable
from gliomakit.learners.tabular.predictor import Patients
from gliomakit.learners.tabular.score import described, presence
from gliomakit.learners.tabular.settings import Learner
from gliomakit.learners.volumetric.validation import FEWEST_PATIENTS


def labelled(learner: Learner, cohort: pd.DataFrame) -> pd.DataFrame:
    """Each patient's first study, if they have a result. In order of id, so that the order of rows changes nothing."""
    if learner.combat != "no" and learner.combat not in cohort:
        raise GliomaError(f"combat={learner.combat} needs a {learner.combat} column, and the cohort has none.")
    cohort = cohort[first_studies(cohort)].sort_values("id").reset_index(drop=True)
    cohort = cohort[~np.isnan([column(cohort, marker) for marker in learner.markers]).all(axis=0)]
    untaught(learner, cohort, "a result")
    return cohort


def untaught(learner: Learner, cohort: pd.DataFrame, having: str) -> dict[str, str]:
    """The reason for each marker that cannot be learnt. If that is all of them, it refuses."""
    labels = {marker: column(cohort, marker) for marker in MARKERS}
    reasons = {marker: why for marker in learner.markers if (why := unteachable(labels, marker))}
    if set(reasons) == set(learner.markers):
        causes = " ".join(f"{MARKERS[marker].title}: {why}." for marker, why in reasons.items())
        raise GliomaError(
            f"There is nothing to learn from the {len(cohort)} patients who have {having}. {causes} "
            "Other markers are asked for with --set markers=NAME,NAME."
        )
    if len(cohort) < FEWEST_PATIENTS:
        raise GliomaError(f"Training needs {FEWEST_PATIENTS} patients who have {having}, and there are {len(cohort)}.")
    return reasons


def chosen_images(learner: Learner, available: Collection[str], common: Collection[str]) -> list[str]:
    """An image that most patients lack would cost those patients, so it is used only when it is asked for."""
    for image in learner.images:
        require_choice("image", image, available)
    if not (usable := [image for image in available if image in (learner.images or common)]):
        raise GliomaError("No image is there for half of the patients. Name those to use with --set images=NAME,NAME.")
    return learner.wanted(usable)


def usable(learner: Learner, cohort: pd.DataFrame, features: Features) -> tuple[pd.DataFrame, Features]:
    """The patients who have features of every image that is used, and those features."""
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
    if copies := _copies_of_labels(cohort, values[columns]):
        notes.append(f"Not used, because they repeat a label: {listed(copies)}.")
    if not (columns := [name for name in columns if name not in copies]):
        raise GliomaError(f"The only features repeat a label: {listed(copies)}.")
    return cohort, keeping(Features(values, features.sources, features.notes), columns, *notes)


def _copies_of_labels(cohort: pd.DataFrame, values: pd.DataFrame) -> list[str]:
    """Columns that have one value for each class of a marker, whatever their names."""
    copied = np.zeros(values.shape[1], bool)
    for truth in (column(cohort, marker) for marker in MARKERS):
        ones, zeros = values[truth == 1], values[truth == 0]
        single = [(group.count() >= 5) & (group.min() == group.max()) for group in (ones, zeros)]
        copied |= (single[0] & single[1] & (ones.min() != zeros.min())).to_numpy()
    return list(values.columns[copied])


def as_patients(learner: Learner, cohort: pd.DataFrame, features: pd.DataFrame, sources: list[str]) -> Patients:
    columns = described(cohort)
    clinical = clinical_inputs({name: columns[name] for name in learner.clinical if name in columns})
    columns |= {name: column(cohort, name) for name in (*MARKERS, "fold", "enhancing_ml")}
    columns.setdefault("site", np.full(len(cohort), ""))
    x = np.column_stack([features.to_numpy(), *clinical.values()])
    return Patients(x, np.array([*features, *clinical]), np.array(sources + [CLINICAL] * len(clinical)), columns)
