"""Which convention a set of label maps follows, where their values alone do not say."""

from collections.abc import Iterable
from itertools import permutations

import numpy as np

from gliomakit.core.names import LABEL_CONVENTIONS
from gliomakit.imaging.image import Image
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import TumourMask

# The best reading of the values must explain this much more of the shared voxels than any other does.
_CLEAR_SHARE = 0.05


def convention_by_overlap(pairs: Iterable[tuple[Image, TumourMask]]) -> str | None:
    """For label maps of the values 1, 2 and 3, each beside another mask of the same tumour whose parts are known.

    All six readings of the values are tried. The answer is None unless a named convention is clearly the best.
    """
    # By our label, and by the file's value.
    counts = np.zeros((4, 4), int)
    for image, known in pairs:
        values, labels = resample(image, known.image.grid, nearest=True).array, known.image.array
        shared = (labels > 0) & (values >= 1) & (values <= 3)
        np.add.at(counts, (labels[shared], np.rint(values[shared]).astype(int)), 1)
    explained = {reading: counts[(1, 2, 3), reading].sum() for reading in permutations((1, 2, 3))}
    *_, second, best = sorted(explained, key=explained.__getitem__)
    if explained[best] - explained[second] <= _CLEAR_SHARE * counts.sum():
        return None
    return next((name for name, values in LABEL_CONVENTIONS.items() if values == best), None)
