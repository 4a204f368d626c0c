"""What `glioma train` can train. Each module here is the recipe of its name, and is imported when it is first used.

A recipe's module has:

- `ROLE`, the part that its models play in an analysis: `network`, `learner` or one of `pipeline.loaded.OWN_ROLES`;
- `train(cohort, out, options, progress) -> Model`;
- `score(model, cohort, device, progress) -> DataFrame`, with `id` and what `evaluation.metrics.summarise` reads;
- with the role `network` or `learner`, `opine(model, evidence, device) -> Opinion, overlays by output`.
"""

import inspect
import pkgutil
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.progress import Progress, silent
from gliomakit.core.training import TrainOptions
from gliomakit.models.folder import Model
from gliomakit.training import ranks

if TYPE_CHECKING:
    from pandas import DataFrame

RECIPES = tuple(module.name for module in pkgutil.iter_modules(__path__))


def recipe_named(name: str) -> ModuleType:
    return import_module(f"{__name__}.{require_choice('recipe', name, RECIPES)}")


def takes_features(model: Model) -> bool:
    return "features" in inspect.signature(recipe_named(model.card.recipe).score).parameters


def require_features_taken(models: Sequence[Model]) -> None:
    """Refuse feature tables that none of these models would read."""
    if not any(map(takes_features, models)):
        raise GliomaError(f"--features is for learners. The {models[0].card.recipe} recipe has no use for it.")


def train(
    recipe: str, cohort: "DataFrame", out: str | Path, options: TrainOptions | None = None, progress: Progress = silent
) -> Model:
    with ranks.destination(Path(out)) as folder:
        return recipe_named(recipe).train(
            cohort, folder, options or TrainOptions(), silent if ranks.rank() else progress
        )
