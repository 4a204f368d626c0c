"""A mask moves with the scan that it was drawn on.

A mask's grid tells which scan that was. If it is not the reference, as with a tumour that was outlined on a raw FLAIR,
the mask takes that scan's registration, and a flag names the scan. Of several scans on that grid, it is the one whose
movement puts the mask on the brightest T2 and FLAIR. A mask on the grid of no scan is placed by its header.
"""

from dataclasses import replace

import numpy as np

from gliomakit.core.flags import Flag
from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.checks import title
from gliomakit.imaging.geometry import upright
from gliomakit.imaging.image import Image
from gliomakit.imaging.resample import coincide, moved, resample
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.preprocess.extent import volume_ml
from gliomakit.preprocess.mask_match import measure_fit, z_scores
from gliomakit.preprocess.outline import is_head_shaped
from gliomakit.preprocess.prepare import MIN_STRIPPED_ML, PreparedStudy

# An image that is narrower than this in two directions is a crop.
MIN_BRAIN_WIDTH_MM = 110.0
# A mask on the reference's grid moves with another scan on that grid only if it then fits this much better.
MIN_FIT_GAIN = 0.1
MASK_REGISTERED = "mask_registered"


def shows_a_brain(study: Study) -> bool:
    """Whether there is enough to register to. A whole head whose header makes it tiny is no crop."""
    if study.reference not in SEQUENCES:
        return False
    image = study.images[study.reference]
    is_wide = np.median(np.multiply(image.grid.size, image.grid.spacing)) >= MIN_BRAIN_WIDTH_MM
    return bool(is_wide and volume_ml(image) >= MIN_STRIPPED_ML) or is_head_shaped(image)


def drawn_elsewhere(mask: TumourMask, study: Study) -> bool:
    """Whether the mask is on the grid of another scan than the reference. The patient may have moved in between."""
    scans = _scans_of(mask, study)
    return bool(scans) and study.reference not in scans and shows_a_brain(study)


def registered_mask(mask: TumourMask, study: Study, prepared: PreparedStudy) -> tuple[TumourMask, tuple[Flag, ...]]:
    """The mask in the reference's patient space, and a flag if it had to move."""
    placed = {name: _following(mask.image, name, prepared) for name in _scans_of(mask, study)}
    if all(image is mask.image for image in placed.values()):
        return mask, ()
    # Scans are often planned on one grid, and the patient can move between them too.
    scan = max(placed, key=lambda name: _brightness(placed[name], prepared))
    registered = replace(mask, image=placed[scan])
    if registered.image is mask.image or (study.reference in placed and not _fits_better(registered, mask, prepared)):
        return mask, ()
    flag = Flag(MASK_REGISTERED, f"The mask is on the grid of the {title(scan)}, and was registered with it.")
    return registered, (flag,)


def _scans_of(mask: TumourMask, study: Study) -> list[str]:
    """Those that it may have been drawn on."""
    names = [name for name, image in study.images.items() if coincide(image.grid, mask.image.grid)]
    names = [name for name in names if study.images[name].grid.matches(mask.image.grid)] or names
    return names if mask.image.array.any() else []


def _fits_better(one: TumourMask, other: TumourMask, prepared: PreparedStudy) -> bool:
    scores = z_scores(prepared.images)
    fit, other_fit = (measure_fit(mask, scores).fit or 0.0 for mask in (one, other))
    return fit > other_fit + MIN_FIT_GAIN


def _following(labels: Image, scan: str, prepared: PreparedStudy) -> Image:
    transform = prepared.transforms[scan]
    if transform is None or transform.IsLinear():
        return moved(labels, transform)
    return resample(labels, upright(prepared.reference, 1.0), nearest=True, transform=transform)


def _brightness(labels: Image, prepared: PreparedStudy) -> float:
    """Of T2 and FLAIR within the mask, in proportion to the brain's. A tumour is bright on both."""
    inside = resample(labels, prepared.brain.grid, nearest=True).array > 0
    scans = [prepared.images[name].array for name in ("t2", "flair") if name in prepared.images]
    return sum(float(scan[inside].sum() / scan.sum()) for scan in scans) / (int(np.count_nonzero(inside)) or 1)
