"""Intensities that depend neither on the scanner's scale nor on its bias field."""

import numpy as np
import SimpleITK as sitk

from gliomakit.imaging.image import Image

# A few very bright voxels, such as vessels or left-over fat, must not set the scale.
CLIP_PERCENTILES = (0.5, 99.5)
LIMIT = 10.0
_SAMPLE_SIZE = 100_000
# The bias field is smooth, so N4 fits it at 4 mm.
SHRINK = (4, 4, 4)
ITERATIONS = (30, 30, 20)


def normalise(array: np.ndarray) -> np.ndarray:
    """Z-scores over the non-zero voxels, as float32. Zero, which means "no brain seen here", stays zero."""
    seen = array != 0
    values = array[seen]
    if values.size == 0:
        return np.zeros(array.shape, np.float32)
    sample = values[:: max(values.size // _SAMPLE_SIZE, 1)].astype(np.float64)
    sample = sample.clip(*np.percentile(sample, CLIP_PERCENTILES))
    # In place, since fresh memory costs more than the arithmetic.
    scores = array.astype(np.float32, copy=False) - np.float32(sample.mean())
    scores /= np.float32(sample.std() or 1)
    scores.clip(-LIMIT, LIMIT, out=scores)
    scores *= seen
    return scores


def correct_bias(image: Image) -> Image:
    """A prepared image divided by its N4 bias field, with its typical brightness unchanged."""
    full = image.to_sitk()
    small = sitk.Shrink(full, SHRINK)
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations(ITERATIONS)
    n4.SetNumberOfWorkUnits(1)  # The result depends on how the sums are split.
    n4.Execute(small, small > 0)
    field = sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(full))
    return Image(image.array / np.exp(field - np.median(field[image.array != 0])), image.grid)
