"""Omics tables. They can hold a billion values, so pandas parses them in blocks, and only in the columns wanted.

A table is UTF-8 text with tabs, commas or semicolons, plain or gzipped, or the first sheet of an XLSX file.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import median_high
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from gliomakit.cohort.cells import csv_rows, text_blocks
from gliomakit.cohort.numbers import readings, shown_marks
from gliomakit.cohort.spellings import words
from gliomakit.core.errors import GliomaError
from gliomakit.core.machine import cores

MISSING = ("", "NA", "N/A", "NaN", "nan", "NULL", "null", "None", "#N/A", "n/a", "na", "-", ".", "[Not Available]")
_HEAD = 60
_MOST_THREADS = 3
# Characters read at a time: for a look at the headings, and for parsing.
_GLANCE, _BLOCK = 50_000, 16_000_000

Line = tuple[int, str]


def lines(path: Path) -> Iterator[Line]:
    """Numbered lines of a text, gzip or XLSX file, without empty lines and comments."""
    return chain.from_iterable(_batches(path, _GLANCE))


def split(line: str, delimiter: str) -> list[str]:
    return next(csv_rows(line, delimiter), (0, [""]))[1]


def _batches(path: Path, size: int) -> Iterator[list[Line]]:
    if path.is_dir():
        raise GliomaError("This is a folder, where a file is needed.")
    first = 1
    # Published MAFs hold stray bytes in annotations that are never read.
    for text in [_sheet(path)] if path.suffix.lower() == ".xlsx" else text_blocks(path, size, errors="replace"):
        numbered = list(enumerate(text.removesuffix("\n").split("\n"), first))
        yield [
            (number, line) for number, line in numbered if line.lstrip(' \t,;"') and not line.startswith(("#", '"#'))
        ]
        first += len(numbered)


def _sheet(path: Path) -> str:
    try:
        rows = pd.read_excel(path, header=None, dtype=object, keep_default_na=False, engine="openpyxl").to_numpy()
    except BadZipFile as error:
        raise GliomaError(f"The file is damaged or cut off ({error}).") from None
    return "\n".join("\t".join(" ".join(str(cell).split()) for cell in row) for row in rows)


@dataclass(frozen=True)
class Table:
    """`head` is the first rows under the headings. The rows start after line `start`."""

    path: Path
    headings: list[str]
    head: list[list[str]]
    delimiter: str
    decimal: str
    start: int

    def find(self, pattern: str) -> int | None:
        """The first column whose heading, in lower-case words, fits. Each | in `pattern` begins a second choice."""
        said = [words(heading) for heading in self.headings]
        return next(
            (at for form in pattern.split("|") for at, text in enumerate(said) if re.fullmatch(form, text)), None
        )

    def require(self, pattern: str, name: str) -> int:
        if (found := self.find(pattern)) is None:
            shown = ", ".join(repr(heading[:30]) for heading in self.headings[:8])
            raise GliomaError(f"There is no column {name}. The headings begin: {shown}.")
        return found

    def read(self, texts: Sequence[int], numbers: Sequence[int] = ()) -> pd.DataFrame:
        """The columns at these places, under their places."""
        return pd.concat(self.blocks(texts, numbers), ignore_index=True)

    def blocks(self, texts: Sequence[int], numbers: Sequence[int], kind: str = "float64") -> Iterator[pd.DataFrame]:
        """pandas parses without the GIL, so the next block is made ready meanwhile."""
        waiting: deque[Future[pd.DataFrame]] = deque()
        with ThreadPoolExecutor(threads := min(cores(), _MOST_THREADS)) as pool:
            for block in self._rows(max([*texts, *numbers]) + 1):
                waiting.append(pool.submit(self._parse, block, texts, numbers, kind))
                if len(waiting) > threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    def _rows(self, needed: int) -> Iterator[list[Line]]:
        """The lines under the headings, each with as many cells. Files that were joined repeat their headings."""
        header = next(line for number, line in lines(self.path) if number == self.start) if self.start else ""
        start, delimiter, marks = self.start, self.delimiter, len(self.headings) - 1
        for batch in _batches(self.path, _BLOCK):
            block = [row for row in batch if row[0] > start and row[1] != header]
            for at, (number, line) in enumerate(block):
                if line.count(delimiter) != marks or ('"' in line and line.count('"') % 2):
                    block[at] = number, self._squared(number, line, needed)
            yield block

    def _squared(self, number: int, line: str, needed: int) -> str:
        cells, width = split(line, self.delimiter), len(self.headings)
        if len(cells) < needed or any(cells[width:]):
            raise GliomaError(f"Line {number} has {len(cells)} cells under {width} headings. Is the file cut off?")
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter, lineterminator="").writerow((cells + [""] * width)[:width])
        return text.getvalue()

    def _parse(self, block: list[Line], texts: Sequence[int], numbers: Sequence[int], kind: str) -> pd.DataFrame:
        kinds = dict.fromkeys(texts, np.dtype(object)) | dict.fromkeys(numbers, np.dtype(kind))
        if not block:
            return pd.DataFrame(columns=list(kinds)).astype(kinds)
        try:
            frame = pd.read_csv(
                io.BytesIO("\n".join([line for _, line in block]).encode()),
                sep=self.delimiter,
                decimal=self.decimal,
                header=None,
                usecols=list(kinds),
                dtype=kinds,
                na_values=dict.fromkeys(numbers, MISSING),
                keep_default_na=False,
                skipinitialspace=True,
            )
        except ValueError as error:
            raise GliomaError(self._fault(block, numbers) or f"The table cannot be read ({error}).") from None
        if any(np.isinf(frame[place].to_numpy()).any() for place in numbers):
            raise GliomaError("The table holds infinite values. Was a logarithm taken of zero?")
        for place in texts:
            frame[place] = frame[place].str.strip()
        return frame

    def _fault(self, block: list[Line], numbers: Sequence[int]) -> str | None:
        plain = re.compile(rf"[-+]?(\d+[{self.decimal}]?\d*|[{self.decimal}]\d+)([eE][-+]?\d+)?", re.ASCII)
        for number, line in block:
            cells = split(line, self.delimiter)
            for place in numbers:
                if (cell := "".join(cells[place : place + 1])) not in MISSING and not plain.fullmatch(cell):
                    return f"Line {number}, column {self.headings[place]!r}: {cell[:40]!r} is not a plain number."
        return None


def open_table(path: Path, headings: Sequence[str] = ()) -> Table:
    """Find a table's headings below any title. Where the first row holds values, the file is given `headings`."""
    first = list(islice(lines(path), _HEAD))
    if not first:
        raise GliomaError("The file is empty.")
    delimiter = next((mark for mark in "\t;," if median_high(mark in line for _, line in first)), None)
    if delimiter is None:
        raise GliomaError("This is not a table: its cells are not separated by tabs, commas or semicolons.")
    rows = [split(line, delimiter) for _, line in first]
    if len(rows[0]) == len(headings) and (readings(rows[0][-1]) or rows[0][-1] in MISSING):
        return Table(path, list(headings), rows, delimiter, ".", 0)
    filled = [sum(map(bool, row)) for row in rows]
    at = next((at for at, count in enumerate(filled) if count >= max(2, max(filled) - 1)), 0)
    found, head = rows[at], rows[at + 1 :]
    # R leaves out the heading of its row names.
    if head and all(len(row) == len(found) + 1 for row in head) and any(row[-1] for row in head):
        found = ["", *found]
    # Firehose has a second row of headings, which names the measure.
    if head and head[0][0] in ("gene_id", "Composite Element REF") and len(set(head[0][1:])) == 1:
        at, head = at + 1, head[1:]
    return Table(path, found, head, delimiter, _decimal(head, delimiter), first[at][0])


def _decimal(head: list[list[str]], delimiter: str) -> str:
    cells = [cell for row in head for cell in row[1:][-20:]]
    if shown := shown_marks(cells):
        return "," if shown == {","} else "."
    for cell in cells:
        if len(set(readings(cell).values())) > 1 and ("," in cell or delimiter == ";"):
            raise GliomaError(
                f"{cell!r} could hold a decimal mark or grouped thousands. Save numbers without grouping."
            )
    return "."
