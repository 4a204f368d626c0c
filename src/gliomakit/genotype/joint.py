"""One distribution over every combination of markers. Each probability that a user sees is a sum over it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from graphlib import TopologicalSorter
from typing import Self

import numpy as np

from gliomakit.core.names import MARKERS

NEVER = 1e-6
_CLASS = ("idh", "codel_1p19q", "grade4")

# Whether each marker is altered, in each combination.
States = Mapping[str, np.ndarray]
# The probability that a marker is altered, for each patient (a row) and each combination of the others (a column).
Conditional = Callable[[States], np.ndarray]


@dataclass(frozen=True, eq=False)
class Joint:
    """`mass` has a row a patient, which sums to 1, and a column a combination."""

    states: States
    mass: np.ndarray

    def probability(self, event: str | np.ndarray) -> np.ndarray:
        """Of a marker being altered, or of a set of combinations."""
        chosen = self.states[event] if isinstance(event, str) else event
        inside, outside = self.mass @ chosen, self.mass @ ~chosen
        return inside / (inside + outside)

    def given(self, known: Mapping[str, bool] | Mapping[str, np.ndarray]) -> Self:
        """`known` holds one result for everyone, or a result a patient with NaN for unknown."""
        mass = self.mass
        for marker, value in known.items():
            result = np.asarray(value, float).reshape(-1, 1)
            mass = mass * (np.isnan(result) | (result == self.states[marker]))
        return replace(self, mass=mass / mass.sum(axis=1, keepdims=True))

    def without_grade4_codeletion(self) -> Self:
        """An oligodendroglioma is never grade 4. The probabilities of IDH and of the grade stay as they are."""
        mutant_grade4, codeleted = self.states["idh"] & self.states["grade4"], self.states["codel_1p19q"]
        total, intact = self.mass @ mutant_grade4, self.mass @ (mutant_grade4 & ~codeleted)
        growth = np.divide(total, intact, out=np.zeros_like(total), where=intact > 0)
        mass = self.mass * np.where(mutant_grade4, growth[:, None] * ~codeleted, 1)
        # Nothing is left of a patient who is known to have both.
        return replace(self, mass=mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-300))


def predicted_parents(marker: str, predicted: Sequence[str]) -> tuple[str, ...]:
    """What a fitted model of `marker` may depend on, when the markers in `predicted` have such models.

    Grade comes first, because sites enrol by it and test for the rest by it: given the grade, neither biases a fit.
    """
    if marker == "grade4" or (marker == "idh" and "grade4" not in predicted):
        return ()
    return ("grade4",) if marker in ("idh", "codel_1p19q") else ("grade4", "idh", "codel_1p19q")


def build_joint(patients: int, predicted: Mapping[str, Conditional], others: Sequence[str] = ()) -> Joint:
    """Over the `predicted` markers and the `others`. Those without a model take their rates in TCGA.

    The model of 1p/19q is that among IDH-mutant tumours: there is no codeleted IDH-wildtype combination.
    """
    markers = with_ancestors([*predicted, *others])
    grid = dict(zip(markers, np.indices((2,) * len(markers), bool).reshape(len(markers), -1), strict=True))
    possible = grid["idh"] | ~grid["codel_1p19q"]
    states = {marker: altered[possible] for marker, altered in grid.items()}
    mass = np.ones((patients, int(possible.sum())))
    for marker in markers:
        if marker in predicted:
            # Never certain, so that any possible laboratory result can still be conditioned on.
            altered = np.clip(predicted[marker](states), NEVER, 1 - NEVER)
        elif marker == "idh" and "grade4" in predicted:
            altered = idh_rate_given_grade(states["grade4"])
        else:
            altered = rate(marker, states)
        if marker == "codel_1p19q":
            altered = altered * states["idh"]
        mass *= np.where(states[marker], altered, 1 - altered)
    return Joint(states, mass)


def rate(marker: str, states: Mapping[str, np.ndarray]) -> np.ndarray:
    """The share of TCGA's gliomas in which it is altered, for each combination of its parents in `states`."""
    return _rates(marker)[tuple(states[parent].astype(int) for parent in MARKERS[marker].rates.given)]


def idh_rate_given_grade(grade4: np.ndarray) -> np.ndarray:
    mutant, by_idh = _rates("idh"), _rates("grade4")
    wildtype_grade, mutant_grade = (np.where(grade4, share, 1 - share) for share in by_idh)
    return mutant * mutant_grade / (mutant * mutant_grade + (1 - mutant) * wildtype_grade)


def with_ancestors(markers: Sequence[str]) -> tuple[str, ...]:
    """These markers, those that their rates depend on, and IDH, 1p/19q and grade. Parents come before children."""
    order = list(TopologicalSorter({name: marker.rates.given for name, marker in MARKERS.items()}).static_order())
    wanted = {*_CLASS, *markers}
    for marker in reversed(order):
        if marker in wanted:
            wanted.update(MARKERS[marker].rates.given)
    return tuple(marker for marker in order if marker in wanted)


@cache
def _rates(marker: str) -> np.ndarray:
    """Each cell gains one patient at the rate without its last parent, so that a rare one is neither 0 nor 1."""
    counts = MARKERS[marker].rates
    shape = (2,) * len(counts.given)
    altered, tested = np.reshape(counts.altered, shape), np.reshape(counts.tested, shape)
    smoothed = np.array(0.5)
    for depth in range(len(shape) + 1):
        rest = tuple(range(depth, len(shape)))
        smoothed = (altered.sum(rest, keepdims=True) + smoothed) / (tested.sum(rest, keepdims=True) + 1)
    return np.asarray(smoothed)
