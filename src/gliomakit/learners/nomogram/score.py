"""A cohort's columns as a nomogram's inputs, and its scores."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS
from gliomakit.evaluation.figures import column
from gliomakit.learners.columns import Columns, fill, select
from gliomakit.learners.doubts import ADULT_AGE, CHILD
from gliomakit.learners.nomogram.model import FOR_A_CASE, Nomogram, Nomograms
from gliomakit.learners.nomogram.terms import markers_of
from gliomakit.survival.time import ENDPOINTS

# Patients scored at once, each of whom has a row of the joint distribution.
_CHUNK = 2000


def is_category(cohort: pd.DataFrame, name: str) -> bool:
    """Text, the grade, and a covariate that holds only 0 and 1."""
    values = cohort[name].dropna()
    return name == "grade" or not pd.api.types.is_numeric_dtype(values) or bool(values.isin((0, 1)).all())


def inputs_of(cohort: pd.DataFrame, categories: Mapping[str, bool]) -> dict[str, np.ndarray]:
    """Every marker's results, and the columns in `categories`, which says whether each is a category or a number."""
    columns = {marker: column(cohort, marker) for marker in MARKERS}
    for name, category in categories.items():
        values = cohort.reindex(columns=[name])[name]
        if category:
            columns[name] = np.array([_label(name, value) for value in values], str)
        elif not pd.api.types.is_numeric_dtype(values) and values.notna().any():
            raise GliomaError(f"The column {name!r} holds text, and the nomogram was fitted to it as a number.")
        else:
            numbers = column(cohort, name)
            columns[name] = np.where(np.isinf(numbers), np.nan, numbers)
    return columns


def score_columns(nomogram: Nomogram, endpoint: str, columns: Columns) -> dict[str, np.ndarray]:
    starts = range(0, len(columns["idh"]), _CHUNK)
    chunks = [nomogram.score(select(columns, np.arange(len(columns["idh"]))[s : s + _CHUNK])) for s in starts]
    return {ENDPOINTS[endpoint].prefix + name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def score_with(nomograms: Nomograms, cohort: pd.DataFrame) -> pd.DataFrame:
    """Where a marker has no result, a column `pred_<marker>` may give its probability."""
    child, notes = column(cohort, "age") < ADULT_AGE, np.full(len(cohort), "", object)
    scores: dict[str, np.ndarray] = {}
    wanted: dict[str, None] = {}
    for variant, endpoints in nomograms.items():
        for endpoint, nomogram in ((name, found) for name, found in endpoints.items() if not found.refusal):
            own = {term.name: bool(term.levels) for term in nomogram.terms if not markers_of(term.name)}
            columns = inputs_of(cohort, own) | {marker: _probability(cohort, marker) for marker in MARKERS}
            found, risk = score_columns(nomogram, endpoint, columns), ENDPOINTS[endpoint].prefix + "risk"
            waiting = ~child & ~np.isnan(found[risk]) & np.isnan(scores.get(risk, np.nan))
            fill(scores, len(cohort), waiting, select(found, waiting))
            if variant == FOR_A_CASE:
                notes[waiting] = "From age and markers alone."
            notes[waiting & _outside(nomogram, columns)] = "Not to be relied on. An input lies off its axis."
            wanted |= dict.fromkeys(term.name for term in nomogram.terms)
    for risk in scores.keys() & {"risk", "pfs_risk"}:
        notes[np.isnan(scores[risk])] = f"An input is missing, or has a value that was not fitted: {', '.join(wanted)}."
    notes[child] = CHILD
    return pd.DataFrame(
        {"id": cohort["id"].to_numpy(), **scores, "note": notes if scores else "Nothing is predictable."}
    )


def _label(name: str, value: object) -> str:
    if pd.isna(value):
        return ""
    text = value if isinstance(value, str) else f"{value:g}"
    return f"grade {text}" if name == "grade" else text


def _probability(cohort: pd.DataFrame, marker: str) -> np.ndarray:
    name = f"pred_{marker}"
    given = cohort[name].dropna() if name in cohort else pd.Series([], dtype=float)
    if len(given) and not (pd.api.types.is_numeric_dtype(given) and given.between(0, 1).all()):
        raise GliomaError(f"The column {name} must hold probabilities, from 0 to 1.")
    result = column(cohort, marker)
    return np.where(np.isnan(result), column(cohort, name), result)


def _outside(nomogram: Nomogram, columns: Columns) -> np.ndarray:
    numbers = [term for term in nomogram.terms if not term.levels]
    return np.any([(columns[t.name] < t.ticks[0]) | (columns[t.name] > t.ticks[-1]) for t in numbers], axis=0)
