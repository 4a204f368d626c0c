"""Tables as CSV in which text cannot become a formula. Unknown values are empty cells, and numbers keep every digit."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gliomakit.core.files import atomic
from gliomakit.core.names import MARKERS

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 5000
# Where the list separator is a semicolon or a tab, a spreadsheet also starts a cell after one of those.
_START = r"(^|[;\t\r\n])"
_FORMULA = r"""(?=['"\s]{0,40}[-=+@\uff1d\uff0b\uff0d\uff20]|['"\s]{41})"""
_UNGUARDED, _GUARDED = re.compile(_START + _FORMULA), re.compile(f"{_START}'{_FORMULA}")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?")


def guard(text: str) -> str:
    """Keep text from being run by a spreadsheet, in a way that `unguard` undoes exactly."""
    return text if _NUMBER.fullmatch(text) else _UNGUARDED.sub(r"\1'", text)


def unguard(text: str) -> str:
    return _GUARDED.sub(r"\1", text) if "'" in text else text


def table_text(frame: "pd.DataFrame") -> str:
    return rows_text(_frame_rows(frame))


def rows_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def in_words(cohort: "pd.DataFrame") -> "pd.DataFrame":
    """A cohort whose markers say mutant or wildtype, for a person to check."""
    words = {name: {1: marker.altered, 0: marker.unaltered} for name, marker in MARKERS.items() if name != "grade4"}
    words |= {name: {1: "yes", 0: "no"} for name in ("treated", "trusted")}
    return cohort.assign(**{name: cohort[name].astype(object).map(words[name]) for name in words if name in cohort})


def write_table(frame: "pd.DataFrame", path: str | Path) -> None:
    _write(_frame_rows(frame), Path(path))


def write_rows(rows: Iterable[Iterable[Any]], path: Path) -> None:
    """For callers that would not otherwise load pandas."""
    _write((map(_cell, row) for row in rows), path)


def write_row(patient: str, values: Mapping[str, Any], path: Path) -> None:
    """A heading line and one row, with `id` first."""
    write_rows([["id", *values], [patient, *values.values()]], path)


def _write(rows: Iterable[Iterable[str]], path: Path) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def _frame_rows(frame: "pd.DataFrame") -> Iterator[Iterable[str]]:
    yield map(_cell, frame.columns)
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        yield from zip(
            *(_cells(column) for _, column in frame.iloc[start : start + _ROWS_AT_ONCE].items()), strict=True
        )


def _cells(column: "pd.Series") -> list[str]:
    """A table of methylation sites has millions of numbers, so their type is looked at once a column."""
    values = column.tolist()
    if column.dtype.kind == "f":
        cells = [text.removesuffix(".0") for text in map(str, values)]
    else:
        cells = list(map(str if column.dtype.kind in "biu" else _cell, values))
    for row in np.flatnonzero(column.isna()).tolist():
        cells[row] = ""
    return cells


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    # The csv module would leave a lone carriage return unquoted, which ends the row.
    return "" if value is None else guard(str(value).replace("\r\n", "\n").replace("\r", "\n"))
