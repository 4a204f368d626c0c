"""Lesion-wise Dice and lesion detection, as the BraTS 2023 glioma challenge defines them."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gliomakit.stats.distance import dice

# Parts of the reference count as one lesion if they touch after this many dilations by one voxel of 1 mm.
DILATIONS = 3
# A reference lesion of this size or less is neither scored nor counted.
IGNORED_MM3 = 50

_FACES_AND_EDGES, _ALL_NEIGHBOURS = ndimage.generate_binary_structure(3, 2), ndimage.generate_binary_structure(3, 3)


class Lesions(NamedTuple):
    """`dice` is the mean over the reference's lesions and the false ones, each of which scores 0. It is 1 if none."""

    dice: float
    found: int
    missed: int
    false: int


def score_lesions(mask: np.ndarray, reference: np.ndarray) -> Lesions:
    """For two boolean arrays of 1 mm voxels.

    Every connected piece of `mask` that reaches a dilated lesion belongs to that lesion. Any other is a false lesion.
    """
    pieces, piece_count = ndimage.label(mask, _ALL_NEIGHBOURS)
    dilated = ndimage.binary_dilation(reference, _FACES_AND_EDGES, iterations=DILATIONS)
    surroundings, _ = ndimage.label(dilated, _ALL_NEIGHBOURS)
    piece_boxes = ndimage.find_objects(pieces)

    scores, matched, missed = [], set[int](), 0
    for number, box in enumerate(ndimage.find_objects(surroundings), 1):
        around = surroundings[box] == number
        own = set(np.unique(pieces[box][around]).tolist()) - {0}
        matched |= own
        if np.count_nonzero(reference[box] & around) <= IGNORED_MM3:
            continue
        both = _joined([box, *(piece_boxes[piece - 1] for piece in own)])
        scores.append(dice(np.isin(pieces[both], list(own)), reference[both] & (surroundings[both] == number)))
        missed += not own
    false = piece_count - len(matched)
    scored = len(scores) + false
    return Lesions(sum(scores) / scored if scored else 1.0, len(scores) - missed, missed, false)


def _joined(boxes: list[tuple[slice, ...]]) -> tuple[slice, ...]:
    sides = zip(*boxes, strict=True)
    return tuple(slice(min(span.start for span in side), max(span.stop for span in side)) for side in sides)
