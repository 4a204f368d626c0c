"""What would hand a model its answers, whatever it is called: columns that are no features, and repeated patients.

Training drops and names these columns:

- A label in any coding: it has up to six values, in which the two classes overlap by 10% or less.
- The cohort's grade, survival time or event, in any unit: it has a rank correlation of 0.99 with that.
- A code for the site, collection, scanner or fold: it has one value within each.
- A patient's number: it holds whole numbers, all different, that follow the ids, lie too densely to have been measured,
  or part the classes completely.

An outcome that has an unknown name and is not in the cohort cannot be recognised. The model's card lists the features
that were read, under `settings.features`.

Of rows with identical measurements, the first counts in training, and an evaluation leaves out all. If their results
differ, training is refused.
"""

import numpy as np
import pandas as pd

from gliomakit.core.errors import GliomaError
from gliomakit.core.targets import BINARY
from gliomakit.evaluation.scores import column

_OUTCOMES = ("grade", "os_days", "os_event", "pfs_days", "pfs_event")
_ORIGINS = ("site", "collection", "scanner", "fold")
# Fewer patients than this can agree by chance.
_FEWEST_IN_GROUP, _FEWEST_RANKED = 5, 20
# A label in another coding has few values, and may disagree with the cohort's for a few patients.
_MOST_CODES, _AGREEMENT = 6, 0.9
_SAME_ORDER = 0.99
# Measured whole numbers that should tie this often, and never do, were handed out and not measured.
_EXPECTED_TIES = 10
# Two patients may share counts and scores, but not this many fractions that nobody else has.
_FEWEST_FRACTIONS = 3


def false_features(cohort: pd.DataFrame, values: pd.DataFrame) -> dict[str, list[str]]:
    """The columns that must not be fitted on, under a phrase that says what they do."""
    markers = [column(cohort, marker) for marker in BINARY]
    coded = values.loc[:, values.nunique().between(2, _MOST_CODES)]
    serial = values.loc[:, _whole_and_distinct(values)]
    id_number = cohort["id"].str.extract(r"(\d{1,15})\D*$")[0].to_numpy(float, na_value=np.nan)
    found = {
        "repeat a label": {name for name in coded if any(_codes(coded[name], truth) for truth in markers)},
        "repeat the grade or survival": {n for name in _OUTCOMES for n in _in_order_of(values, column(cohort, name))},
        "say where a patient is from": {
            n for name in _ORIGINS if name in cohort for n in _fixed_by(values, cohort[name])
        },
        "number the patients": {
            *_in_order_of(serial, id_number),
            *serial.columns[serial.count() ** 2 / 2 >= _EXPECTED_TIES * (serial.max() - serial.min())],
            *(name for truth in markers for name in _parting(serial, truth)),
        },
    }
    named: dict[str, list[str]] = {}
    for name in values:
        if what := next((what for what, names in found.items() if name in names), None):
            named.setdefault(what, []).append(name)
    return named


def repeated_patients(cohort: pd.DataFrame, values: pd.DataFrame) -> np.ndarray:
    """Which rows have the features of an earlier one, and so are that patient under another id."""
    repeated = np.zeros(len(values), bool)
    keys = pd.util.hash_pandas_object(values, index=False).to_numpy()
    x = values.to_numpy()
    for key in np.unique(keys[pd.Series(keys).duplicated()]):
        rows = np.flatnonzero(keys == key)
        row = x[rows[0]]
        if len(set(row[(row % 1 > 0) & ~(x[keys != key] == row).any(axis=0)])) < _FEWEST_FRACTIONS:
            continue
        for name, marker in BINARY.items():
            if {0, 1} <= set(column(cohort, name)[rows]):
                raise GliomaError(
                    f"{' and '.join(cohort['id'].iloc[rows[:3]])} have the same features, and different results for "
                    f"{marker.title}. One patient's features or scans seem to stand under another's id."
                )
        repeated[rows[1:]] = True
    return repeated


def _codes(values: pd.Series, truth: np.ndarray) -> bool:
    """Whether the two classes have next to no value in common."""
    ones, zeros = values[truth == 1].dropna(), values[truth == 0].dropna()
    if min(len(ones), len(zeros)) < _FEWEST_IN_GROUP:
        return False
    apart = ones.value_counts(normalize=True).sub(zeros.value_counts(normalize=True), fill_value=0)
    return bool(apart.abs().sum() / 2 >= _AGREEMENT)


def _in_order_of(values: pd.DataFrame, other: np.ndarray) -> pd.Index:
    """The columns that rank the patients as `other` does, or in reverse: the same thing in any unit."""
    known = ~np.isnan(other)
    if known.sum() < _FEWEST_RANKED:
        return values.columns[:0]
    ranks = values[known].rank()
    others = (ranks * 0).add(other[known], axis=0).rank()
    a, b = ranks - ranks.mean(), others - others.mean()
    correlation = (a * b).sum() / np.sqrt((a**2).sum() * (b**2).sum())
    return values.columns[(correlation.abs() >= _SAME_ORDER) & (ranks.count() >= _FEWEST_RANKED)]


def _fixed_by(values: pd.DataFrame, groups: pd.Series) -> pd.Index:
    """The columns that differ between the groups, and within none."""
    grouped = values.groupby(groups)
    low, high, large = grouped.min(), grouped.max(), grouped.count() >= _FEWEST_IN_GROUP
    return values.columns[~(high > low).any() & (low[large].max() > low[large].min())]


def _whole_and_distinct(values: pd.DataFrame) -> pd.Series:
    return ~(values % 1 > 0).any() & (values.nunique() == values.count()) & (values.count() >= _FEWEST_RANKED)


def _parting(values: pd.DataFrame, truth: np.ndarray) -> pd.Index:
    """The columns in which one class lies wholly below the other."""
    ones, zeros = values[truth == 1], values[truth == 0]
    enough = (ones.count() >= _FEWEST_IN_GROUP) & (zeros.count() >= _FEWEST_IN_GROUP)
    return values.columns[enough & ((ones.max() < zeros.min()) | (zeros.max() < ones.min()))]
