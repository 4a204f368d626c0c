"""Printing. Users' text is never read as markup."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars
from rich.table import Table

from gliomakit.core.progress import Progress

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_table(rows: Iterable[Sequence[str]], headings: Sequence[str] = ()) -> None:
    table = Table(*headings, show_header=bool(headings), box=None)
    for row in rows:
        table.add_row(*row)
    for column in table.columns:
        # A long word or id is wrapped, and never cut short.
        column.overflow = "fold"
    out.print(table, soft_wrap=False)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar with the time left on a terminal; elsewhere, such as in a log, a line for each new message."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn())
    with Bars(*columns, console=err, transient=True, disable=not err.is_terminal) as bars:
        task = bars.add_task("", total=1)

        def progress(message: str, done: float) -> None:
            if not err.is_terminal and message != bars.tasks[0].description:
                err.print(message)
            bars.update(task, description=message, completed=done)

        yield progress
