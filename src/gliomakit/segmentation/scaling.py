"""The ways in which a model's images are normalised. Imported weights keep their authors' way."""

import numpy as np

from gliomakit.core.errors import require_choice
from gliomakit.core.names import SEQUENCES
from gliomakit.preprocess.normalise import normalise
from gliomakit.preprocess.prepare import PreparedStudy

# A card names one as its setting `scaling`.
SCALINGS = {
    "clipped": "Z-score of each sequence over its non-zero voxels; background and missing sequences are 0.",
    "non_zero": "Z-score of each sequence over its non-zero voxels, without clipping; background is 0.",
    "everywhere": "Z-score of each sequence over the brain, without clipping, applied to the background too.",
}
DEFAULT_SCALING = "clipped"


def network_input(prepared: PreparedStudy, scaling: str = DEFAULT_SCALING) -> np.ndarray:
    """Normalised `SEQUENCES`, zero where one is missing."""
    require_choice("scaling", scaling, SCALINGS)
    images = np.zeros((len(SEQUENCES), *prepared.brain.grid.shape), np.float32)
    for channel, name in zip(images, SEQUENCES, strict=True):
        if name in prepared.images:
            channel[:] = _scaled(prepared.images[name].array, prepared.brain.array, scaling)
    return images


def _scaled(array: np.ndarray, brain: np.ndarray, scaling: str) -> np.ndarray:
    if scaling == "clipped" or not array.any():
        return normalise(array)
    within = brain if scaling == "everywhere" else array != 0
    scores = (array - array[within].mean()) / (array[within].std() or 1)
    return scores if scaling == "everywhere" else scores * within
