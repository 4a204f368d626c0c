"""Reading a model folder whose card may have been edited by hand."""

from collections.abc import Iterator
from contextlib import contextmanager

from gliomakit.core.errors import GliomaError
from gliomakit.models.folder import Model


@contextmanager
def unpacking(model: Model, recipe: str | None = None) -> Iterator[None]:
    """Refuses a model of another `recipe`, and one whose card does not fit its weights."""
    if recipe not in (None, model.card.recipe):
        raise GliomaError(f"{model.card.name} is a {model.card.recipe} model, and this needs a {recipe} one.")
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise GliomaError(f"The model in {model.path} is damaged: its card does not describe its weights.") from error
