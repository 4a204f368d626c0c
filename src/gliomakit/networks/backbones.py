"""The 3D ResNet-10, and the DenseNet with or without project-and-excite blocks. Each returns its last feature maps."""

import math

import torch
from torch import nn

from gliomakit.networks.settings import Settings

# Every backbone begins with the same convolution, norm and activation.
STEM_LAYERS, STEM_STRIDE = 3, 2


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv3d:
    conv = nn.Conv3d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv


def _activation(width: int) -> list[nn.Module]:
    return [nn.BatchNorm3d(width), nn.ReLU(inplace=True)]


class _Residual(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _conv(inputs, width, 3, stride), *_activation(width), _conv(width, width, 3), nn.BatchNorm3d(width)
        )
        same = inputs == width and stride == 1
        self.skip = nn.Identity() if same else nn.Sequential(_conv(inputs, width, 1, stride), nn.BatchNorm3d(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.body(x) + self.skip(x)).relu_()


class ProjectExcite(nn.Module):
    """Rickmann and others, 2019: each voxel is gated by the means of the three planes through it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.squeeze, self.excite = nn.Linear(width, width // 2), nn.Linear(width // 2, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.movedim(1, -1)
        # The squeeze is linear, so it is applied to the three short profiles and not to their sum over the volume.
        a, b, c = (self.squeeze(x.mean(axes, keepdim=True)) for axes in ((2, 3), (1, 3), (1, 2)))
        return (x * self.excite((a + b + c).relu_()).sigmoid()).movedim(-1, 1)


class _Dense(nn.Module):
    def __init__(self, inputs: int, growth: int, excite: bool) -> None:
        super().__init__()
        gate = [ProjectExcite(4 * growth)] if excite else []
        self.body = nn.Sequential(
            *_activation(inputs),
            _conv(inputs, 4 * growth, 1),
            *gate,
            *_activation(4 * growth),
            _conv(4 * growth, growth, 3),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x, self.body(x)], dim=1)


def backbone(settings: Settings) -> tuple[nn.Sequential, int]:
    """The layers, and the number of features that they give."""
    width = settings.width
    layers = [_conv(settings.channels, width, 7, 2), *_activation(width), nn.MaxPool3d(3, 2, 1)]
    if settings.network == "resnet":
        for stage, stride in enumerate(settings.strides):
            layers.append(_Residual(width, width := settings.width * 2**stage, stride))
        return nn.Sequential(*layers), width
    growth = settings.width // 2
    for block, depth in enumerate(settings.blocks):
        if block:
            layers += [*_activation(width), _conv(width, width := width // 2, 1), nn.AvgPool3d(2, ceil_mode=True)]
        for _ in range(depth):
            layers.append(_Dense(width, growth, settings.network == "pdnet"))
            width += growth
    return nn.Sequential(*layers, *_activation(width)), width


def reduction(settings: Settings) -> int:
    """Voxels of the field to one of the last feature maps, along each side."""
    return (
        2
        * STEM_STRIDE
        * (math.prod(settings.strides) if settings.network == "resnet" else 2 ** (len(settings.blocks) - 1))
    )
