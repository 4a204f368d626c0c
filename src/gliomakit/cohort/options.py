"""What a user can state about a table where the table itself is ambiguous."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    """How to read an ambiguous table, as the options of `glioma cohort` say it. The keys are GliomaKit's columns.

    Args:
        columns: The table's heading for a column, or "" to leave that column unread.
        units: The unit of a time or an age: days, weeks, months or years.
        directions: What 1 or yes means in a two-valued column.
        values: What a cell's text stands for.
        duplicates: Which of the rows that share an id to keep: first or last.
        decimal: The decimal mark: point or comma.
        sheet: The name of a workbook's sheet.
        encoding: The encoding of a text file.

    >>> options = ReadOptions(units={"os_days": "months"}, values={"idh": {"M": "mutant"}})
    >>> options.units["os_days"], options.encoding
    ('months', 'utf-8')
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    directions: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    duplicates: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
