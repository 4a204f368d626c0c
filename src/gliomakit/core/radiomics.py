"""The names of the radiomics presets, a patient's row of features, and what the engine refuses."""

import re
from dataclasses import dataclass, field

from gliomakit.core.errors import GliomaError

DEFAULT_PRESET, NO_PRESET = "standard", "none"

# Name -> a line for menus and help.
PRESETS = {
    "standard": "107 features a sequence and region, unfiltered",
    "filtered": "1,223 features a sequence and region, with wavelet, LoG and gradient images",
    "fusion": "Fusion paper: 873 features a sequence, for tumour core and oedema",
    "nine-marker": "Nine-marker paper: 94 features a sequence and 17 of shape, for five regions",
    "physiology": "Physiology paper: 107 features a sequence or map",
}

ENGINES = ("gliomakit", "pyradiomics")

_SHAPE = re.compile(r".+_([a-z]+_original_shape_\w+)")


def batch_name(column: str) -> str:
    """A feature's heading in a batch's table. A region's shape is the same in every image, and so names none.

    >>> batch_name("t1_core_original_shape_Flatness"), batch_name("t1_core_original_glcm_Id")
    ('core_original_shape_Flatness', 't1_core_original_glcm_Id')
    """
    return shape[1] if (shape := _SHAPE.fullmatch(column)) else column


class RadiomicsError(GliomaError, ValueError):
    """Also a ValueError, which is what scripts written for PyRadiomics catch."""


class RegionError(RadiomicsError):
    """A region is empty or too small. In a patient's row this empties cells instead of failing."""


@dataclass(frozen=True)
class FeatureRow:
    """Values by column, in order. `reasons` says, for each column whose value is None, why it is empty."""

    values: dict[str, float | None]
    reasons: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        """Each reason once. A reason names the region that it is about."""
        return list(dict.fromkeys(self.reasons.values()))
