"""A coarse pass over the brain, then a fine, mirrored one over what it found. Together they cost one full pass."""

import math
from collections.abc import Callable

import torch

from gliomakit.imaging.image import bounding_box
from gliomakit.segmentation.labelling import Thresholds, label
from gliomakit.training.augmentation import resize

Predict = Callable[[torch.Tensor], torch.Tensor]

# Within the zooms that training shows.
_COARSE, _FINEST = 0.78, 1.2
# A large tumour is zoomed less, so that it takes no longer than a small one.
_FINE_VOXELS = 1_500_000
_MARGIN_MM = 12
# One sure pass is enough for a voxel to count.
EITHER_PASS = Thresholds(probability=0.4)


def coarse_to_fine(predict: Predict, volume: torch.Tensor, stride: int, thresholds: Thresholds) -> torch.Tensor:
    """Probabilities on the 1 mm grid of `volume`. Around the tumour, they are the mean of both passes."""
    regions = _zoomed(predict, volume, _COARSE, stride)
    found = label(regions.cpu().numpy(), thresholds)
    if not found.any():
        # A small tumour may have been lost in shrinking, so the second pass takes in everything, and decides alone.
        return predict(volume)
    box = (slice(None), *bounding_box(found, _MARGIN_MM))
    zoom = min(max((_FINE_VOXELS / math.prod(volume[box].shape[1:])) ** (1 / 3), _COARSE), _FINEST)
    regions[box].lerp_(_zoomed(predict, volume[box].flip(3), zoom, stride).flip(3), 0.5)
    return regions


def _zoomed(predict: Predict, volume: torch.Tensor, zoom: float, stride: int) -> torch.Tensor:
    # Whole strides need no padding. A short side would be stretched too far that way.
    sides = [length * zoom for length in volume.shape[1:]]
    shape = [round(side / stride) * stride if side > 4 * stride else math.ceil(side) for side in sides]
    return resize(predict(resize(volume, shape)), volume.shape[1:])
