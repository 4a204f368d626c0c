"""N4 correction of the slow variation in brightness across a scan."""

import numpy as np
import SimpleITK as sitk

from gliomakit.imaging.image import Image

# The field is smooth, so it is fitted at 4 mm.
SHRINK = (4, 4, 4)
ITERATIONS = (30, 30, 20)


def correct_bias(image: Image) -> Image:
    """A prepared image divided by its field, which is scaled to leave the typical brightness as it was."""
    full = image.to_sitk()
    small = sitk.Shrink(full, SHRINK)
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations(ITERATIONS)
    n4.SetNumberOfWorkUnits(1)  # The result depends on how the sums are split.
    n4.Execute(small, small > 0)
    field = sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(full))
    return Image(image.array / np.exp(field - np.median(field[image.array != 0])), image.grid)
