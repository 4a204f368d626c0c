"""Pictures of slices, in radiological orientation: the patient's right is on the left."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image as Picture
from scipy import ndimage

from gliomakit.core.names import COMPARTMENTS
from gliomakit.imaging.geometry import block_around, corners, upright
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import TumourMask
from gliomakit.measures.extent import FOCUS_ML
from gliomakit.measures.tumour import CORE_ML, CORE_SHARE

Colour = tuple[int, int, int]
# The axis of the array that each plane cuts across.
AXIAL, CORONAL, SAGITTAL = range(3)
# A larger field of view is shown with voxels of more than 1 mm.
_MOST_VOXELS = 256
_OVERLAY_LEVELS, _OVERLAY_OPACITY = 16, 0.8
_SPARSE = np.s_[::2, ::2, ::2]
_HEADROOM = 1.15


@dataclass(frozen=True)
class Slices:
    """Scans and a mask on one upright grid. `centre` is the z, y, x index of three planes through the tumour."""

    grid: Grid
    scans: dict[str, np.ndarray]
    labels: np.ndarray
    centre: tuple[int, ...]
    # For each scan, the values that are shown as black and as white.
    windows: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, images: Mapping[str, Image], mask: TumourMask) -> Self:
        """Without any images, the mask is shown in its own field of view."""
        frame = next(iter(images.values()), mask.image).grid
        grid = upright(frame, max(1.0, float(np.multiply(frame.size, frame.spacing).max()) / _MOST_VOXELS))
        scans = {
            name: one.array if one.grid.matches(grid) else resample(one, grid).array for name, one in images.items()
        }
        labels, centre = np.zeros(grid.shape, np.uint8), tuple(length // 2 for length in grid.shape)
        if mask.image.array.any():
            labels = _placed(mask.image.crop(bounding_box(mask.image.array)), grid, nearest=True)
        if labels.any():
            centre = _centre(labels, grid.voxel_ml)
        windows = {name: (_t1c_window if name == "t1c" else _window)(scan, labels) for name, scan in scans.items()}
        return cls(grid, scans, labels, centre, windows)

    def plane(
        self,
        sequence: str | None,
        axis: int,
        pixels: int,
        fill: float = 0.0,
        *,
        inner_borders: bool = True,
        width: int = 1,
    ) -> Picture.Image:
        """A square picture through the tumour, with the mask outlined and filled to opacity `fill`."""

        def cut(volume: np.ndarray) -> np.ndarray:
            found = np.moveaxis(volume, axis, 0)[self.centre[axis]]
            # The top of the head is at the end of the array.
            return found if axis == AXIAL else found[::-1]

        labels = cut(self.labels)
        grey = self._grey(sequence, cut(self.scans[sequence])) if sequence else np.zeros_like(labels)
        scale = pixels / max(self.grid.size)
        size = (max(round(labels.shape[1] * scale), 1), max(round(labels.shape[0] * scale), 1))
        picture = Picture.fromarray(grey).resize(size, Picture.Resampling.BICUBIC).convert("RGB")
        enlarged = np.asarray(Picture.fromarray(labels).resize(size, Picture.Resampling.NEAREST))
        outline = _outline(enlarged, fill, inner_borders, width).convert("RGBA")
        picture.paste(outline, mask=outline)
        square = Picture.new("RGB", (pixels, pixels))
        square.paste(picture, ((pixels - size[0]) // 2, (pixels - size[1]) // 2))
        return square

    def levels(self, step_mm: float) -> range:
        """Axial slices from the bottom to the top, among which is the one through the tumour."""
        step = max(round(step_mm / self.grid.spacing[2]), 1)
        return range(self.centre[AXIAL] % step, self.grid.size[2], step)

    def scan_strip(self, sequence: str, levels: range) -> Picture.Image:
        """Axial slices, each beneath the one before."""
        return Picture.fromarray(np.vstack(list(self._grey(sequence, self.scans[sequence][levels]))))

    def mask_strip(self, levels: range) -> Picture.Image:
        """As `scan_strip`. The mask is only outlined, since a tint could be taken for an overlay."""
        return _outline(np.vstack(list(self.labels[levels])), fill=0)

    def overlay_strip(self, overlay: Image, levels: range, negative: Colour, positive: Colour) -> Picture.Image:
        """As `scan_strip`, for values from -1 to 1. The sign gives the colour, and the size the opacity."""
        first, (x, y, z) = self.grid.crop(np.s_[levels.start :, :, :]), self.grid.spacing
        grid = replace(first, size=(*first.size[:2], len(levels)), spacing=(x, y, z * levels.step))
        values = np.vstack(list(_placed(overlay, grid))).clip(-1, 1)
        palette = [
            (*(positive if value > 0 else negative), round(255 * _OVERLAY_OPACITY * abs(value)))
            for value in np.linspace(-1, 1, 2 * _OVERLAY_LEVELS + 1)
        ]
        return _indexed(np.rint((values + 1) * _OVERLAY_LEVELS), palette)

    def _grey(self, sequence: str, values: np.ndarray) -> np.ndarray:
        black, white = self.windows[sequence]
        grey = ((values.astype(np.float32) - black) * (255 / (white - black or 1))).clip(0, 255).astype(np.uint8)
        # The background is 0, which in a z-scored scan lies in the middle of the window.
        return grey * (values != 0)


def slice_picture(image: Image, mask: TumourMask, *, pixels: int = 360, fill: float = 0.0) -> Picture.Image:
    """The axial slice with the most tumour, with the mask outlined and filled to opacity `fill`."""
    return Slices.of({"scan": image}, mask).plane("scan", AXIAL, pixels, fill)


def data_uri(picture: Picture.Image, quality: int = 88) -> str:
    """A picture with a palette keeps its transparency."""
    content, kind = io.BytesIO(), "png" if picture.mode == "P" else "jpeg"
    picture.save(content, kind, quality=quality, subsampling=0, compress_level=3)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _placed(image: Image, grid: Grid, nearest: bool = False) -> np.ndarray:
    """A small image on a large grid. Only the block that it reaches is interpolated."""
    block = block_around(corners(image.grid.size, image.grid.affine), grid)
    if not min(block.size):
        return np.zeros(grid.shape, image.array.dtype)
    return resample(resample(image, block, nearest=nearest), grid, nearest=True).array


def _centre(labels: np.ndarray, voxel_ml: float) -> tuple[int, ...]:
    """Each plane cuts the most tumour, unless it is needed for a focus that the planes before it have missed."""
    box = bounding_box(labels)
    labels = labels[box]
    foci = ndimage.label(labels, np.ones((3, 3, 3)))[0]
    voxels = np.bincount(foci[foci > 0])
    missed = [number for number in np.argsort(-voxels) if voxels[number] * voxel_ml >= FOCUS_ML]
    centre = []
    for axis in (AXIAL, CORONAL, SAGITTAL):
        pictured = labels * (foci == missed[0]) if missed and axis != AXIAL else labels
        areas = np.count_nonzero(np.moveaxis(_main_region(pictured, voxel_ml), axis, 0), axis=(1, 2))
        level = int(areas.argmax())
        missed = [number for number in missed if number not in foci.take(level, axis)]
        centre.append(box[axis].start + level)
    return tuple(centre)


def _main_region(labels: np.ndarray, voxel_ml: float) -> np.ndarray:
    """The core if it has some size, since oedema spreads far from it, and otherwise the whole tumour."""
    whole = labels > 0
    core = whole & (labels != COMPARTMENTS["oedema"].label)
    enough = min(CORE_ML / voxel_ml, CORE_SHARE * np.count_nonzero(whole))
    return core if np.count_nonzero(core) >= enough else whole


def _tissue(scan: np.ndarray) -> np.ndarray:
    """Values below 0 are tissue too: interpolation and z-scoring both leave them."""
    sample = scan[::4, ::4, ::4]
    tissue = sample[sample != 0]
    return tissue if tissue.size else np.zeros(1)


def _window(scan: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """A bright tumour stays short of white, so that its texture and its outline show."""
    dark, brain, bright = np.percentile(_tissue(scan), [1, 50, 99.7])
    black, tumour = min(float(dark), 0), scan[_SPARSE][labels[_SPARSE] > 0]
    if tumour.size:
        bright = max(bright, black + _HEADROOM * (np.percentile(tumour, 95) - black))
    # A scan of low contrast would be light grey throughout. Both ends rise until the brain is mid-grey at most.
    black = float(np.clip(2 * brain - bright, black, (black + brain) / 2))
    return black, float(max(bright, 2 * brain - black))


def _t1c_window(scan: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Fluid is black and normal brain dark grey, which leaves the upper half of the scale to enhancement."""
    fluid, brain, vessels = np.percentile(_tissue(scan), [1, 50, 99.7])
    enhancing = scan[_SPARSE][labels[_SPARSE] == COMPARTMENTS["enhancing"].label]
    white = np.percentile(enhancing, 90) if enhancing.size else vessels
    span = brain - fluid
    return float(fluid), float(np.clip(white, fluid + 2 * span, fluid + 3 * span))


def _outline(labels: np.ndarray, fill: float, inner_borders: bool = True, width: int = 1) -> Picture.Image:
    """Each compartment is outlined on its side of any border with one that it lies within."""
    shades, inside = labels.copy(), labels > 0
    palette = [(0, 0, 0, 0)] * 8
    steps = [*range(-width, 0), *range(1, width + 1)]
    for compartment in COMPARTMENTS.values():
        own, edge_shade = labels == compartment.label, 4 + compartment.label
        interior = np.logical_and.reduce([np.roll(inside, step, axis) for step in steps for axis in (0, 1)])
        shades[own & ~interior] = edge_shade
        palette[compartment.label] = (*compartment.colour, round(255 * fill))
        palette[edge_shade] = (*compartment.colour, 255)
        if inner_borders:
            inside &= ~own
    return _indexed(shades, palette)


def _indexed(shades: np.ndarray, palette: Sequence[tuple[int, ...]]) -> Picture.Image:
    picture = Picture.fromarray(shades.astype(np.uint8))
    picture.putpalette([value for colour in palette for value in colour], "RGBA")
    return picture
