"""A CSV, TSV or XLSX file as rows of text, or as columns under their headings."""

import csv
import datetime
import gzip
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.write import unguard
from gliomakit.core.errors import GliomaError, require_choice

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 200_000_000
MAX_ROWS = 200_000
MAX_COLUMNS = 16_384
MAX_CELLS = 20_000_000
MAX_TITLE_ROWS = 50
MAX_LINE = 10_000_000
_IMAGES = (".nii", ".nii.gz", ".nrrd", ".mha", ".dcm")
_BLOCK = 16_000_000

Row = tuple[int, list[str]]
# How much a row looks like the headings; 0 where it cannot be them.
Score = Callable[[Sequence[str]], int]

_INVISIBLE = " \t\r\n\u00a0\u200b\u202f\u3000\ufeff"


class StoredNumber(str):
    """A workbook's number, whose decimal mark is never in doubt."""


@dataclass
class Cells:
    """`rows` are the row numbers that an editor or a spreadsheet shows. `remarks` is the text around the table."""

    columns: dict[str, list[str]]
    rows: list[int]
    delimiter: str = ""
    remarks: list[str] = field(default_factory=list)
    # A file may write an empty cell as a dash or as NaN. A DataFrame has a value of its own for that.
    spells_out_gaps: bool = True

    def keep(self, wanted: Sequence[bool]) -> None:
        self.rows = [row for row, kept in zip(self.rows, wanted, strict=True) if kept]
        for heading, column in self.columns.items():
            self.columns[heading] = [cell for cell, kept in zip(column, wanted, strict=True) if kept]


def read_cells(path: Path, options: ReadOptions, score: Score) -> Cells:
    if not path.is_file():
        raise GliomaError("There is no such file.")
    _limit(path.stat().st_size, MAX_BYTES, "bytes")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _read_workbook(path, options.sheet, score)
    text = ""
    for block in text_blocks(path, _BLOCK, options.encoding):
        text += block
        _limit(len(text), MAX_BYTES, "characters")
    delimiter = max(",;\t|", key=lambda mark: _header(csv_rows(text, mark), score)[0])
    return _columns(csv_rows(text, delimiter, strict=True), score, delimiter)


def frame_cells(frame: "pd.DataFrame") -> Cells:
    """A DataFrame as if it were a workbook, whose numbers are never in doubt. A named index is a column."""
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    if not frame.columns.is_unique:
        raise GliomaError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    values = frame.astype(object).where(frame.notna(), None)
    columns = {str(heading): [_value_text(value) for value in column] for heading, column in values.items()}
    return Cells(columns, list(range(1, len(frame) + 1)), spells_out_gaps=False)


def _limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise GliomaError(f"The table has more than {limit:,} {what}, which is the limit. Split it.")


def text_blocks(path: Path, size: int, encoding: str = "utf-8", errors: str = "strict") -> Iterator[str]:
    """A plain or gzip file's text, in whole lines and about `size` characters at a time."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".sav", ".zip"):
        raise GliomaError(f"{path.suffix} files are not read. Save the table as XLSX or CSV.")
    if path.name.lower().endswith(_IMAGES):
        raise GliomaError("This is an image. Give a table, or a folder with a file or subfolder for each patient.")
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding, errors=errors) as file:
            while text := file.read(size):
                rest = file.readline(MAX_LINE + 1)
                _limit(len(rest), MAX_LINE, "characters in a line")
                if "\0" in text:
                    raise UnicodeError
                yield (text + rest).lstrip("\ufeff").rstrip("\x1a")
    except LookupError:
        raise GliomaError(f"Unknown encoding {encoding!r}.") from None
    except UnicodeError:
        advice = (
            ", or name its encoding: --encoding cp1252 for Excel's plain CSV, --encoding utf-16 for its Unicode text"
        )
        # A caller that passes over stray bytes has no such option.
        advice = advice if errors == "strict" else ""
        raise GliomaError(f"This is not {encoding} text. Save it as CSV UTF-8 or XLSX{advice}.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise GliomaError(f"The file is damaged or cut off, and cannot be unpacked ({error}).") from None


def _tidy(cell: str) -> str:
    # ="007" is how exports stop a spreadsheet from reading an id as a number.
    cell = cell.strip(_INVISIBLE)
    if cell.startswith('="') and re.fullmatch(r'="[^"]*"', cell):
        return cell[2:-1].strip(_INVISIBLE)
    return unguard(cell).strip(_INVISIBLE)


def csv_rows(text: str, delimiter: str, *, strict: bool = False) -> Iterator[Row]:
    """The rows that are not empty, each with the number of its line."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            # Few rows hold a quotation mark, and the rest need only stripping.
            whole = "".join(row)
            cells = list(map(_tidy, row)) if "'" in whole or '"' in whole else [cell.strip(_INVISIBLE) for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise GliomaError(f"Row {line} has an unmatched quotation mark or is cut off ({error}).") from None


def _header(rows: Iterable[Row], score: Score) -> tuple[tuple[int, int], int]:
    """The best row's score and width, and its position."""
    ranks = [(score(cells), sum(map(bool, cells))) for _, cells in islice(rows, MAX_TITLE_ROWS + 1)]
    best = max(ranks, default=(0, 0))
    return best, ranks.index(best) if ranks else 0


def _columns(rows: Iterator[Row], score: Score, delimiter: str = "") -> Cells:
    found, width = [], 0
    for row in rows:
        found.append(row)
        width = max(width, len(row[1]))
        _limit(width, MAX_COLUMNS, "columns")
        _limit(len(found), MAX_ROWS, "rows")
        _limit(len(found) * width, MAX_CELLS, "cells")
    if not found:
        raise GliomaError("The table is empty.")
    start = _header(found, score)[1]
    headings = found[start][1]
    body = [(number, cells) for number, cells in found[start + 1 :] if cells != headings and "".join(cells).strip("-")]
    for number, cells in body:
        if delimiter and any(cells[len(headings) :]):
            raise GliomaError(
                f"Row {number} has {len(cells)} cells under {len(headings)} headings. "
                f"A value that holds {delimiter!r} needs quotation marks."
            )
    columns: dict[str, list[str]] = {}
    for index in range(width):
        heading = " ".join(headings[index].split()) if index < len(headings) else ""
        column = [cells[index] if index < len(cells) else "" for _, cells in body]
        if (heading or any(column)) and columns.get(heading) != column:
            name = heading or f"column {index + 1}"
            while name in columns:
                name = f"{name} [{index + 1}]"
            columns[name] = column
    return Cells(columns, [number for number, _ in body], delimiter, [" ".join(cells) for _, cells in found[:start]])


def _read_workbook(path: Path, sheet: str | None, score: Score) -> Cells:
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions, which we do not read.
            _limit(sum(part.file_size for part in zipfile.ZipFile(file).infolist()), MAX_BYTES, "bytes unpacked")
            sheets = {s.title: s for s in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets}
            if sheet is None:
                tables = [name for name, s in sheets.items() if _header(_sheet_rows(s), score)[0][0]]
                if len(tables) > 1:
                    raise GliomaError(f"Several sheets hold a cohort: {', '.join(tables)}. Name one with --sheet.")
                sheet = (tables or list(sheets))[0]
            cells = _columns(_sheet_rows(sheets.pop(require_choice("sheet", sheet, sheets))), score)
            for other in sheets.values():  # One may be the key to the table's codes.
                cells.remarks += [" ".join(row) for _, row in islice(_sheet_rows(other), MAX_TITLE_ROWS * 4)]
            return cells
    except GliomaError:
        raise
    except Exception as error:  # openpyxl passes on whatever the zip and XML layers raise.
        raise GliomaError(f"This workbook is damaged, encrypted or not XLSX ({error}).") from None


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs write a wrong size.
    for number, row in enumerate(sheet.iter_rows(), 1):
        _limit(number, 2**20, "rows")
        cells = [_cell_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _cell_text(cell: Any) -> str:
    text = _value_text(cell.value)
    # The id 007 is stored as 7 with the format 000.
    if isinstance(text, StoredNumber) and set(cell.number_format) == {"0"}:
        return StoredNumber(text.zfill(len(cell.number_format)))
    return text


def _value_text(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return StoredNumber(str(value).removesuffix(".0"))
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else _tidy(str(value))
