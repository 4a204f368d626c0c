"""Whether a mask outlines the tumour that these scans show, and all the regions that it claims to hold.

A right mask's surface runs along edges in the scans, even if it was drawn a little too large or small. The surface of
another patient's mask crosses them, even where it overlaps the tumour.

The edge may lie up to 4 mm from the surface. The oedema counts as missing if about a third of the tissue 6 to 8 mm
around the mask is abnormal. Enhancement counts as undrawn within the mask, and also in a gap of it. Oedema within the
non-enhancing core shows a wrong label convention, as when `decathlon` is taken for `brats2023`.

A crop of a brain is not prepared, so its mask is not checked. Testing/Benchmarks/README.md has the checks' rates.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from gliomakit.core.flags import Flag
from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.resample import resample, resample_mask
from gliomakit.imaging.study import TumourMask
from gliomakit.preprocess.agreement import halved
from gliomakit.preprocess.extent import tumour_gaps
from gliomakit.preprocess.mismatch import Mismatch, refuse_or_flag
from gliomakit.preprocess.prepare import PreparedStudy

# Testing/Benchmarks/match.py sets these limits. The least fit depends on the sequence that shows the outline best.
# A core shows on one of "several". With the "other" sets of sequences, an outline may be faint on all.
MIN_FIT = {"flair": 0.2, "t2": 0.12, "t1c": 0.155, "several": 0.105, "other": 0.056}
# The share of a mask's surroundings that may be abnormal. On a T2, fluid is as bright as oedema.
MAX_ABNORMAL_AROUND = {"flair": 0.31, "t2": 0.41}
MAX_UNDRAWN_ENHANCEMENT_ML = 1.1

# Distances out from the surface, in voxels of 2 mm. A careless outline has its edge at one of the first.
EDGE_STEPS, AROUND_STEPS = (-2, -1, 0, 1, 2), (3, 4)
# A gap in a mask counts as part of it up to twice this many samples across.
GAP_STEPS = 4
MIN_SURFACE_POINTS, MAX_SURFACE_POINTS = 30, 1_000
# Brightness is a robust z-score over the brain. A smaller step than this across 4 mm counts little as an edge.
FAINT_EDGE = 0.5
# Abnormal tissue is brighter than this z-score, and than this share of the z-score within the mask.
ABNORMAL_Z, ABNORMAL_SHARE = 1.2, 0.6
# Oedema is bright on T2 too, unlike the cortex near a receiver coil.
OEDEMA_T2_Z = 0.5
# Enhancement is bright on T1c, and brighter than on T1, unlike blood.
ENHANCING_Z, ENHANCING_GAIN = 2.0, 1.0
# With less oedema than this share of the tumour, a mask may be a core with a sliver left over.
SLIVER_SHARE = 0.2
# Oedema lies outermost. Where it is too thin to cover the core, more than this share of it is on the mask's surface.
MIN_OEDEMA_ON_SURFACE = 0.2
# In voxels of 2 mm, about 0.5 mL. Less may be a stray patch within the core.
MIN_OEDEMA_VOXELS = 60

MISPLACED = Mismatch(
    "trusted_mask",
    "The mask does not follow the outline of a tumour in these scans.",
    "Check that it was drawn on this patient and examination, and that it is not mirrored.",
)
NO_OEDEMA = Mismatch(
    "trusted_oedema",
    "The oedema seems to be missing: the mask is given as the whole tumour, but much abnormal tissue lies around it.",
    "Add the oedema, or give the mask as the tumour core.",
)
NO_ENHANCEMENT = Mismatch(
    "trusted_enhancement",
    "The enhancing tumour seems to be missing: the mask has none, but the T1c shows enhancement within it.",
    "Check its label convention, add the enhancing part, or give the mask as the whole tumour only. "
    "If what enhances is choroid plexus or a vessel, the mask is right.",
)
INSIDE_OUT = Mismatch(
    "trusted_labels",
    "Core and oedema seem to be exchanged: the mask's oedema lies within its non-enhancing core.",
    "Check its label convention: 1 is core in brats2023 and oedema in decathlon.",
)


def check_mask(mask: TumourMask, prepared: PreparedStudy, *, trusted: bool = False) -> tuple[Flag, ...]:
    """Refuse a mask that does not fit the scans, lacks a region that they show, or goes beyond them.

    `mask` is in the patient space of the `prepared` scans. An empty one passes. A `trusted` mask is not refused, and
    gets a flag for each finding. One that lies outside the reference scan is always refused.
    """
    resample_mask(mask, prepared.reference)
    if not mask.image.array.any():
        return ()
    flags = check_tumour_coverage(mask, prepared, trusted=trusted)
    return flags + refuse_or_flag(measure_fit(mask, z_scores(prepared.images)).mismatches(), trusted=trusted)


def check_tumour_coverage(mask: TumourMask, prepared: PreparedStudy, *, trusted: bool = False) -> tuple[Flag, ...]:
    """The part of `check_mask` that an automatic mask needs too: the scans must cover the whole tumour."""
    gaps = tumour_gaps(mask.image, prepared.images, prepared.brain, prepared.study.reference, prepared.cuts)
    return refuse_or_flag(gaps, trusted=trusted)


@dataclass(frozen=True)
class MaskFit:
    """How a mask fits the scans. A measure that does not apply to this mask or these sequences is None."""

    # How closely a surface of the mask follows edges: 0 by chance, and 1 at best. `shown_on` is a key of `MIN_FIT`.
    fit: float | None
    shown_on: str
    # For a whole tumour without oedema, the share of the tissue 6 to 8 mm around it that is abnormal.
    abnormal_around: float | None = None
    # For a mask that claims to have no enhancing tumour, the volume that enhances within it.
    enhancement_ml: float | None = None
    inside_out: bool = False

    @property
    def misplaced(self) -> bool:
        return self.fit is not None and self.fit < MIN_FIT[self.shown_on]

    def mismatches(self) -> list[Mismatch]:
        if self.inside_out and not self.misplaced:
            return [INSIDE_OUT]
        found = []
        if self.abnormal_around is not None and self.abnormal_around > MAX_ABNORMAL_AROUND[self.shown_on]:
            found.append(NO_OEDEMA)
        if self.misplaced:
            return [MISPLACED, *found]
        if self.enhancement_ml is not None and self.enhancement_ml > MAX_UNDRAWN_ENHANCEMENT_ML:
            found.append(NO_ENHANCEMENT)
        return found


def z_scores(images: Mapping[str, Image]) -> dict[str, Image]:
    """The prepared sequences at 2 mm, as robust z-scores over the brain, and NaN outside it."""
    return {name: robust_z(halved(images[name])) for name in SEQUENCES if name in images}


def robust_z(image: Image) -> Image:
    """Quartiles set the scale, because a large tumour would shift a mean and widen a standard deviation."""
    sample = image.array[::2, ::2, ::2]
    low, median, high = np.percentile(sample[sample != 0], [25, 50, 75]).tolist() if sample.any() else (0, 0, 0)
    spread = (high - low) / 1.35 or 1.0
    return Image(np.where(image.array != 0, (image.array - median) / spread, np.nan), image.grid)


def measure_fit(mask: TumourMask, scores: Mapping[str, Image]) -> MaskFit:
    """How the mask fits the sequences, which are given as `z_scores`."""
    grid = next(iter(scores.values())).grid
    labels = TumourMask(resample(mask.image, grid, nearest=True))
    whole = labels.region("whole")
    if not whole.any():
        # A speck can fall between the samples. Anything larger lies beside the brain.
        is_speck = np.count_nonzero(mask.image.array) * mask.image.grid.voxel_ml < MIN_SURFACE_POINTS * grid.voxel_ml
        return MaskFit(None if is_speck else 0.0, "other")
    box = bounding_box(whole, margin=max(AROUND_STEPS) + 2)
    labels = TumourMask(labels.image.crop(box))
    whole, core, enhancing = (labels.region(name) for name in ("whole", "core", "enhancing"))
    arrays = {name: image.array[box] for name, image in scores.items()}
    surface = _Surface.of(whole)
    if surface.size < MIN_SURFACE_POINTS:
        return MaskFit(None, "other")

    # A sequence with a gap over the tumour has no say. If all have one, the mask lies outside the brain.
    seen = {name: np.isfinite(array[whole]).mean() for name, array in arrays.items()}
    arrays = {name: array for name, array in arrays.items() if seen[name] > max(seen.values()) / 2}
    best = max((surface.fit(array) for array in arrays.values()), default=0.0)
    rim = _Surface.of(enhancing)
    # A small surface could fit by chance, and would then vouch for the whole mask.
    has_rim = "t1c" in arrays and rim.size > surface.size / 4
    if has_rim:
        best = max(best, rim.fit(arrays["t1c"]))

    shown_on = _shown_on(arrays, is_whole="whole" in mask.regions, has_rim=has_rim)

    around = enhancement = None
    # Where no oedema was drawn, what lies beside an enhancing segment may be only the necrosis.
    lacks_oedema = "oedema" not in mask.regions or not core.any() or core.sum() > (1 - SLIVER_SHARE) * whole.sum()
    if shown_on in ("flair", "t2") and lacks_oedema:
        around = _abnormal_around(surface, whole, arrays, shown_on)
    if "t1c" in arrays and "enhancing" in mask.regions and not mask.region("enhancing").any():
        enhancement = np.count_nonzero(_enhancing(arrays) & _with_gaps_closed(whole)) * grid.voxel_ml
    return MaskFit(best, shown_on, around, enhancement, is_inside_out(labels))


def is_inside_out(mask: TumourMask) -> bool:
    """Whether non-enhancing core forms most of the surface of a mask at 2 mm, and encloses its oedema."""
    whole, oedema = mask.region("whole"), mask.region("oedema")
    surface = whole & ~ndimage.binary_erosion(whole)
    core_is_outermost = (mask.region("core") & ~mask.region("enhancing"))[surface].mean() > 0.5
    if not core_is_outermost or oedema.sum() < MIN_OEDEMA_VOXELS:
        return False
    return bool(surface[oedema].mean() < MIN_OEDEMA_ON_SURFACE)


@dataclass(frozen=True)
class _Surface:
    """Points on a region's surface, as array indices, and the unit vector that points outwards from each."""

    points: np.ndarray
    normals: np.ndarray
    # The number of surface voxels, of which the points are a sample.
    size: int

    @classmethod
    def of(cls, region: np.ndarray) -> Self:
        # Where a region meets the edge of the array, it is cut off and has no surface of its own.
        surface = np.argwhere(region & ~ndimage.binary_erosion(region, border_value=1))
        voxels = surface[:: max(len(surface) // MAX_SURFACE_POINTS, 1)]
        smooth = ndimage.gaussian_filter(region.astype(np.float32), 1.2)
        outwards = -_gradient(smooth, voxels)
        normals = outwards / (np.linalg.norm(outwards, axis=1, keepdims=True) + 1e-9)
        return cls(voxels + normals / 2, normals, len(surface))

    def voxels(self, step: int) -> np.ndarray:
        return np.rint(self.points + step * self.normals).astype(int)

    def fit(self, scores: np.ndarray) -> float:
        """How much more of the gradient crosses the surface than the third that would by chance."""
        fits = []
        for step in EDGE_STEPS:
            gradient = _gradient(scores, self.voxels(step))
            across, total = (gradient * self.normals).sum(axis=1) ** 2, (gradient**2).sum(axis=1)
            excess = (3 * across - total) / 2 / (total + FAINT_EDGE**2)
            # The added count keeps a few points inside the brain from fitting by chance.
            fits.append(np.nansum(excess) / (np.isfinite(excess).sum() + 10))
        return float(max(fits))


def _shown_on(sequences: Collection[str], *, is_whole: bool, has_rim: bool) -> str:
    """The key of `MIN_FIT` for a mask, which may claim to be the whole tumour and may have an enhancing rim."""
    showing_oedema = [name for name in ("flair", "t2") if name in sequences]
    if is_whole and showing_oedema:
        return showing_oedema[0]
    if has_rim:
        return "t1c"
    return "several" if showing_oedema and "t1c" in sequences else "other"


def _abnormal_around(surface: _Surface, whole: np.ndarray, arrays: Mapping[str, np.ndarray], name: str) -> float:
    around = np.array([surface.voxels(step) for step in AROUND_STEPS])
    darkest = {sequence: _at(array, around).min(axis=0) for sequence, array in arrays.items()}
    level = max(ABNORMAL_Z, ABNORMAL_SHARE * np.nanmedian(arrays[name][whole]))
    abnormal = darkest[name] > level
    if "t2" in darkest:
        abnormal &= darkest["t2"] > OEDEMA_T2_Z
    outside = np.isfinite(darkest[name]) & ~_at(whole, around).any(axis=0)
    return int((abnormal & outside).sum()) / max(int(outside.sum()), MIN_SURFACE_POINTS)


def _with_gaps_closed(whole: np.ndarray) -> np.ndarray:
    """An enhancing segment that was erased leaves a gap between the necrosis and the oedema, or a hole."""
    return ndimage.binary_fill_holes(whole | ndimage.binary_closing(whole, iterations=GAP_STEPS))


def _enhancing(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    t1c = arrays["t1c"]
    bright = t1c > ENHANCING_Z
    if "t1" in arrays:
        bright &= t1c - arrays["t1"] > ENHANCING_GAIN
    # Dura and veins enhance on the brain's surface, and vessels within it are thin.
    inner = ndimage.binary_erosion(np.isfinite(t1c), iterations=2)
    return ndimage.binary_opening(bright & inner, np.ones((2, 2, 2)))


def _gradient(array: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    return np.column_stack([_at(array, voxels + axis) - _at(array, voxels - axis) for axis in np.eye(3, dtype=int)])


def _at(array: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """The values at indices that are on the last axis. Beyond the array, they are those of its edge."""
    return array.take(np.ravel_multi_index(tuple(np.moveaxis(voxels, -1, 0)), array.shape, mode="clip"))
