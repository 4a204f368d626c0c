"""The `volumetric` model as a teacher, fitted anew on each fold's training patients, with or without images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.evaluation.figures import column, sites
from gliomakit.learners.columns import Columns, select
from gliomakit.learners.doubts import INPUTS
from gliomakit.learners.volumetric.features import VARIANTS, assign_variants, has_inputs
from gliomakit.learners.volumetric.fitting import fit
from gliomakit.learners.volumetric.predictor import Predictor

# Those that the bundled `volumetric` predicts. The rest borrow from IDH.
_TAUGHT = ("grade4", "idh", SURVIVAL)


@dataclass(frozen=True)
class Teacher:
    """The richest variant first."""

    variants: Sequence[Predictor]

    @classmethod
    def fit(cls, table: pd.DataFrame) -> Self:
        columns = {name: column(table, name) for name in (*INPUTS, *MARKERS, "os_days", "os_event")}
        columns["site"] = sites(table)
        usable = {inputs: has_inputs(columns, inputs) for inputs in VARIANTS.values()}
        return cls([fit(select(columns, rows), inputs, _TAUGHT)[0] for inputs, rows in usable.items() if rows.any()])

    def score(self, columns: Columns) -> dict[str, np.ndarray]:
        """Each marker's probability and `risk`, NaN where there is none."""
        scores = {name: np.full(len(columns["age"]), np.nan) for name in (*MARKERS, "risk")}
        assigned = assign_variants(columns, (predictor.inputs for predictor in self.variants))
        for predictor, rows in zip(self.variants, assigned, strict=True):
            for name, values in predictor.score(select(columns, rows)).items() if len(rows) else ():
                if name == "risk" or name.startswith("pred_"):
                    scores[name.removeprefix("pred_")][rows] = values
        return scores
