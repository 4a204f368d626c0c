"""SMOTE, for training patients only: a made-up patient must never be tested, nor be made from one who is."""

import numpy as np
from imblearn.over_sampling import SMOTE

NEIGHBOURS = 5


def balanced(x: np.ndarray, y: np.ndarray, columns: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Equal classes, in random order. Neighbours are found on `columns`, and the other columns are left zero."""
    values, labels = x[:, columns], y
    if (rarer := int(min(y.sum(), len(y) - y.sum()))) > 1:
        values, labels = SMOTE(k_neighbors=min(NEIGHBOURS, rarer - 1), random_state=seed).fit_resample(values, y)
    order, wide = np.random.default_rng(seed).permutation(len(labels)), np.zeros((len(labels), x.shape[1]))
    wide[:, columns] = values[order]
    return wide, labels[order]
