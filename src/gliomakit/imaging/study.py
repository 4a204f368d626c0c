"""One patient's scans, and a mask of their tumour."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from gliomakit.core.names import REGIONS
from gliomakit.core.results import Volumes
from gliomakit.imaging.image import Image

# The first of these that a study has is the one that the others are registered to.
REFERENCE_ORDER = ("t1c", "t1", "flair", "t2")


@dataclass(frozen=True)
class Study:
    """Images by sequence name. `sources` says which file or series each came from, and may identify the patient."""

    images: Mapping[str, Image]
    sources: Mapping[str, str] = field(default_factory=dict)
    age: float | None = None
    patient_name: str | None = None
    warnings: tuple[str, ...] = ()
    synthetic: bool = False

    @property
    def reference(self) -> str:
        """The sequence on whose grid results are returned."""
        return next(name for name in (*REFERENCE_ORDER, *self.images) if name in self.images)


@dataclass(frozen=True)
class TumourMask:
    """8-bit `brats2023` labels. Without `compartments`, all tumour has the oedema label and only its extent counts."""

    image: Image
    compartments: bool = True

    def region(self, name: str) -> np.ndarray:
        return np.isin(np.arange(4), REGIONS[name])[self.image.array]

    def volumes(self) -> Volumes:
        counts = {label: np.count_nonzero(self.image.array == label) for label in REGIONS["whole"]}
        ml = {
            name: round(float(sum(counts[label] for label in labels) * self.image.grid.voxel_ml), 3)
            for name, labels in REGIONS.items()
        }
        return Volumes(**ml) if self.compartments else Volumes(ml["whole"], None, None, None)
