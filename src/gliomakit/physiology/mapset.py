"""A patient's maps, and their values in the tumour's compartments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.maps import MAPS
from gliomakit.core.names import REGION_TITLES, WHOLE
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import resample_known
from gliomakit.imaging.study import TumourMask
from gliomakit.physiology.perfusion import Artery


class CompartmentValues(TypedDict):
    """A row of compartments.csv. `valid_share` is how much of the compartment has a value in the map."""

    map: str
    unit: str
    compartment: str
    median: float | None
    lower_quartile: float | None
    upper_quartile: float | None
    mean: float | None
    valid_share: float


@dataclass(frozen=True)
class Map:
    """`image` is NaN outside the brain and in the `invalid` of its `voxels`."""

    image: Image
    voxels: int
    invalid: int

    @cached_property
    def median(self) -> float | None:
        return float(np.nanmedian(self.image.array)) if self.invalid < self.voxels else None


@dataclass(frozen=True)
class MapSet:
    """A patient's maps. Each keeps the voxels of its series.

    Attributes:
        maps: By name, each map with its `image`, its `median` and its count of `invalid` voxels.
        anchor: The grid of the scan in whose patient space all the maps lie.
        arteries: The arterial input of each DSC series.
        white_matter: The mask to which perfusion was scaled.
        steps: What was done.
        warnings: What was assumed or doubtful.
        compartments: The maps' values in each part of the tumour, if a mask was given.
    """

    maps: Mapping[str, Map]
    anchor: Grid
    arteries: Mapping[str, Artery] = field(default_factory=dict)
    white_matter: Image | None = None
    steps: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    compartments: list[CompartmentValues] = field(default_factory=list)

    @property
    def images(self) -> dict[str, Image]:
        return {name: one.image for name, one in self.maps.items()}

    def summary(self) -> dict[str, dict[str, Any]]:
        return {
            name: {"unit": MAPS[name].unit, "median": one.median, "voxels": one.voxels, "invalid": one.invalid}
            for name, one in self.maps.items()
        }


def compartment_values(images: Mapping[str, Image], mask: TumourMask) -> list[CompartmentValues]:
    """A row for each map in each part of the tumour that was drawn, and is not empty."""
    if not mask.image.array.any():
        return []
    tumour = mask.image.crop(bounding_box(mask.image.array))
    regions = {REGION_TITLES[WHOLE]: tumour.array > 0} if WHOLE in mask.regions else {}
    for kind, part in reversed(mask.segments().items()):
        if kind != WHOLE:
            regions[part.title] = tumour.array == part.label
    rows = []
    for name, image in images.items():
        placed = resample_known(image, tumour.grid).array
        for title, region in regions.items():
            if not region.any():
                continue
            values = placed[region & np.isfinite(placed)].astype(float)
            median, lower, upper = np.percentile(values, [50, 25, 75]).tolist() if values.size else [None] * 3
            row = CompartmentValues(
                map=name,
                unit=MAPS[name].unit,
                compartment=title,
                median=median,
                lower_quartile=lower,
                upper_quartile=upper,
                mean=float(values.mean()) if values.size else None,
                valid_share=float(values.size / region.sum()),
            )
            rows.append(row)
    if not any(row["valid_share"] for row in rows):
        raise GliomaError("No map has a value inside the tumour's mask. Check that it was drawn on this study.")
    return rows
