"""One distribution over every combination of markers. Each probability that a user sees is a sum over it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gliomakit.genotype.rates import idh_rate_given_grade, rate, with_ancestors

NEVER = 1e-6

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
