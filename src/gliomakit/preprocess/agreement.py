"""Telling in milliseconds that two skull-stripped images are already co-registered."""

import numpy as np

from gliomakit.imaging.image import Image

SAMPLE_MM = 4.0
BINS = 8
# A shift of 1 mm takes over 1% of a brain outside its old outline.
MAX_SPILL = 0.004
# The larger outline may differ by stray zeros, or by a part that the other scan does not cover. In between lies the
# halo that interpolation leaves, which can hide a shift.
HALO_SPILL = (0.02, 0.25)
# Edges are differences over this step. Brightness itself would agree anywhere, through the scanner's shading.
EDGE_STEP_MM = np.array([2.0, 2.0, 2.0])
FAR_MM = 12.0
# Published studies are a millimetre or two out within their shared outline, and pass.
MIN_GAIN = 1.8


def outlines_agree(fixed: Image, moving: Image) -> bool:
    """Whether one brain lies within the other. Sharing a grid proves nothing."""
    least, most = sorted(
        (_values_at(other, _brain_samples(one)) == 0).mean() for one, other in ((fixed, moving), (moving, fixed))
    )
    return bool(least <= MAX_SPILL and not HALO_SPILL[0] < most < HALO_SPILL[1])


def contents_agree(fixed: Image, moving: Image) -> bool:
    """Whether edges agree better in place than far off. One mask gives even unregistered scans one outline."""
    points = _brain_samples(fixed)
    own = _edges_at(fixed, points)
    here, *far = (_edges_at(moving, points + shift) for shift in FAR_MM * np.vstack([np.zeros(3), np.eye(3)]))
    shared = np.isfinite([own, here, *far]).all(axis=0)
    if not shared.any():
        return False
    own = _binned(own[shared])
    agreement, *chance = (_mutual_information(own, _binned(edges[shared])) for edges in (here, *far))
    return agreement > MIN_GAIN * max(chance)


def _edges_at(image: Image, points: np.ndarray) -> np.ndarray:
    """NaN beside the background."""
    one, other = (_values_at(image, points + step).astype(float) for step in (-EDGE_STEP_MM, EDGE_STEP_MM))
    return np.where((one != 0) & (other != 0), one - other, np.nan)


def _brain_samples(image: Image) -> np.ndarray:
    steps = np.maximum(np.rint(SAMPLE_MM / np.array(image.grid.spacing)), 1).astype(int)
    sparse = image.array[:: steps[2], :: steps[1], :: steps[0]]
    indices = np.argwhere(sparse)[:, ::-1] * steps
    return indices @ image.grid.affine[:3, :3].T + image.grid.origin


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
