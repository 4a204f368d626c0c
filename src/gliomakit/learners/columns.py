"""Patients as arrays by name, without pandas."""

from collections.abc import Mapping

import numpy as np

# An unknown number is NaN, and an unknown label "". Markers are 1, 0 or NaN.
Columns = Mapping[str, np.ndarray]


def select(columns: Columns, chosen: np.ndarray) -> dict[str, np.ndarray]:
    return {name: values[chosen] for name, values in columns.items()}


def fill(columns: dict[str, np.ndarray], patients: int, chosen: np.ndarray, part: Columns) -> None:
    """The reverse of `select`. A column that is new to `columns` is unknown for the other `patients`."""
    for name, values in part.items():
        columns.setdefault(name, np.full(patients, np.nan))[chosen] = values
