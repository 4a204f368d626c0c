"""A nomogram's inputs: numbers, and categories with a reference level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gliomakit.core.names import MARKERS
from gliomakit.genotype.groups import GROUP_MARKERS, group_of
from gliomakit.learners.columns import Columns

GROUP = "molecular_group"
# What an analysis of one patient knows or predicts.
OF_A_CASE = ("age", GROUP, *MARKERS)

_TITLES = {name: marker.title for name, marker in MARKERS.items()} | {
    "age": "Age",
    "sex": "Sex",
    "kps": "KPS",
    "resection": "Resection",
    "grade": "Histological grade",
    "grade4": "Histological grade",
    GROUP: "Molecular group",
}


@dataclass(frozen=True)
class Term:
    """A category's first level is its reference. A number is counted in `unit`s, and its axis runs along `ticks`."""

    name: str
    levels: Sequence[str] = ()
    unit: float = 1.0
    ticks: Sequence[float] = ()

    @property
    def title(self) -> str:
        return title_of(self.name)

    @property
    def width(self) -> int:
        return max(len(self.levels) - 1, 1)

    def design(self, values: np.ndarray) -> np.ndarray:
        """The covariates along a new last axis. NaN where the value is unknown, or a level that was not fitted."""
        if not self.levels:
            return values[..., None] / self.unit
        found = values[..., None] == np.array(self.levels)
        return np.where(found.any(axis=-1, keepdims=True), found[..., 1:], np.nan)


def title_of(name: str) -> str:
    return _TITLES.get(name, name)


def markers_of(name: str) -> tuple[str, ...]:
    return GROUP_MARKERS if name == GROUP else (name,) if name in MARKERS else ()


def values_of(name: str, columns: Columns) -> np.ndarray:
    """Markers and their groups as labels."""
    if name == GROUP:
        return group_of(*(columns[marker] for marker in GROUP_MARKERS))
    if name in MARKERS:
        return np.select([columns[name] == 1, columns[name] == 0], [MARKERS[name].altered, MARKERS[name].unaltered], "")
    return columns[name]


def design(terms: Sequence[Term], columns: Columns) -> np.ndarray:
    """Columns of several shapes are broadcast against each other."""
    parts = [term.design(values_of(term.name, columns)) for term in terms]
    shape = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return np.concatenate([np.broadcast_to(part, (*shape, part.shape[-1])) for part in parts], axis=-1)


def positions(terms: Sequence[Term]) -> list[list[int]]:
    """Each term's columns of the design."""
    ends = np.cumsum([term.width for term in terms]).tolist()
    return [list(range(end - term.width, end)) for term, end in zip(terms, ends, strict=True)]
