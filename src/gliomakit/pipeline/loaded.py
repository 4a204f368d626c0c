"""The models that a run uses."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.models.folder import Model, load_model

if TYPE_CHECKING:
    from gliomakit.segmentation.inference import Segmenter

ModelNames = Sequence[str | Path]
# The recipes that an analysis draws on. The bundled model of each has the recipe's name.
ROLES = ("segmenter", "volumetric")

_last: dict[tuple[str, str], "Segmenter"] = {}


def model_for(role: str, names: ModelNames = ()) -> Model:
    """The one of `names` that was made by the recipe `role`, or else the bundled model."""
    models = [load_model(name) for name in ([names] if isinstance(names, str | Path) else names)]
    given = [model for model in models if require_choice("recipe", model.card.recipe, ROLES) == role]
    if len(given) > 1:
        raise GliomaError(f"{' and '.join(str(model.path) for model in given)} are both {role} models. Give one.")
    return given[0] if given else load_model(role)


def segmenter_for(names: ModelNames, device: str) -> "Segmenter":
    """The segmenter last used stays loaded, so that a worker builds it once."""
    from gliomakit.segmentation.inference import Segmenter

    model = model_for("segmenter", names)
    key = (model.checksum, device)
    segmenter = _last.get(key) or Segmenter(model, device)
    _last.clear()
    _last[key] = segmenter
    return segmenter
