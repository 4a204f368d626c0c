"""The network behind a click: it sees the scans and the present outline around the click, and outlines them again."""

from collections.abc import Sequence

import torch

from gliomakit.core.names import SEQUENCES
from gliomakit.segmentation.network import FoldedUNet

# It sees a cube of this many voxels, each this wide.
VOXELS, VOXEL_MM = 48, 2
WIDTHS = (32, 48, 64)
# The present outline, the likeness to the clicked tissue, and one channel for each kind of click.
_FURTHER_CHANNELS = 4
_NEAR_MM, _FAR_MM = 4, 25


def build_network(widths: Sequence[int] = WIDTHS) -> FoldedUNet:
    return FoldedUNet(widths, len(SEQUENCES) + _FURTHER_CHANNELS)


def hint_input(images: torch.Tensor, outline: torch.Tensor, click: Sequence[int], tumour: bool) -> torch.Tensor:
    """What the network is shown.

    Args:
        images: Z-scores of `SEQUENCES`, indexed channel, z, y, x. A missing sequence is zero.
        outline: The share of each voxel that the whole tumour fills at present.
        click: The z, y, x index of the voxel that was clicked.
        tumour: Whether the click says "this is tumour".
    """
    offsets = [VOXEL_MM * (torch.arange(length) - at) for length, at in zip(outline.shape, click, strict=True)]
    distance = torch.stack(torch.meshgrid(*offsets, indexing="ij")).float().square().sum(0).sqrt()
    # The sharp peak says which voxel was meant. The long tail lets distant voxels know the kind of click.
    mark = 2 * torch.exp(-((distance / _NEAR_MM) ** 2)) + 2 * torch.exp(-distance / _FAR_MM)
    nothing = torch.zeros_like(mark)

    z, y, x = click
    around = images[:, max(z - 1, 0) : z + 2, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
    clicked_tissue = (around.mean((1, 2, 3)) + images[:, z, y, x]) / 2
    difference = (images - clicked_tissue.view(-1, 1, 1, 1)).square().sum(0)
    likeness = 2 * torch.exp(-difference / 2)

    marks = (mark, nothing) if tumour else (nothing, mark)
    return torch.cat([images, torch.stack([2 * outline, likeness, *marks])])
