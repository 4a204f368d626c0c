"""The model's inputs. Only whole-tumour and enhancing measures mean the same in every cohort."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Real

import numpy as np

from gliomakit.core.errors import GliomaError

# Columns by name, with NaN for unknown.
Columns = Mapping[str, np.ndarray]

INPUTS = ("whole_ml", "enhancing_ml", "age")
INPUT_TITLES = {"whole_ml": "whole-tumour volume", "enhancing_ml": "enhancing volume", "age": "age"}
# Each is fitted and validated on its own. A patient gets the first whose inputs they have.
VARIANTS = {
    "full": ("whole_ml", "enhancing_ml", "age"),
    "no_age": ("whole_ml", "enhancing_ml"),
    "no_enhancing": ("whole_ml", "age"),
    "whole_only": ("whole_ml",),
}

ADULT_AGE = 18
OLDEST_AGE = 120
LARGEST_ML = 2000
CHILD = f"The patient is under {ADULT_AGE}, and children's gliomas are different diseases from adults'."

# Specks well under this volume, which automatic masks have, count for almost nothing.
_SPECK_ML = 0.25
# The size of a tumour tells most where it barely enhances; this is how fast that fades with enhancement.
_FADING_ML = 3.0
_TYPICAL_LOG_ML = 4.0


def features(columns: Columns, inputs: Collection[str]) -> np.ndarray:
    size = np.log1p(columns["whole_ml"])
    found = [size]
    if "enhancing_ml" in inputs:
        enhancing = columns["enhancing_ml"] ** 2 / (columns["enhancing_ml"] + _SPECK_ML)
        share = enhancing / columns["whole_ml"]
        found += [np.log1p(enhancing), np.sqrt(share), (size - _TYPICAL_LOG_ML) * np.exp(-enhancing / _FADING_ML)]
    return np.column_stack([*found, columns["age"]] if "age" in inputs else found)


def has_inputs(columns: Columns, inputs: Collection[str]) -> np.ndarray:
    """Which patients have a tumour and each of `inputs`."""
    return (columns["whole_ml"] > 0) & ~np.isnan(sum(columns[name] for name in inputs))


def select(columns: Columns, chosen: np.ndarray) -> dict[str, np.ndarray]:
    return {name: values[chosen] for name, values in columns.items()}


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
