"""How much of a tumour shows the T2-FLAIR mismatch: bright on T2, yet suppressed on FLAIR.

T2 and FLAIR become z-scores over the brain. A voxel is mismatched if its T2 is above `BRIGHT`, and exceeds its FLAIR by
more than `SUPPRESSED`. This is our own measure, whose limits were fixed before it was tried. It is not the
radiologist's sign, and has no cut-off.
"""

import numpy as np

from gliomakit.imaging.image import Image
from gliomakit.imaging.resample import resample
from gliomakit.measures.scans import NotMeasurable, t2_and_flair
from gliomakit.measures.tumour import Tumour

# In standard deviations of the brain's own signal.
BRIGHT, SUPPRESSED = 1.0, 1.0
MIN_COVERAGE = 0.8
MIN_ML = 0.5


def mismatch_share(tumour: Tumour) -> float:
    """Of the tumour that is neither enhancing nor necrosis. Necrosis is suppressed too, so it must be told apart."""
    t2, flair = t2_and_flair(tumour.study, tumour.prepared)
    solid = Image(tumour.region("whole") & ~tumour.enhancing_lesion, tumour.grid)
    if np.count_nonzero(solid.array) * solid.grid.voxel_ml < MIN_ML:
        raise NotMeasurable("too little non-enhancing tumour")
    on_t2, on_flair = (resample(scan, solid.grid).array[solid.array] for scan in (t2, flair))
    seen = (on_t2 != 0) & (on_flair != 0)
    if seen.mean() < MIN_COVERAGE:
        raise NotMeasurable("T2 and FLAIR do not cover the tumour")
    return round(float(((on_t2 > BRIGHT) & (on_t2 - on_flair > SUPPRESSED))[seen].mean()), 3)
