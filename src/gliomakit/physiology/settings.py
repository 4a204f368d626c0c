"""The choices in making maps."""

import math
from dataclasses import dataclass

from gliomakit.core.errors import GliomaError, require_choice

SCALINGS = ("white-matter", "aif")


@dataclass(frozen=True)
class MapSettings:
    """DSC is relative. `scaling` sets normal white matter to the two values given, or trusts the arterial curve."""

    scaling: str = SCALINGS[0]
    white_matter_cbv: float = 2.0
    white_matter_cbf: float = 22.0
    haematocrit: float = 0.42
    leakage: bool = True
    motion: bool = True
    background: bool = True
    stimulated_echoes: bool = True

    def __post_init__(self) -> None:
        require_choice("scaling", self.scaling, SCALINGS)
        limits = {"white_matter_cbv": (0.2, 10), "white_matter_cbf": (2, 200), "haematocrit": (0.1, 0.8)}
        units = {"white_matter_cbv": "mL/100 mL", "white_matter_cbf": "mL/100 g/min", "haematocrit": "as a fraction"}
        for name, (low, high) in limits.items():
            if not (math.isfinite(value := getattr(self, name)) and low <= value <= high):
                raise GliomaError(f"{name} must be from {low} to {high} ({units[name]}), not {value:g}.")
