"""The tables in a model's `training/` folder."""

from pathlib import Path

import pandas as pd

from gliomakit.cohort.formulas import unguard

_TEXT = ("id", "site")


def read_table(path: Path) -> pd.DataFrame:
    """Undoes `cohort.write.write_table` exactly."""
    converters = dict.fromkeys(_TEXT, lambda text: unguard(text) or None)
    return pd.read_csv(path, converters=converters, keep_default_na=False, na_values=[""], float_precision="round_trip")
