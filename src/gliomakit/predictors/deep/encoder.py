"""The segmenter's first layers, which describe the tissue around a point to the local network."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import nn

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCES
from gliomakit.models.folder import Model

# The voxels along each side of a patch: what two convolutions of three voxels see.
PATCH = 5
_KERNEL_VOXELS = 27


class Encoder(nn.Module):
    """It is frozen. Each convolution is a matrix product, because only the patch's centre is wanted."""

    def __init__(self, sequences: Sequence[str], filters: int) -> None:
        super().__init__()
        self.sequences = tuple(sequences)
        self.entry = nn.Linear(_KERNEL_VOXELS * len(sequences), filters)
        self.residual = nn.Linear(_KERNEL_VOXELS * filters, filters)
        self.width = len(sequences) + 2 * filters
        self.requires_grad_(False)

    @classmethod
    def of_segmenter(cls, segmenter: Model, sequences: Sequence[str], filters: int) -> Self:
        """A copy, so that the network does not depend on which segmenter runs."""
        from gliomakit.segmentation.inference import load_network

        network, encoder = load_network(segmenter), cls(sequences, filters)
        network.fuse()
        entry, residual = (network.get_submodule(name).state_dict() for name in ("entries.0.0", "encoders.0.convs.0.0"))
        if (width := len(entry["bias"])) != filters:
            raise GliomaError(f"The setting width must be {width}, as that of the segmenter's first layer.")
        # The segmenter has a channel for each of the eight 1 mm voxels in one of ours.
        by_sequence = entry["weight"].unflatten(1, (len(SEQUENCES), -1)).sum(2)
        entry["weight"] = by_sequence[:, [SEQUENCES.index(name) for name in sequences]].flatten(1)
        residual["weight"] = residual["weight"].movedim(1, -1).flatten(1)
        for layer, weights in ((encoder.entry, entry), (encoder.residual, residual)):
            # Rounded as they will be stored.
            layer.load_state_dict(weights | {"weight": weights["weight"].half()})
        return encoder

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        """From z-scores indexed patch, sequence, z, y, x: the mean z-scores, and the features of both layers."""
        windows = patches.unfold(2, 3, 1).unfold(3, 3, 1).unfold(4, 3, 1).movedim(1, 4)
        first = self.entry(windows.reshape(len(patches), _KERNEL_VOXELS, -1)).relu_()
        second = self.residual(first.flatten(1)).add_(first[:, _KERNEL_VOXELS // 2]).relu_()
        return torch.cat([patches[..., 1:-1, 1:-1, 1:-1].mean((2, 3, 4)), first.mean(1), second], dim=1)
