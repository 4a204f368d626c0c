"""Smooth volumes for augmentation. Tensors are indexed channel, z, y, x."""

from collections.abc import Sequence

import torch
from numpy.typing import ArrayLike
from torch.nn import functional as F


def like(values: ArrayLike, volume: torch.Tensor) -> torch.Tensor:
    """Numbers drawn on the host, on the device of `volume`, without waiting for that device."""
    return torch.as_tensor(values, dtype=torch.float32).to(volume.device, non_blocking=True)


def per_channel(values: ArrayLike, volume: torch.Tensor) -> torch.Tensor:
    return like(values, volume).view(-1, 1, 1, 1)


def resize(volume: torch.Tensor, shape: Sequence[int], corners: bool = False) -> torch.Tensor:
    return F.interpolate(volume[None], tuple(shape), mode="trilinear", align_corners=corners)[0]


def smooth_noise(channels: int, volume: torch.Tensor, knots: int) -> torch.Tensor:
    """Noise of about unit size on the grid of `volume`, which varies over 1/`knots` of its width."""
    return resize(torch.randn(channels, knots, knots, knots, device=volume.device), volume.shape[1:], corners=True)


def blur(volume: torch.Tensor, width: int) -> torch.Tensor:
    """A blur over about three times `width` voxels, done on a coarse grid for speed."""
    coarse = F.avg_pool3d(volume, width, ceil_mode=True)
    return resize(F.avg_pool3d(F.pad(coarse, (1,) * 6, mode="replicate"), 3, stride=1), volume.shape[1:])
