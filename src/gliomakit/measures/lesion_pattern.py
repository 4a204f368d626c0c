"""Whether a lesion is laid out like white-matter disease, and not like a glioma.

A glioma forms a mass, enhances, or grows into grey matter. Small-vessel disease and multiple sclerosis give thin
patches in the deep white matter, usually several and on both sides. Testing/Benchmarks/README.md has the evidence.

A lesion is never flagged if one focus has 1 mL of enhancement, or if the mask is 28 mm thick anywhere. Any other is
flagged if it shows one of four signs:

- Several patches: the mask is under 20 mm thick, and its largest focus holds less than half of it.
- Both sides: the mask is deep, and 15% of all lesions lie in the less affected hemisphere, over 8 mm from the midline.
- Scattered: the mask is deep and under 20 mm thick, and 10% of all lesions are not joined to its largest focus.
- A band: the mask is deep and under 20 mm thick, and its largest focus is 2.5 times as long as that.

Deep means that under 15% of the mask lies near the brain's surface or the midline. Most gliomas reach the cortex, so
this keeps the prediction for a glioma in a patient who also has small-vessel disease.

All lesions are the mask and the bright patches on FLAIR that it leaves out, since a segmenter often outlines only one
or two of many. Such a patch is at least halfway as bright as the outlined lesion. About three in four glioma patients
under 42 have less than `NORMAL_BRIGHT_ML` of them.

Without a FLAIR, the mask is the only lesion. Without scans, or on a crop, the depth is unknown. The first three signs
then apply at any depth, and the two sides are parted where the mask narrows to a third between left and right.

A small glioma beside confluent small-vessel disease can be flagged when the mask takes in both. A thin, deep glioma
that does not enhance is flagged if it is long, or if the brain has other lesions. Only adults' gliomas were tested, and
few of them were smaller than 10 mL.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from gliomakit.core.flags import Flag
from gliomakit.imaging.geometry import corners, enclosing, upright
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import TumourMask
from gliomakit.measures.midline import Midline
from gliomakit.measures.scans import NotMeasurable, midline_of, remembered
from gliomakit.preprocess.prepare import PreparedStudy

NOT_GLIOMA_LIKE = "not_glioma_like"

# Everything is measured in voxels of this size, which is fast enough for every brush stroke.
VOXEL_MM = 2.0
# The cortex lies this near to the brain's outline. The medial cortex and the brain stem lie this near to the midline.
SURFACE_MM, MIDLINE_MM = 10.0, 8.0
# Sulci and fissures are closed with a ball of this radius, so that atrophy does not bring the outline nearer.
SULCUS_MM = 8.0
# A lesion outside the mask lies this deep, is this much brighter on FLAIR than the tissue around it, and is this large.
DEEP_MM, MIN_BRIGHTNESS, SPECK_ML = 14.0, 1.3, 0.03
# Less than this, apart from the mask, is the normal brightness at the ventricles' horns and in deep cortex.
NORMAL_BRIGHT_ML = 3.0


@dataclass(frozen=True)
class Limits:
    """The thresholds of the rule. Each is compared with a measure of `LesionPattern`."""

    enhancing_ml: float = 1.0
    mass_mm: float = 28.0
    thin_mm: float = 20.0
    peripheral_share: float = 0.15
    opposite_share: float = 0.15
    scattered_share: float = 0.1
    elongation: float = 2.5
    largest_share: float = 0.5


def unlike_glioma(mask: TumourMask, prepared: PreparedStudy | None) -> Flag | None:
    """The reason to give no genotype and no survival, or None if the lesion may be a glioma.

    Args:
        mask: The lesion, on any grid in the patient space of the scans.
        prepared: The scans. Without them, the mask alone decides. What depends on them alone is worked out once.

    Example:
        >>> from gliomakit.imaging.image import Grid
        >>> labels = np.zeros((20, 20, 60), np.uint8)
        >>> labels[4:14, 4:14, 4:14] = 2
        >>> print(unlike_glioma(TumourMask(Image(labels, Grid((60, 20, 20)))), None))
        None
        >>> labels[4:14, 4:14, 44:54] = 2
        >>> unlike_glioma(TumourMask(Image(labels, Grid((60, 20, 20)))), None).code
        'not_glioma_like'
    """
    if not mask.image.array.any():
        return None
    pattern = LesionPattern(mask, prepared)
    if not pattern.whole.array.any():
        return None
    if seen := white_matter_sign(pattern, Limits()):
        return Flag(
            NOT_GLIOMA_LIKE,
            f"This does not look like a glioma, so no genotype or survival is given. {seen} The thickest part is "
            f"{pattern.thickness_mm:.0f} mm across. Small-vessel disease and multiple sclerosis can look like this.",
        )
    return None


def white_matter_sign(pattern: "LesionPattern", limits: Limits) -> str | None:
    """A sentence on what is unlike a glioma, if anything is."""
    if pattern.enhancing_ml >= limits.enhancing_ml or pattern.thickness_mm >= limits.mass_mm:
        return None
    thin = pattern.thickness_mm < limits.thin_mm
    if thin and pattern.largest_share < limits.largest_share:
        return "The mask is made of several small, scattered patches."
    if pattern.peripheral_share is None:
        if pattern.opposite_share >= limits.opposite_share:
            return "The mask falls into a left and a right part, and forms no large mass."
        if thin and pattern.scattered_share >= limits.scattered_share:
            return "The mask is made of small, separate patches."
    elif pattern.peripheral_share < limits.peripheral_share:
        if pattern.opposite_share >= limits.opposite_share:
            return "Lesions lie in the deep white matter of both hemispheres, and form no large mass."
        if thin and pattern.scattered_share >= limits.scattered_share:
            return "Small, separate lesions are scattered through the deep white matter."
        if thin and pattern.elongation >= limits.elongation:
            return "The lesion is a thin band in the deep white matter."
    return None


class LesionPattern:
    """The measures of a mask that is not empty. Each is worked out when it is first read."""

    def __init__(self, mask: TumourMask, prepared: PreparedStudy | None) -> None:
        self._prepared = prepared
        self._mask = TumourMask(mask.image.crop(bounding_box(mask.image.array, margin=1)), mask.regions)
        drawn = self._mask.image.grid
        lattice = upright(prepared.brain.grid if prepared else drawn, VOXEL_MM)
        self._grid = enclosing(corners(drawn.size, drawn.affine), lattice)
        # Just under a half, so that rounding does not decide about the many voxels that are exactly half full.
        self.whole = Image(self._filled_share("whole") > 0.45, self._grid)

    @cached_property
    def enhancing_ml(self) -> float:
        """The most enhancement in any one focus. It is 0 if enhancement was not drawn."""
        if "enhancing" not in self._mask.regions:
            return 0.0
        inside = self.whole.array
        by_focus = np.bincount(self._foci[inside], self._filled_share("enhancing")[inside])
        return float(by_focus.max() * self._grid.voxel_ml)

    @cached_property
    def thickness_mm(self) -> float:
        """The diameter of the largest ball that fits into the mask."""
        return 2 * float(_distance_to(~np.pad(self.whole.array, 1)).max())

    @cached_property
    def largest_share(self) -> float:
        """The share of the mask that its largest focus holds."""
        return float(self._largest_focus[self.whole.array].mean())

    @cached_property
    def elongation(self) -> float:
        """The length of the largest focus, as that of an even rod with the same spread, over the thickness."""
        points = np.argwhere(self._largest_focus) * VOXEL_MM
        variance = np.linalg.eigvalsh(np.cov(points.T, bias=True))[-1]
        return float(np.sqrt(12 * variance) / self.thickness_mm)

    @cached_property
    def peripheral_share(self) -> float | None:
        """The share of the mask that lies near the brain's surface or the midline. None without scans."""
        if self._prepared is None:
            return None
        depth = resample(_depth(self._prepared.brain), self._grid).array
        peripheral = depth[self.whole.array] < SURFACE_MM
        if self._midline:
            peripheral |= np.abs(_leftwards(self.whole, self._midline)) < MIDLINE_MM
        return float(peripheral.mean())

    @cached_property
    def opposite_share(self) -> float:
        """The share of all lesions that lies in the less affected hemisphere."""
        if self._midline is None:
            return _share_beyond_waist(self._lesions.array)
        leftwards = _leftwards(self._lesions, self._midline)
        return float(min((leftwards > MIDLINE_MM).mean(), (leftwards < -MIDLINE_MM).mean()))

    @cached_property
    def scattered_share(self) -> float:
        """The share of all lesions that is not joined to the mask's largest focus."""
        largest = resample(Image(self._largest_focus, self._grid), self._lesions.grid, nearest=True).array
        return 1 - float(_joined(self._lesions.array, largest)[self._lesions.array].mean())

    @cached_property
    def _lesions(self) -> Image:
        """The mask, and whatever else is bright in the deep brain on FLAIR. The segmenter outlines only some of it."""
        if self._prepared is None or "flair" not in self._prepared.images:
            return self.whole
        brightness = _brightness(self._prepared.images["flair"])
        outlined = resample(self.whole, brightness.grid, nearest=True).array
        if not outlined.any():
            return self.whole
        # Half as bright as the outlined lesion: that is where its own edge lies.
        level = max(MIN_BRIGHTNESS, (1 + float(np.median(brightness.array[outlined]))) / 2)
        bright = (brightness.array > level) & (_depth(self._prepared.brain).array > DEEP_MM)
        numbers = _numbered(bright)[bright]
        bright[bright] = np.bincount(numbers)[numbers] * self._grid.voxel_ml >= SPECK_ML
        joined = _joined(outlined | bright, outlined)
        apart_ml = np.count_nonzero(bright & ~joined) * self._grid.voxel_ml
        lesions = Image(joined | bright if apart_ml >= NORMAL_BRIGHT_ML else joined, brightness.grid)
        return lesions.crop(bounding_box(lesions.array))

    @cached_property
    def _midline(self) -> Midline | None:
        try:
            return midline_of(None, self._prepared)
        except NotMeasurable:
            return None

    @cached_property
    def _foci(self) -> np.ndarray:
        return _numbered(self.whole.array)

    @cached_property
    def _largest_focus(self) -> np.ndarray:
        return self._foci == np.bincount(self._foci[self.whole.array]).argmax()

    def _filled_share(self, region: str) -> np.ndarray:
        return resample(Image(self._mask.region(region), self._mask.image.grid), self._grid).array


@remembered
def _depth(brain: Image) -> Image:
    """The distance in mm from the brain's outline."""
    coarse = resample(brain, upright(brain.grid, VOXEL_MM))
    margin = round(SULCUS_MM / VOXEL_MM) + 1
    widened = _distance_to(np.pad(coarse.array > 0.5, margin)) <= SULCUS_MM
    # Some tools for brain extraction leave out the ventricles.
    depth = _distance_to(~ndimage.binary_fill_holes(widened)) - SULCUS_MM
    return Image(depth[margin:-margin, margin:-margin, margin:-margin], coarse.grid)


@remembered
def _brightness(flair: Image) -> Image:
    """The signal as a multiple of that of the normal tissue around, which takes out the coil's uneven sensitivity."""
    coarse = resample(flair, upright(flair.grid, VOXEL_MM))
    seen = coarse.array != 0
    darkest, typical = np.percentile(coarse.array[seen], (1, 50))
    # In a scan that was stored as z-scores, fluid marks where the zero was.
    zero = min(darkest, 0)
    signal = (coarse.array - zero) / (typical - zero) * seen
    normal = (np.abs(signal - 1) < 0.3).astype(np.float32)
    total, weight = (ndimage.gaussian_filter(part, 16 / VOXEL_MM, truncate=2.5) for part in (signal * normal, normal))
    # Far from any normal tissue, the whole brain's typical signal stands in.
    return Image(signal * (weight + 0.001) / (total + 0.001), coarse.grid)


def _share_beyond_waist(lesions: np.ndarray) -> float:
    """Without a midline: the largest share that a sagittal plane cuts off where the lesions narrow to a third."""
    areas = lesions.sum(axis=(0, 1))
    widest_before, widest_after = np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1]
    waist = areas < np.minimum(widest_before, widest_after) / 3
    before = np.cumsum(areas) / areas.sum()
    return float(np.minimum(before, 1 - before)[waist].max(initial=0))


def _leftwards(region: Image, midline: Midline) -> np.ndarray:
    """How far each voxel of the region lies to the left of the midline, in mm."""
    positions = np.argwhere(region.array)[:, ::-1] * VOXEL_MM + region.grid.origin
    return (positions - midline.point) @ midline.normal


def _distance_to(region: np.ndarray) -> np.ndarray:
    """In mm, and 0 inside. SimpleITK is several times faster at this than SciPy."""
    signed = sitk.SignedMaurerDistanceMap(sitk.GetImageFromArray(region.view(np.uint8)), squaredDistance=False)
    return sitk.GetArrayFromImage(signed).clip(min=0) * VOXEL_MM


def _numbered(region: np.ndarray) -> np.ndarray:
    return ndimage.label(region, np.ones((3, 3, 3)))[0]


def _joined(region: np.ndarray, part: np.ndarray) -> np.ndarray:
    """The foci of `region` that hold some of `part`, which lies within it."""
    numbers = _numbered(region)
    return np.isin(numbers, np.unique(numbers[part]))
