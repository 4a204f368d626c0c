"""Time segmenting prepared studies with the model loaded, beside the network of MONAI's BraTS bundle.

python Testing/Benchmarks/segment.py STUDY_DIR... [--device cpu] [--float32] [--monai]
"""

import argparse
import statistics
import time
from pathlib import Path

import torch

from gliomakit.imaging.folder import read_study
from gliomakit.pipeline.case import segment, warm_up
from gliomakit.segmentation import inference


def median_seconds(job, *arguments, repeats=5, **options):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job(*arguments, **options)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


@torch.inference_mode()
def monai_seconds(device):
    """The bundle's network on its 240 x 240 x 160 window. Its time does not depend on its weights."""
    from monai.networks.nets import SegResNet

    network = SegResNet(blocks_down=(1, 2, 2, 4), blocks_up=(1, 1, 1), init_filters=16, in_channels=4, out_channels=3)
    network.eval().to(device)
    images = torch.randn(1, 4, 240, 240, 160)
    return median_seconds(lambda: network(images.to(device)).cpu(), repeats=3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--float32", action="store_true", help="as on a processor without bfloat16")
    parser.add_argument("--monai", action="store_true", help="needs `pip install monai`")
    arguments = parser.parse_args()
    if arguments.float32:
        inference.fast_dtype = lambda device: torch.float32
    warm_up(device=arguments.device)
    for folder in arguments.studies:
        seconds = median_seconds(segment, read_study(folder), device=arguments.device)
        print(f"{folder.name}: {seconds:.2f} s from images in memory to a mask on their grid")
    if arguments.monai:
        print(f"MONAI's network alone: {monai_seconds(arguments.device):.2f} s")


if __name__ == "__main__":
    main()
