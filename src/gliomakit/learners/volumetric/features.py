"""The model's inputs. Only whole-tumour and enhancing measures mean the same in every cohort."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from gliomakit.learners.columns import Columns

# Each is fitted and validated on its own. A patient gets the first whose inputs they have.
VARIANTS = {
    "full": ("whole_ml", "enhancing_ml", "age"),
    "no_age": ("whole_ml", "enhancing_ml"),
    "no_enhancing": ("whole_ml", "age"),
    "whole_only": ("whole_ml",),
}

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


def assign_variants(columns: Columns, variants: Iterable[Collection[str]]) -> Iterator[np.ndarray]:
    """For each variant's inputs in turn, the rows of the patients who have those and no earlier variant's."""
    waiting = np.ones(len(columns["whole_ml"]), bool)
    for inputs in variants:
        rows = np.flatnonzero(waiting & has_inputs(columns, inputs))
        waiting[rows] = False
        yield rows
