"""The parts of mmFormer. Lists of widths and of features run from the finest level to the coarsest."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import nn
from torch.nn import functional as F

Padding = Literal["zeros", "reflect"]
# Background, non-enhancing core, oedema, enhancing tumour.
CLASSES = 4
_DROPOUT = 0.1
_SLOPE = 0.2
# Over more voxels, the CPU's channels-last batch norm loses digits in its sums.
_ROUNDING_VOXELS = 2**16


class Unit(nn.Conv3d):
    """Instance norm, leaky ReLU, convolution."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, padding: Padding = "zeros") -> None:
        super().__init__(inputs, outputs, kernel, stride, kernel // 2, padding_mode=padding)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(F.leaky_relu_(instance_norm(x), _SLOPE))


def instance_norm(x: torch.Tensor) -> torch.Tensor:
    if x.is_cpu and x[0, 0].numel() > _ROUNDING_VOXELS:
        return F.instance_norm(x).contiguous(memory_format=torch.channels_last_3d)
    # Batch norm of one patch is the same, and is several times faster, as it keeps to channels-last order.
    each = [F.batch_norm(patch, None, None, training=True) for patch in x.split(1)]
    return torch.cat(each) if len(each) > 1 else each[0]


class Encoder(nn.Module):
    """Features of one sequence at every level."""

    def __init__(self, widths: Sequence[int], padding: Padding) -> None:
        super().__init__()
        first = nn.Conv3d(1, widths[0], 3, padding=1, padding_mode=padding)
        self.entries = nn.ModuleList([first, *(Unit(a, b, stride=2, padding=padding) for a, b in pairwise(widths))])
        self.bodies = nn.ModuleList(
            nn.Sequential(Unit(width, width, padding=padding), Unit(width, width, padding=padding)) for width in widths
        )

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        features = []
        for entry, body in zip(self.entries, self.bodies, strict=True):
            x = entry(x).contiguous(memory_format=torch.channels_last_3d)
            x = x + body(x)
            features.append(x)
        return features


class Decoder(nn.Module):
    def __init__(self, widths: Sequence[int], padding: Padding) -> None:
        super().__init__()
        self.narrowers = nn.ModuleList(Unit(b, a, padding=padding) for a, b in pairwise(widths))
        self.bodies = nn.ModuleList(
            nn.Sequential(Unit(2 * width, width, padding=padding), Unit(width, width, kernel=1))
            for width in widths[:-1]
        )

    def forward(self, features: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        decoded = [features[-1]]
        for level in reversed(range(len(self.bodies))):
            raised = F.interpolate(decoded[0], scale_factor=2, mode="trilinear", align_corners=True)
            decoded.insert(0, self.bodies[level](torch.cat([features[level], self.narrowers[level](raised)], dim=1)))
        return decoded


class Transformer(nn.Module):
    """One pre-norm layer."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.drop = nn.Dropout(_DROPOUT)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(self.attention_norm(tokens)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        tokens = tokens + self.drop(self.mix(attended))
        return tokens + self.drop(self.narrow(self.drop(F.gelu(self.widen(self.mlp_norm(tokens))))))


def fusion(sequences: int, width: int) -> nn.Module:
    """From every sequence's features at one level to one set."""
    return nn.Sequential(Unit(sequences * width, width, kernel=1), Unit(width, width), Unit(width, width, kernel=1))


def head(width: int) -> nn.Module:
    layer = nn.Conv3d(width, CLASSES, 1)
    # Most voxels are not tumour.
    nn.init.constant_(layer.get_parameter("bias")[1:], -4.0)
    return layer


def region_logits(classes: torch.Tensor) -> torch.Tensor:
    """The log odds of whole tumour, core and enhancing tumour under a softmax over `CLASSES`."""
    background, necrotic, oedema, enhancing = classes.float().contiguous().unbind(1)
    core, outside = necrotic.logaddexp(enhancing), background.logaddexp(oedema)
    return torch.stack(
        [core.logaddexp(oedema) - background, core - outside, enhancing - outside.logaddexp(necrotic)], 1
    )
