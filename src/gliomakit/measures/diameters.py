"""The longest diameter within an axial section, and the longest at right angles to it, as RANO takes them.

The axial plane is that plane of the image's voxels which is nearest to it. Neither line leaves the lesion, so two foci
are never measured as one. Sections with nearly equal products can have unlike diameters, so studies are best compared
by the product.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from gliomakit.core.measures import Diameters
from gliomakit.imaging.image import Image

# Every section that could win is searched coarsely, and the best few again finely. Degrees, and mm between lines.
COARSE, FINE = (6.0, 1.5), (1.5, 0.5)
FINALISTS = 4
_SIDE_MIDDLES = np.array([[0.5, 0], [1, 0.5], [0.5, 1], [0, 0.5]])
_WITHIN_SLICE = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))


@dataclass(frozen=True)
class _Cross:
    """`ends` holds the two ends of the longest line and then of its perpendicular, as x, y in mm."""

    longest: float
    perpendicular: float
    ends: np.ndarray

    @property
    def product(self) -> float:
        return self.longest * self.perpendicular


def diameters(region: Image) -> Diameters:
    """The pair with the largest product. `region` is boolean, not empty, and its first array axis is the axial one.

    Both lines lie wholly within one connected section, and cross.
    """
    spacing = np.array(region.grid.spacing[:2])
    numbers, _ = ndimage.label(region.array, _WITHIN_SLICE)
    boxes = ndimage.find_objects(numbers)
    spans = np.array([[side.stop - side.start for side in box[:0:-1]] for box in boxes]) * spacing
    limits = (spans**2).sum(axis=1)

    found, best = [], 0.0
    for index in np.argsort(-limits, kind="stable"):
        if limits[index] <= best:
            break
        box = boxes[index]
        edges = (_outline(numbers[box][0] == index + 1) + np.array([box[2].start, box[1].start])) * spacing
        if _product_limit(edges) > best:
            cross = _cross(edges, *COARSE)
            best = max(best, cross.product)
            found.append((cross.product, box[0].start, edges))
    finalists = sorted(found, key=lambda section: -section[0])[:FINALISTS]
    cross, z = max(((_cross(edges, *FINE), z) for _, z, edges in finalists), key=lambda pair: pair[0].product)

    indices = np.column_stack([cross.ends / spacing, np.full(4, z), np.ones(4)])
    ends = (indices @ region.grid.affine[:3].T).round(2).tolist()
    return {
        "longest_mm": round(cross.longest, 1),
        "perpendicular_mm": round(cross.perpendicular, 1),
        "product_mm2": round(cross.product),
        "longest": ends[:2],
        "perpendicular": ends[2:],
    }


def _outline(section: np.ndarray) -> np.ndarray:
    """The section's outline and its holes by marching squares, as (edge, end, x or y) in voxels."""
    padded = np.zeros(np.add(section.shape, 2), bool)
    padded[1:-1, 1:-1] = section
    clockwise = np.stack([padded[:-1, :-1], padded[:-1, 1:], padded[1:, 1:], padded[1:, :-1]])
    y, x = np.nonzero((clockwise != clockwise[0]).any(axis=0))
    inside = clockwise[:, y, x].T
    cell, side = np.nonzero(inside != np.roll(inside, -1, axis=1))
    # Two voxels that touch by a corner are joined, whichever diagonal they lie on.
    side -= (inside == [False, True, False, True]).all(axis=1)[cell]
    return (np.column_stack([x, y])[cell] + _SIDE_MIDDLES[side] - 1).reshape(-1, 2, 2)


def _directions(step: float) -> np.ndarray:
    angles = np.radians(np.arange(0, 180, step))
    return np.column_stack([np.cos(angles), np.sin(angles)])


_LIMIT_DIRECTIONS = _directions(COARSE[0])


def _product_limit(edges: np.ndarray) -> float:
    """No line is longer than the section's shadow."""
    shadows = np.ptp(_LIMIT_DIRECTIONS @ edges.reshape(-1, 2).T, axis=1)
    return float((shadows * np.roll(shadows, len(shadows) // 2)).max())


def _cross(edges: np.ndarray, degrees: float, gap: float) -> _Cross:
    # Lines must fall within a section that is smaller than the gap.
    gap = min(gap, float(np.ptp(edges, axis=(0, 1)).min()) / 3)
    directions = _directions(degrees)
    which, offset, start, stop = _chords(edges, directions, gap)
    i = int((stop - start).argmax())
    along = directions[which[i]]
    across = np.array([-along[1], along[0]])

    _, place, low, high = _chords(edges, across[None], gap / 2)
    crossing = (start[i] <= -place) & (-place <= stop[i]) & (low <= offset[i]) & (offset[i] <= high)
    j = int(((high - low) * crossing).argmax())
    ends = np.array([[start[i], offset[i]], [stop[i], offset[i]], [-place[j], low[j]], [-place[j], high[j]]])
    lengths = float(stop[i] - start[i]), float(high[j] - low[j])
    ends = ends @ np.array([along, across])
    # In a round section the closer lines of the second search can find the longer one.
    return _Cross(*lengths, ends) if lengths[0] >= lengths[1] else _Cross(*lengths[::-1], np.roll(ends, 2, axis=0))


def _chords(edges: np.ndarray, directions: np.ndarray, gap: float) -> tuple[np.ndarray, ...]:
    """Where parallel lines `gap` apart run inside the outline: direction, offset across it, start and stop along it."""
    normals = directions[:, ::-1] * [-1, 1]
    # The small shift keeps lines off the voxel lattice, where they would graze the outline.
    shift = 1e-4
    first, last = (((normals @ edges[:, end].T - shift) / gap).ravel() for end in (0, 1))
    lowest = np.ceil(np.minimum(first, last))
    counts = (np.ceil(np.maximum(first, last)) - lowest).astype(np.intp)
    crossed = np.repeat(np.arange(counts.size), counts)
    line = lowest[crossed] + np.arange(crossed.size) - (np.cumsum(counts) - counts)[crossed]
    share = (line - first[crossed]) / (last - first)[crossed]
    begin, finish = ((directions @ edges[:, end].T).ravel()[crossed] for end in (0, 1))
    along = begin + share * (finish - begin)
    which = crossed // len(edges)
    # Sorted along each line, the crossings of closed outlines lead in and out by turns.
    order = np.argsort((which * (np.ptp(line) + 1) + line) * (np.ptp(along) + 1) + along)
    entries, exits = order[::2], order[1::2]
    return which[entries], line[entries] * gap + shift, along[entries], along[exits]
