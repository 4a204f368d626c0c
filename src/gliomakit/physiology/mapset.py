"""A patient's maps, and their values in the tumour's compartments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.maps import MAPS
from gliomakit.core.names import COMPARTMENTS, REGION_TITLES
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import resample_known
from gliomakit.imaging.study import TumourMask
from gliomakit.physiology.perfusion import Artery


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
    """Each map keeps the voxels of its series. All lie in the patient space of the scan whose grid is `anchor`."""

    maps: Mapping[str, Map]
    anchor: Grid
    arteries: Mapping[str, Artery] = field(default_factory=dict)
    white_matter: Image | None = None
    steps: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    compartments: list[dict[str, Any]] = field(default_factory=list)

    @property
    def images(self) -> dict[str, Image]:
        return {name: one.image for name, one in self.maps.items()}

    def summary(self) -> dict[str, dict[str, Any]]:
        return {
            name: {"unit": MAPS[name].unit, "median": one.median, "voxels": one.voxels, "invalid": one.invalid}
            for name, one in self.maps.items()
        }


def compartment_values(images: Mapping[str, Image], mask: TumourMask) -> list[dict[str, Any]]:
    """A row for each map and compartment. `valid_share` is how much of the compartment the figures rest on."""
    if not mask.image.array.any():
        return []
    tumour = mask.image.crop(bounding_box(mask.image.array))
    regions = {REGION_TITLES["whole"]: tumour.array > 0}
    if mask.compartments:
        regions |= {one.title: tumour.array == one.label for one in reversed(COMPARTMENTS.values())}
    rows = []
    for name, image in images.items():
        placed = resample_known(image, tumour.grid).array
        for title, region in regions.items():
            if not region.any():
                continue
            values = placed[region & np.isfinite(placed)].astype(float)
            figures = (
                [*np.percentile(values, [50, 25, 75]).tolist(), float(values.mean())] if values.size else [None] * 4
            )
            rows.append(
                {"map": name, "unit": MAPS[name].unit, "compartment": title}
                | dict(zip(("median", "lower_quartile", "upper_quartile", "mean"), figures, strict=True))
                | {"valid_share": float(values.size / region.sum())}
            )
    if not any(row["valid_share"] for row in rows):
        raise GliomaError("No map has a value inside the tumour's mask. Check that it was drawn on this study.")
    return rows
