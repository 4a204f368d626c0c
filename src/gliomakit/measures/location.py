"""Where a tumour lies: in the brain's structures, and in a user's own atlases.

The region that is located is the core, unless that is tiny (see `tumour.CORE_ML`). Otherwise it is all that was drawn.
What lies in a ventricle or outside the brain is not counted, so the shares add up to 1. Collections draw the core
differently, and are best compared by the whole tumour's shares.

The hemispheres follow a displaced midline. A left tumour that pushes the midline over is therefore left, with a shift,
and not bilateral.

An atlas of whole numbers is a parcellation, whose regions go by their label values. Any other is one region's
probabilities, so a map in whole percent must first be divided by 100. For each region that the mask touches, `share` is
how much of the mask lies in it, and `covers` is how much of it the mask covers.
"""

import math
from collections.abc import Mapping

import numpy as np

from gliomakit.core.anatomy import PARTS, STRUCTURES, VENTRICLES
from gliomakit.core.names import WHOLE
from gliomakit.core.results import Location, Overlap
from gliomakit.imaging.image import Image
from gliomakit.measures.placed import Placed
from gliomakit.measures.tumour import Tumour

MOTOR = [part.value for part in STRUCTURES if part.function == "motor"]
VISUAL = [part.value for part in STRUCTURES if part.function == "visual"]
# Broca's and Wernicke's areas, on the left.
SPEECH_MOTOR, SPEECH_RECEPTIVE = [PARTS["inferior_frontal_cortex"]], [PARTS["superior_temporal_cortex"]]
# The one region of an atlas that holds probabilities.
PROBABILITY_MAP = "map"


def locate(tumour: Tumour, atlases: Mapping[str, Image]) -> Location:
    placed = tumour.placed
    distances = {
        "motor": placed.distance_mm(MOTOR),
        "language": min(placed.distance_mm(SPEECH_MOTOR), placed.distance_mm(SPEECH_RECEPTIVE)),
        "visual": placed.distance_mm(VISUAL),
        "ventricles": placed.distance_mm(VENTRICLES),
    }
    crosses = placed.side == "bilateral" or placed.crosses_midline(tumour.region(placed.main_region))
    return Location(
        main=placed.main,
        side=placed.side,
        shares=placed.shares,
        region=placed.main_region,
        whole_shares=placed.shares_of(WHOLE) if WHOLE in tumour.regions else None,
        distances_mm={name: float(round(mm)) for name, mm in distances.items() if math.isfinite(mm)},
        midline_shift_mm=placed.anatomy.midline_shift_mm,
        crosses_midline=crosses,
        whole_crosses_midline=crosses or (WHOLE in tumour.regions and placed.crosses_midline(tumour.region(WHOLE))),
        # Adding zero turns -0.0 into 0.0.
        to_standard=(placed.anatomy.to_standard.astype(float).round(5) + 0.0).tolist(),
        atlases={name: _overlaps(placed, atlas.array) for name, atlas in atlases.items()},
    )


def _overlaps(placed: Placed, atlas: np.ndarray) -> dict[str, Overlap]:
    """Whole numbers are labels. Any other values are one region's probabilities, relative to the largest."""
    inside = atlas[placed.box][placed.mask != 0]
    values = atlas[atlas > 0]
    if (values % 1).any():
        overlap = float(inside.clip(0).sum(dtype=float))
        share, covers = overlap / float(values.max()) / inside.size, overlap / float(values.sum(dtype=float))
        return {PROBABILITY_MAP: Overlap(share=round(share, 4), covers=round(covers, 4))} if overlap else {}
    sizes, touched = _counted(values), _counted(inside[inside > 0])
    return {
        str(label): Overlap(share=round(count / inside.size, 4), covers=round(count / sizes[label], 4))
        for label, count in sorted(touched.items(), key=lambda item: -item[1])
    }


def _counted(labels: np.ndarray) -> dict[int, int]:
    found, counts = np.unique(labels, return_counts=True)
    return dict(zip(found.astype(int).tolist(), counts.tolist(), strict=True))
