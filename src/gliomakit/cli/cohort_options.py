"""The options that settle what a cohort table leaves ambiguous, the same in every command that reads one.

@takes_cohort_options
def command(table: Path, reading: ReadOptions) -> None:
    cohort = load_cohort(table, reading)
"""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gliomakit.cohort.options import ReadOptions
from gliomakit.core.errors import GliomaError

if TYPE_CHECKING:
    import pandas as pd

Many = list[str] | None


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def _read_options(
    column: Annotated[Many, _option("COLUMN=NAME", "The table's heading for a column: os_event=Status.")] = None,
    unit: Annotated[Many, _option("COLUMN=UNIT", "The unit of a time: os_days=months.")] = None,
    direction: Annotated[Many, _option("COLUMN=STATE", "What 1 or yes means: os_event=alive.")] = None,
    value: Annotated[Many, _option("COLUMN:TEXT=VALUE", "What a cell means: idh:M=mutant.")] = None,
    duplicates: Annotated[str | None, _option("first|last", "The row to keep of those that share an id.")] = None,
    decimal: Annotated[str | None, _option("point|comma", "The decimal mark in numbers such as 1,234.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.")] = None,
    encoding: Annotated[str, _option("NAME", "The encoding of a table that is not UTF-8.")] = "utf-8",
) -> ReadOptions:
    values: dict[str, dict[str, str]] = {}
    for given in value or ():
        name, colon, rest = given.partition(":")
        text, equals, meaning = rest.rpartition("=")
        if not (colon and equals):
            raise GliomaError(f"--value takes COLUMN:TEXT=VALUE, such as idh:M=mutant, not {given!r}.")
        values.setdefault(name, {})[text] = meaning
    columns, units, directions = _pairs("column", column), _pairs("unit", unit), _pairs("direction", direction)
    return ReadOptions(columns, units, directions, values, duplicates, decimal, sheet, encoding)


def _pairs(option: str, given: Many) -> dict[str, str]:
    for text in given or ():
        if "=" not in text:
            raise GliomaError(f"--{option} takes a column's name, an equals sign and a value, not {text!r}.")
    return dict(text.split("=", 1) for text in given or ())


def takes_cohort_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's `reading` parameter by the options above."""
    shared = inspect.signature(_read_options).parameters
    own = [p for p in inspect.signature(command, eval_str=True).parameters.values() if p.name != "reading"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]

    @wraps(command)
    def wrapped(**arguments: Any) -> None:
        reading = _read_options(**{name: arguments.pop(name) for name in shared})
        command(reading=reading, **arguments)

    wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapped


def load_cohort(path: Path, reading: ReadOptions) -> "pd.DataFrame":
    """Read a table or a folder, and tell the user what was renamed, assumed or left out."""
    from gliomakit.cli.console import err
    from gliomakit.cohort.read import understand

    understood = understand(path, reading)
    for remark in understood.remarks():
        err.print(remark)
    return understood.frame
