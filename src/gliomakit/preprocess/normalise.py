"""Intensities on a scale that does not depend on the scanner's."""

import numpy as np

# A few very bright voxels, such as vessels or left-over fat, must not set the scale.
CLIP_PERCENTILES = (0.5, 99.5)
LIMIT = 10.0
_SAMPLE_SIZE = 100_000


def normalise(array: np.ndarray) -> np.ndarray:
    """Z-scores over the non-zero voxels, as float32. Zero, which means "no brain seen here", stays zero."""
    seen = array != 0
    values = array[seen]
    if values.size == 0:
        return np.zeros(array.shape, np.float32)
    sample = values[:: max(values.size // _SAMPLE_SIZE, 1)].astype(np.float64)
    sample = sample.clip(*np.percentile(sample, CLIP_PERCENTILES))
    scores = (array.astype(np.float32, copy=False) - np.float32(sample.mean())) / np.float32(sample.std() or 1)
    return scores.clip(-LIMIT, LIMIT, out=scores) * seen
