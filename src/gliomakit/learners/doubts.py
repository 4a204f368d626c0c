"""Ages and volumes that are refused, and those on which a model makes no call."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Real

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.results import Volumes
from gliomakit.learners.columns import Columns

INPUTS = ("whole_ml", "enhancing_ml", "age")
INPUT_TITLES = {"whole_ml": "whole-tumour volume", "enhancing_ml": "enhancing volume", "age": "age"}

ADULT_AGE = 18
OLDEST_AGE = 120
LARGEST_ML = 2000
CHILD = f"The patient is under {ADULT_AGE}, and children's gliomas are different diseases from adults'."
MIMIC = (
    "An IDH-wildtype tumour that does not enhance can look IDH-mutant, and the validated specificity does not hold "
    "for such tumours. Only tissue tells them apart."
)


def case_inputs(volumes: Volumes, age: float | None) -> Columns:
    values = volumes.whole, volumes.enhancing, age
    return {name: np.array([value], float) for name, value in zip(INPUTS, values, strict=True)}


def check_inputs(whole_ml: float, enhancing_ml: float | None, age: float | None) -> None:
    if age is not None and not isinstance(age, Real):
        raise GliomaError(f"The age must be a number of years, not {age!r}.")
    if age is not None and not 0 <= age <= OLDEST_AGE:
        raise GliomaError(f"An age of {age:g} years is impossible. Give it in years, from 0 to {OLDEST_AGE}.")
    if not 0 <= whole_ml <= LARGEST_ML:
        raise GliomaError(f"A tumour of {whole_ml:g} mL is impossible. Check the mask, its voxel size and the unit.")
    # The margin is for volumes that were rounded separately.
    if enhancing_ml is not None and not 0 <= enhancing_ml <= whole_ml * 1.01:
        raise GliomaError(f"An enhancing volume of {enhancing_ml:g} mL cannot be part of a {whole_ml:g} mL tumour.")


def believable_ranges(training: Columns, inputs: Collection[str]) -> dict[str, list[float]]:
    """The central 99% of the training patients, generously widened. Beyond it, no call is made."""
    ranges = {}
    for name in inputs:
        low, high = np.nanpercentile(training[name], [0.5, 99.5])
        widened = {"age": (low - 10, high + 10), "whole_ml": (low / 2, high * 1.5), "enhancing_ml": (0, high * 1.5)}
        ranges[name] = [round(max(float(limit), 0), 1) for limit in widened[name]]
    return ranges


def doubts(ranges: Mapping[str, Sequence[float]], columns: Columns) -> list[str]:
    """For each patient, why no call may be made; empty where one may."""
    found = [CHILD if child else "" for child in columns["age"] < ADULT_AGE]
    for name, (low, high) in ranges.items():
        for row in np.flatnonzero((columns[name] < low) | (columns[name] > high)):
            unit = "years" if name == "age" else "mL"
            found[row] = found[row] or (
                f"The {INPUT_TITLES[name]}, {columns[name][row]:g} {unit}, is far outside the range of the "
                f"training patients (calls are made from {low:g} to {high:g})."
            )
    return found
