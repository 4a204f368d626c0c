"""Telling in milliseconds that two skull-stripped images are already co-registered."""

import numpy as np

from gliomakit.imaging.image import Image

SAMPLE_MM = 4.0
BINS = 16
# A shift of 1 mm takes over 1% of a brain outside its old outline.
MAX_SPILL = 0.004
PROBE_MM = 4.0


def already_aligned(fixed: Image, moving: Image) -> bool:
    """Whether one outline lies within the other, and no nearby shift makes the contents agree better.

    Sharing a grid proves nothing. Nor does sharing an outline, since one mask can be applied to unregistered scans.
    """
    points, values = _brain_samples(fixed)
    there = _values_at(moving, points)
    if min((there == 0).mean(), (_values_at(fixed, _brain_samples(moving)[0]) == 0).mean()) > MAX_SPILL:
        return False
    shifted = [_values_at(moving, points + shift) for shift in PROBE_MM * np.vstack([np.eye(3), -np.eye(3)])]
    shared = np.logical_and.reduce([sample != 0 for sample in (there, *shifted)])
    if not shared.any():
        return False
    own = _binned(values[shared])
    here, *nearby = (_mutual_information(own, _binned(sample[shared])) for sample in (there, *shifted))
    return here > max(nearby)


def _brain_samples(image: Image) -> tuple[np.ndarray, np.ndarray]:
    steps = np.maximum(np.rint(SAMPLE_MM / np.array(image.grid.spacing)), 1).astype(int)
    sparse = image.array[:: steps[2], :: steps[1], :: steps[0]]
    indices = np.argwhere(sparse)[:, ::-1] * steps
    return indices @ image.grid.affine[:3, :3].T + image.grid.origin, sparse[sparse != 0]


def _values_at(image: Image, points: np.ndarray) -> np.ndarray:
    indices = np.rint((points - image.grid.origin) @ np.linalg.inv(image.grid.affine[:3, :3]).T).astype(int)
    within = np.clip(indices, 0, np.subtract(image.grid.size, 1))
    return np.where((within == indices).all(axis=1), image.array[tuple(within.T[::-1])], 0)


def _binned(values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.quantile(values, np.arange(1, BINS) / BINS), values)


def _mutual_information(one: np.ndarray, other: np.ndarray) -> float:
    joint = np.bincount(one * BINS + other, minlength=BINS**2).reshape(BINS, BINS) / len(one)
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    seen = joint > 0
    return float((joint[seen] * np.log(joint[seen] / independent[seen])).sum())
