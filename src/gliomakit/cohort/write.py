"""Tables as CSV in which text cannot become a formula."""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gliomakit.cohort.formulas import guard
from gliomakit.core.files import write_text
from gliomakit.core.names import MARKERS


def table_text(frame: pd.DataFrame) -> str:
    """Unknown values are empty cells, and numbers keep every digit."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, frame.columns))
    writer.writerows(map(_cell, row) for row in frame.itertuples(index=False, name=None))
    return text.getvalue()


def in_words(cohort: pd.DataFrame) -> pd.DataFrame:
    """A cohort whose markers say mutant or wildtype, for a person to check."""
    named = [name for name in MARKERS if name in cohort and name != "grade4"]
    return cohort.assign(**{n: cohort[n].map({1: MARKERS[n].altered, 0: MARKERS[n].unaltered}) for n in named})


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    write_text(Path(path), table_text(frame))


def _cell(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    # The csv module would leave a lone carriage return unquoted, which ends the row.
    return guard(str(value).replace("\r\n", "\n").replace("\r", "\n"))
