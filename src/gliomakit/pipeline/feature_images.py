"""A study and its mask on the one upright 1 mm grid on which the radiomics presets work."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from gliomakit.core.errors import about
from gliomakit.core.flags import texts
from gliomakit.core.maps import MAPS
from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.checks import title
from gliomakit.imaging.geometry import block_around, corners, index_map, upright
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.maps import fits_span, in_our_unit, with_gaps
from gliomakit.imaging.resample import moved, resample, resample_known, resample_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.preprocess.outline import as_stripped
from gliomakit.preprocess.prepare import PreparedStudy
from gliomakit.preprocess.scans import Scans

PRESET_SPACING_MM = 1.0
# The z-score counts the background, so each brain gets the same amount: as many voxels as BraTS' 240 x 240 x 155.
FRAME_SIZE = (186, 240, 200)

Images = Mapping[str, Image]


def masks_by_grid(images: Images, mask: TumourMask) -> dict[Grid, TumourMask]:
    """The mask on each image's grid. One that an image does not cover is refused."""
    masks: dict[Grid, TumourMask] = {}
    for name, image in images.items():
        if image.grid not in masks:
            with about(name):
                masks[image.grid] = resample_mask(mask, image.grid)
    return masks


def on_one_grid(
    scans: Scans, mask: TumourMask, zero_is_missing: Collection[str], *, check: bool = True
) -> tuple[Images, TumourMask, list[str]]:
    """The images, the mask, and warnings. The zeros of gapped maps, and of those in `zero_is_missing`, become NaN."""
    study, prepared = scans.study, scans.prepared
    images, gapped = study.images, {*study.gapped, *zero_is_missing}
    mask, mask_flags = scans.register(mask, check=check)
    warnings = texts([*scans.flags, *mask_flags])
    if prepared:
        if not prepared.untouched:
            images = _registered(study, prepared)
    elif len(images) > 1 and not all(study.follows.get(name) in SEQUENCES for name in images):
        warnings.append("With no whole brain on T1, T1c, T2 or FLAIR, the images were aligned by their headers only.")
    covered = masks_by_grid(images, mask)
    images = {
        name: with_gaps(in_our_unit(name, image) if name in zero_is_missing else image) if name in gapped else image
        for name, image in images.items()
    }
    warnings += [
        f"The {title(name)} map is not in {MAPS[name].unit}, so it was binned over the tumour's own range."
        for name in zero_is_missing
        if name in MAPS and not fits_span(name, images[name])
    ]

    grid = upright(images[study.reference].grid, PRESET_SPACING_MM)
    mask = covered.get(grid) or resample_mask(mask, grid)
    if prepared is None or prepared.untouched:
        return {name: _placed(image, grid, name in gapped) for name, image in images.items()}, mask, warnings
    return *_brain_and_tumour(images, mask, prepared, gapped), warnings


def _placed(image: Image, grid: Grid, gapped: bool) -> Image:
    if image.grid.matches(grid):
        return Image(image.array, grid)
    if not gapped:
        return resample(image, grid)
    # Most of the grid is air, and a study can have many maps.
    known = image.grid.crop(bounding_box(np.isfinite(image.array), margin=1))
    block = block_around(corners(known.size, known.affine), grid)
    array, start = np.full(grid.shape, np.nan, np.float32), np.rint(index_map(block, grid)[2::-1, 3]).astype(int)
    if min(block.size):
        array[tuple(map(slice, start, start + block.shape))] = resample_known(image, block).array
    return Image(array, grid)


def _brain_and_tumour(
    images: Images, mask: TumourMask, prepared: PreparedStudy, gapped: Collection[str]
) -> tuple[Images, TumourMask]:
    """Preparation blanks all but the brain. Tumour beyond it keeps the scan's intensities."""
    brain = resample(prepared.brain, mask.image.grid, nearest=True)
    kept = _framed(Image(brain.array | mask.region("whole"), brain.grid))
    # Two thirds of the frame are empty.
    box, framed = bounding_box(kept.array), {}
    tight = kept.crop(box)
    for name, image in images.items():
        outside = np.nan if name in gapped else 0
        values = np.where(tight.array, _placed(image, tight.grid, name in gapped).array, outside)
        if name in SEQUENCES:
            inside = resample(prepared.images[name], tight.grid).array
            values = np.where(inside != 0, inside, values)
        framed[name] = Image(np.full(kept.grid.shape, outside, values.dtype), kept.grid)
        framed[name].array[box] = values
    return framed, resample_mask(mask, kept.grid)


def _registered(study: Study, prepared: PreparedStudy) -> Images:
    """The whole scans, with headers that put them on the reference."""
    images = {name: (name in SEQUENCES and as_stripped(image)) or image for name, image in study.images.items()}
    return {name: moved(image, prepared.transforms[name]) for name, image in images.items()}


def _framed(region: Image) -> Image:
    """The region in the middle of a grid of `FRAME_SIZE`, or a larger one if need be."""
    tight = region.grid.crop(bounding_box(region.array))
    size = np.maximum(FRAME_SIZE, tight.size)
    origin = tight.origin - (size - tight.size) // 2 * PRESET_SPACING_MM
    return resample(region, replace(tight, size=tuple(size.tolist()), origin=tuple(origin.tolist())), nearest=True)
