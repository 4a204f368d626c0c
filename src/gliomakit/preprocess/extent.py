"""Whether a brain has a possible size, and whether the scans cover it and its tumour.

A brain outside `POSSIBLE_BRAIN_ML` is refused before any resampling, because its voxel size is wrong. So is a sequence
that covers less than `MIN_COVERAGE` of the brain. A slab of 50 mm can be refused as showing no brain.

These are refused too, but `--trust-match` overrules that:

- A brain outside `USUAL_BRAIN_ML`, as a young infant's is.
- A reference, or a T2 and a FLAIR together, that cover less than `FULL_COVERAGE` of the brain. Where the field of view
  cuts the reference off, the limit is `MIN_VOLUME_RATIO`.
- A tumour that reaches such a cut, or of which over `MAX_TUMOUR_GAP` lies in such a gap.

A gap in another sequence gives only a flag, as do scans that all cut the brain off alike. A stripped image that is
given alone is judged only by its size, and a wrong header passes if it leaves the brain a usual size.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import ndimage

from gliomakit.core.errors import GliomaError
from gliomakit.core.flags import Flag
from gliomakit.core.maps import MAPS
from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.checks import title
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import resample
from gliomakit.preprocess.mismatch import Mismatch

# From an infant's brain of some months to beyond the largest healthy adult's. Outside this, the user is asked.
USUAL_BRAIN_ML = (700.0, 2500.0)
# From half of a newborn's brain to a head with severe hydrocephalus. Outside this, the header is wrong.
POSSIBLE_BRAIN_ML = (200.0, 3500.0)
# More brain than this in an outermost slice was cut off. A brain stem is a fifth of it.
MAX_END_MM2 = 3_000.0
# The last slice through a whole brain holds more, the thicker it is.
MAX_END_MM2_PER_MM = 700.0
# Shares of the brain. No sequence may cover less than the first. Under the second, a gap can hide a tumour.
MIN_COVERAGE, FULL_COVERAGE = 0.2, 0.9
# Volumes that were outlined on different sequences differ, so they are compared more leniently.
MIN_VOLUME_RATIO = 0.85
# A tumour may have this much area in a cut, and this share of its volume in a gap.
MAX_TUMOUR_CUT_MM2, MAX_TUMOUR_GAP = 200.0, 0.1
SAMPLE_STEP = 4


def volume_ml(region: Image) -> float:
    return np.count_nonzero(region.array) * region.grid.voxel_ml


def cut_slices(brain: Image) -> tuple[Grid, ...]:
    """The outermost slices of a brain mask in which the brain ends flat, because the scan goes no further."""
    if not brain.array.any():
        return ()
    tight, cuts = brain.crop(bounding_box(brain.array)), []
    for axis, thickness in enumerate(brain.grid.spacing[::-1]):
        for end in (slice(1), slice(-1, None)):
            outermost = tight.crop(tuple(end if other == axis else slice(None) for other in range(3)))
            if _area_mm2(outermost) > max(MAX_END_MM2, MAX_END_MM2_PER_MM * thickness):
                cuts.append(outermost.grid)
    return tuple(cuts)


def _require_possible_size(name: str, ml: float, *, whole: bool) -> None:
    """Refuse a sequence whose brain no person has. One that is not `whole` may be small."""
    smallest, largest = POSSIBLE_BRAIN_ML
    if ml > largest or (whole and ml < smallest):
        wrong = _wrong_size(name, ml)
        raise GliomaError(f"{wrong.finding} {wrong.advice}")


def unusual_size(name: str, ml: float, *, whole: bool) -> list[Mismatch]:
    """The mismatch, if a brain has a possible size but not a usual one."""
    _require_possible_size(name, ml, whole=whole)
    smallest, largest = USUAL_BRAIN_ML
    return [_wrong_size(name, ml)] if ml > largest or (whole and ml < smallest) else []


def short_reference(reference: str, volumes: Mapping[str, float]) -> list[Mismatch]:
    """For a reference that cuts the brain off: the mismatch, if by their `volumes` other sequences show more."""
    share = volumes[reference] / max(volumes.values())
    return [_gap([reference], share)] if share < MIN_VOLUME_RATIO else []


def coverage_flags(images: Mapping[str, Image], brain: Image, reference: str) -> list[Flag]:
    """A flag for each prepared image that covers part of the brain. One that covers hardly any is refused."""
    flags = []
    for name, image in images.items():
        share = np.count_nonzero(image.array) / np.count_nonzero(brain.array)
        if share == 0 or (share < MIN_COVERAGE and name in SEQUENCES):
            raise GliomaError(
                f"The {title(name)} covers {share:.0%} of the brain in the {title(reference)}, even after "
                "registration. Check that both are of the same head, or leave it out."
            )
        if share < (MIN_COVERAGE if name in MAPS else FULL_COVERAGE):  # Maps have gaps by nature.
            flags.append(Flag("partial_coverage", f"The {title(name)} covers only {share:.0%} of the brain."))
    return flags


def brain_gaps(images: Mapping[str, Image], brain: Image, reference: str) -> list[Mismatch]:
    """The gaps in prepared images that could hide a tumour, because no other sequence makes up for them."""
    # Tools for brain extraction differ in how much rim they keep, so the rim does not count.
    inner = ndimage.binary_erosion(_sampled(brain))
    shares = _covered_shares(images, reference, inner)
    return [_gap(names, share) for names, share in shares if share < FULL_COVERAGE]


def tumour_gaps(
    tumour: Image, images: Mapping[str, Image], brain: Image, reference: str, cuts: Sequence[Grid]
) -> list[Mismatch]:
    """The mismatch, if a `tumour` mask reaches one of the `cuts`, or lies in a gap of the prepared images."""
    advice = "Its volumes would be too small. Give scans that cover the whole tumour."
    if any(_area_mm2(resample(tumour, cut, nearest=True)) > MAX_TUMOUR_CUT_MM2 for cut in cuts):
        finding = f"The tumour reaches the edge of the {title(reference)}, which does not cover the whole brain."
        return [Mismatch("trusted_coverage", finding, advice)]
    inner = ndimage.binary_erosion(_sampled(brain))
    sampled_grid = Grid(inner.shape[::-1], (float(SAMPLE_STEP),) * 3, brain.grid.origin)
    inside = inner & (resample(tumour, sampled_grid, nearest=True).array != 0)
    return [
        Mismatch("trusted_coverage", f"Only {share:.0%} of the tumour is covered by the {_either(names)}.", advice)
        for names, share in _covered_shares(images, reference, inside)
        if share < 1 - MAX_TUMOUR_GAP
    ]


def _covered_shares(
    images: Mapping[str, Image], reference: str, region: np.ndarray
) -> Iterator[tuple[list[str], float]]:
    """How much of a sampled region is covered by each group of sequences that a tumour's outline depends on.

    A T1c is always the reference, and nothing else shows enhancement. T2 and FLAIR stand in for each other.
    """
    showing_oedema = [name for name in ("t2", "flair") if name in images]
    groups = [showing_oedema] if reference in showing_oedema else [[reference], showing_oedema]
    for names in groups:
        if names and region.any():
            covered = np.logical_or.reduce([_sampled(images[name]) for name in names])
            yield names, float(covered[region].mean())


def _wrong_size(name: str, ml: float) -> Mismatch:
    finding = f"The brain in the {title(name)} measures {ml:,.0f} mL, and an adult's is about 1,000 to 1,900 mL."
    advice = "The voxel size in its header is probably wrong, and every volume would be wrong with it."
    return Mismatch("trusted_size", finding, advice)


def _gap(names: list[str], share: float) -> Mismatch:
    finding = (
        f"Only {share:.0%} of the brain is covered by the {_either(names)}, so tumour in the rest would be missed."
    )
    return Mismatch("trusted_coverage", finding, "Give a scan of the whole brain, or leave this one out.")


def _either(names: list[str]) -> str:
    return " or ".join(title(name) for name in names)


def _sampled(image: Image) -> np.ndarray:
    return image.array[::SAMPLE_STEP, ::SAMPLE_STEP, ::SAMPLE_STEP] != 0


def _area_mm2(one_slice: Image) -> float:
    thickness = one_slice.grid.spacing[int(np.argmin(one_slice.grid.size))]
    return 1000 * volume_ml(one_slice) / thickness
