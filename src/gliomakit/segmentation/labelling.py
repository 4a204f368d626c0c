"""From the network's probabilities to labels."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from gliomakit.imaging.image import bounding_box
from gliomakit.imaging.resample import NESTED_REGIONS


@dataclass(frozen=True)
class Thresholds:
    probability: float = 0.5
    # A focus is kept if it is this large, and if its mean probability is this high.
    focus_ml: float = 0.25
    focus_probability: float = 0.75
    # The main focus may be less sure from this size on. A smaller, unsure one is what a healthy brain gives.
    unsure_ml: float = 2.0
    # Less enhancement than this, in the whole tumour, is more often a vessel.
    enhancing_ml: float = 0.1


def label(probabilities: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """`brats2023` labels from the probabilities of whole tumour, core and enhancing tumour in 1 mm voxels."""
    labels = np.zeros(probabilities.shape[1:], np.uint8)
    found = probabilities[0] > thresholds.probability
    if not found.any():
        return labels
    box = bounding_box(found)
    whole = _foci(found[box], probabilities[0][box], thresholds)
    core, enhancing = (whole & (region[box] > thresholds.probability) for region in probabilities[1:])
    if np.count_nonzero(enhancing) < 1000 * thresholds.enhancing_ml:
        enhancing[:] = False
    for region, value in zip((whole, core, enhancing), NESTED_REGIONS.values(), strict=True):
        labels[box][region] = value
    return labels


def uncertainty(probabilities: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """255 where the probability of some region is at its threshold, falling evenly to 0 where all are 0 or 1."""
    values = np.zeros(probabilities.shape[1:], np.uint8)
    # Nearly all of a brain is certain.
    some = probabilities.max(0) > 1 / 1020
    limit, near = thresholds.probability, probabilities[:, some]
    values[some] = np.rint(255 * np.minimum(near / limit, (1 - near) / (1 - limit)).max(0).clip(0, 1))
    return values


def _foci(found: np.ndarray, probability: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    numbers, _ = ndimage.label(found, np.ones((3, 3, 3)))
    sizes = np.bincount(numbers[found])
    mass = np.bincount(numbers[found], probability[found])
    believed = mass >= thresholds.focus_probability * sizes
    believed[mass.argmax()] |= sizes[mass.argmax()] >= 1000 * thresholds.unsure_ml
    believed &= sizes >= max(1000 * thresholds.focus_ml, 1)
    return believed[numbers]
