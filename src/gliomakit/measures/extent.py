"""The measures that need the mask alone: diameters, foci and the enhancing share.

The enhancing lesion includes the necrosis that enhancement surrounds. RANO leaves out cysts and cavities, which a mask
does not tell from necrosis. A lesion under 10 mm in either direction is reported as not measurable.

A focus is a connected part of the whole tumour, and the largest always counts. An enhancing focus is a connected part
of the core that holds enough enhancement.
"""

import numpy as np

from gliomakit.core.measures import Diameters
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.measures.diameters import diameters as diameters_of
from gliomakit.measures.tumour import Tumour

# Anything smaller is a speck, such as a brush leaves.
FOCUS_ML, ENHANCING_FOCUS_ML = 0.25, 0.1


def diameters(tumour: Tumour) -> dict[str, Diameters]:
    """Of the whole tumour and of the enhancing lesion, where each was drawn and is not empty."""
    found = {}
    if "whole" in tumour.regions:
        found["whole"] = diameters_of(Image(tumour.region("whole"), tumour.grid))
    if "enhancing" in tumour.regions and tumour.enhancing_lesion.any():
        lesion = Image(tumour.enhancing_lesion, tumour.grid)
        found["enhancing"] = diameters_of(lesion.crop(bounding_box(tumour.core)))
    return found


def foci(tumour: Tumour) -> int:
    # The largest part counts, however small it is.
    return max(count_parts(tumour, tumour.parts[tumour.region("whole")], FOCUS_ML), 1)


def enhancing_foci(tumour: Tumour) -> int:
    enhancing = tumour.region("enhancing")
    return count_parts(tumour, tumour.core_parts[enhancing], ENHANCING_FOCUS_ML)


def enhancing_share(tumour: Tumour) -> float:
    return round(tumour.ml(tumour.region("enhancing")) / tumour.ml(tumour.region("whole")), 4)


def count_parts(tumour: Tumour, numbers: np.ndarray, least_ml: float) -> int:
    """How many parts have at least this volume among some voxels, which are given by the `numbers` of their parts."""
    return int(np.count_nonzero(np.bincount(numbers) >= least_ml / tumour.grid.voxel_ml))
