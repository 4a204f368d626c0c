"""The `diagnostics_` entries that precede the features, under PyRadiomics' keys."""

import hashlib
import platform
from collections.abc import Mapping
from typing import Any

import numpy as np
import pywt
import SimpleITK as sitk

from gliomakit.core.version import __version__
from gliomakit.imaging.image import Grid
from gliomakit.radiomics.parameters import Parameters
from gliomakit.radiomics.placement import Outline, Placed
from gliomakit.radiomics.region import Region
from gliomakit.radiomics.source import Source, finite


def diagnostics(
    source: Source, mask: np.ndarray, outline: Outline, placed: Placed, parameters: Parameters
) -> dict[str, Any]:
    axes, settings = len(source.axes), parameters.settings
    groups: dict[str, Mapping[str, Any]] = {
        "Versions": {
            "GliomaKit": __version__,
            "Numpy": np.__version__,
            "SimpleITK": sitk.Version.VersionString(),
            "PyWavelet": pywt.__version__,
            "Python": platform.python_version(),
        },
        "Configuration": {"Settings": dict(settings), "EnabledImageTypes": dict(parameters.image_types)},
        "Image-original": {
            "Hash": _hash(source.image.array),
            "Dimensionality": f"{axes}D",
            **_grid(source.image.grid, axes),
            **_intensities(finite(source.image.array)),
        },
        "Mask-original": {"Hash": _hash(mask.astype(np.uint32)), **_mask(outline.region, outline.grid, axes)},
    }
    grid, stages = placed.source.image.grid, {}
    if settings["resampledPixelSpacing"] is not None:
        everything = placed.source.window((slice(None),) * 3)
        groups["Image-interpolated"] = _grid(grid, axes) | _intensities(everything)
        stages["interpolated"] = placed.drawn
    elif not outline.grid.matches(source.image.grid):
        stages["corrected"] = placed.drawn
    if settings["resegmentRange"] is not None:
        stages["resegmented"] = placed.measured
    for stage, region in stages.items():
        values = placed.source.window(region.box)[region.mask]
        groups[f"Mask-{stage}"] = _mask(region, grid, axes) | _intensities(values)
    return {f"diagnostics_{group}_{key}": value for group, items in groups.items() for key, value in items.items()}


def _hash(array: np.ndarray) -> str:
    return hashlib.sha1(np.ascontiguousarray(array).data, usedforsecurity=False).hexdigest()


def _grid(grid: Grid, axes: int) -> dict[str, Any]:
    return {"Spacing": grid.spacing[:axes], "Size": grid.size[:axes]}


def _intensities(values: np.ndarray) -> dict[str, Any]:
    return {"Mean": float(values.mean(dtype=float)), "Minimum": float(values.min()), "Maximum": float(values.max())}


def _mask(region: Region, grid: Grid, axes: int) -> dict[str, Any]:
    start, voxels = [part.start for part in region.box[::-1]], np.nonzero(region.mask)[::-1]
    centre = np.mean(voxels, axis=1) + start
    pieces = sitk.ConnectedComponentImageFilter()
    pieces.FullyConnectedOn()
    pieces.Execute(sitk.GetImageFromArray(region.mask.view(np.uint8)))
    return _grid(grid, axes) | {
        "BoundingBox": (*start[:axes], *region.mask.shape[::-1][:axes]),
        "VoxelNum": len(voxels[0]),
        "VolumeNum": pieces.GetObjectCount(),
        "CenterOfMassIndex": tuple(centre[:axes].tolist()),
        "CenterOfMass": tuple((grid.affine @ [*centre, 1])[:axes].tolist()),
    }
