"""The options of `glioma train`. A recipe refuses those that it has no use for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from gliomakit.core.errors import GliomaError, require_choice

NETWORK_OPTIONS = ("steps", "batch_size", "patch_size", "start_from")
_FLAGS = {"start_from": "from", "settings": "set"}
_SWITCHES = {"yes": True, "true": True, "no": False, "false": False}

Settings = TypeVar("Settings", bound=Any)


@dataclass(frozen=True)
class TrainOptions:
    seed: int = 0
    # Patients of this fold are kept out of training, and give the model's validation figures.
    holdout_fold: int | None = None
    # Terms of use and credit for the training data, recorded in the model's card.
    terms: str = ""
    # Networks only.
    steps: int | None = None
    batch_size: int | None = None
    patch_size: int | None = None
    device: str = "auto"
    start_from: Path | str | None = None
    # Learners only: ready feature tables, joined to the cohort by id.
    features: tuple[Path, ...] = ()
    # The recipe's own settings by name, as values or as the text of `--set`.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # How feature tables are read: a `cohort.options.ReadOptions`.
    reading: Any = None

    def refuse(self, recipe: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) not in (None, (), [], {}):
                whose = " is for networks" if name in NETWORK_OPTIONS else " was given"
                flag = _FLAGS.get(name, name).replace("_", "-")
                raise GliomaError(f"--{flag}{whose}. The {recipe} recipe has no use for it.")

    def sizes(self, limits: Mapping[str, tuple[int, int]]) -> dict[str, int]:
        """Those of the options named in `limits` that were given."""
        given = {name: value for name in limits if (value := getattr(self, name)) is not None}
        for name, value in given.items():
            low, high = limits[name]
            if not low <= value <= high:
                raise GliomaError(f"--{name.replace('_', '-')} must lie between {low} and {high:,}, and is {value}.")
        return given

    def apply(self, defaults: Settings) -> Settings:
        """A frozen dataclass of a recipe's settings, changed as asked. Each value takes the type of its default."""
        names = [f.name for f in fields(defaults)]
        given = {require_choice("setting", name.replace("-", "_"), names): v for name, v in self.settings.items()}
        return replace(defaults, **{name: _typed(name, v, getattr(defaults, name)) for name, v in given.items()})


def require_within(settings: Any, **limits: tuple[float, float]) -> None:
    """Refuse a setting that lies beyond its limits, or has a part that does."""
    for name, (low, high) in limits.items():
        value = getattr(settings, name)
        if not all(low <= part <= high for part in (value if isinstance(value, tuple) else [value])):
            raise GliomaError(f"The setting {name} must lie between {low:g} and {high:g}, and is {value}.")


def _typed(name: str, value: Any, like: Any) -> Any:
    if isinstance(like, tuple):
        parts = [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value
        return tuple(_typed(name, part, like[0] if like else "") for part in parts)
    try:
        return _SWITCHES[str(value).lower()] if isinstance(like, bool) else type(like)(value)
    except (KeyError, TypeError, ValueError) as error:
        kind = {bool: "yes or no", int: "a whole number", float: "a number"}[type(like)]
        raise GliomaError(f"The setting {name} must be {kind}, and is {value!r}.") from error
