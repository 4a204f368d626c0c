"""Working through a cohort a patient at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import pandas as pd

from gliomakit.core.errors import naming
from gliomakit.core.machine import cores
from gliomakit.core.progress import Progress

Row = Mapping[str, Any]
Prepared = TypeVar("Prepared")
_MOST_THREADS = 8


def rows_of(cohort: pd.DataFrame) -> list[Row]:
    """Without their empty cells."""
    return [{str(name): value for name, value in row.items() if pd.notna(value)} for row in cohort.to_dict("records")]


def prepare_each(rows: Sequence[Row], prepare: Callable[[Row], Prepared], progress: Progress) -> Iterator[Prepared]:
    """On several threads, and in order. An error names its patient, and stops the rest."""

    def named(row: Row) -> Prepared:
        with naming(row["id"]):
            return prepare(row)

    pool = ThreadPoolExecutor(min(cores(), _MOST_THREADS))
    try:
        for done, prepared in enumerate(pool.map(named, rows), 1):
            progress(f"Preparing {len(rows)} patients", done / len(rows))
            yield prepared
    finally:
        pool.shutdown(cancel_futures=True)
