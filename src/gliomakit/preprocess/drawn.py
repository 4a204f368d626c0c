"""A mask moves with the scan that it was drawn on."""

from dataclasses import replace

import numpy as np

from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.checks import title
from gliomakit.imaging.geometry import upright
from gliomakit.imaging.resample import coincide, moved, resample
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.preprocess.prepare import MIN_STRIPPED_ML, PreparedStudy

# An image that is narrower than this in two directions is a crop.
MIN_BRAIN_WIDTH_MM = 110.0


def shows_a_brain(study: Study) -> bool:
    """Whether there is enough to register to."""
    image = study.images[study.reference]
    return bool(
        study.reference in SEQUENCES
        and np.median(np.multiply(image.grid.size, image.grid.spacing)) >= MIN_BRAIN_WIDTH_MM
        and np.count_nonzero(image.array) * image.grid.voxel_ml >= MIN_STRIPPED_ML
    )


def drawn_elsewhere(mask: TumourMask, study: Study) -> bool:
    """Whether the mask is on the grid of another scan than the reference. The patient may have moved in between."""
    return _scan_of(mask, study) != study.reference and bool(mask.image.array.any()) and shows_a_brain(study)


def registered_mask(mask: TumourMask, study: Study, prepared: PreparedStudy) -> tuple[TumourMask, list[str]]:
    """The mask in the reference's patient space, and a warning if it had to move."""
    scan = _scan_of(mask, study)
    if (transform := prepared.transforms[scan]) is None:
        return mask, []
    if transform.IsLinear():
        image = moved(mask.image, transform)
    else:
        image = resample(mask.image, upright(prepared.reference, 1.0), nearest=True, transform=transform)
    return replace(mask, image=image), [f"The mask is on the grid of the {title(scan)}, and was registered with it."]


def _scan_of(mask: TumourMask, study: Study) -> str:
    names = (study.reference, *study.images)
    return next((name for name in names if coincide(study.images[name].grid, mask.image.grid)), study.reference)
