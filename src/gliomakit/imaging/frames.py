"""A 4-D series: volumes on one grid, and what is known of how they were acquired."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.stored import Stored


@dataclass(frozen=True)
class Acquisition:
    """Times are in s, b-values in s/mm², the field in T. What is not stated is empty or None.

    `echo_times` has one value for all volumes, one for each, or the two of a hybrid series. `directions` are in LPS.
    """

    echo_times: tuple[float, ...] = ()
    repetition_time: float | None = None
    field_strength: float | None = None
    b_values: tuple[float, ...] = ()
    directions: tuple[tuple[float, ...], ...] = ()
    slice_thickness: float | None = None


@dataclass(frozen=True, eq=False)
class Frames:
    """`array` is float32, indexed volume, z, y, x. `patient` is the DICOM id, if there is one."""

    array: np.ndarray
    grid: Grid
    acquisition: Acquisition = field(default_factory=Acquisition)
    patient: str = ""

    @classmethod
    def of(cls, volumes: Sequence[Stored], acquisition: Acquisition, source: object, patient: str = "") -> Self:
        first = volumes[0].to_image(source)[0]
        array = np.empty((len(volumes), *first.grid.shape), np.float32)
        for number, volume in enumerate(volumes):
            image = volume.to_image(source)[0] if number else first
            if not image.grid.matches(first.grid):
                raise GliomaError(f"The volumes of {source} do not all have the same size and position.")
            array[number] = image.array
        return cls(array, first.grid, acquisition, patient)

    def __len__(self) -> int:
        return len(self.array)

    def mean(self, which: slice | np.ndarray = slice(None)) -> Image:
        return Image(self.array[which].mean(axis=0), self.grid)

    def stating(self, **values: object) -> Self:
        return replace(self, acquisition=replace(self.acquisition, **values))  # type: ignore[arg-type]
