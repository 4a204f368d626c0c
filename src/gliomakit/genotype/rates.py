"""How often each marker is altered in TCGA's gliomas, given the markers that it depends on most."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

COUNTS = Path(__file__).with_name("tcga_counts.json")

_CLASS = ("idh", "codel_1p19q", "grade4")
# Parents come before their children, and the most telling parent first. The markers of molecular glioblastoma
# occur together: as independent, they would overstate the chance of at least one.
PARENTS: dict[str, tuple[str, ...]] = {
    "idh": (),
    "grade4": ("idh",),
    "codel_1p19q": ("idh", "grade4"),
    **dict.fromkeys(("tert", "mgmt", "atrx", "cdkn2ab", "tp53", "pten"), _CLASS),
    "chr7_10": (*_CLASS, "tert"),
    "egfr": (*_CLASS, "chr7_10"),
}


def rate(marker: str, states: Mapping[str, np.ndarray]) -> np.ndarray:
    """The share altered, for each combination of its parents in `states`."""
    return _rates(marker)[tuple(states[parent].astype(int) for parent in PARENTS[marker])]


def idh_rate_given_grade(grade4: np.ndarray) -> np.ndarray:
    mutant, by_idh = _rates("idh"), _rates("grade4")
    wildtype_grade, mutant_grade = (np.where(grade4, share, 1 - share) for share in by_idh)
    return mutant * mutant_grade / (mutant * mutant_grade + (1 - mutant) * wildtype_grade)


def with_ancestors(markers: Sequence[str]) -> tuple[str, ...]:
    wanted = {*_CLASS, *markers}
    for marker in reversed(PARENTS):
        if marker in wanted:
            wanted.update(PARENTS[marker])
    return tuple(marker for marker in PARENTS if marker in wanted)


@cache
def _rates(marker: str) -> np.ndarray:
    """Each cell gains one patient at the rate without its last parent, so that a rare one is neither 0 nor 1."""
    counts = json.loads(COUNTS.read_bytes())[marker]
    shape = (2,) * len(PARENTS[marker])
    altered, tested = (np.reshape(counts[name], shape) for name in ("altered", "tested"))
    smoothed = np.array(0.5)
    for depth in range(len(shape) + 1):
        rest = tuple(range(depth, len(shape)))
        smoothed = (altered.sum(rest, keepdims=True) + smoothed) / (tested.sum(rest, keepdims=True) + 1)
    return np.asarray(smoothed)
