"""Map files. Each says in its own header what it is, its unit, and the scan that it is registered to."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import atomic
from gliomakit.core.maps import MAPS, SUMMARY
from gliomakit.core.names import SEQUENCES
from gliomakit.imaging import nifti
from gliomakit.imaging.formats import NIFTI_ENDINGS, has_ending
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.resample import coincide

DIFFUSIVITIES = ("adc", "md", "ad", "rd")
# Where the median of a brain or a tumour lies.
USUAL_DIFFUSIVITY = (0.3e-3, 3e-3)
MAX_SHARE_BEYOND_SPAN = 0.25


def map_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.nii.gz"


def write_map(name: str, image: Image, anchor: Grid, path: Path) -> None:
    note = json.dumps({"map": name, "unit": MAPS[name].unit, "anchor": asdict(anchor)})
    plain = MAPS[name].label.replace("µ", "u").replace("²", "^2")
    with atomic(path) as partial:
        nifti.write_nifti(image, partial, plain, note)


def anchor_of(source: object) -> Grid | None:
    """For a file that `write_map` wrote, the grid of the scan in whose patient space it lies."""
    is_nifti = isinstance(source, Path) and has_ending(source, NIFTI_ENDINGS) and source.is_file()
    if not (is_nifti and (note := nifti.read_note(Path(str(source))))):
        return None
    try:
        return Grid(**{name: tuple(values) for name, values in json.loads(note)["anchor"].items()})
    except (ValueError, LookupError, TypeError, AttributeError):
        raise GliomaError(f"The header of the map {source} is damaged.") from None


def leaders(images: Mapping[str, Image], anchors: Mapping[str, Grid | None]) -> dict[str, str]:
    """For each anchored map, the sequence that it was registered to, or else the first map of the same anchor."""
    grids = {name: image.grid for name, image in images.items() if name in SEQUENCES}
    found = {}
    for name, anchor in anchors.items():
        if anchor is None:
            continue
        if leader := next((other for other, grid in grids.items() if _same_voxels(grid, anchor)), None):
            found[name] = leader
        else:
            grids[name] = anchor
    return found


def _same_voxels(one: Grid, other: Grid) -> bool:
    """Slicer may hold a scan with its slices in reverse."""
    first, second = [grid.affine @ [*(np.subtract(grid.size, 1) / 2), 1] for grid in (one, other)]
    return sorted(one.size) == sorted(other.size) and np.allclose(first, second, atol=0.01) and coincide(one, other)


def listed_maps(folder: Path) -> dict[str, Path]:
    """The maps of a folder that `glioma maps` wrote, less any that were deleted."""
    try:
        listed: Any = json.loads((folder / SUMMARY).read_bytes())["maps"]
        return {name: map_file(folder, name) for name in MAPS if name in listed and map_file(folder, name).exists()}
    except (OSError, ValueError, LookupError, TypeError):
        raise GliomaError(f"{folder} has no readable {SUMMARY}. Give a folder that glioma maps wrote.") from None


def maps_within(study: Path) -> dict[str, Path]:
    """The maps that were written into a study's folder, or into its `maps` folder."""
    folder = next((folder for folder in (study / "maps", study) if (folder / SUMMARY).is_file()), None)
    return listed_maps(folder) if folder else {}


def marks_gaps(name: str, array: np.ndarray) -> bool:
    """Ours have NaN where there is no value, and never 0. In a map without NaN, 0 may be what was measured."""
    return name in MAPS and array.dtype.kind == "f" and bool(np.isnan(array).any())


def with_gaps(image: Image) -> Image:
    """A study's map, with NaN where it has no value."""
    if image.array.all():
        return image
    return Image(np.where(image.array == 0, np.float32(np.nan), image.array), image.grid)


def in_our_unit(name: str, image: Image) -> Image:
    """Scanners store diffusivities in mm²/s times a power of a thousand, which the values themselves give away."""
    power = diffusivity_power(image) if name in DIFFUSIVITIES else None
    return Image(image.array * np.float32(1000.0**-power), image.grid) if power else image


def diffusivity_power(image: Image) -> int | None:
    """The power of a thousand that a map in mm²/s was multiplied by. None if no power gives tissue's values."""
    if not (values := image.array[image.array > 0]).size:
        return None
    median, (low, high) = float(np.median(values)), USUAL_DIFFUSIVITY
    return next((power for power in range(-2, 5) if low <= median / 1000.0**power <= high), None)


def fits_span(name: str, image: Image) -> bool:
    """Whether a map is plausibly in our unit. Other software leaves CBV in arbitrary ones."""
    (low, high), values = MAPS[name].span, image.array[np.isfinite(image.array) & (image.array != 0)]
    return np.count_nonzero((values < low) | (values > high)) <= MAX_SHARE_BEYOND_SPAN * values.size
