"""The physiological maps: names, units, value ranges and colour scales, and the series that they are made from."""

from dataclasses import dataclass
from decimal import Decimal

BINS = 64
# Lists the maps in a folder that `glioma maps` wrote.
SUMMARY = "maps.json"

Range = tuple[float, float]

# Evenly spaced RGB stops. Each but the last grows steadily lighter; the last is centred on zero.
COLOUR_SCALES: dict[str, tuple[tuple[int, int, int], ...]] = {
    "grey": ((0, 0, 0), (255, 255, 255)),
    "heat": ((10, 5, 35), (90, 15, 110), (190, 55, 85), (250, 140, 10), (252, 250, 170)),
    "sea": ((65, 5, 85), (60, 80, 140), (35, 145, 140), (95, 200, 100), (250, 230, 40)),
    "signed": ((35, 75, 190), (140, 175, 250), (235, 235, 235), (245, 150, 120), (180, 5, 40)),
}


@dataclass(frozen=True)
class MapKind:
    """A voxel outside `valid` is masked. Radiomics bins `span`, and `window` is what the colours show."""

    title: str
    unit: str
    valid: Range
    span: Range
    window: Range
    colours: str

    @property
    def bin_width(self) -> float:
        return (self.span[1] - self.span[0]) / BINS

    @property
    def label(self) -> str:
        return f"{self.title} ({self.unit})"


def _diffusivity(title: str) -> MapKind:
    return MapKind(title, "mm²/s", (0, 5e-3), (0, 3.2e-3), (0, 3e-3), "grey")


MAPS = {
    "adc": _diffusivity("ADC"),
    "md": _diffusivity("MD"),
    "ad": _diffusivity("AD"),
    "rd": _diffusivity("RD"),
    "fa": MapKind("FA", "fraction", (0, 1), (0, 1), (0, 1), "grey"),
    "isodwi": MapKind("Isotropic DWI", "brain median = 1", (0, 50), (0, 4), (0, 2.5), "grey"),
    "cbv": MapKind("CBV", "mL/100 mL", (0, 100), (0, 32), (0, 10), "heat"),
    "cbf": MapKind("CBF", "mL/100 g/min", (0, 2000), (0, 320), (0, 120), "heat"),
    "ucbv": MapKind("µCBV", "mL/100 mL", (0, 100), (0, 16), (0, 8), "heat"),
    "r2star": MapKind("R2*", "1/s", (0, 500), (0, 80), (0, 40), "sea"),
    "r2": MapKind("R2", "1/s", (0, 100), (0, 32), (0, 25), "sea"),
    "r2prime": MapKind("R2'", "1/s", (-50, 500), (-8, 24), (0, 12), "sea"),
    "oef": MapKind("OEF", "fraction", (0, 1), (0, 1), (0, 0.8), "sea"),
    "cmro2": MapKind("CMRO2", "µmol/100 g/min", (0, 2000), (0, 640), (0, 300), "heat"),
    "capipo2": MapKind("capiPO2", "mmHg", (0, 200), (0, 128), (20, 80), "sea"),
    "mitopo2": MapKind("mitoPO2", "mmHg", (0, 200), (0, 128), (0, 60), "sea"),
    "mvd": MapKind("MVD", "1/mm²", (0, 10_000), (0, 1280), (0, 600), "heat"),
    "vsi": MapKind("VSI", "µm", (0, 500), (0, 160), (0, 60), "sea"),
    "mti": MapKind("MTI", "s^-5/2", (-10_000, 10_000), (-256, 256), (-50, 50), "signed"),
}

# The physiology paper's three sets of four images.
PAPER_SETS = {
    "clinical": ("t1c", "flair", "adc", "cbv"),
    "oxygen": ("oef", "cmro2", "capipo2", "mitopo2"),
    "vessels": ("ucbv", "mvd", "vsi", "mti"),
}

# The scanner series, by the name of their option.
SERIES = {
    "dwi": "diffusion",
    "dsc-ge": "gradient-echo DSC",
    "dsc-se": "spin-echo DSC",
    "dsc-hybrid": "hybrid DSC",
    "gre": "multi-echo gradient-echo",
    "gre-phase": "gradient-echo phase",
    "se": "multi-echo spin-echo",
}


def shown(value: float | None) -> str:
    """Three significant digits, without an exponent."""
    return "" if value is None else format(Decimal(f"{value:.3g}"), "f")
