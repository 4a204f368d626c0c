"""The fast convolution gives what torch's own does."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from gliomakit.segmentation.network import FoldedUNet
from gliomakit.segmentation.winograd import WinogradConv, use_winograd


@settings(max_examples=15)
@given(st.tuples(*[st.integers(1, 45)] * 3), st.integers(1, 5), st.integers(1, 5), st.booleans())
def test_any_size_gives_torchs_values(sides, inputs, outputs, bias):
    torch.manual_seed(0)
    conv, x = nn.Conv3d(inputs, outputs, 3, padding=1, bias=bias), torch.randn(1, inputs, *sides)
    with torch.inference_mode():
        torch.testing.assert_close(WinogradConv(conv)(x), conv(x), atol=5e-4, rtol=0)


def test_a_network_keeps_its_probabilities():
    torch.manual_seed(0)
    network, images = FoldedUNet([32, 32]), torch.randn(4, 30, 36, 44)
    network.fuse()
    with torch.inference_mode():
        expected = network.predict(images)
        use_winograd(network)
        torch.testing.assert_close(network.predict(images), expected, atol=1e-5, rtol=0)
    assert "kernels" in vars(network.entries[0][0]) and isinstance(network.entries[1][0], nn.Conv3d)
