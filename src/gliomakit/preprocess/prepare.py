"""From scans as they come to co-registered, skull-stripped 1 mm images.

Any of T1, T1c, T2 and FLAIR will do. The reference is the first of T1c, T1, FLAIR and T2 that the study has. It never
moves, and results return on its grid. Each image is resampled once, linearly.

A step is skipped where it is not needed:

- Brain extraction, if the reference has a constant background, of any value, around something no larger than a brain.
- Registration, if two stripped images agree in their outlines and inner edges, or if it would move the brain by no more
  than `align.ALIGNED_MM`.
- Resampling, if the voxels already lie on a 1 mm lattice along the patient's axes, in any order.

A study that needs no step keeps its voxel values, less any constant background.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk

from gliomakit.core.errors import GliomaError
from gliomakit.core.flags import Flag
from gliomakit.core.maps import MAPS
from gliomakit.core.names import SEQUENCES
from gliomakit.core.progress import Progress, silent
from gliomakit.imaging.checks import check_images, title
from gliomakit.imaging.geometry import block_around, corners, upright
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import coincide, resample
from gliomakit.imaging.study import Study
from gliomakit.preprocess import brain as deepbet
from gliomakit.preprocess import extent
from gliomakit.preprocess.agreement import matching_in_place
from gliomakit.preprocess.align import align
from gliomakit.preprocess.brain import Device
from gliomakit.preprocess.mismatch import refuse_or_flag
from gliomakit.preprocess.normalise import correct_bias
from gliomakit.preprocess.outline import as_stripped, is_head_shaped
from gliomakit.preprocess.sequence_check import check_sequences
from gliomakit.preprocess.sequence_match import foreign_sequences

# Less than this, left after skull-stripping, is some other object.
MIN_STRIPPED_ML = 100.0
# Room for the brain to differ between sequences.
MARGIN_MM = 10.0

Transforms = Mapping[str, sitk.Transform | None]


@dataclass(frozen=True)
class PrepareOptions:
    """How scans are prepared. A check that is overruled still runs, and flags what was accepted.

    Attributes:
        n4: Correct the bias field. It is off by default.
        deformable: Add deformable registration after the rigid one. It is off by default.
        check_order: False accepts sequences that look exchanged, as `--trust-order` does.
        check_match: False accepts a sequence or a mask that does not fit the other scans, a brain of unusual size, and
            scans that cover only part of the brain, as `--trust-match` does.
    """

    n4: bool = False
    deformable: bool = False
    check_order: bool = True
    check_match: bool = True


@dataclass(frozen=True)
class PreparedStudy:
    """`images` are float32 on one 1 mm LPS grid, cropped to the brain, and 0 outside it or where they do not reach.

    They lie in the patient space of `reference`, the grid on which results are returned.
    """

    # As given, but with each sequence under the name that its image showed to be right.
    study: Study
    images: Mapping[str, Image]
    brain: Image
    reference: Grid
    steps: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()
    # From positions in the reference to those in each image as given. None where it did not have to move.
    transforms: Transforms = field(default_factory=dict)
    # The study came prepared, and was at most reordered and cropped.
    untouched: bool = False
    # The outermost slices of the reference in which it cuts the brain off.
    cuts: tuple[Grid, ...] = ()


@dataclass(frozen=True)
class _FoundBrain:
    """The brain and the images on one 1 mm grid, and what was learnt on the way."""

    brain: Image
    placed: Mapping[str, np.ndarray]
    transforms: Transforms
    cuts: tuple[Grid, ...]
    step: str
    flags: tuple[Flag, ...]


DEFAULTS = PrepareOptions()


def prepare(
    study: Study, options: PrepareOptions = DEFAULTS, *, device: Device = "cpu", progress: Progress = silent
) -> PreparedStudy:
    """Register, resample and extract the brain, skipping whatever is already done.

    Scans that cannot be one whole brain are refused, unless `options` overrule that. `device` runs the brain
    extraction, and `progress` is told of each step.

    >>> from gliomakit.imaging.phantom import make_phantom
    >>> prepare(make_phantom()).steps
    ('Already skull-stripped', 'Already co-registered', 'Already at 1 mm')
    """
    reference = study.reference if study.images else None
    if reference is None or reference not in SEQUENCES:
        raise GliomaError("A study needs at least one of T1, T1c, T2 and FLAIR.")
    progress("Checking the images", 0.0)
    check_images(study.images, study.sources)
    brains = {name: as_stripped(image) for name, image in study.images.items() if name in SEQUENCES}
    stripped = {name: image for name, image in brains.items() if image}
    if reference in stripped:
        found = _from_stripped(study, stripped, options, device, progress)
    else:
        found = _from_head(study, stripped, options, device, progress)

    # Results return on the reference's grid, so nothing beyond it may be found.
    given, grid, inside = study.images[reference].grid, found.brain.grid, found.brain.array
    at_1_mm = coincide(given, grid)
    if not at_1_mm:
        inside = inside & resample(Image(np.ones(given.shape, bool), given), grid, nearest=True).array
    box = bounding_box(inside)
    brain = Image(np.ascontiguousarray(inside[box]), grid.crop(box))
    images = {name: Image(np.where(brain.array, array[box], 0), brain.grid) for name, array in found.placed.items()}

    flags = [*found.flags, *extent.coverage_flags(images, brain, reference)]
    # Another patient's scan would also leave gaps, and confuse the check of which sequence is which.
    flags += refuse_or_flag(foreign_sequences(images), trusted=not options.check_match)
    flags += refuse_or_flag(extent.brain_gaps(images, brain, reference), trusted=not options.check_match)
    checked = check_sequences(study, images, brain, trusted=not options.check_order)
    if checked.images is not study.images:
        # Another scan may now be the reference.
        return prepare(checked, options, device=device, progress=progress)

    steps = [found.step, *_registration_steps(found.transforms, reference, options)]
    steps.append("Already at 1 mm" if at_1_mm else "Resampled to 1 mm")
    if options.n4:
        progress("Correcting the bias field", 0.9)
        images |= {name: correct_bias(image) for name, image in images.items() if name in SEQUENCES}
        steps.append("Bias field corrected with N4")
    progress("Prepared", 1.0)
    moved = any(transform is not None for transform in found.transforms.values())
    untouched = reference in stripped and at_1_mm and not options.n4 and not moved
    return PreparedStudy(
        checked, images, brain, given, tuple(steps), tuple(flags), found.transforms, untouched, found.cuts
    )


def _from_stripped(
    study: Study, stripped: Mapping[str, Image], options: PrepareOptions, device: Device, progress: Progress
) -> _FoundBrain:
    """For a study whose reference is already skull-stripped."""
    reference, images = study.reference, {**study.images, **stripped}
    outline = Image(images[reference].array != 0, images[reference].grid)
    if extent.volume_ml(outline) < MIN_STRIPPED_ML and not is_head_shaped(images[reference]):
        raise _no_brain(study, reference)
    cuts = extent.cut_slices(outline)
    flags = _check_extent(study, {**stripped, reference: outline}, cuts, options, device)

    progress("Aligning the sequences", 0.2)
    transforms = align(images, reference, outline, stripped, options.deformable, study.follows)
    grid = _grid_around([images[name] for name in stripped if transforms[name] is None], outline.grid)
    placed = _place_all(images, grid, transforms, stripped)
    brain = np.logical_or.reduce([placed[name] != 0 for name in stripped])
    return _FoundBrain(Image(brain, grid), placed, transforms, cuts, "Already skull-stripped", flags)


def _from_head(
    study: Study, stripped: Mapping[str, Image], options: PrepareOptions, device: Device, progress: Progress
) -> _FoundBrain:
    """For a study whose reference has its skull."""
    progress("Finding the brain", 0.05)
    reference, images = study.reference, {**study.images, **stripped}
    # On T2 the networks take the eyes for brain, so it has a say only when it is alone.
    asked = [name for name in images if name == reference or (name in ("t1", "flair") and name not in stripped)]
    views = {name: deepbet.coarse_view(images[name]) for name in asked}
    coarse = deepbet.coarse_brains(views, device)
    voters = [name for name in asked if deepbet.is_brain(views[name], coarse[name])]
    if not voters:
        if is_head_shaped(images[reference]):
            # A wrong size is the likelier cause. With no brain to go on with, it cannot be overruled.
            ml = extent.volume_ml(deepbet.likely_brain(coarse[reference]))
            if wrong := extent.unusual_size(reference, ml, whole=True):
                raise GliomaError(f"{wrong[0].finding} {wrong[0].advice}")
        raise _no_brain(study, reference)
    outlines = {name: deepbet.likely_brain(coarse[name]) for name in (reference, *voters)}
    rough, given = outlines[reference], images[reference].grid
    cuts = extent.cut_slices(resample(rough, given, nearest=True))
    flags = _check_extent(study, {**stripped, **outlines}, cuts, options, device)

    progress("Aligning the sequences", 0.4)
    transforms = align(images, reference, rough, stripped, options.deformable, study.follows)

    progress("Extracting the brain", 0.7)
    votes = {name: (coarse[name], transforms[name]) for name in voters}
    if "t1c" in voters and "t1" not in voters:
        # The coarse network is unsure of enhancing dura and sinuses. With a plain T1 this costly one adds nothing.
        votes[reference] = (deepbet.fine_brain(images[reference], rough, device), None)
    elif "t1" not in voters:
        text = f"The brain was outlined on {title(voters[0])}, which is less exact than on T1 or T1c."
        flags += (Flag("rough_brain", text),)
    brain = deepbet.vote(votes.values(), _grid_around([rough], given))

    progress("Resampling to 1 mm", 0.85)
    placed = _place_all(images, brain.grid, transforms, stripped)

    # An unusual contrast, such as phase-sensitive T1, puzzles the network but still shows the anatomy of a voter.
    for name in asked:
        if name not in voters:
            within_brain = {other: Image(placed[other] * brain.array, brain.grid) for other in asked}
            if set(voters).isdisjoint(matching_in_place(within_brain, name)):
                raise _no_brain(study, name)
    return _FoundBrain(brain, placed, transforms, cuts, "Brain extracted with deepbet", flags)


def _check_extent(
    study: Study, brains: Mapping[str, Image], cuts: Collection[Grid], options: PrepareOptions, device: Device
) -> tuple[Flag, ...]:
    """Check the size of the `brains` that were found so far, before a 1 mm grid is made to hold them."""
    reference = study.reference
    volumes = {name: extent.volume_ml(brain) for name, brain in brains.items()}
    mismatches = extent.unusual_size(reference, volumes[reference], whole=not cuts)
    if not mismatches:
        largest = max(volumes, key=volumes.__getitem__)
        mismatches = extent.unusual_size(largest, volumes[largest], whole=False)
    if not cuts:
        return refuse_or_flag(mismatches, trusted=not options.check_match)

    # A T2 with the skull gives a rough volume, so it is asked only if no other sequence has given one.
    heads = {name: image for name, image in study.images.items() if name in SEQUENCES and name not in brains}
    if heads and len(brains) == 1:
        views = {name: deepbet.coarse_view(image) for name, image in heads.items()}
        for name, probability in deepbet.coarse_brains(views, device).items():
            volumes[name] = extent.volume_ml(deepbet.likely_brain(probability))
    mismatches += extent.short_reference(reference, volumes)
    text = f"The {title(reference)} does not cover the whole brain. Tumour beyond it is not measured."
    return (*refuse_or_flag(mismatches, trusted=not options.check_match), Flag("partial_coverage", text))


def _no_brain(study: Study, name: str) -> GliomaError:
    source = f" {study.sources[name]}" if name in study.sources else ""
    return GliomaError(
        f"No brain was found in the {title(name)} image{source}. "
        "Check that it is an MRI of the whole head, and that its voxel size and orientation are right."
    )


def _grid_around(images: Collection[Image], reference: Grid) -> Grid:
    """The part of the reference's 1 mm grid that holds the images' non-zero voxels."""
    blocks = [image.grid.crop(bounding_box(image.array != 0)) for image in images]
    points = np.vstack([corners(block.size, block.affine) for block in blocks])
    return block_around(np.vstack([points - MARGIN_MM, points + MARGIN_MM]), upright(reference, 1.0))


def _place_all(
    images: Mapping[str, Image], grid: Grid, transforms: Transforms, stripped: Collection[str]
) -> dict[str, np.ndarray]:
    masked = {*stripped, *MAPS}
    return {name: _place(image, grid, transforms[name], name in masked) for name, image in images.items()}


def _place(image: Image, grid: Grid, transform: sitk.Transform | None, masked: bool) -> np.ndarray:
    values = resample(image, grid, transform=transform).array
    if not masked or (transform is None and coincide(image.grid, grid)):
        return values
    # Interpolating with the empty background would darken the cortex and widen the brain, or dilute a map.
    inside = resample(Image(image.array != 0, image.grid), grid, transform=transform).array
    return np.divide(values, inside, out=np.zeros_like(values), where=inside > 0.5)


def _registration_steps(transforms: Transforms, reference: str, options: PrepareOptions) -> list[str]:
    moved = [title(name) for name, transform in transforms.items() if transform is not None]
    if not moved:
        return ["Already co-registered"] if len(transforms) > 1 else []
    return [f"{', '.join(moved)} registered {'deformably' if options.deformable else 'rigidly'} to {title(reference)}"]
