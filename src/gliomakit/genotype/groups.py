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


def group_of(idh: ArrayLike, codel: ArrayLike, tert: ArrayLike) -> np.ndarray:
    """Each patient's group, from results or calls (1, 0 or NaN). An empty name where one of the three is unknown."""
    results = np.stack(np.broadcast_arrays(idh, codel, tert), axis=-1).astype(float)
    fits = [(results == states).all(axis=-1) for states in DEFINITIONS.values()]
    return np.select([*fits, ~np.isnan(results).any(axis=-1)], GROUPS, "")
