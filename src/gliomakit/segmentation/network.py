"""A residual 3D U-Net that reads and writes 1 mm voxels, but convolves at 2 mm and coarser.

Each 2 x 2 x 2 block of voxels is folded into channels on the way in, and unfolded on the way out. No detail is lost,
and the wide convolutions that result run near a processor's peak rate, which narrow ones at 1 mm do not.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional as F

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCES
from gliomakit.core.training import require_within
from gliomakit.segmentation.architecture import OUTPUTS, Architecture, Network, Settings, region_loss
from gliomakit.segmentation.windows import padded_to_multiple

_BLOCK = 8


@dataclass(frozen=True)
class UNetSettings(Settings):
    # Narrower on a CPU, so that it sees more patches in the time that one can wait.
    widths: tuple[int, ...] = (32, 48, 64, 96)

    def __post_init__(self) -> None:
        require_within(self, widths=(1, 1024))
        if not 1 <= len(self.widths) <= 5:
            raise GliomaError("The setting widths takes one to five numbers.")


class _Conv(nn.Sequential):
    # Batch norm, unlike instance norm, costs nothing once fused, and does not amplify a brain that has no tumour.
    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__(nn.Conv3d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm3d(outputs))


class _Residual(nn.Module):
    def __init__(self, width: int, depth: int = 2) -> None:
        super().__init__()
        self.convs = nn.ModuleList(_Conv(width, width) for _ in range(depth))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        *inner, last = self.convs
        y = x
        for conv in inner:
            y = conv(y).relu_()
        return last(y).add_(x).relu_()


class FoldedUNet(Network):
    def __init__(self, widths: Sequence[int], channels: int = len(SEQUENCES)) -> None:
        super().__init__()
        folded = channels * _BLOCK
        self.stride = 2 ** len(widths)
        self.entries = nn.ModuleList([_Conv(folded, widths[0]), *(_Conv(a, b, stride=2) for a, b in pairwise(widths))])
        self.encoders = nn.ModuleList(_Residual(width, 2 if level else 1) for level, width in enumerate(widths))
        self.narrowers = nn.ModuleList(_Conv(b, a, kernel=1) for a, b in pairwise(widths))
        self.decoders = nn.ModuleList(_Residual(width) for width in widths[:-1])
        self.detail = _Conv(widths[0] + folded, widths[0], kernel=1)
        self.head = nn.Conv3d(widths[0], len(OUTPUTS) * _BLOCK, 1)
        # Most voxels are not tumour.
        nn.init.constant_(self.head.get_parameter("bias"), -4.0)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Logits of `OUTPUTS` from z-scores of `SEQUENCES`, in which a missing sequence is zero."""
        x = folded = _fold(images)
        skips = []
        for entry, encoder in zip(self.entries, self.encoders, strict=True):
            x = encoder(entry(x).relu_())
            skips.append(x)
        skips.pop()
        for level in reversed(range(len(self.decoders))):
            x = self.decoders[level](F.interpolate(self.narrowers[level](x), scale_factor=2).add_(skips.pop()))
        return _unfold(self.head(self.detail(torch.cat([x, folded], dim=1)).relu_()))

    def loss(self, images: torch.Tensor, regions: torch.Tensor, scored: torch.Tensor) -> torch.Tensor:
        return region_loss(self(images), regions, scored)

    def predict(self, images: torch.Tensor) -> torch.Tensor:
        images, kept = padded_to_multiple(images, self.stride)
        return self(images[None])[0, :, *kept].float().sigmoid_()


def _fold(x: torch.Tensor) -> torch.Tensor:
    n, c, d, h, w = x.shape
    # Two copies with long rows are quicker than one with rows of two.
    blocks = x.reshape(n, c, d // 2, 2, h // 2, 2, w // 2, 2).permute(0, 1, 3, 5, 7, 2, 4, 6)
    return blocks.reshape(n, c * _BLOCK, d // 2, h // 2, w // 2).contiguous(memory_format=torch.channels_last_3d)


def _unfold(x: torch.Tensor) -> torch.Tensor:
    n, c, d, h, w = x.shape
    blocks = x.permute(0, 2, 3, 4, 1).reshape(n, d, h, w, c // _BLOCK, 2, 2, 2).permute(0, 4, 1, 5, 2, 6, 3, 7)
    return blocks.reshape(n, c // _BLOCK, d * 2, h * 2, w * 2)


_CPU = UNetSettings(learning_rate=4e-3, weight_decay=0.15, muon=True, echoes=4, growing=True, second_look=True)
ARCHITECTURE = Architecture(
    "A residual 3D U-Net that outlines a glioma and its compartments.",
    lambda settings: FoldedUNet(settings.widths),
    {"cpu": _CPU, "cuda": replace(_CPU, steps=6_000, batch_size=16, patch_size=128, widths=(64, 96, 128, 160))},
)
