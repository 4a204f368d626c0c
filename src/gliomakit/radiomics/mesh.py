"""The surface mesh within one cube of eight voxel centres, derived from four rules.

1. Vertices are the midpoints of the edges that leave the region.
2. On a face whose diagonals differ, the surface cuts off the corners that are unlike the cube's `ANCHOR` corner.
3. A polygon of seven sides is cut as a fan of equal chords, from the vertex on its plane of symmetry.
4. Any other polygon is cut into the triangles that have the largest area.

Rules 2 to 4 are choices that marching cubes leaves open. These give PyRadiomics' area and volume in all 256 cases.
Corner 4z + 2y + x is that bit of a cube's code. Points are in half voxels, so that they are whole numbers.
"""

import itertools
import math
from collections.abc import Iterator
from functools import cache

import numpy as np

Point = tuple[int, ...]
Triangle = tuple[Point, Point, Point]

CORNERS = list(itertools.product((0, 1), repeat=3))
ANCHOR = CORNERS.index((1, 1, 0))


@cache
def all_triangles() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A vertex of each triangle of every cube, its normal, whose length is its area, and its cube's code."""
    pieces = [triangles(code) for code in range(256)]
    a, b, c = np.concatenate(pieces).transpose(1, 0, 2)
    return a, np.cross(b - a, c - a) / 2, np.repeat(np.arange(256), [len(piece) for piece in pieces])


@cache
def triangles(code: int) -> np.ndarray:
    """Triangle, vertex, z y x in voxels. Normals point out of the region."""
    if code >> ANCHOR & 1:
        return triangles(255 - code)[:, ::-1]
    found = [triangle for polygon in _polygons(code) for triangle in _cut(polygon)]
    return np.reshape(found, (-1, 3, 3)) / 2


def _faces() -> Iterator[list[int]]:
    """The corners of each face, all in the same sense as seen from outside."""
    for across, u, v in ((4, 2, 1), (2, 1, 4), (1, 4, 2)):
        yield [v, u + v, u, 0]
        yield [across, across + u, across + u + v, across + v]


def _midpoint(a: int, b: int) -> Point:
    return tuple(p + q for p, q in zip(CORNERS[a], CORNERS[b], strict=True))


def _polygons(code: int) -> Iterator[list[Point]]:
    following = {}
    for ring in _faces():
        inside = [code >> corner & 1 for corner in ring]
        for first in range(4):
            if inside[first] and not inside[first - 1]:
                after = next(k % 4 for k in range(first, first + 4) if not inside[k % 4])
                following[_midpoint(ring[first - 1], ring[first])] = _midpoint(ring[after - 1], ring[after])
    while following:
        polygon = [min(following)]
        while (point := following.pop(polygon[-1])) != polygon[0]:
            polygon.append(point)
        yield polygon


def _cut(polygon: list[Point]) -> list[Triangle]:
    if len(polygon) != 7:
        return max(_cuts(polygon), key=_area)
    turns = (polygon[k:] + polygon[:k] for k in range(7))
    apex, *rim = next(turn for turn in turns if len({round(math.dist(turn[0], p), 9) for p in turn[2:-1]}) == 1)
    return [(apex, a, b) for a, b in itertools.pairwise(rim)]


def _cuts(polygon: list[Point]) -> list[list[Triangle]]:
    """Every triangulation."""
    first, last = polygon[0], polygon[-1]
    if len(polygon) == 2:
        return [[]]
    return [
        [*before, (first, polygon[apex], last), *after]
        for apex in range(1, len(polygon) - 1)
        for before in _cuts(polygon[: apex + 1])
        for after in _cuts(polygon[apex:])
    ]


def _area(cut: list[Triangle]) -> float:
    """By Heron's formula, up to a constant factor. Rounded, so that equal areas tie alike on every machine."""
    sides = ((math.dist(a, b), math.dist(b, c), math.dist(c, a)) for a, b, c in cut)
    return round(sum(math.sqrt((p + q + r) * (p + q - r) * (p - q + r) * (q + r - p)) for p, q, r in sides), 9)
