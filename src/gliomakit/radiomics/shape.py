"""Shape features, from the mesh through the midpoints between voxels inside and outside."""

import math

import numpy as np

from gliomakit.radiomics.jit import kernel
from gliomakit.radiomics.mesh import all_triangles


def shape_features(mask: np.ndarray, spacing: np.ndarray) -> list[float]:
    """In the order of `names.SHAPE`. `mask` is cropped to the region, and `spacing` is in z, y, x order."""
    cubes, vertices = _surface(mask)
    area, volume = _area_and_volume(cubes, spacing)
    count, variances = _principal_variances(mask, spacing)
    planar = [_plane_hulls(vertices, axis, mask.shape, spacing / 2) for axis in range(3)]
    diameters = [diameter for _, diameter in planar]
    # The farthest pair lies on the convex hull, whose corners are also corners of each plane's hull.
    corners = (planar[0][0] - np.add(mask.shape, 1)) * (spacing / 2)
    radii = np.sqrt(np.einsum("ij,ij->i", corners, corners))
    order = np.argsort(-radii)
    sphericity = np.cbrt(36 * math.pi * volume**2) / area
    least, minor, major = 4 * np.sqrt(variances)
    return [
        volume, count * spacing.prod(), area, area / volume, sphericity,
        volume / math.sqrt(math.pi * area**3), sphericity**3, 1 / sphericity,
        *diameters, _diameter(corners[order], radii[order], max(diameters)),
        least, minor, major, least / major, minor / major,
    ]  # fmt: skip


def shape_2d_features(mask: np.ndarray, spacing: np.ndarray) -> list[float]:
    """In the order of `names.SHAPE_2D`, for a mask of one slice and its two spacings."""
    padded = np.pad(mask, 1).view(np.uint8)
    squares = padded[:-1, :-1] + 2 * padded[:-1, 1:] + 4 * padded[1:, :-1] + 8 * padded[1:, 1:]
    counts = np.bincount(squares.ravel(), minlength=16)
    # Pixels that meet only at a corner are not joined.
    tips = counts[[1, 2, 4, 8]].sum() + 2 * counts[[6, 9]].sum()
    notches, rows, columns = counts[[7, 11, 13, 14]].sum(), counts[[3, 12]].sum(), counts[[5, 10]].sum()
    area = (tips / 8 + (rows + columns) / 2 + notches * 7 / 8 + counts[15]) * spacing.prod()
    perimeter = (tips + notches) * math.hypot(*spacing) / 2 + rows * spacing[1] + columns * spacing[0]
    mask, spacing = np.ascontiguousarray(mask[None]), np.array([1.0, *spacing])
    count, variances = _principal_variances(mask, spacing)
    _, minor, major = 4 * np.sqrt(variances)
    sphericity = 2 * math.sqrt(math.pi * area) / perimeter
    return [
        area, count * spacing.prod(), perimeter, perimeter / area, sphericity, 1 / sphericity,
        _plane_hulls(_surface(mask)[1], 0, mask.shape, spacing / 2)[1], minor, major, minor / major,
    ]  # fmt: skip


def _surface(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cube code, how many cubes have it and the sum of their positions; and the vertices in half voxels."""
    padded = np.zeros([length + 2 for length in mask.shape], np.uint8)
    padded[1:-1, 1:-1, 1:-1] = mask.view(np.uint8)
    _, height, width = padded.shape
    codes = padded.ravel()
    for stride, weight in ((1, 2), (width, 4), (width * height, 16)):
        codes = codes[:-stride] + codes[stride:] * np.uint8(weight)
    cut = np.flatnonzero(codes + np.uint8(1) > 1)
    cubes, vertices = np.zeros((256, 4), np.int64), np.empty((3 * len(cut) + 1, 3), np.int32)
    return cubes, vertices[: _tally_cubes(codes, cut, height, width, cubes, vertices)]


@kernel
def _tally_cubes(
    codes: np.ndarray, cut: np.ndarray, height: int, width: int, cubes: np.ndarray, vertices: np.ndarray
) -> int:
    found = z = y = row_start = 0
    for cell in cut:
        while cell >= row_start + width:
            row_start += width
            y += 1
            if y == height:
                z, y = z + 1, 0
        x, code = cell - row_start, codes[cell]
        cubes[code, 0] += 1
        cubes[code, 1] += z
        cubes[code, 2] += y
        cubes[code, 3] += x
        # Each edge of the lattice starts at the first corner of exactly one cube.
        for dz, dy, dx, corner in ((1, 0, 0, 4), (0, 1, 0, 2), (0, 0, 1, 1)):
            vertices[found, 0], vertices[found, 1], vertices[found, 2] = 2 * z + dz, 2 * y + dy, 2 * x + dx
            found += (code ^ (code >> corner)) & 1
    return found


def _area_and_volume(cubes: np.ndarray, spacing: np.ndarray) -> tuple[float, float]:
    """By the divergence theorem, about the corner of the padded box."""
    corners, normals, codes = all_triangles()
    tallies = cubes[codes]
    # Stretching an axis stretches the normals along the other two.
    area = np.sqrt(np.square(normals) @ np.square(spacing.prod() / spacing)) @ tallies[:, 0]
    return area, (normals * (corners * tallies[:, :1] + tallies[:, 1:])).sum() / 3 * spacing.prod()


def _plane_hulls(points: np.ndarray, axis: int, shape: tuple[int, ...], step: np.ndarray) -> tuple[np.ndarray, float]:
    """The corners of the convex hull in each plane across `axis`, and the largest diameter within a plane."""
    across, along = (other for other in range(3) if other != axis)
    extent = np.full((2, 2 * shape[axis] + 2, 2 * shape[across] + 2 + 2 * _FAR), _NONE, np.int32)
    corners = np.empty((2 * len(points), 3), np.int32)
    count, diameter = _chain_hulls(points, axis, across, along, step, extent, corners)
    return corners[:count], diameter


_NONE = -(2**28)
# A point is no corner unless it stands above the chords to its neighbours at these distances.
_NEAR, _FAR = 2, 6


@kernel
def _chain_hulls(
    points: np.ndarray, axis: int, across: int, along: int, step: np.ndarray, extent: np.ndarray, corners: np.ndarray
) -> tuple[int, float]:
    for n in range(len(points)):
        p, q, height = np.uint32(points[n, axis]), np.uint32(points[n, across] + _FAR), points[n, along]
        extent[0, p, q] = max(extent[0, p, q], height)
        extent[1, p, q] = max(extent[1, p, q], -height)
    count, square, convex = 0, 0.0, np.empty(extent.shape[2] - 2 * _FAR, np.bool_)
    for plane in range(extent.shape[1]):
        start = count
        for side in range(2):
            base, sign, line = count, 1 - 2 * side, extent[side, plane]
            for u in range(len(convex)):
                twice, at = np.int32(2 * line[u + _FAR]), u + _FAR
                near, far = np.int32(line[at - _NEAR] + line[at + _NEAR]), np.int32(line[u] + line[at + _FAR])
                convex[u] = twice > max(near, far)
            for u in range(len(convex)):
                if not convex[u]:
                    continue
                v = sign * line[u + _FAR]
                while count >= base + 2:
                    u0, v0 = corners[count - 2, across], corners[count - 2, along]
                    u1, v1 = corners[count - 1, across], corners[count - 1, along]
                    if sign * ((u1 - u0) * (v - v0) - (v1 - v0) * (u - u0)) < 0:
                        break
                    count -= 1
                corners[count, axis], corners[count, across], corners[count, along] = plane, u, v
                count += 1
        # The ends of a diameter lie on opposite sides.
        for a in range(start, base):
            for b in range(base, count):
                du, dv = corners[a, across] - corners[b, across], corners[a, along] - corners[b, along]
                square = max(square, (du * step[across]) ** 2 + (dv * step[along]) ** 2)
    return count, math.sqrt(square)


@kernel
def _diameter(points: np.ndarray, radii: np.ndarray, best: float) -> float:
    """The largest distance between two points, or `best` if that is larger. `radii` are their norms, and fall."""
    for a in range(len(points)):
        square = 0.0
        for b in range(a):
            # No pair is longer than the way through the centre.
            if radii[a] + radii[b] <= best:
                break
            dz, dy, dx = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1], points[a, 2] - points[b, 2]
            square = max(square, dz * dz + dy * dy + dx * dx)
        best = max(best, math.sqrt(square))
    return best


def _principal_variances(mask: np.ndarray, spacing: np.ndarray) -> tuple[int, np.ndarray]:
    """The number of voxels, and the eigenvalues of their positions' covariance in rising order."""
    sums = np.zeros((4, 4), np.int64)
    _position_moments(mask.view(np.uint8), sums)
    # Python's integers make the subtraction exact, so that a flat region has no thickness.
    exact = sums.astype(object)
    count = exact[0, 0]
    covariance = (exact[1:, 1:] * count - np.outer(exact[1:, 0], exact[1:, 0])).astype(float) / count**2
    variances = np.linalg.eigvalsh(covariance * np.outer(spacing, spacing))
    return count, np.where(variances > 1e-14 * variances[-1], variances, 0)


@kernel
def _position_moments(mask: np.ndarray, sums: np.ndarray) -> None:
    """The lower triangle of the sum of products of (1, z, y, x)."""
    for z in range(mask.shape[0]):
        for y in range(mask.shape[1]):
            n = sum_x = sum_xx = 0
            for x in range(mask.shape[2]):
                inside = mask[z, y, x]
                n += inside
                sum_x += inside * x
                sum_xx += inside * x * x
            row = (1, z, y)
            for i in range(3):
                sums[3, i] += row[i] * sum_x
                for j in range(i + 1):
                    sums[i, j] += row[i] * row[j] * n
            sums[3, 3] += sum_xx
