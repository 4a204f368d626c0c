"""The settings behind the presets of `core.radiomics`.

- `fusion`: the paper's 873 features are 13 of shape and 86 for each of ten images. Its main text gives no bin width or
  sigmas, and counts five wavelet bands where a 3D transform has eight. Our choices meet its count.
- `nine-marker`: the paper counts 26 "2D and 3D" shape features, but a region of several slices has no 2D shape. With
  all 17 of 3D shape, eleven contrasts give 5,255 features.
- `physiology`: the paper's main text gives no ranges or bin widths, which gave it 60 to 67 bins. Diffusivities that are
  stored times 1,000 or 1,000,000 are converted first.

In a map that holds NaN, voxels of NaN or exactly 0 have no value: interpolation passes over them, and features leave
them out. A map with over a quarter of its voxels beyond its span is taken to be in some other unit.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gliomakit.core.maps import MAPS
from gliomakit.core.names import COMPARTMENTS, REGIONS, SEQUENCES
from gliomakit.radiomics import names
from gliomakit.radiomics.parameters import Parameters

# The labels of each region that a preset can name.
REGION_LABELS = {**REGIONS, "nonenhancing": (COMPARTMENTS["necrotic"].label,)}
# Images in arbitrary units. Any other name is taken as a map in physical units.
WEIGHTED = (*SEQUENCES, "swi", "dwi")

_USUAL: dict[str, list[str]] = {name: [] for name in names.COMPUTED if name != "shape2D"}
_NORMALISED = {"normalize": True, "normalizeScale": 100, "binWidth": 10}
_MAPS = {"binCount": 64}
_FILTERS = {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [1.0, 2.0, 3.0]}, "Gradient": {}}


@dataclass(frozen=True)
class SpanParameters(Parameters):
    """Fixed bins over a map's usual span. `otherwise` is for a map that proves to be in some other unit."""

    otherwise: Parameters | None = None


@dataclass(frozen=True)
class Preset:
    """`weighted` and `maps` are the settings for those two kinds of image."""

    regions: tuple[str, ...]
    weighted: Mapping[str, Any]
    maps: Mapping[str, Any]
    image_types: Mapping[str, Any] = field(default_factory=lambda: {"Original": {}})
    features: Mapping[str, list[str]] = field(default_factory=_USUAL.copy)
    shape_once: bool = False
    # A voxel of any map that is exactly 0 was masked out, rather than measured.
    zero_is_missing: bool = False
    # The maps of `core.maps` are binned over their fixed spans.
    spans: bool = False

    def parameters(self, images: Iterable[str]) -> dict[str, Parameters]:
        shapeless = {name: asked for name, asked in self.features.items() if name != "shape"}
        found = {}
        for n, image in enumerate(images):
            features = shapeless if self.shape_once and n else self.features
            settings = self.weighted if image in WEIGHTED else self.maps
            found[image] = Parameters.checked(settings, self.image_types, features)
            if self.spans and image in MAPS:
                settings = {"binWidth": MAPS[image].bin_width, "resegmentRange": list(MAPS[image].span)}
                fixed = Parameters.checked(settings, self.image_types, features)
                found[image] = SpanParameters(**vars(fixed), otherwise=found[image])
        return found


def _without(feature_class: str, *dropped: str) -> list[str]:
    return [name for name in names.usual(feature_class) if name not in dropped]


PRESETS = {
    "standard": Preset(("whole", "core", "enhancing"), _NORMALISED, _MAPS),
    "filtered": Preset(("whole", "core", "enhancing"), _NORMALISED, _MAPS, _FILTERS),
    "fusion": Preset(
        ("core", "oedema"),
        _NORMALISED,
        _NORMALISED,
        # The paper counts five bands without naming them. These treat the three axes alike.
        _FILTERS | {"Wavelet": {"subbands": ["LLL", "HLL", "LHL", "LLH", "HHH"]}},
        {name: asked for name, asked in _USUAL.items() if name != "ngtdm"}
        | {"shape": _without("shape", "MeshVolume"), "glcm": _without("glcm", "MCC", "SumAverage")},
    ),
    "nine-marker": Preset(
        ("whole", "core", "enhancing", "nonenhancing", "oedema"),
        {"normalize": True},
        {},
        features={name: names.available(name) for name in _USUAL},
        shape_once=True,
        spans=True,
    ),
    "physiology": Preset(("whole",), {"normalize": True, "binWidth": 0.1}, _MAPS, zero_is_missing=True, spans=True),
}
