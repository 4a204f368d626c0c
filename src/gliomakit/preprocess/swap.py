"""Noticing from the images that FLAIR and T1c were given the wrong way round."""

from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.image import Image

# Evidence is positive for the right order and changes sign with a swap. Between the two, nothing is said.
SWAPPED_BELOW = -0.2
MIN_VOXELS = 2_000
# Brings the cortex's evidence to the spread of the other terms.
CORTEX_WEIGHT = 3.0


def refuse_swapped(images: Mapping[str, Image]) -> None:
    if "t1c" in images and "flair" in images and order_evidence(images) < SWAPPED_BELOW:
        raise GliomaError(
            "FLAIR and T1c look swapped: the image given as T1c has the contrast of a FLAIR, and the one given as "
            "FLAIR that of a T1c. Exchange them: give the present T1c as --flair, and the present FLAIR as --t1c."
        )


def order_evidence(images: Mapping[str, Image]) -> float:
    """How much more the prepared `t1c` looks like a T1c, and `flair` like a FLAIR, than the other way round."""
    arrays = {name: images[name].array[::2, ::2, ::2] for name in ("t1", "t1c", "t2", "flair") if name in images}
    brain = (arrays["t1c"] != 0) & (arrays["flair"] != 0)
    # The outermost voxels are part background, so they are left out.
    inner = _local_mean(brain, 2) > 0.99
    deep = _local_mean(brain, 6)[inner] > 0.99
    if min(np.count_nonzero(deep), np.count_nonzero(~deep)) < MIN_VOXELS:
        return 0.0
    t1c, flair = (_from_zero(arrays[name][inner]) for name in ("t1c", "flair"))

    # Contrast agent makes a few thin vessels far brighter than their surroundings.
    evidence = _vessels(arrays["t1c"], inner) - _vessels(arrays["flair"], inner)

    # Cortex is brighter than deep white matter on FLAIR, and darker on T1. Fluid is dark on both.
    tissue = (t1c > 0.75) & (flair > 0.75)
    if (tissue & deep).any() and (tissue & ~deep).any():
        shallow_ratio, deep_ratio = (np.median(flair[part] / t1c[part]) for part in (tissue & ~deep, tissue & deep))
        evidence += CORTEX_WEIGHT * np.log(shallow_ratio / deep_ratio)

    # T1c follows T1, and opposes T2, more closely than FLAIR does.
    for name, sign in (("t1", 1), ("t2", -1)):
        if name in arrays:
            other = arrays[name][inner][::7]
            evidence += sign * (_rank_correlation(t1c[::7], other) - _rank_correlation(flair[::7], other))
    return float(evidence)


def _local_mean(array: np.ndarray, radius: int) -> np.ndarray:
    padded = sitk.GetImageFromArray(np.pad(array.astype(np.float32), 1))
    return sitk.GetArrayFromImage(sitk.BoxMean(padded, (radius,) * 3))[1:-1, 1:-1, 1:-1]


def _from_zero(values: np.ndarray) -> np.ndarray:
    """Values over their median. Z-scored ones are first lifted so that fluid lies near zero."""
    values = values - min(np.percentile(values, 0.5), 0)
    return values / (np.median(values) or 1.0)


def _vessels(array: np.ndarray, inner: np.ndarray) -> float:
    bright, brightest = np.percentile((array - _local_mean(array, 2))[inner], [98, 99.8])
    return float(np.log(brightest / bright)) if bright > 0 else 0.0


def _rank_correlation(one: np.ndarray, other: np.ndarray) -> float:
    covered = other != 0
    ranks = [np.searchsorted(np.sort(values[covered]), values[covered]) for values in (one, other)]
    return float(np.corrcoef(ranks)[0, 1]) if all(rank.any() for rank in ranks) else 0.0
