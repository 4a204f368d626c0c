"""The loss of every segmentation network."""

import torch
from torch.nn import functional as F

# In cubic mm. It keeps a speck at the edge of a patch from counting as much as a tumour.
_DICE_SMOOTHING = 50.0


def region_loss(logits: torch.Tensor, regions: torch.Tensor, scored: torch.Tensor, voxel_mm: int = 1) -> torch.Tensor:
    """Cross-entropy, Dice by patient as results are judged, and Dice by batch, which alone punishes false alarms."""
    logits, regions, smoothing = logits.flatten(2).float(), regions.flatten(2), _DICE_SMOOTHING / voxel_mm**3
    probabilities = logits.sigmoid()
    overlap = 2 * (probabilities * regions).sum(2) * scored
    total = (probabilities.sum(2) + regions.sum(2)) * scored
    by_patient = 1 - (overlap + smoothing) / (total + smoothing)
    by_batch = 1 - (overlap.sum(0) + smoothing) / (total.sum(0) + smoothing)
    entropy = F.binary_cross_entropy_with_logits(logits, regions, reduction="none").mean(2) * scored
    return (2 * entropy.sum() + by_patient.sum() / 2) / scored.sum() + by_batch.mean() / 2
