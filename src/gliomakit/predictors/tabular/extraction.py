"""A learner's features from one patient's images. A model's card records how, and prediction repeats it.

A mask that is on no scan's grid is first put on the reference scan's. The exception is a cohort's row for a model that
reads the mask alone, so there `glioma predict` and `glioma analyze` can differ a little.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.names import SEQUENCES
from gliomakit.core.radiomics import FeatureRow
from gliomakit.imaging.geometry import upright
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.predictors.base import Sources
from gliomakit.predictors.table import Table
from gliomakit.predictors.volumetric import VARIANTS, features
from gliomakit.preprocess.prepare import DEFAULTS, PrepareOptions
from gliomakit.radiomics import names
from gliomakit.radiomics.engine import feature_names
from gliomakit.radiomics.presets import PRESETS
from gliomakit.radiomics.region import Region
from gliomakit.radiomics.shape import shape_features

# These need no scan: the whole tumour's shape, and that with the terms of `volumetric` in the two volumes.
MASK_ONLY = ("shape", "mask")
_SHAPE = [f"original_shape_{name}" for name in names.usual("shape")]
VOLUME_TERMS = {
    "log_whole_volume": "shape",
    "log_enhancing_volume": "enhancement",
    "root_enhancing_share": "enhancement",
    "size_where_not_enhancing": "enhancement",
}
_SPACING_MM = 1.0


class Extraction(TypedDict):
    """How features come from images, as a card stores it. `settings` holds the preset's for each image."""

    preset: str
    images: list[str]
    regions: list[str]
    settings: dict[str, dict[str, object]]


def describe(preset: str, images: Sequence[str]) -> Extraction:
    if require_choice("extraction", preset, [*PRESETS, *MASK_ONLY]) in MASK_ONLY:
        return {"preset": preset, "images": [], "regions": ["whole"], "settings": {}}
    order = [*(name for name in SEQUENCES if name in images), *sorted(set(images) - set(SEQUENCES))]
    settings = {image: dict(own.settings) for image, own in PRESETS[preset].parameters(order).items()}
    found = {"preset": preset, "images": order, "regions": PRESETS[preset].regions, "settings": settings}
    # As it reads back from a card, with lists for tuples.
    return cast(Extraction, json.loads(json.dumps(found)))


def columns_of(extraction: Extraction) -> dict[str, str]:
    """Each column, and its source."""
    if extraction["preset"] in MASK_ONLY:
        return dict.fromkeys(_SHAPE, "shape") | (VOLUME_TERMS if extraction["preset"] == "mask" else {})
    parameters = PRESETS[extraction["preset"]].parameters(extraction["images"])
    return {
        f"{image}_{region}_{feature}": image
        for image, own in parameters.items()
        for region in extraction["regions"]
        for feature in feature_names(own, False)
    }


def require_current(extraction: Extraction) -> None:
    now = describe(extraction["preset"], extraction["images"])["settings"]
    for image, settings in extraction["settings"].items():
        if changed := [name for name, value in settings.items() if now[image].get(name) != value]:
            raise GliomaError(
                f"The model's features were extracted with another {changed[0]} for {image} than this release's "
                f"{extraction['preset']} preset has. Train it again."
            )


def extract(
    extraction: Extraction, study: Study | None, mask: TumourMask, sources: Sources, options: PrepareOptions = DEFAULTS
) -> FeatureRow:
    """`study` has every image that `extraction` names. Its other sequences bring those into line with the mask."""
    if not mask.image.array.any():
        return FeatureRow({})
    if extraction["preset"] in MASK_ONLY:
        found = _mask_features(mask)
        return FeatureRow({n: float(found[n]) if np.isfinite(found[n]) else None for n in columns_of(extraction)})
    assert study is not None
    kept = {*extraction["images"], *SEQUENCES, *study.follows.values()}
    own = replace(study, images={name: image for name, image in study.images.items() if name in kept})
    return sources.radiomics(own, mask, extraction["preset"], extraction["images"], options)


def volume_terms(whole_ml: ArrayLike, enhancing_ml: ArrayLike) -> dict[str, np.ndarray]:
    volumes = {"whole_ml": np.array(whole_ml, float, ndmin=1), "enhancing_ml": np.array(enhancing_ml, float, ndmin=1)}
    return dict(zip(VOLUME_TERMS, features(Table(volumes), VARIANTS["no_age"]).T, strict=True))


def _mask_features(mask: TumourMask) -> dict[str, float]:
    labels, volumes = resample_mask(mask, upright(mask.image.grid, _SPACING_MM)).image.array, mask.volumes()
    if not labels.any():
        return dict.fromkeys([*_SHAPE, *VOLUME_TERMS], np.nan)
    with np.errstate(all="ignore"):
        shape = shape_features(Region.of(labels).mask, np.full(3, _SPACING_MM))
        terms = volume_terms(
            np.nan if volumes.whole is None else volumes.whole,
            np.nan if volumes.enhancing is None else volumes.enhancing,
        )
    found = {f"original_shape_{name}": value for name, value in zip(names.SHAPE, shape, strict=True)}
    return found | {name: values[0] for name, values in terms.items()}
