"""Scoring a cohort."""

import tempfile
from pathlib import Path

import pandas as pd

from gliomakit.core.errors import GliomaError
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.learners.volumetric.features import doubts
from gliomakit.models.folder import Model
from gliomakit.networks.patients import load_patients
from gliomakit.networks.stored import load_ensemble

# Patients whose volumes are on disk at once.
_CHUNK = 32


def score(model: Model, cohort: pd.DataFrame, device: str = "auto", progress: Progress = silent) -> pd.DataFrame:
    """What `evaluation.metrics.summarise` reads, the DPS with its 16 features, and a `note`."""
    if "mask" not in cohort:
        raise GliomaError(f"{model.card.name} needs a mask column. `glioma batch` segments studies as it predicts.")
    ensemble, tables = load_ensemble(model, device), []
    notes: dict[str, str] = {}
    for start in range(0, len(cohort), _CHUNK):
        part = portion(progress, start / len(cohort), min((start + _CHUNK) / len(cohort), 1))
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as store:
            patients, unread = load_patients(cohort[start : start + _CHUNK], ensemble.settings, Path(store), part)
            notes |= {patient: f"No prediction, because {why}." for patient, why in unread.items()}
            if not patients:
                continue
            inputs, table = patients.inputs(), patients.table[["id", "whole_ml", "enhancing_ml"]]
            tables.append(table.assign(**ensemble.judged(ensemble.outputs(patients.volumes, inputs["age"]), inputs)))
            doubted = zip(table["id"], doubts(ensemble.ranges, inputs), strict=True)
            notes |= {patient: f"Not to be relied on. {doubt}" for patient, doubt in doubted if doubt}
    scores = cohort[["id"]].merge(pd.concat(tables), how="left") if tables else cohort[["id"]]
    hidden = [f"{kind}_{m}" for m in ensemble.markers if m not in model.card.outputs for kind in ("pred", "call")]
    failed = {name: why for name, why in model.card.settings["not_predictable"].items() if name in model.card.outputs}
    caveats = [f"{name} is not to be relied on, because {why}." for name, why in failed.items()]
    texts = [" ".join(filter(None, [notes.get(patient), *caveats])) for patient in scores["id"]]
    return scores.drop(columns=hidden, errors="ignore").assign(note=texts)
