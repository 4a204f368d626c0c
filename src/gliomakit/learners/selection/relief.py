"""ReliefF, for two classes and numeric features."""

import numpy as np
from scipy.spatial.distance import cdist

NEIGHBOURS = 10


def relief(x: np.ndarray, y: np.ndarray, neighbours: int = NEIGHBOURS) -> np.ndarray:
    """How much more each column differs from a patient's nearest of the other class than from those of their own.

    Columns are scaled by their range, distances are Manhattan, and every patient and neighbour counts alike.
    """
    span = np.ptp(x, axis=0)
    x = x / np.where(span > 0, span, 1)
    distance, weights = cdist(x, x, "cityblock"), np.zeros(x.shape[1])
    for row in range(len(y)):
        order = np.argsort(distance[row], kind="stable")
        order = order[order != row]
        for sign, group in ((-1, order[y[order] == y[row]]), (1, order[y[order] != y[row]])):
            if len(group):
                weights += sign * np.abs(x[group[:neighbours]] - x[row]).mean(axis=0)
    return weights / len(y)
