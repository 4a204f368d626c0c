"""A report's tables as CSV, and the names of its files."""

import re
from collections.abc import Iterable

from gliomakit.evaluation.wording import NONE, Section, Table

_NUMBER = r"[-+]?\d[\d.]*%?"
_WITH_INTERVAL = re.compile(rf"({_NUMBER})(?:, P (?:= |(?=<))(<? ?[\d.]+))?(?:\s\(({_NUMBER}) to ({_NUMBER})\))?")
_LONGEST_STEM = 70


def file_stem(title: str, taken: Iterable[str] = ()) -> str:
    """A name that any file system takes, and that is not among those `taken`.

    >>> file_stem("1p/19q: Calls", ["1p_19q_calls"])
    '1p_19q_calls_2'
    """
    stem = "_".join(re.findall(r"[a-z\d]+", title.lower()))[:_LONGEST_STEM] or "table"
    names, taken = [stem], set(taken)
    while names[-1] in taken:
        names.append(f"{stem}_{len(names) + 1}")
    return names[-1]


def csv_tables(sections: Iterable[Section]) -> dict[str, list[list[str]]]:
    """The rows of every table, the headings first, by the stem of its file."""
    found: dict[str, list[list[str]]] = {}
    for section in sections:
        for table in (table for table in section.tables if table.rows):
            found[file_stem(f"{section.stem or section.title} {table.stem or table.title}", found)] = csv_rows(table)
    return found


def csv_rows(table: Table) -> list[list[str]]:
    """A value, the ends of its interval and its P each get a column, so that a spreadsheet reads them as numbers.

    >>> csv_rows(Table([{"": "IDH", "AUC": "0.91 (0.85 to 0.96)"}]))
    [['Name', 'AUC', 'AUC low', 'AUC high'], ['IDH', '0.91', '0.85', '0.96']]
    """
    columns = []
    for heading, cells in zip(table.headings, zip(*table.cells, strict=True), strict=True):
        texts = ["" if cell == NONE else " ".join(cell.split()) for cell in cells]
        matches = [_WITH_INTERVAL.fullmatch(text) for text in texts]
        if not all(match or not text for match, text in zip(matches, texts, strict=True)):
            columns.append([heading or "Name", *texts])
            continue
        for group, ending in ((1, ""), (3, " low"), (4, " high"), (2, " P")):
            parts = [(match[group] or "").replace(" ", "") if match else "" for match in matches]
            if any(parts):
                columns.append([(heading or "Name") + ending, *parts])
    return [list(row) for row in zip(*columns, strict=True)]
