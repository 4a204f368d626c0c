"""The terms of the default predictor's regressions, their blocks, and how each finding is put in clinical words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from gliomakit.genotype.calls import NON_ENHANCING_ML
from gliomakit.predictors.default.measures import SHARES
from gliomakit.predictors.table import Table
from gliomakit.predictors.volumetric import features

# The inputs that terms come from, besides the age and the two volumes.
OUTLINE, LOCATION, SCANS = "outline", "location", "scans"
_DEEP = ("thalamus", "corpus callosum", "brainstem")
# A tumour is named for each location that holds this share of it.
_NAMED_SHARE = 0.25


@dataclass(frozen=True)
class Term:
    """One column of a regression.

    The terms of a `block` are shrunk together, and those of a `finding` are listed as one driver.
    """

    input: str
    block: str
    finding: str
    value: Callable[[Table], np.ndarray]


def _of_volumes(column: int) -> Callable[[Table], np.ndarray]:
    return lambda patients: features(patients, ("enhancing_ml",))[:, column]


def _share(*locations: str) -> Term:
    return Term(LOCATION, "location", "location", lambda patients: np.sum([patients[SHARES[n]] for n in locations], 0))


def _signal(finding: str, *measures: str) -> dict[str, Term]:
    return {name: Term(SCANS, "signal", finding, itemgetter(name)) for name in measures}


# Models store terms by name. The first term of a finding decides its wording.
TERMS = {
    "age": Term("age", "age", "age", itemgetter("age")),
    "size": Term("whole_ml", "volumes", "size", _of_volumes(0)),
    "enhancement": Term("enhancing_ml", "volumes", "enhancement", _of_volumes(1)),
    "enhancing_share": Term("enhancing_ml", "volumes", "enhancement", _of_volumes(2)),
    "size_without_enhancement": Term("enhancing_ml", "volumes", "size", _of_volumes(3)),
    "t1c_upper_spread": Term("enhancing_ml", "volumes", "enhancement", itemgetter("t1c_upper_spread")),
    "sphericity": Term(OUTLINE, "shape", "outline", itemgetter("sphericity")),
    "elongation": Term(OUTLINE, "shape", "proportions", itemgetter("elongation")),
    "flatness": Term(OUTLINE, "shape", "proportions", itemgetter("flatness")),
    "frontal": _share("frontal"),
    "insular": _share("insula"),
    "temporal": _share("temporal"),
    "deep": _share(*_DEEP),
    **_signal("margin", "flair_edge"),
    **_signal("flair", "flair_median"),
    **_signal("flair_spread", "flair_upper_spread", "flair_lower_spread"),
    **_signal("flair_centre", "flair_core"),
    **_signal("t1", "t1_median", "t1c_median", "t1_edge", "t1c_edge"),
    **_signal("t1_spread", "t1_upper_spread", "t1_lower_spread", "t1c_lower_spread"),
    **_signal("t1_centre", "t1_core", "t1c_core"),
    "mismatch": Term(SCANS, "signal", "mismatch", lambda patients: np.sqrt(patients["mismatch_share"])),
}
# The words for a finding under and over that of a typical patient.
_WORDS = {
    "enhancement": ("faint enhancement", "strong enhancement"),
    "outline": ("irregular outline", "smooth outline"),
    "proportions": ("elongated shape", "rounded shape"),
    "margin": ("indistinct margin", "sharp margin"),
    "flair": ("faint on FLAIR", "bright on FLAIR"),
    "flair_spread": ("even on FLAIR", "uneven on FLAIR"),
    "flair_centre": ("centre no brighter than the rim on FLAIR", "centre brighter than the rim on FLAIR"),
    "t1": ("dark on T1", "not dark on T1"),
    "t1_spread": ("even on T1", "uneven on T1"),
    "t1_centre": ("dark centre on T1", "no dark centre on T1"),
}


def term_values(patients: Table, names: Sequence[str]) -> np.ndarray:
    """A column a term, with NaN for unknown."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.column_stack([TERMS[name].value(patients) for name in names])


def wording(finding: str, patient: Table, is_high: bool) -> str:
    """`is_high` says whether the finding's first known term lies over that of a typical patient.

    >>> wording("age", Table(age=np.array([34.2])), False), wording("margin", Table(), True)
    ('age 34', 'sharp margin')
    """
    if finding == "age":
        return f"age {int(patient['age'][0])}"
    if finding == "size":
        return f"volume {patient['whole_ml'][0]:.0f} mL"
    if finding == "mismatch":
        return f"T2-FLAIR mismatch in {patient['mismatch_share'][0]:.0%}"
    if finding == "location":
        shares = {location: patient[column][0] for location, column in SHARES.items()}
        largest, *others = sorted(shares, key=shares.__getitem__, reverse=True)
        return " and ".join([largest, *(location for location in others if shares[location] >= _NAMED_SHARE)])
    if finding == "enhancement" and not np.isnan(ml := patient["enhancing_ml"][0]):
        return "no enhancement" if ml < NON_ENHANCING_ML else f"{ml:.{0 if ml >= 10 else 1}f} mL of enhancement"
    return _WORDS[finding][is_high]
