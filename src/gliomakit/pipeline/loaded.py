"""The models that a run uses."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from gliomakit.core.errors import GliomaError
from gliomakit.models.folder import Model, load_model
from gliomakit.pipeline.recipes import ANATOMY, DEFAULT, NOMOGRAM, is_segmenter, takes_features
from gliomakit.predictors.tabular.model import FEATURE_TABLE, TABLES_ONLY

if TYPE_CHECKING:
    from gliomakit.segmentation.inference import Segmenter

ModelNames = Sequence[str | Path]
# An analysis has one segmenter, and one predictor of each recipe. The part that a predictor plays is its recipe's name.
SEGMENTER = "segmenter"
# This recipe gives the same outputs from fewer inputs, and so takes the default model's place.
_PARTS = {"volumetric": DEFAULT}
# Any other predictor adds a section of its own.
OWN_ROLES = (SEGMENTER, ANATOMY, DEFAULT, NOMOGRAM)
_BY_DEFAULT = (DEFAULT, "multitask", NOMOGRAM)

_last: dict[tuple[str, str], "Segmenter"] = {}


def chosen_models(names: ModelNames) -> dict[str, Model]:
    """By the part that each plays, in the order given."""
    chosen: dict[str, Model] = {}
    for model in map(load_model, [names] if isinstance(names, str | Path) else names):
        # Before a study is segmented, or a batch begun.
        if takes_features(model) and FEATURE_TABLE in model.card.inputs:
            raise GliomaError(f"{model.card.name}: {TABLES_ONLY}")
        part = SEGMENTER if is_segmenter(model) else _PARTS.get(model.card.recipe, model.card.recipe)
        if chosen.setdefault(part, model) is not model:
            raise GliomaError(f"{chosen[part].path} and {model.path} are both {part} models. Give one.")
    return chosen


@cache
def bundled_models() -> dict[str, Model]:
    """Those that predict unless others are chosen."""
    return {name: load_model(name) for name in _BY_DEFAULT}


def model_for(part: str, names: ModelNames = ()) -> Model:
    """The one of `names` that plays this part, or else the bundled model."""
    return chosen_models(names).get(part) or bundled_models().get(part) or _bundled(part)


@cache
def _bundled(name: str) -> Model:
    """Read once, because each reading verifies megabytes of weights."""
    return load_model(name)


def named(models: Mapping[str, Model]) -> dict[str, dict[str, str]]:
    """As a result's provenance lists them."""
    return {part: {"name": model.card.name, "checksum": model.checksum} for part, model in models.items()}


def segmenter_for(names: ModelNames, device: str) -> "Segmenter":
    """The segmenter last used stays loaded, so that a worker builds it once."""
    from gliomakit.segmentation.inference import Segmenter

    model = model_for(SEGMENTER, names)
    key = (model.checksum, device)
    segmenter = _last.get(key) or Segmenter(model, device)
    _last.clear()
    _last[key] = segmenter
    return segmenter
