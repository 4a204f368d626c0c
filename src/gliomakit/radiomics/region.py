"""A region's voxels, laid out once for all the images that are measured in it."""

import itertools
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from gliomakit.core.radiomics import RegionError
from gliomakit.imaging.image import Box, bounding_box
from gliomakit.radiomics.parameters import Settings

# Kernels compare neighbours over stretches of at most this many cells, which stay in the processor's first cache.
STRETCH = 2048
# Crossing a shorter gap costs less than starting a new stretch.
GAP = 96


@dataclass(frozen=True)
class Layout:
    """The region's box as one line of cells, with enough empty cells around it that every neighbour exists.

    Voxel n is cell `margin + index[n]`. Stretch k holds the voxels from `stretches[k]` up to `stretches[k + 1]`.
    """

    strides: np.ndarray
    margin: int
    length: int
    index: np.ndarray
    stretches: np.ndarray


class Region:
    """`mask` is the region within `box`, the smallest box of its image that holds it."""

    def __init__(self, mask: np.ndarray, box: Box) -> None:
        self.mask = np.ascontiguousarray(mask)
        self.box = box
        self._layouts: dict[int, Layout] = {}

    @classmethod
    def of(cls, mask: np.ndarray, within: Box | None = None) -> Self:
        """The non-zero voxels of `mask`, which covers an image, or the box `within` it."""
        try:
            box = bounding_box(mask)
        except IndexError:  # Asking first would go through the image twice.
            raise RegionError("the region is empty") from None
        return cls(mask[box] != 0, shifted(box, [part.start for part in within]) if within else box)

    @classmethod
    def labelled(cls, labels: np.ndarray, label: int) -> Self:
        """Comparing every voxel would take a quarter of a small tumour's time, so most are ruled out first."""

        def span(highest: np.ndarray) -> slice:
            possible = np.flatnonzero(~(highest < label - 0.5))
            return slice(int(possible[0]), int(possible[-1]) + 1) if possible.size else slice(0, 1)

        slab = span(labels.max(axis=(1, 2)))
        from_above = labels[slab].max(axis=0)
        box = (slab, span(from_above.max(axis=1)), span(from_above.max(axis=0)))
        values = np.rint(labels[box]) if labels.dtype.kind == "f" else labels[box]
        return cls.of(values == label, box)

    def require_size(self, settings: Settings) -> Self:
        dimensions, least = sum(length > 1 for length in self.mask.shape), settings["minimumROIDimensions"]
        if dimensions == 0:
            raise RegionError("the region is a single voxel")
        if dimensions < least:
            raise RegionError(f"the region extends along {dimensions} of the axes, and minimumROIDimensions is {least}")
        if (size := settings["minimumROISize"]) is not None and (count := np.count_nonzero(self.mask)) <= size:
            raise RegionError(f"the region has {count} voxels, not more than minimumROISize ({size})")
        return self

    def values(self, array: np.ndarray, box: Box) -> np.ndarray:
        """The region's voxels of `array`, which covers `box` of the image."""
        return np.ascontiguousarray(array[relative(self.box, box)])[self.mask]

    def layout(self, reach: int) -> Layout:
        if reach not in self._layouts:
            depth, height, width = self.mask.shape
            padded = np.zeros((depth, height + reach, width + reach), bool)
            padded[:, :height, :width] = self.mask
            strides = np.array([padded[0].size, width + reach, 1])
            margin = reach * int(strides.sum())
            index = np.flatnonzero(padded).astype(np.uint32)
            # Each stretch ends at a gap, or where the cell's number passes a multiple of STRETCH.
            gaps = np.flatnonzero(np.diff(index) > GAP) + 1
            multiples = index.searchsorted(np.arange(0, padded.size + STRETCH, STRETCH, dtype=np.uint32))
            stretches = np.union1d(gaps, multiples)
            self._layouts[reach] = Layout(strides, margin, padded.size + 2 * margin, index, stretches)
        return self._layouts[reach]

    def meets_a_line_twice(self, direction: np.ndarray) -> bool:
        """Whether any line of voxels along a direction of unit steps holds two of the region's."""
        points, axis = np.argwhere(self.mask), np.flatnonzero(direction)[0]
        return len(np.unique(points - np.outer(points[:, axis], direction), axis=0)) < len(points)


@cache
def directions(distances: tuple[int, ...], fixed_axis: int | None = None) -> np.ndarray:
    """One of each opposite pair of z, y, x steps at these chessboard distances, none along `fixed_axis`."""
    span = range(-max(distances), max(distances) + 1)
    steps = itertools.product(*((0,) if axis == fixed_axis else span for axis in range(3)))
    return np.array([step for step in steps if step > (0, 0, 0) and max(map(abs, step)) in distances])


def shifted(box: Box, by: list[int]) -> Box:
    return tuple(slice(part.start + step, part.stop + step) for part, step in zip(box, by, strict=True))


def relative(box: Box, outer: Box) -> Box:
    """Where `box` lies in an array that covers `outer`."""
    return shifted(box, [-part.start for part in outer])


def widened(box: Box, margins: int | list[int], shape: tuple[int, ...]) -> Box:
    return tuple(
        slice(max(part.start - int(margin), 0), min(part.stop + int(margin), length))
        for part, margin, length in zip(box, np.broadcast_to(margins, 3), shape, strict=True)
    )


def spanning(boxes: list[Box]) -> Box:
    return tuple(slice(min(p.start for p in parts), max(p.stop for p in parts)) for parts in zip(*boxes, strict=True))
