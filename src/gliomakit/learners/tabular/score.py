"""Scoring a cohort whose features are at hand."""

import numpy as np
import pandas as pd

from gliomakit.cohort.features import Features
from gliomakit.evaluation.figures import column
from gliomakit.learners.tabular.clinical import VARIABLES
from gliomakit.learners.tabular.settings import BATCHES
from gliomakit.learners.tabular.stored import Learnt

# Patients scored at once, each of whom passes through every tree.
_CHUNK = 500


def described(cohort: pd.DataFrame) -> dict[str, np.ndarray]:
    """The batches and the clinical variables. There is always an age, if only unknown."""
    columns = {name: cohort[name].astype(object).fillna("").to_numpy(str) for name in BATCHES if name in cohort}
    for name, categories in VARIABLES.items():
        if name in cohort or name == "age":
            columns[name] = cohort[name].to_numpy(object) if categories else column(cohort, name)
    return columns


def presence(features: Features) -> pd.DataFrame:
    """For each patient and image, whether there is any feature of it."""
    known, sources = features.values.notna().to_numpy(), np.array([features.sources[c] for c in features.values])
    held = {source: known[:, sources == source].any(axis=1) for source in dict.fromkeys(sources.tolist())}
    return pd.DataFrame(held, features.values.index)


def score_features(learnt: Learnt, cohort: pd.DataFrame, features: Features) -> pd.DataFrame:
    """What `evaluation.metrics.summarise` reads, and a `note` on rows that lack a prediction or a call."""
    patients = learnt.patients({name: values.to_numpy() for name, values in features.values.items()}, described(cohort))
    chunks = np.array_split(np.arange(len(cohort)), len(cohort) // _CHUNK + 1)
    scores = pd.concat(
        [pd.DataFrame(learnt.predictor.score(patients.rows(rows))) for rows in chunks], ignore_index=True
    )
    if not learnt.predictor.models:
        scores["note"] = "Nothing is predictable."
    return pd.concat([cohort[["id"]].reset_index(drop=True), scores], axis=1)
