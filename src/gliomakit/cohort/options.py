"""What a user can state about a table where the table itself is ambiguous."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    """Keys are our column names. Each field is the command-line option of the same name."""

    # The table's heading for a column, or "" to leave that column unread.
    columns: Mapping[str, str] = field(default_factory=dict)
    # days, weeks, months or years.
    units: Mapping[str, str] = field(default_factory=dict)
    # What 1 (or yes) means in a two-valued column: {"os_event": "alive"}.
    directions: Mapping[str, str] = field(default_factory=dict)
    # What a cell's text stands for: {"idh": {"M": "mutant"}}.
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Which of the rows that share an id to keep: first or last.
    duplicates: str | None = None
    # The decimal mark: point or comma.
    decimal: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
