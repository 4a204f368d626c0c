"""Cross-validation: each fold is predicted by networks, thresholds and a teacher that never met it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.core.progress import Progress, portion
from gliomakit.evaluation.metrics import with_truth
from gliomakit.learners.splits import deal
from gliomakit.networks.batches import labels_of
from gliomakit.networks.ensemble import DEEP_COLUMNS, Ensemble, type_scores
from gliomakit.networks.fitting import Trainer, calibrated
from gliomakit.networks.patients import Patients
from gliomakit.networks.teacher import Teacher


def assign_folds(patients: Patients, tasks: Sequence[str], count: int, seed: int) -> np.ndarray:
    """The cohort's own, where it has just so many. Otherwise dealt in order of the labels."""
    given = patients.column("fold")
    if not np.isnan(given).any() and len(np.unique(given)) == count:
        return np.unique(given, return_inverse=True)[1]
    labels = labels_of(patients, ["os_event" if task == SURVIVAL else task for task in tasks], False)
    return deal(labels, count, seed)


def fitted(
    trainer: Trainer, name: str, separate: bool, patients: Patients, teacher: Teacher, progress: Progress
) -> Ensemble:
    """One network for all tasks, or a `separate` one for each."""
    groups = [[task] for task in trainer.tasks] if separate else [trainer.tasks]
    members = []
    for index, tasks in enumerate(groups):
        title = f"{name}, {MARKERS[tasks[0]].title}" if separate else name
        part = portion(progress, index / len(groups), (index + 1) / len(groups))
        members.append(trainer.network(title, tasks, patients, teacher, part))
    return calibrated(Ensemble(trainer.settings, trainer.tasks, members), patients)


def scored(ensemble: Ensemble, patients: Patients, teacher: Teacher) -> pd.DataFrame:
    """With the truth, the teacher as the baseline and, for a network that reads the age, itself without it."""
    inputs = patients.inputs()
    scores = ensemble.judged(ensemble.outputs(patients.volumes, inputs["age"]), inputs)
    scores |= type_scores(scores, ensemble.markers)
    sources = {marker: f"pred_{marker}" for marker in ensemble.markers} | ({"risk": "dps"} if "dps" in scores else {})
    taught = teacher.score(inputs)
    scores |= {f"baseline_{name}": taught[name] for name in sources if not np.isnan(taught[name]).all()}
    if ensemble.settings.age:
        ageless = ensemble.outputs(patients.volumes, np.full(len(patients), np.nan))
        scores |= {f"rival_ageless_{name}": ageless[source] for name, source in sources.items()}
    # Each fold's network has features of its own, which cannot be pooled.
    table = pd.DataFrame({"id": patients.table["id"], **scores}).drop(columns=DEEP_COLUMNS, errors="ignore")
    return with_truth(table, patients.table).round(5)


def cross_validate(
    trainer: Trainer, separate: bool, patients: Patients, folds: np.ndarray, progress: Progress
) -> tuple[list[Ensemble], pd.DataFrame]:
    ensembles, tables, count = [], [], folds.max() + 1
    for fold in range(count):
        training, tested = patients[folds != fold], patients[folds == fold]
        teacher, part = trainer.teacher(without=tested), portion(progress, fold / count, (fold + 1) / count)
        ensembles.append(fitted(trainer, f"Fold {fold}", separate, training, teacher, part))
        tables.append(scored(ensembles[-1], tested, teacher))
    return ensembles, pd.concat(tables).sort_values("id")


def voting(ensembles: Sequence[Ensemble], patients: Patients) -> Ensemble:
    return calibrated(replace(ensembles[0], members=[m for each in ensembles for m in each.members]), patients)
