"""Fitting the segmenter's network to cases."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from gliomakit.core.progress import Progress
from gliomakit.segmentation.network import FoldedUNet
from gliomakit.segmentation.samples import Case, draw_sample
from gliomakit.training.devices import fast_dtype
from gliomakit.training.fields import like
from gliomakit.training.loop import Schedule, fit

# In voxels. It keeps a speck at the edge of a patch from counting as much as a tumour.
_DICE_SMOOTHING = 50.0


def region_loss(logits: torch.Tensor, regions: torch.Tensor, scored: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, Dice by patient as results are judged, and Dice by batch, which alone punishes false alarms."""
    logits, regions = logits.flatten(2).float(), regions.flatten(2)
    probabilities = logits.sigmoid()
    overlap = 2 * (probabilities * regions).sum(2) * scored
    total = (probabilities.sum(2) + regions.sum(2)) * scored
    by_patient = 1 - (overlap + _DICE_SMOOTHING) / (total + _DICE_SMOOTHING)
    by_batch = 1 - (overlap.sum(0) + _DICE_SMOOTHING) / (total.sum(0) + _DICE_SMOOTHING)
    entropy = F.binary_cross_entropy_with_logits(logits, regions, reduction="none").mean(2) * scored
    return (2 * entropy.sum() + by_patient.sum() / 2) / scored.sum() + by_batch.mean() / 2


def learn(
    network: FoldedUNet,
    cases: Sequence[Case],
    schedule: Schedule,
    *,
    batch_size: int,
    patch_size: int,
    device: torch.device,
    checkpoint: Path,
    progress: Progress,
) -> np.ndarray:
    """Train `network` in place, on `device`, and return each step's loss."""
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    dtype = fast_dtype(device)

    def batch_loss(random: np.random.Generator) -> torch.Tensor:
        samples = [draw_sample(cases, patch_size, device, random) for _ in range(batch_size)]
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            logits = network(torch.stack([sample.images.to(dtype) for sample in samples]))
        scored = like(np.array([sample.scored for sample in samples]), logits)
        return region_loss(logits, torch.stack([sample.regions for sample in samples]), scored)

    return fit(network, batch_loss, schedule, checkpoint, progress)
