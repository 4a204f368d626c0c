"""Brain extraction with deepbet's two networks, run on our own images. Its package would import pandas."""

import importlib.metadata
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import cc3d
import fill_voids
import numpy as np
import SimpleITK as sitk
import torch

from gliomakit.imaging.geometry import block_around, corners
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import resample

# Each network sees its field of view as a cube of this many voxels. The fine one fails at any other size.
COARSE, FINE = ("bbox_model.pt", 128), ("model.pt", 256)
FINE_MARGIN = 0.1
THRESHOLD = 0.5
# On a head, the network is unsure only along the brain's surface: about a tenth of its volume.
MAX_UNSURE_SHARE = 0.3
MIN_BRAIN_ML = 250.0


def coarse_brain(image: Image, device: str) -> Image:
    """The probability of brain, to about 2 mm."""
    return _run(COARSE, image, image.grid, device)


def fine_brain(image: Image, coarse: Image, device: str) -> Image:
    """The probability of brain, to about 1 mm. Only good on a T1-weighted image."""
    found = coarse.grid.crop(bounding_box(largest_part(coarse.array > THRESHOLD)))
    points = corners(found.size, found.affine)
    points += 2 * FINE_MARGIN * (points - points.mean(axis=0))
    return _run(FINE, image, block_around(points, image.grid), device)


def largest_part(mask: np.ndarray) -> np.ndarray:
    return fill_voids.fill(cc3d.largest_k(mask, 1, connectivity=6) > 0)


def holds_brain(probability: Image) -> bool:
    found = np.count_nonzero(probability.array > THRESHOLD)
    unsure = np.count_nonzero((probability.array > 0.1) & (probability.array < 0.9))
    return found * probability.grid.voxel_ml >= MIN_BRAIN_ML and unsure <= MAX_UNSURE_SHARE * found


def any_brain(votes: Iterable[tuple[Image, sitk.Transform | None]], grid: Grid) -> Image:
    """Whatever any of the probabilities calls brain, once moved by its transform.

    The networks learnt on healthy T1 scans. They can take enhancing tumour at the surface for dura, or necrosis for
    bone, but seldom on every sequence at once.
    """
    found = [resample(probability, grid, transform=transform).array > THRESHOLD for probability, transform in votes]
    return Image(largest_part(np.logical_or.reduce(found)), grid)


def _run(network: tuple[str, int], image: Image, view: Grid, device: str) -> Image:
    name, length = network
    cube = _cube(view, length)
    low, high = np.quantile(resample(image, _cube(image.grid, 64), nearest=True).array, [0.005, 0.995])
    values = torch.from_numpy(resample(image, cube).array).permute(2, 1, 0).contiguous()
    values = values.clamp_(float(low), float(high))
    spread, mean = torch.std_mean(values)
    # The scaling that deepbet was trained with.
    values = values.sub_(mean).mul_(0.226 / (float(spread) or 1.0)).add_(0.449)
    # TorchScript's profiling run would cost more than its optimisation saves.
    with torch.inference_mode(), torch.jit.optimized_execution(False):
        probability = _load(name, device)(values[None, None].to(device))[0, 1]
    return Image(probability.permute(2, 1, 0).contiguous().cpu().numpy(), cube)


def _cube(view: Grid, length: int) -> Grid:
    """`view` divided into `length` voxels each way, with its axes in the order and sense nearest to RAS."""
    edges = view.affine[:3, :3] * view.size
    nearest = sitk.DICOMOrient(Image(np.zeros((1, 1, 1), np.uint8), replace(view, size=(1, 1, 1))).to_sitk(), "RAS")
    direction = np.reshape(nearest.GetDirection(), (3, 3))
    spacing = np.abs(direction.T @ edges).sum(axis=1) / length
    origin = corners(view.size, view.affine).mean(axis=0) - direction @ spacing * (length - 1) / 2
    return Grid((length,) * 3, tuple(spacing.tolist()), tuple(origin.tolist()), nearest.GetDirection())


@cache
def _load(name: str, device: str) -> torch.nn.Module:
    path = Path(str(importlib.metadata.distribution("deepbet").locate_file(f"data/models/{name}")))
    with warnings.catch_warnings(), path.open("rb") as stream:
        warnings.filterwarnings("ignore", message=".*torch.jit.load.*")
        network: torch.nn.Module = torch.jit.load(stream, map_location=device)
    return network.eval()
