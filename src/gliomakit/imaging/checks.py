"""Refusing images that cannot be one patient's MRI sequences."""

import itertools
from collections.abc import Mapping

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.maps import MAPS
from gliomakit.core.names import SEQUENCE_TITLES, SEQUENCES
from gliomakit.imaging.image import Image

SAMPLES = 100_000
# In Hounsfield units. A CT has plenty of both, and an MRI no reason to.
AIR, SOFT_TISSUE = (-1100, -900), (-100, 100)
CT_SHARE = 0.03


def title(sequence: str) -> str:
    return MAPS[sequence].title if sequence in MAPS else SEQUENCE_TITLES.get(sequence, sequence.upper())


def check_images(images: Mapping[str, Image], sources: Mapping[str, str]) -> None:
    samples = {name: _sample(image.array) for name, image in images.items()}
    for name, sample in samples.items():
        what = f"The {title(name)} image" + (f" {sources[name]}" if name in sources else "")
        array = images[name].array
        if sample.min() == sample.max() and array.min() == array.max():
            raise GliomaError(f"{what} is constant: every voxel is {sample[0]:g}.")
        if name not in SEQUENCES:
            continue
        if np.isin(sample, range(5)).all() and np.isin(array, range(5)).all():
            raise GliomaError(f"{what} holds only the values 0 to {array.max():g}: it is a mask, not a scan.")
        if all(((sample >= low) & (sample <= high)).mean() > CT_SHARE for low, high in (AIR, SOFT_TISSUE)):
            raise GliomaError(f"{what} looks like a CT, with air near -1000 and tissue near 0. Only MRI can be used.")
    for one, other in itertools.combinations(images, 2):
        if np.array_equal(samples[one], samples[other]) and np.array_equal(images[one].array, images[other].array):
            raise GliomaError(
                f"{title(one)} and {title(other)} are the same image. Give each scan once, as what it is: "
                "segmentation runs on one sequence, such as --flair FILE or --t1c FILE alone."
            )


def _sample(array: np.ndarray) -> np.ndarray:
    step = max(round((array.size / SAMPLES) ** (1 / 3)), 1)
    return array[::step, ::step, ::step].ravel()
