"""Sampling and smoothing in torch. A volume is indexed channel, z, y, x. A position is x, y, z in mm."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional as F

from gliomakit.imaging.image import Grid, Image

_MANY_POINTS = 100_000


def transformed(matrix: np.ndarray, points: torch.Tensor) -> torch.Tensor:
    """The points, which lie along the last axis, moved by a 4 x 4 matrix."""
    rows = torch.tensor(matrix[:3], dtype=torch.float32)
    return F.linear(points, rows[:, :3], rows[:, 3])


def positions(grid: Grid) -> torch.Tensor:
    """The centre of each voxel, indexed z, y, x, coordinate."""
    z, y, x = torch.meshgrid(*(torch.arange(length, dtype=torch.float32) for length in grid.shape), indexing="ij")
    return transformed(grid.affine, torch.stack([x, y, z], dim=-1))


def voxel_positions(mask: Image, matrix: np.ndarray) -> torch.Tensor:
    """Where a 4 x 4 matrix takes the mask's voxels, one a row, in the order of `array[mask.array]`."""
    indices = torch.from_numpy(mask.array).nonzero().float()
    return transformed((matrix @ mask.grid.affine)[:, [2, 1, 0, 3]], indices)


def with_spacing(grid: Grid, spacing: float) -> Grid:
    """A grid of cubic voxels with the same centre, and as nearly the same extent as whole voxels allow."""
    size = np.maximum(np.rint(np.multiply(grid.size, grid.spacing) / spacing), 1).astype(int)
    centre = grid.affine @ [*(np.subtract(grid.size, 1) / 2), 1]
    origin = centre[:3] - np.reshape(grid.direction, (3, 3)) @ (size - 1) * spacing / 2
    return replace(grid, size=tuple(size.tolist()), spacing=(spacing,) * 3, origin=tuple(origin.tolist()))


def sample(
    volume: torch.Tensor, grid: Grid, points: torch.Tensor, *, nearest: bool = False, extend: bool = False
) -> torch.Tensor:
    """Each channel's values at the points. Beyond `grid` they are 0, or with `extend` those of its edge."""
    size = np.array(grid.size)
    to_unit_cube = np.diag([*(2 / size), 1])
    to_unit_cube[:3, 3] = 1 / size - 1
    where = transformed(to_unit_cube @ np.linalg.inv(grid.affine), points).view(1, 1, 1, -1, 3)
    mode, padding = "nearest" if nearest else "bilinear", "border" if extend else "zeros"
    # On a CPU each volume of a batch gets one thread, so many points are dealt out among views of the one volume.
    count = where.shape[3]
    is_shared = count >= _MANY_POINTS and where.is_cpu and not (volume.requires_grad or where.requires_grad)
    if is_shared and (threads := torch.get_num_threads()) > 1:
        where = F.pad(where, (0, 0, 0, -count % threads)).view(threads, 1, 1, -1, 3)
    views = volume.float().expand(len(where), *volume.shape)
    values = F.grid_sample(views, where, mode, padding, align_corners=False).transpose(0, 1).flatten(1)[:, :count]
    return values.view(len(volume), *points.shape[:-1])


def vectors_at(field: torch.Tensor, grid: Grid, points: torch.Tensor) -> torch.Tensor:
    """A field of three channels at the points, with its vectors along the last axis as the points have them."""
    return sample(field, grid, points, extend=True).movedim(0, -1)


def smoothed(volume: torch.Tensor, grid: Grid, sigma_mm: float, onto: Grid | None = None) -> torch.Tensor:
    """A Gaussian average around each voxel of `grid`, or of `onto`, whose axes must be parallel to those of `grid`."""
    onto = onto or grid
    index_map = np.linalg.inv(grid.affine) @ onto.affine
    kernels = []
    for axis in range(3):
        centres = torch.arange(onto.size[axis]) * index_map[axis, axis] + index_map[axis, 3]
        distances = (torch.arange(grid.size[axis]) - centres[:, None]) * (grid.spacing[axis] / sigma_mm)
        weights = torch.softmax(-(distances**2) / 2, dim=1)
        # Products with tiny numbers underflow, which is very slow.
        kernels.append(F.threshold(weights, 1e-4, 0))
    # On a CPU, three matrix products are several times as fast as a convolution.
    across, along, up = kernels
    in_plane = along @ (volume.float() @ across.T)
    return (up @ in_plane.flatten(2)).view(len(volume), *onto.shape)


def gradient(volume: torch.Tensor, grid: Grid) -> torch.Tensor:
    """The slopes along x, y and z of a volume with one channel, per mm."""
    return torch.stack(torch.gradient(volume[0], spacing=grid.spacing[::-1])[::-1])
