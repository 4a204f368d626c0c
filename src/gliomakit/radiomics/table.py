"""A row of features as CSV."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

from gliomakit.cohort.formulas import guard
from gliomakit.core.files import write_text


def write_row(patient: str, values: Mapping[str, float | None], path: Path) -> None:
    """A heading line and one row, with `id` first. Numbers keep every digit, and None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows([["id", *map(guard, values)], [guard(patient), *values.values()]])
    write_text(path, text.getvalue())
