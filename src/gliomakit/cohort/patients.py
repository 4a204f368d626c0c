"""Which rows of a cohort are studies of one patient. Those must never lie on both sides of a split."""

import re
from typing import TYPE_CHECKING

import numpy as np

from gliomakit.cohort.ids import id_key

if TYPE_CHECKING:
    import pandas as pd

# Public ids that name a patient and then a visit or a sample.
_PUBLIC = re.compile(
    r"(upenn-gbm-|ucsf-pdgm-)0*(\d+)(?:-\d\d|-fu\d+d)?(?:-nifti)?"
    r"|(brats-[a-z]+-\d{5})-\d{3}|(tcga-\w\w-\w{4})-\d\d[\w-]*|(sub-[^-]+)-ses-.+"
)


def patient_key(name: str) -> str:
    """Equal for the ids of one patient, as collections spell them.

    >>> patient_key("UPENN-GBM-00007_21") == patient_key("UPENN_GBM_00007")
    True
    """
    key = re.sub(r"[_ ]", "-", id_key(name))
    return "".join(match.groups("")) if (match := _PUBLIC.fullmatch(key)) else key


def patient_keys(cohort: "pd.DataFrame") -> "pd.Series":
    """Each row's patient: from the `patient` column where that is filled, and otherwise from the id."""
    names = cohort["patient"].where(cohort["patient"].notna(), cohort["id"]) if "patient" in cohort else cohort["id"]
    return names.map(lambda name: patient_key(str(name)))


def among(cohort: "pd.DataFrame", others: "pd.DataFrame") -> np.ndarray:
    """Which rows are of a patient of `others`. Either table may name a study's patient where the other does not."""
    known = {*patient_keys(others), *patient_keys(others[["id"]])}
    return (patient_keys(cohort).isin(known) | patient_keys(cohort[["id"]]).isin(known)).to_numpy()


def first_studies(cohort: "pd.DataFrame") -> np.ndarray:
    """Which rows are their patient's first, going by the ids and never by the order of the rows."""
    ids, patients = [str(name) for name in cohort["id"]], list(patient_keys(cohort))
    if len(set(patients)) == len(ids):
        return np.ones(len(ids), bool)
    first: dict[str, int] = {}
    for row in sorted(range(len(ids)), key=lambda row: _visit_order(ids[row])):
        first.setdefault(patients[row], row)
    return np.isin(np.arange(len(ids)), list(first.values()))


def _visit_order(name: str) -> tuple[bool, bool, str, str]:
    later = re.search(r"post|follow|recur|(?<![a-z])fu(?![a-z])", name, re.IGNORECASE)
    before = re.search(r"(?<![a-z])(pre|baseline)", name, re.IGNORECASE)
    return bool(later), not before, re.sub(r"\d+", lambda number: number[0].zfill(20), name), name
