"""One column of text as values."""

import math
import os
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from gliomakit.cohort import headings, spellings
from gliomakit.cohort.cells import Cells
from gliomakit.cohort.numbers import MARKS, readings, shown_marks
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.spellings import STATES, is_missing, is_unknown, parse_flag, parse_state
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.names import LABEL_CONVENTIONS, MARKERS

# The largest believable value of each numeric column, in its own unit. None is below zero.
MAXIMA = {"age": 120, "kps": 100, "fold": 1000, "os_days": 36_525, "pfs_days": 36_525} | dict.fromkeys(
    headings.VOLUMES, 2000
)
OWN_UNITS = {"age": "years", "os_days": "days", "pfs_days": "days"}
# The pandas type of each column that is not text.
TYPES = dict.fromkeys([*MAXIMA, *STATES, "grade"], "float64") | {"treated": "boolean", "trusted": "boolean"}
_SUFFIXES = {"kps": "%"} | dict.fromkeys(headings.VOLUMES, "m[lL]|cc|cm[3³]")
_PLAIN = re.compile(r"|-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_SHOWN_PROBLEMS = 5
_TWO_WAYS = "can be read in two ways. Give --decimal point or --decimal comma."

Parser = Callable[[str], Any]


class ColumnError(GliomaError):
    """An ambiguity of a whole column, whose message already names the option that settles it."""


class FieldReader:
    def __init__(self, cells: Cells, options: ReadOptions, folder: Path) -> None:
        self.cells, self.options, self.folder = cells, options, folder

    def read(self, name: str, heading: str) -> list[Any]:
        """The values of our column `name`, with None for unknown."""
        column = self.cells.columns[heading]
        stated = {text.strip().casefold(): value for text, value in self.options.values.get(name, {}).items()}
        parse = self._parser(name, heading)
        stained = name in MARKERS and headings.is_stain(heading)
        # By type too, because a workbook's number and the same digits as text may be read differently.
        values: dict[tuple[type, str], Any] = {}
        problems = []
        for row, cell in zip(self.cells.rows, column, strict=True):
            if (type(cell), cell) in values:
                continue
            values[type(cell), cell] = None
            try:
                value = values[type(cell), cell] = parse(stated.get(cell.casefold(), cell))
                if stained and value is not None and cell.casefold() not in stated:
                    self._check_stain(name, heading, cell, value)
            except ColumnError as error:
                raise GliomaError(f"Column {heading!r}, row {row}: {error}") from None
            except GliomaError as error:
                problems.append(f'Column {heading!r}, row {row}: {error} Say which with --value "{name}:{cell}=VALUE".')
                if len(problems) == _SHOWN_PROBLEMS:
                    break
        if problems:
            raise GliomaError("\n".join([*problems, f"To leave this column unread, give --column {name}=."]))
        return [values[type(cell), cell] for cell in column]

    def covariate(self, heading: str) -> list[float] | list[str | None]:
        """Numbers where every known cell is one, and otherwise text. Codes such as 007 are text."""
        column = self.cells.columns[heading]
        if self.cells.delimiter == "," and self.options.decimal != "comma" and all(map(_PLAIN.fullmatch, column)):
            return [float(cell or "nan") for cell in column]  # Nearly all of a feature table.
        found = []
        for cell in column:
            found.append(values := readings(cell))
            is_code = values and re.match(r"0\d|\d{16,}$", cell)
            is_word = not (values or is_unknown(cell) or cell.lower() in ("inf", "-inf"))
            if is_code or is_word:
                missing = set(filter(is_missing, set(column)))
                # An accent can be stored in two ways, which must not make two categories.
                return [None if cell in missing else unicodedata.normalize("NFC", cell) for cell in column]
        mark, numbers = self._mark(column), []
        for row, cell, values in zip(self.cells.rows, column, found, strict=True):
            if mark not in values and len(set(values.values())) > 1:
                raise GliomaError(f"Column {heading!r}, row {row}: {cell!r} {_TWO_WAYS}")
            numbers.append(values[mark] if mark in values else next(iter(values.values()), math.nan))
        return numbers

    def _parser(self, name: str, heading: str) -> Parser:
        if name in STATES:
            return self._state(name, heading)
        if name in MAXIMA:
            return self._number(name, heading)
        if name in headings.PATHS:
            return self._path
        codes = headings.legend(heading)
        parsers: dict[str, Parser] = {
            "id": lambda text: unicodedata.normalize("NFC", str(text)),
            "scan_date": lambda text: None if is_unknown(text) else str(text),
            "grade": spellings.parse_grade,
            "sex": lambda text: spellings.parse_sex(codes.get(text, text)),
            "resection": lambda text: spellings.parse_resection(codes.get(text, str(text))),
            "labels": lambda text: (
                None
                if is_unknown(text)
                else require_choice("labels", spellings.words(text).replace(" ", ""), LABEL_CONVENTIONS)
            ),
        }
        return parsers.get(name, lambda text: None if is_missing(text) else str(text))

    def _state(self, name: str, heading: str) -> Parser:
        codes = headings.legend(heading)
        column = set(self.cells.columns[heading])
        if "+" in column:  # Without a plus beside it, a dash is an empty cell.
            codes |= {"+": "positive", "-": "negative"}
        one = self._meaning_of_one(name, heading, codes)

        def parse(text: str) -> bool | None:
            flag = parse_flag(text)
            if flag is None:
                return parse_state(name, codes.get(text, text))
            if name not in self.options.directions:
                if (code := str(int(flag))) in codes:
                    return parse_state(name, codes[code])
                coded_one_and_two = flag and "2" in column and name != "grade4"
                if one is None or coded_one_and_two:
                    raise ColumnError(
                        f"it is unclear what {text!r} means here. Say what 1 or yes stands for, with "
                        + " or ".join(f'--direction "{name}={state}"' for state in STATES[name])
                        + "."
                    )
            return flag == one

        return parse

    def _check_stain(self, name: str, heading: str, cell: str, altered: bool) -> None:
        """Refuse a staining result that does not settle the gene's state."""
        if name == "idh":
            if not altered:
                raise GliomaError(f"{cell!r} rules out only R132H, and one IDH mutation in ten is another.")
            return
        meaning = headings.legend(heading).get(cell, cell)
        says_only_whether_it_stained = parse_flag(meaning) is not None or re.search(
            r"pos|neg|present|absent|detected|^[-+]$", meaning, re.IGNORECASE
        )
        if says_only_whether_it_stained and name not in self.options.directions:
            raise GliomaError(f"a stain's {cell!r} could mean {' or '.join(STATES[name])}.")

    def _meaning_of_one(self, name: str, heading: str, codes: dict[str, str]) -> bool | None:
        if stated := self.options.directions.get(name):
            if (one := parse_state(name, stated)) is None:
                raise GliomaError(f"--direction {name} takes {' or '.join(STATES[name])}, not {stated!r}.")
            return one
        for code in sorted(codes.keys() & {"0", "1"}):
            try:
                meaning = parse_state(name, codes[code])
            except GliomaError:
                return None
            # "1 = yes" leaves a heading such as Censored as unclear as it was.
            if parse_flag(codes[code]) is None:
                return None if meaning is None else meaning == (code == "1")
            del codes[code]
        # A key beside the table may be meant for another column, so it can only lead to a question.
        for code, word in self._key:
            with suppress(GliomaError):
                if parse_flag(word) is None and parse_state(name, word) == (code == "0"):
                    return None
        if name == "os_event" and spellings.words(heading) == "alive":
            return False
        return headings.direction_is_clear(name, heading, stated=name in self.options.columns) or None

    @cached_property
    def _key(self) -> set[tuple[str, str]]:
        return {pair for remark in self.cells.remarks for pair in headings.codes_in(remark) if pair[0] in "01"}

    def _number(self, name: str, heading: str) -> Parser:
        mark = self._mark(self.cells.columns[heading])
        own = OWN_UNITS.get(name)
        column_unit = self.options.units.get(name) or headings.unit_named(heading) or (own if name == "age" else None)

        def parse(text: str) -> float | None:
            if is_unknown(text):
                return None
            number, scale = text, 1.0
            if own:
                unit = column_unit
                if (match := re.fullmatch(r"(.*\d)\s?([a-zA-Z]+)", text)) and (named := headings.unit_named(match[2])):
                    number, unit = match[1], named
                if unit is None:
                    raise ColumnError(f"{text!r} has no unit. Give --unit {name}=days, weeks, months or years.")
                scale = headings.DAYS[unit] / headings.DAYS[own]
            if name == "age" and re.fullmatch(r"[>≥]=? ?(89|90)|(89|90)\+", text):
                return 90.0  # How de-identified tables write any age over 89.
            if name in _SUFFIXES and (match := re.fullmatch(rf"(.*\d)\s?({_SUFFIXES[name]})", text)):
                number = match[1]
            found = readings(number)
            if not found:
                raise GliomaError(f"{text!r} is not a number.")
            values = {found[mark] * scale} if mark in found else {value * scale for value in found.values()}
            values = {value for value in values if 0 <= value <= MAXIMA[name]}
            if len(values) > 1:
                raise ColumnError(f"{text!r} {_TWO_WAYS}")
            if not values:
                raise GliomaError(f"{text!r} is outside the range of {name}, 0 to {MAXIMA[name]:,}.")
            return values.pop()

        return parse

    def _mark(self, column: list[str]) -> str | None:
        """The decimal mark for cells such as 1,234: as stated, as the column shows it, or as the table does."""
        if self.options.decimal:
            return MARKS[self.options.decimal]
        marks = shown_marks(column)
        if not marks and self.cells.delimiter != ";" and not any("," in cell for cell in column):
            return "," if self.cells.delimiter != "," and self._table_marks == {","} else "."
        marks = marks or self._table_marks
        return next(iter(marks)) if len(marks) == 1 else None

    @cached_property
    def _table_marks(self) -> set[str]:
        return shown_marks(cell for column in self.cells.columns.values() for cell in column[:200])

    def _path(self, text: str) -> str | None:
        if is_unknown(text):
            return None
        if re.search(r"[\x00-\x1f\ufeff]", text):
            raise GliomaError(f"{text!r} is not a path.")
        # A table made on Windows is also read on a cluster.
        path = text.strip('"').replace("\\", "/")
        return os.path.normpath(self.folder / (Path.home() / path[2:] if path.startswith("~/") else path))
