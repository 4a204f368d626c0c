"""Settings given by name, as with `--set NAME=VALUE`."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from gliomakit.core.errors import GliomaError, require_choice

_SWITCHES = {"yes": True, "true": True, "no": False, "false": False}

Settings = TypeVar("Settings", bound=Any)


def changed(defaults: Settings, given: Mapping[str, Any]) -> Settings:
    """A frozen dataclass of settings, with the `given` values or texts. Each takes the type of its default."""
    names = [field.name for field in fields(defaults)]
    asked = {require_choice("setting", name.replace("-", "_"), names): value for name, value in given.items()}
    return replace(defaults, **{name: _typed(name, value, getattr(defaults, name)) for name, value in asked.items()})


def _typed(name: str, value: Any, like: Any) -> Any:
    if isinstance(like, tuple):
        parts = [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value
        return tuple(_typed(name, part, like[0] if like else "") for part in parts)
    try:
        return _SWITCHES[str(value).lower()] if isinstance(like, bool) else type(like)(value)
    except (KeyError, TypeError, ValueError) as error:
        kind = {bool: "yes or no", int: "a whole number", float: "a number"}[type(like)]
        raise GliomaError(f"The setting {name} must be {kind}, and is {value!r}.") from error
