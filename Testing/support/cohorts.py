"""Tables for the cohort reader's tests."""

import pandas as pd
import pytest

from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.read import read_cohort
from gliomakit.core.errors import GliomaError


def read(folder, text, **options):
    path = folder / "cohort.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_cohort(path, options=ReadOptions(**options))


def refusal(folder, text, **options):
    with pytest.raises(GliomaError) as error:
        read(folder, text, **options)
    return str(error.value)


def cells(column):
    return [None if pd.isna(value) else value for value in column]
