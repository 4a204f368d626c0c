"""A quick look at the whole brain, then a close, mirrored one at what it found. Together they cost about one pass."""

import math
from collections.abc import Callable

import torch

from gliomakit.imaging.image import bounding_box
from gliomakit.segmentation.labelling import Thresholds, label
from gliomakit.training.fields import resize

Predict = Callable[[torch.Tensor], torch.Tensor]

# Within the zooms that training shows.
_FAR, _CLOSEST = 0.78, 1.2
# A large tumour is seen less closely, so that it takes no longer than a small one.
_CLOSE_VOXELS = 1_500_000
_MARGIN_MM = 12
# One sure look is enough for a voxel to count. That makes unsure foci larger too.
EITHER_LOOK = Thresholds(probability=0.4, unsure_ml=4.0)


def two_looks(predict: Predict, volume: torch.Tensor, stride: int, thresholds: Thresholds) -> torch.Tensor:
    """Probabilities on the 1 mm grid of `volume`. Around the tumour, they are the mean of both looks."""
    regions = _zoomed(predict, volume, _FAR, stride)
    found = label(regions.cpu().numpy(), thresholds)
    if not found.any():
        # A small tumour may have been lost in shrinking, so the second look takes in everything, and decides alone.
        return predict(volume)
    box = (slice(None), *bounding_box(found, _MARGIN_MM))
    zoom = min(max((_CLOSE_VOXELS / math.prod(volume[box].shape[1:])) ** (1 / 3), _FAR), _CLOSEST)
    regions[box].lerp_(_zoomed(predict, volume[box].flip(3), zoom, stride).flip(3), 0.5)
    return regions


def _zoomed(predict: Predict, volume: torch.Tensor, zoom: float, stride: int) -> torch.Tensor:
    # Whole strides need no padding. A short side would be stretched too far that way.
    sides = [length * zoom for length in volume.shape[1:]]
    shape = [round(side / stride) * stride if side > 4 * stride else math.ceil(side) for side in sides]
    return resize(predict(resize(volume, shape)), volume.shape[1:])
