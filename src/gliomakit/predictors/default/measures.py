"""What the default predictor measures on a mask and its scans: a few numbers that do not depend on the scanner.

All is measured on a 2 mm lattice. Finer detail differs between thin and thick slices, and between drawn and automatic
masks, more than it does between tumours.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import ndimage

from gliomakit.anatomy.record import Anatomy
from gliomakit.core.anatomy import LOCATIONS, STRUCTURES
from gliomakit.core.names import WHOLE
from gliomakit.imaging.geometry import corners, enclosing, index_map, upright
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import TumourMask
from gliomakit.measures.mismatch import MIN_COVERAGE, mismatch_share
from gliomakit.measures.scans import NotMeasurable, remembered
from gliomakit.measures.tumour import Tumour
from gliomakit.preprocess.prepare import PreparedStudy

SHARES = {location: f"{location.replace(' ', '_')}_share" for location in LOCATIONS}
# Too few training patients have a T2 to learn more from it than its mismatch with FLAIR.
_SEQUENCES = ("t1", "t1c", "flair")
SIGNALS = ("median", "upper_spread", "lower_spread", "edge", "core")
MEASURES = (
    "sphericity",
    "elongation",
    "flatness",
    *SHARES.values(),
    *(f"{sequence}_{signal}" for sequence in _SEQUENCES for signal in SIGNALS),
    "mismatch_share",
)
# Z-scores are cut off here, as they are in published tables of intensity statistics.
LARGEST_SCORE = 7.0

_STEP_MM = 2
# The rim is the outermost layer of the lattice within the tumour. The surroundings reach this far beyond it.
_RIM_MM, _AROUND_MM = 3.5, 4.0
_MARGIN_MM = 8
# A smaller tumour has too few points of the lattice, and larger voxels do not show an outline.
_SMALLEST_ML, _COARSEST_MM = 1.0, 10.0
# Smoothing rounds an outline. These put its sphericity on PyRadiomics' scale: grade 4 tumours have these means and
# standard deviations in TCGA's masks, smoothed, and in the published tables of UCSF, UPENN and UTSW.
_SMOOTHED_MEAN, _SMOOTHED_SD, _PUBLISHED_MEAN, _PUBLISHED_SD = 0.79, 0.088, 0.57, 0.11


def measure_patient(mask: TumourMask, prepared: PreparedStudy | None, anatomy: Anatomy | None) -> dict[str, float]:
    """Those of `MEASURES` that can be taken. Location needs the `anatomy`, and signal the `prepared` scans.

    >>> z, y, x = np.indices((50, 50, 50)) - 24.5
    >>> ball = TumourMask(Image((x**2 + y**2 + z**2 < 20**2).astype(np.uint8), Grid((50, 50, 50))))
    >>> round(measure_patient(ball, None, None)["flatness"], 1)
    1.0
    """
    if WHOLE not in mask.regions or max(mask.image.grid.spacing) > _COARSEST_MM or not mask.image.array.any():
        return {}
    tumour = mask.image.crop(bounding_box(mask.image.array))
    brain = prepared.brain if prepared else anatomy and anatomy.labels
    lattice = _lattice_around(tumour.grid, brain.grid if brain else upright(tumour.grid, 1.0))
    whole = resample(tumour, lattice, nearest=True).array != 0
    if np.count_nonzero(whole) * lattice.voxel_ml < _SMALLEST_ML:
        return {}

    found = _shape(whole)
    if anatomy:
        found |= _location(_on_lattice(anatomy.labels, lattice)[whole])
    if prepared:
        scans = {name: _z_scores(image, lattice) for name, image in prepared.images.items() if name in _SEQUENCES}
        found |= _signals(whole, scans)
        with suppress(NotMeasurable):
            found["mismatch_share"] = mismatch_share(Tumour(replace(mask, image=tumour), None, prepared))
    return found


def _lattice_around(tumour: Grid, brain: Grid) -> Grid:
    """Every second voxel of the 1 mm grid `brain`, so that editing a mask does not move the lattice."""
    ends = corners(tumour.size, tumour.affine)
    points = np.vstack([ends - _MARGIN_MM, ends + _MARGIN_MM])
    return enclosing(points, replace(brain, spacing=(float(_STEP_MM),) * 3))


def _on_lattice(image: Image, lattice: Grid) -> np.ndarray:
    """An image of the 1 mm grid that the lattice was taken from, and 0 beyond it."""
    first = np.rint(index_map(lattice, image.grid)[:3, 3]).astype(int)[::-1]
    indices = [start + _STEP_MM * np.arange(length) for start, length in zip(first, lattice.shape, strict=True)]
    inside = [(index >= 0) & (index < length) for index, length in zip(indices, image.grid.shape, strict=True)]
    values = np.zeros(lattice.shape, image.array.dtype)
    values[np.ix_(*inside)] = image.array[np.ix_(*(index[kept] for index, kept in zip(indices, inside, strict=True)))]
    return values


def _shape(whole: np.ndarray) -> dict[str, float]:
    # The slope of a smoothed mask adds up to the area of its surface.
    slopes = np.gradient(ndimage.gaussian_filter(whole.astype(np.float32), 1.0))
    area = float(np.sqrt(np.square(slopes).sum(axis=0)).sum())
    smoothed = (36 * np.pi * float(whole.sum()) ** 2) ** (1 / 3) / area
    least, minor, major = np.linalg.eigvalsh(np.cov(np.nonzero(whole))).clip(0)
    return {
        "sphericity": min(_PUBLISHED_MEAN + (smoothed - _SMOOTHED_MEAN) * _PUBLISHED_SD / _SMOOTHED_SD, 1.0),
        "elongation": float(np.sqrt(minor / major)),
        "flatness": float(np.sqrt(least / major)),
    }


def _location(labels: np.ndarray) -> dict[str, float]:
    counts, voxels = np.bincount(labels, minlength=256), dict.fromkeys(LOCATIONS, 0)
    for structure in STRUCTURES:
        if structure.location:
            voxels[structure.location] += int(counts[structure.value])
    total = sum(voxels.values())
    return {SHARES[location]: count / total for location, count in voxels.items()} if total else {}


@remembered
def _mean_and_deviation(image: Image) -> tuple[float, float]:
    sample = image.array[::_STEP_MM, ::_STEP_MM, ::_STEP_MM]
    brain = sample[sample != 0].astype(float)
    return float(brain.mean()), float(brain.std()) or 1.0


def _z_scores(image: Image, lattice: Grid) -> np.ndarray:
    """Over the brain, and NaN where the scan shows none."""
    values, (mean, deviation) = _on_lattice(image, lattice), _mean_and_deviation(image)
    return np.where(values != 0, ((values - mean) / deviation).clip(-LARGEST_SCORE, LARGEST_SCORE), np.nan)


def _signals(whole: np.ndarray, scans: Mapping[str, np.ndarray]) -> dict[str, float]:
    depth = ndimage.distance_transform_edt(whole, _STEP_MM)
    rim, core = whole & (depth < _RIM_MM), depth >= _RIM_MM
    around = ~whole & (ndimage.distance_transform_edt(~whole, _STEP_MM) <= _AROUND_MM)
    found: dict[str, float] = {}
    for sequence, scores in scans.items():
        seen = ~np.isnan(scores)
        if seen[whole].mean() < MIN_COVERAGE or not ((core & seen).any() and (around & seen).any()):
            continue
        low, median, high = np.percentile(scores[whole & seen], [10, 50, 90])
        in_rim, in_core, outside = (np.median(scores[part & seen]) for part in (rim, core, around))
        values = (median, high - median, median - low, in_rim - outside, in_core - in_rim)
        found |= {f"{sequence}_{signal}": float(value) for signal, value in zip(SIGNALS, values, strict=True)}
    return found
