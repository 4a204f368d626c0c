"""The network of MONAI's BraTS bundle, fed and read as the bundle does."""

import torch
from monai.networks.nets import SegResNet

from gliomakit.core.names import SEQUENCES
from gliomakit.segmentation.architecture import OUTPUTS, Architecture, Network, Settings
from gliomakit.segmentation.windows import mean_over_windows

_INPUT_ORDER = ("t1c", "t1", "t2", "flair")
_OUTPUT_ORDER = ("core", "whole", "enhancing")
# In x, y, z. Group norm counts the background too, so a brain cropped more closely would get another answer.
WINDOW = (240, 240, 160)


class BundleNetwork(Network):
    stride = 8
    # In channels-last order, the CPU's group norm is some per cent out over a window this large.
    layout = torch.contiguous_format

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.body = SegResNet(
            blocks_down=(1, 2, 2, 4), blocks_up=(1, 1, 1), init_filters=16, in_channels=4, out_channels=3
        )

    def predict(self, images: torch.Tensor) -> torch.Tensor:
        def in_windows(batch: torch.Tensor) -> torch.Tensor:
            return self.body(batch.contiguous(memory_format=self.layout)).float().sigmoid_()

        images = images[[SEQUENCES.index(name) for name in _INPUT_ORDER]].transpose(1, 3)
        found = mean_over_windows(in_windows, images, WINDOW)
        return found[[_OUTPUT_ORDER.index(region) for region in OUTPUTS]].transpose(1, 3)


ARCHITECTURE = Architecture(
    "The SegResNet of MONAI's BraTS bundle, which outlines a glioma and its compartments.",
    BundleNetwork,
    {"paper": Settings()},
    needs=SEQUENCES,
)
