"""A look at the whole brain, then a mirrored one at what it found, at another scale."""

import math
from collections.abc import Callable

import torch

from gliomakit.imaging.image import bounding_box
from gliomakit.segmentation.labelling import Thresholds, label
from gliomakit.training.fields import resize

# The probability at which a voxel counts, so that one sure look is enough.
EITHER_LOOK = 0.4
# A large tumour is seen less closely, so that it takes no longer than a small one.
_VOXELS = 1_000_000
# Training shows no closer zoom. From farther away, a second look is not worth its time.
_CLOSEST, _FARTHEST = 1.2, 0.85
_MARGIN_MM = 12


def two_looks(
    predict: Callable[[torch.Tensor], torch.Tensor], volume: torch.Tensor, stride: int, thresholds: Thresholds
) -> torch.Tensor:
    """Probabilities on the 1 mm grid of `volume`. Around the tumour, they are the mean of both looks."""
    # Not shrunk, though that would be quicker: it loses foci of a millilitre.
    regions = predict(volume)
    found = label(regions.cpu().numpy(), thresholds)
    if not found.any():
        return regions
    box = (slice(None), *bounding_box(found, _MARGIN_MM))
    sides = volume[box].shape[1:]
    zoom = min((_VOXELS / math.prod(sides)) ** (1 / 3), _CLOSEST)
    if zoom < _FARTHEST:
        return regions
    # Whole strides need no padding. A short side would be stretched too far that way.
    shape = [round(n * zoom / stride) * stride if n * zoom > 4 * stride else math.ceil(n * zoom) for n in sides]
    regions[box].lerp_(resize(predict(resize(volume[box].flip(3), shape)), sides).flip(3), 0.5)
    return regions
