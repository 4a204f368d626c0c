"""Brain extraction with deepbet's two networks, run on our own images. Its package would import pandas.

deepbet (https://github.com/wwu-mmll/deepbet) is under the MIT licence. Its coarse network runs on T1c, T1 and FLAIR,
and on T2 only where that is alone. For a T1c without a plain T1 the fine network runs too, which nearly doubles the
memory. Without T1 and T1c, a flag says that the outline is less exact.
"""

import importlib.metadata
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import cc3d
import fill_voids
import numpy as np
import SimpleITK as sitk

from gliomakit.imaging.geometry import block_around, corners
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import resample

if TYPE_CHECKING:
    import torch

# Each network sees its field of view as a cube of this many voxels. The fine one fails at any other size.
COARSE, FINE = ("bbox_model.pt", 128), ("model.pt", 256)
FINE_MARGIN = 0.1
# One sure sequence in three is enough: a spare rim costs little, and lost tumour cannot be found again.
THRESHOLD = 0.31
MIN_BRAIN_ML = 200.0
# On a head the coarse network is unsure only along the brain's surface, of about 2% of its volume.
MAX_UNSURE_SHARE = 0.045
# The spread of brightness within a brain, relative to its median, is 0.08 or more. A test object is even.
MIN_VARIATION = 0.03

# A device's name, or a call that gives it. The call is made only once a network is to run, and may wait for torch.
Device = str | Callable[[], str]


@dataclass(frozen=True)
class View:
    """An image in the `cube` that a network sees, and the `limits` to which its intensities are clipped."""

    cube: Image
    limits: tuple[float, float]


def coarse_view(image: Image) -> View:
    return _view(image, image.grid, COARSE[1])


def coarse_brains(views: Mapping[str, View], device: Device) -> dict[str, Image]:
    """The probability of brain in each `coarse_view`, to about 2 mm."""
    return dict(zip(views, _run(COARSE[0], list(views.values()), device), strict=True))


def fine_brain(image: Image, rough: Image, device: Device) -> Image:
    """The probability of brain, to about 1 mm, around a `rough` mask. Only good on a T1-weighted image."""
    found = rough.grid.crop(bounding_box(rough.array))
    points = corners(found.size, found.affine)
    points += 2 * FINE_MARGIN * (points - points.mean(axis=0))
    return _run(FINE[0], [_view(image, block_around(points, image.grid), FINE[1])], device)[0]


def likely_brain(probability: Image) -> Image:
    return Image(_largest_part(probability.array > 0.5), probability.grid)


def is_brain(view: View, probability: Image) -> bool:
    """Whether the coarse network found a real brain. It outlines something in any image."""
    found = probability.array > 0.5
    size = np.count_nonzero(found)
    unsure = np.count_nonzero((probability.array > 0.1) & (probability.array < 0.9))
    if size * probability.grid.voxel_ml < MIN_BRAIN_ML or unsure > MAX_UNSURE_SHARE * size:
        return False
    # Averaging removes noise, which would pass for contrast.
    smooth = sitk.GetArrayFromImage(sitk.BinShrink(view.cube.to_sitk(), (2, 2, 2)))
    low, middle, high = np.percentile(smooth[found[::2, ::2, ::2]], [16, 50, 84]) - np.percentile(smooth, 1)
    return bool((high - low) / 2 > MIN_VARIATION * middle)


def vote(probabilities: Iterable[tuple[Image, sitk.Transform | None]], grid: Grid) -> Image:
    """The brain by the mean of the probabilities, each moved by its transform and counted only where it reaches.

    The networks learnt on healthy T1 scans. They can take tumour at the surface for dura or bone, but seldom on
    every sequence at once.
    """
    total, voters = np.zeros(grid.shape, np.float32), np.zeros(grid.shape, np.float32)
    for probability, transform in probabilities:
        # Lifted by one, a probability is zero only beyond its field of view.
        lifted = resample(Image(probability.array + 1, probability.grid), grid, transform=transform).array
        total += lifted
        voters += lifted > 0
    return Image(_largest_part(total > (1 + THRESHOLD) * voters), grid)


def _largest_part(mask: np.ndarray) -> np.ndarray:
    return fill_voids.fill(cc3d.largest_k(mask, 1, connectivity=6) > 0)


def _view(image: Image, part: Grid, length: int) -> View:
    low, high = np.quantile(resample(image, _cube(image.grid, 64), nearest=True).array, [0.005, 0.995])
    return View(resample(image, _cube(part, length)), (float(low), float(high)))


def _run(network: str, views: Sequence[View], device: Device) -> list[Image]:
    """As one batch, for which torch has convolutions that are twice as fast. Each image is normalised by itself."""
    device = device() if callable(device) else device
    import torch  # Slow to import, and a study without the skull does not come here.

    batch = torch.stack([_scaled(torch.from_numpy(view.cube.array), view.limits) for view in views])
    # TorchScript's profiling run would cost more than its optimisation saves.
    with torch.inference_mode(), torch.jit.optimized_execution(False):
        found = _load(network, device)(batch[:, None].to(device))[:, 1]
    arrays = found.permute(0, 3, 2, 1).contiguous().cpu().numpy()
    return [Image(array, view.cube.grid) for array, view in zip(arrays, views, strict=True)]


def _scaled(cube: "torch.Tensor", limits: tuple[float, float]) -> "torch.Tensor":
    """As deepbet was trained, and indexed x, y, z."""
    values = cube.permute(2, 1, 0).contiguous().clamp_(*limits)
    spread, mean = values.std(), values.mean()
    return values.sub_(mean).mul_(0.226 / (float(spread) or 1.0)).add_(0.449)


def _cube(view: Grid, length: int) -> Grid:
    """`view` divided into `length` voxels each way, with its axes in the order and sense nearest to RAS."""
    edges = view.affine[:3, :3] * view.size
    nearest = sitk.DICOMOrient(Image(np.zeros((1, 1, 1), np.uint8), replace(view, size=(1, 1, 1))).to_sitk(), "RAS")
    direction = np.reshape(nearest.GetDirection(), (3, 3))
    spacing = np.abs(direction.T @ edges).sum(axis=1) / length
    origin = corners(view.size, view.affine).mean(axis=0) - direction @ spacing * (length - 1) / 2
    return Grid((length,) * 3, tuple(spacing.tolist()), tuple(origin.tolist()), nearest.GetDirection())


@cache
def _load(name: str, device: str) -> "torch.nn.Module":
    import torch

    path = Path(str(importlib.metadata.distribution("deepbet").locate_file(f"data/models/{name}")))
    with warnings.catch_warnings(), path.open("rb") as stream:
        warnings.filterwarnings("ignore", message=".*torch.jit.load.*")
        network: torch.nn.Module = torch.jit.load(stream, map_location=device)
    return network.eval()
