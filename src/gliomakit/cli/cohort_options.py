"""The options that settle what a cohort table leaves ambiguous, the same in every command that reads one.

@takes_cohort_options
def command(table: Path, reading: ReadOptions) -> None:
    cohort = load_cohort(table, reading)
"""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from gliomakit.cli.options import Many, group, option, pairs
from gliomakit.cohort.options import ReadOptions
from gliomakit.core.errors import GliomaError

if TYPE_CHECKING:
    import pandas as pd


def _read_options(
    column: Annotated[Many, option("COLUMN=NAME", "A column's heading, as in os_event=Status.")] = None,
    unit: Annotated[Many, option("COLUMN=UNIT", "The unit of a time, as in os_days=months.")] = None,
    direction: Annotated[Many, option("COLUMN=STATE", "What 1 or yes means, as in os_event=alive.")] = None,
    value: Annotated[Many, option("COLUMN:TEXT=VALUE", "What a cell means, as in idh:M=mutant.")] = None,
    duplicates: Annotated[str | None, option("first|last", "Which row to keep where an id is repeated.")] = None,
    decimal: Annotated[str | None, option("point|comma", "The decimal mark in numbers such as 1,234.")] = None,
    sheet: Annotated[str | None, option("NAME", "Which sheet of a workbook to read.")] = None,
    encoding: Annotated[str, option("NAME", "The encoding of a table that is not UTF-8.")] = "utf-8",
) -> ReadOptions:
    values: dict[str, dict[str, str]] = {}
    for given in value or ():
        name, colon, rest = given.partition(":")
        text, equals, meaning = rest.rpartition("=")
        if not (colon and equals):
            raise GliomaError(f"--value takes COLUMN:TEXT=VALUE, such as idh:M=mutant, not {given!r}.")
        values.setdefault(name, {})[text] = meaning
    columns, units, directions = pairs("column", column), pairs("unit", unit), pairs("direction", direction)
    return ReadOptions(columns, units, directions, values, duplicates, decimal, sheet, encoding)


takes_cohort_options = group("reading", _read_options)
COHORT_OPTIONS = tuple(inspect.signature(_read_options).parameters)


def load_cohort(path: Path, reading: ReadOptions) -> "pd.DataFrame":
    """Read a table or a folder, and tell the user what was renamed, assumed or left out."""
    from gliomakit.cli.console import err
    from gliomakit.cohort.read import understand

    understood = understand(path, reading)
    for remark in understood.remarks():
        err.print(remark)
    return understood.frame
