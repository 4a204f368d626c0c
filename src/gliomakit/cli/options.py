"""What the commands' options share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from gliomakit.core.errors import GliomaError

Command = Callable[..., None]
Many = list[str] | None


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


_DEVICES = "Where the networks run: auto, cpu, cuda or cuda:N."
Device = Annotated[str, typer.Option("--device", metavar="DEVICE", help=_DEVICES)]
FeatureTables = Annotated[list[Path] | None, option("TABLE", "For learners: a table of features, joined by id.")]
Covariates = Annotated[str | None, option("A,B", "The columns of the clinical baseline. By default, age, KPS and sex.")]


def names_in(given: str | None) -> tuple[str, ...]:
    return tuple(filter(None, (name.strip() for name in (given or "").split(","))))


def require_csv(out: Path) -> None:
    """Excel would not open CSV text under the name of a workbook."""
    if out.suffix.lower() in (".xlsx", ".xls", ".tsv"):
        raise GliomaError(f"The table is written as CSV, which Excel opens. Give --out {out.with_suffix('.csv')}.")


def pairs(name: str, given: Many) -> dict[str, str]:
    """The values of an option that is repeated as NAME=VALUE."""
    found: dict[str, str] = {}
    for text in given or ():
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise GliomaError(f"--{name} takes a name, an equals sign and a value, not {text!r}.")
        if found.setdefault(key, value) != value:
            raise GliomaError(f"--{name} gives {key} twice, as {found[key]!r} and as {value!r}.")
    return found


def group(parameter: str, build: Callable[..., object]) -> Callable[[Command], Command]:
    """A decorator that shows the options of `build` in place of a command's `parameter`, which gets what it returns."""
    shared = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        shown = [
            one.replace(kind=one.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for one in (shared.values() if own.name == parameter else [own])
        ]

        @wraps(command)
        def wrapped(**arguments: Any) -> None:
            arguments[parameter] = build(**{name: arguments.pop(name) for name in shared})
            command(**arguments)

        wrapped.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        wrapped.__annotations__ = {one.name: one.annotation for one in shown}
        return wrapped

    return decorate
