"""How much of a tumour shows the T2-FLAIR mismatch: bright on T2, yet suppressed on FLAIR."""

import numpy as np

from gliomakit.imaging.image import Image
from gliomakit.imaging.resample import resample
from gliomakit.measures.scans import Untold

# In standard deviations of the brain's own signal.
BRIGHT, SUPPRESSED = 1.0, 1.0
MIN_COVERAGE = 0.8
MIN_ML = 0.5


def mismatch_share(solid: Image, t2: Image, flair: Image) -> float:
    """`solid` marks the tumour that is neither enhancing nor necrosis. The scans are z-scores."""
    if np.count_nonzero(solid.array) * solid.grid.voxel_ml < MIN_ML:
        raise Untold("too little non-enhancing tumour")
    on_t2, on_flair = (resample(scan, solid.grid).array[solid.array] for scan in (t2, flair))
    seen = (on_t2 != 0) & (on_flair != 0)
    if seen.mean() < MIN_COVERAGE:
        raise Untold("T2 and FLAIR do not cover the tumour")
    return round(float(((on_t2 > BRIGHT) & (on_t2 - on_flair > SUPPRESSED))[seen].mean()), 3)
