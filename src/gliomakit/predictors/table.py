"""Patients as a table of arrays, and which of them have the results to fit an output on.

An analysis does not load pandas, so predictors read and write this table. One patient is a table of one.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gliomakit.core.names import SURVIVAL
from gliomakit.core.targets import BINARY
from gliomakit.survival.hazard import FEWEST_AT_RISK
from gliomakit.survival.time import DAYS_PER_MONTH

if TYPE_CHECKING:
    from pandas import DataFrame

CODEL = "codel_1p19q"
PFS = "pfs"
# The outputs that are times to an event, and the endpoint of each.
ENDPOINT_OF = {SURVIVAL: "os", PFS: "pfs"}
RESULT_COLUMNS = (*BINARY, "os_days", "os_event", "pfs_days", "pfs_event")
# Of each class of a marker, or of deaths.
FEWEST_TO_FIT = 8


class Table(dict[str, np.ndarray]):
    """Columns by name, each with a row a patient. An unknown number is NaN, and so is a column that is absent.

    >>> table = Table(age=np.array([35.0, 60.0]))
    >>> table.rows(table["age"] > 50)["age"], table["idh"]
    (array([60.]), array([nan, nan]))
    """

    @classmethod
    def of(cls, cohort: "DataFrame", names: Iterable[str]) -> "Table":
        """The ids, and those of the numeric columns `names` that the cohort has."""
        numbers = {name: cohort[name].to_numpy(float, na_value=np.nan) for name in names if name in cohort}
        return cls({"id": cohort["id"].to_numpy(object), **numbers})

    @property
    def size(self) -> int:
        return len(next(iter(self.values()), ()))

    def __missing__(self, name: str) -> np.ndarray:
        return np.full(self.size, np.nan)

    def rows(self, chosen: np.ndarray | slice) -> "Table":
        return Table({name: values[chosen] for name, values in self.items()})

    def chunks(self, size: int) -> Iterator["Table"]:
        return (self.rows(slice(start, start + size)) for start in range(0, self.size, size))

    def fill(self, rows: np.ndarray, part: Mapping[str, np.ndarray]) -> np.ndarray:
        """Copy `part` into the unknown cells of these `rows`. Returns which of them gained a value."""
        gained = np.zeros(rows.sum(), bool)
        for name, values in part.items():
            column = self.setdefault(name, np.full(len(rows), np.nan, object if values.dtype.kind in "UO" else float))
            # Only NaN differs from itself, in a column of text too.
            new = (column[rows] != column[rows]) & (values == values)
            column[np.flatnonzero(rows)[new]] = values[new]
            gained |= new
        return gained


def objects(items: Iterable[Any]) -> np.ndarray:
    """A column of things that are no numbers, such as image volumes."""
    return np.fromiter(items, object)


def has_result(patients: Table, *outputs: str) -> np.ndarray:
    """Which patients have a result for any of these markers, or follow-up for any of these endpoints."""
    known = np.zeros(patients.size, bool)
    for output in outputs:
        if endpoint := ENDPOINT_OF.get(output):
            known |= ~np.isnan(patients[f"{endpoint}_days"] + patients[f"{endpoint}_event"])
        else:
            known |= ~np.isnan(patients[output])
    return known


def has_both_classes(labels: np.ndarray) -> bool:
    return bool(min((labels == 0).sum(), (labels == 1).sum()) >= FEWEST_TO_FIT)


def training_rows(patients: Table, marker: str, among_mutant: bool = True) -> np.ndarray:
    """Those that a marker is fitted on. 1p/19q is fitted among IDH-mutant tumours."""
    known = has_result(patients, marker)
    return known & (patients["idh"] == 1) if marker == CODEL and among_mutant else known


def too_few_results(patients: Table, output: str, among_mutant: bool = True) -> str | None:
    """Why these patients are too few to fit a marker or overall survival on. None if they are enough."""
    if output == SURVIVAL:
        followed = patients.rows(has_result(patients, SURVIVAL))
        if (deaths := (followed["os_event"] == 1).sum()) < FEWEST_TO_FIT:
            return f"the training patients have {deaths} deaths, and {FEWEST_TO_FIT} are needed"
        if (followed["os_days"] >= DAYS_PER_MONTH).sum() < FEWEST_AT_RISK:
            return f"fewer than {FEWEST_AT_RISK} patients were followed for a month: check the unit of time"
        return None

    labels, marker = patients[output][training_rows(patients, output, among_mutant)], BINARY[output]
    among = " among IDH-mutant tumours" if output == CODEL and among_mutant else ""
    if not len(labels):
        return f"no training patient has a result{among}"
    if has_both_classes(labels):
        return None
    counts = f"{(labels == 1).sum()} {marker.altered} and {(labels == 0).sum()} {marker.unaltered}"
    return f"the training patients have {counts}{among}, and {FEWEST_TO_FIT} of each are needed"
