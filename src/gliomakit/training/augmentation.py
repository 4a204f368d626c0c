"""The same anatomy in another pose, and as other scanners and protocols would show it.

Images are z-scores at 1 mm. Tensors are indexed channel, z, y, x.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn import functional as F

# About where no signal lies on the scale of a brain's z-scores.
DARK = -3.5
_FLIP_CHANCES_XYZ = (0.5, 0.2, 0.2)
# Interpolation blurs, and prepared studies are not blurred, so some patches are only flipped.
_RIGID_CHANCE = 0.2
_ROTATION_SD_DEGREES = 15
_ELASTIC_KNOTS = 7
_ELASTIC_SD_MM_PER_MM = 3.5 / 128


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


@dataclass(frozen=True)
class Patch:
    """A block of `size` voxels. `knots` are the x, y, z positions, within `box`, of a coarse lattice in it."""

    box: tuple[slice, ...]
    knots: np.ndarray
    size: tuple[int, ...]

    def cut(self, volume: torch.Tensor) -> torch.Tensor:
        """The patch from the part of a volume that lies in `box`; zero beyond it."""
        coarse = like((2 * self.knots + 1) / volume.shape[:0:-1] - 1, volume).permute(3, 0, 1, 2)
        # Between the knots, interpolation is exact for the affine part of the deformation.
        grid = resize(coarse, self.size, corners=True).permute(1, 2, 3, 0)
        return F.grid_sample(volume[None], grid[None], align_corners=False)[0]


def random_patch(
    shape: Sequence[int],
    centre: np.ndarray,
    size: int | Sequence[int],
    zoom: tuple[float, float],
    random: np.random.Generator,
) -> Patch:
    """A patch with even sides, one `size` or three, around the z, y, x voxel `centre` of a volume of this `shape`."""
    from scipy.spatial.transform import Rotation  # An analysis needs only `resize` of this module.

    sides = tuple(np.broadcast_to(size, 3).tolist())
    matrix = np.diag(np.where(random.random(3) < _FLIP_CHANCES_XYZ, -1.0, 1.0))
    warp = np.zeros((_ELASTIC_KNOTS,) * 3 + (3,))
    if random.random() > _RIGID_CHANCE:
        turn = Rotation.from_rotvec(random.normal(0, _ROTATION_SD_DEGREES, 3), degrees=True).as_matrix()
        matrix = turn @ matrix * random.uniform(0.9, 1.1, 3) / random.uniform(*zoom)
        warp += random.normal(0, random.uniform(0, _ELASTIC_SD_MM_PER_MM * min(sides)), warp.shape)
    steps = [np.linspace(-(side - 1) / 2, (side - 1) / 2, _ELASTIC_KNOTS) for side in sides]
    offsets = np.stack(np.meshgrid(*steps, indexing="ij")[::-1], axis=-1)
    knots = offsets @ matrix.T + warp + np.round(centre[::-1]) + 0.5

    last = np.subtract(shape[::-1], 1)
    low, high = (extreme(knots, axis=(0, 1, 2)).clip(0, last).astype(int) for extreme in (np.min, np.max))
    return Patch(tuple(map(slice, low[::-1], high[::-1] + 2)), knots - low, sides)


def vary_contrast(images: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    channels = len(images)
    if random.random() < 0.5:
        # x + a sin(bx + c) / b rises everywhere for a < 1, so the order of the tissues is kept.
        frequency = per_channel(random.uniform(0.5, 2.0, channels), images)
        phase = per_channel(random.uniform(0, 2 * np.pi, channels), images)
        depth = per_channel(random.uniform(0, 0.45, channels), images) / frequency
        images = images + depth * (torch.sin(frequency * images + phase) - torch.sin(phase))
    if random.random() < 0.5:
        coil = smooth_noise(channels, images, 3) * per_channel(random.uniform(0, 0.13, channels), images)
        images = (images - DARK) * coil.exp() + DARK
    gain = per_channel(np.exp(random.normal(0, 0.13, channels)), images)
    return torch.addcmul(per_channel(random.normal(0, 0.12, channels), images), images, gain)


def vary_resolution(images: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    """Noise, thick slices, blur and registration error."""
    if random.random() < 0.25:
        images = images + torch.randn_like(images) * per_channel(random.uniform(0, 0.25, len(images)), images)
    thick_study, usual_axis = random.random() < 0.3, random.choice(3, p=(0.8, 0.1, 0.1))
    varied = []
    for image in images.split(1):
        if random.random() < (0.9 if thick_study else 0.08):
            axis = usual_axis if random.random() < 0.8 else random.integers(3)
            image = _thicken(image, int(axis), int(random.integers(3, 8)))
        elif random.random() < 0.08:
            image = resize(resize(image, [int(n * random.uniform(0.5, 0.9)) for n in image.shape[1:]]), image.shape[1:])
        if random.random() < 0.06:
            image = image.roll(random.integers(-1, 2, 3).tolist(), (1, 2, 3))
        varied.append(image)
    return torch.cat(varied)


def _thicken(image: torch.Tensor, axis: int, mm: int) -> torch.Tensor:
    kernel = [mm if a == axis else 1 for a in range(3)]
    slices = F.avg_pool3d(image, kernel, ceil_mode=True)
    thick = resize(slices, [n * k for n, k in zip(slices.shape[1:], kernel, strict=True)])
    return thick.narrow(axis + 1, 0, image.shape[axis + 1])


def spoil_locally(images: torch.Tensor, brain: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    """Signal lost and piled up in places near the brain's surface, as beside sinuses, bone and metal."""
    near = (3 * (1 - blur(brain, 8))).clamp_(max=1) * (smooth_noise(1, brain, 4) - 0.3).clamp_(0, 1)
    strength = per_channel(random.uniform(0.1, 0.8, len(images)), images)
    return (images - DARK) * (near * strength * smooth_noise(len(images), brain, 7)).clamp_(max=0.7).exp_() + DARK


def vary_brain_mask(
    images: torch.Tensor, brain: torch.Tensor, random: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """A mask that cuts some cortex away, and lets in dark bone and bright dura and fat."""
    depth = blur(brain, 4)
    level = (random.uniform(0.15, 0.55) + 0.15 * smooth_noise(1, brain, 8)).clamp(0.03, 0.8)
    layers = torch.sin(depth * random.uniform(8, 25) + 2 * smooth_noise(1, brain, 10))
    brightness = per_channel(random.uniform(0.5, 3.5, len(images)), images)
    outside = DARK + (1 + layers + 0.5 * smooth_noise(len(images), brain, 24)).relu() * brightness
    return torch.lerp(outside, images, brain), (depth > level).float()
