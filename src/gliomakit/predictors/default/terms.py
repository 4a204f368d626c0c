"""The terms of the default predictor's regressions, their blocks, and how each finding is put in clinical words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from gliomakit.core.names import NON_ENHANCING_ML
from gliomakit.predictors.default.measures import SHARES
from gliomakit.predictors.table import Table
from gliomakit.predictors.volumetric import features

# The inputs that terms come from, besides the age and the two volumes.
OUTLINE, LOCATION, SCANS = "outline", "location", "scans"
_DEEP = ("thalamus", "corpus callosum", "brainstem")
# A tumour is named for each location that holds this share of it.
_NAMED_SHARE = 0.25
_LITTLE_ENHANCEMENT = 0.1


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


# The words for a measure under and over that of a typical patient.
_SIGNAL_WORDS = {
    "flair_edge": ("indistinct margin", "sharp margin"),
    "flair_median": ("faint on FLAIR", "bright on FLAIR"),
    "flair_upper_spread": ("few bright patches on FLAIR", "bright patches on FLAIR"),
    "flair_lower_spread": ("few dark patches on FLAIR", "dark patches on FLAIR"),
    "flair_core": ("no bright centre on FLAIR", "bright centre on FLAIR"),
    "t1_median": ("dark on T1", "not very dark on T1"),
    "t1c_median": ("dark on T1c", "not very dark on T1c"),
    "t1_edge": ("dark rim on T1", "no dark rim on T1"),
    "t1c_edge": ("dark rim on T1c", "no dark rim on T1c"),
    "t1_upper_spread": ("few bright patches on T1", "bright patches on T1"),
    "t1_lower_spread": ("few dark patches on T1", "dark patches on T1"),
    "t1c_lower_spread": ("few dark patches on T1c", "dark patches on T1c"),
    "t1_core": ("dark centre on T1", "no dark centre on T1"),
    "t1c_core": ("dark centre on T1c", "no dark centre on T1c"),
}
_WORDS = _SIGNAL_WORDS | {
    "outline": ("irregular outline", "smooth outline"),
    "proportions": ("elongated shape", "rounded shape"),
}

# Models store terms by name. The first term of a finding decides its wording.
TERMS = {
    "age": Term("age", "age", "age", itemgetter("age")),
    "size": Term("whole_ml", "volumes", "volumes", _of_volumes(0)),
    "enhancement": Term("enhancing_ml", "volumes", "volumes", _of_volumes(1)),
    "enhancing_share": Term("enhancing_ml", "volumes", "volumes", _of_volumes(2)),
    "size_without_enhancement": Term("enhancing_ml", "volumes", "volumes", _of_volumes(3)),
    "t1c_upper_spread": Term("enhancing_ml", "volumes", "volumes", itemgetter("t1c_upper_spread")),
    "sphericity": Term(OUTLINE, "shape", "outline", itemgetter("sphericity")),
    "elongation": Term(OUTLINE, "shape", "proportions", itemgetter("elongation")),
    "flatness": Term(OUTLINE, "shape", "proportions", itemgetter("flatness")),
    "frontal": _share("frontal"),
    "insular": _share("insula"),
    "temporal": _share("temporal"),
    "deep": _share(*_DEEP),
    **{name: Term(SCANS, "signal", name, itemgetter(name)) for name in _SIGNAL_WORDS},
    "mismatch": Term(SCANS, "signal", "mismatch", lambda patients: np.sqrt(patients["mismatch_share"])),
}


def term_values(patients: Table, names: Sequence[str]) -> np.ndarray:
    """A column a term, with NaN for unknown."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.column_stack([TERMS[name].value(patients) for name in names])


def wording(finding: str, patient: Table, is_high: bool) -> str:
    """`is_high` says whether the finding's first known term lies over that of a typical patient.

    >>> wording("age", Table(age=np.array([34.2])), False), wording("flair_edge", Table(), True)
    ('age 34', 'sharp margin')
    """
    if finding == "age":
        return f"age {int(patient['age'][0])}"
    if finding == "volumes":
        return _volumes(patient["whole_ml"][0], patient["enhancing_ml"][0])
    if finding == "mismatch":
        return f"T2-FLAIR mismatch in {patient['mismatch_share'][0]:.0%}"
    if finding == "location":
        shares = {location: patient[column][0] for location, column in SHARES.items()}
        largest, *others = sorted(shares, key=shares.__getitem__, reverse=True)
        return " and ".join([largest, *(location for location in others if shares[location] >= _NAMED_SHARE)])
    return _WORDS[finding][is_high]


def _volumes(whole_ml: float, enhancing_ml: float) -> str:
    """They are one finding, because the size tells little except through the share of it that enhances."""
    size = f"{whole_ml:.{0 if whole_ml >= 10 else 1}f} mL"
    if np.isnan(enhancing_ml):
        return f"volume {size}"
    if enhancing_ml < NON_ENHANCING_ML:
        return f"{'almost no' if enhancing_ml else 'no'} enhancement in {size}"
    share = max(enhancing_ml / whole_ml, 0.01)
    return f"{'only ' if share < _LITTLE_ENHANCEMENT else ''}{share:.0%} of {size} enhancing"
