"""The same anatomy as other scanners and protocols would show it. Images are z-scores, indexed channel, z, y, x."""

import numpy as np
import torch
from torch.nn import functional as F

from gliomakit.training.fields import blur, per_channel, resize, smooth_noise

# About where no signal lies on the scale of a brain's z-scores.
DARK = -3.5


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
    thick_study, usual_axis = random.random() < 0.2, random.choice(3, p=(0.8, 0.1, 0.1))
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
