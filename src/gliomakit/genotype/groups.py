"""The five molecular groups of Eckel-Passow 2015, which the fusion paper predicts."""

import numpy as np
from numpy.typing import ArrayLike

GROUP_MARKERS = ("idh", "codel_1p19q", "tert")
OTHER = "Other"
# Whether each of `GROUP_MARKERS` is altered.
DEFINITIONS = {
    "Triple-positive": (True, True, True),
    "TERT and IDH": (True, False, True),
    "IDH only": (True, False, False),
    "TERT only": (False, False, True),
    "Triple-negative": (False, False, False),
}
# A codeletion without both mutations is not forced into one of the five.
GROUPS = (*DEFINITIONS, OTHER)


def group_probabilities(idh: ArrayLike, codel: ArrayLike, tert: ArrayLike) -> dict[str, np.ndarray]:
    """From each marker's own probability, taken as independent. They sum to 1, and are NaN where an input is."""
    markers = np.broadcast_arrays(*(np.asarray(marker, float) for marker in (idh, codel, tert)))
    shares = {
        name: np.prod([p if altered else 1 - p for p, altered in zip(markers, states, strict=True)], axis=0)
        for name, states in DEFINITIONS.items()
    }
    return shares | {OTHER: markers[1] * (1 - markers[0] * markers[2])}


def group_of(idh: ArrayLike, codel: ArrayLike, tert: ArrayLike) -> np.ndarray:
    """Each patient's group, from results or calls (1, 0 or NaN). An empty name where one of the three is unknown."""
    shares = group_probabilities(idh, codel, tert)
    return np.select([share == 1 for share in shares.values()], list(shares), "")
