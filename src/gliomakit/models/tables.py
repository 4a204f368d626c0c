"""The tables in a model's `training/` folder."""

from pathlib import Path

import pandas as pd

from gliomakit.cohort.formulas import unguard

_TEXT = ("id", "site")
# From 3.1 on, pandas reads every digit unasked, and warns of this option.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


def read_table(path: Path) -> pd.DataFrame:
    """Undoes `cohort.write.write_table` exactly."""
    converters = dict.fromkeys(_TEXT, lambda text: unguard(text) or None)
    return pd.read_csv(path, converters=converters, keep_default_na=False, na_values=[""], **_EXACT)
