"""3 x 3 x 3 convolutions by Winograd's minimal filtering, F(4, 3) along each axis (Lavin and Gray, 2016).

A tile of 4 x 4 x 4 outputs then takes 216 multiplications for each pair of channels, in place of 1,728. torch's own
convolution already runs at a processor's peak rate in float32, so only fewer operations can make it faster.
"""

import math
from functools import cached_property

import torch
from torch import nn
from torch.nn import functional as F

_TILE, _WINDOW = 4, 6
_POINTS = _WINDOW**3
# The transforms of a window of the input, of a kernel, and of their product back to a tile of the output.
_OF_INPUT = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_OF_KERNEL = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_TO_OUTPUT = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
# With fewer channels or tiles, the transforms cost more than they save.
_FEWEST_CHANNELS, _FEWEST_TILES = 32, 48
# So many tiles at a time stay in the processor's cache, and are enough to be worth fetching the kernels for.
_TILES_AT_ONCE = 80


class WinogradConv(nn.Module):
    """Stands in for a convolution that only predicts, in float32 on a CPU. The two differ by rounding alone."""

    def __init__(self, conv: nn.Conv3d) -> None:
        super().__init__()
        self.conv = conv

    @cached_property
    def kernels(self) -> torch.Tensor:
        """For each of the 216 points, a matrix from the input's channels to the output's."""
        weights = self.conv.weight.detach().permute(2, 3, 4, 1, 0).contiguous()
        spare = weights.new_empty(2, _POINTS * weights[0, 0, 0].numel())
        return _transformed(_OF_KERNEL, weights, *spare).view(_POINTS, *weights.shape[3:]).clone()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        sides, inputs, outputs = x.shape[2:], self.conv.in_channels, self.conv.out_channels
        depth, height, width = counts = [math.ceil(side / _TILE) for side in sides]
        if len(x) > 1 or math.prod(counts) < _FEWEST_TILES:
            return self.conv(x)
        margins = [margin for side in reversed(sides) for margin in (1, 1 + -side % _TILE)]
        padded = F.pad(x[0].permute(1, 2, 3, 0), [0, 0, *margins])
        windows = padded.unfold(0, _WINDOW, _TILE).unfold(1, _WINDOW, _TILE).unfold(2, _WINDOW, _TILE)
        result = x.new_empty(depth, _TILE, height, _TILE, width, _TILE, outputs)
        # Both are indexed by the place within a tile, then by the tile, then by the channel.
        windows, tiles = windows.permute(4, 5, 6, 0, 1, 2, 3), result.permute(1, 3, 5, 0, 2, 4, 6)

        rows = math.ceil(height / math.ceil(height * width / _TILES_AT_ONCE))
        layers = max(_TILES_AT_ONCE // (height * width), 1)
        one, other = x.new_empty(2, _POINTS * layers * rows * width * max(inputs, outputs))
        bias = x.new_zeros(outputs) if self.conv.bias is None else self.conv.bias.detach()
        for z in range(0, depth, layers):
            for y in range(0, height, rows):
                part = (..., slice(z, z + layers), slice(y, y + rows), slice(None), slice(None))
                gathered = _front(other, *windows[part].shape).copy_(windows[part])
                points = _transformed(_OF_INPUT, gathered, one, other).view(_POINTS, -1, inputs)
                products = torch.bmm(points, self.kernels, out=_front(other, *points.shape[:2], outputs))
                torch.add(_transformed(_TO_OUTPUT, products, one, other).view(tiles[part].shape), bias, out=tiles[part])
        whole = result.view(1, depth * _TILE, height * _TILE, width * _TILE, outputs).permute(0, 4, 1, 2, 3)
        return whole[:, :, *map(slice, sides)].contiguous(memory_format=torch.channels_last_3d)


def _transformed(matrix: torch.Tensor, values: torch.Tensor, into: torch.Tensor, spare: torch.Tensor) -> torch.Tensor:
    """`matrix` applied along each of the first three axes. The result lies in `into`. `values` may lie in `spare`."""
    rows, columns = matrix.shape
    for axis, buffer in enumerate((into, spare, into)):
        values = values.view(rows**axis, columns, -1)
        out = _front(buffer, len(values), rows, values.shape[2])
        values = torch.bmm(matrix.expand(len(values), rows, columns), values, out=out)
    return values


def _front(buffer: torch.Tensor, *shape: int) -> torch.Tensor:
    """Two buffers take turns, because fresh memory costs more than the arithmetic."""
    return buffer[: math.prod(shape)].view(shape)


def use_winograd(network: nn.Module) -> None:
    """Replace each convolution that gains by it. The network must be fused, in float32, and on the CPU."""
    for module in list(network.modules()):
        if isinstance(module, nn.Sequential) and len(module) and isinstance(conv := module[0], nn.Conv3d):
            form = conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups, conv.padding_mode
            is_plain = form == ((3, 3, 3), (1, 1, 1), (1, 1, 1), (1, 1, 1), 1, "zeros")
            if is_plain and min(conv.in_channels, conv.out_channels) >= _FEWEST_CHANNELS:
                module[0] = WinogradConv(conv)
