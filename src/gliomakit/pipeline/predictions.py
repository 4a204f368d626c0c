"""Any model's predictions for the patients of a table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.cohort.options import ReadOptions
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS
from gliomakit.core.progress import Progress, silent
from gliomakit.learners.doubts import CHILD
from gliomakit.models.folder import Model
from gliomakit.pipeline.recipes import recipe_named, require_features_taken

_FURTHER = r"^(dps|dps_group|deep_\d+|pfs_risk|type_[A-E])$"


def predict_table(
    model: Model,
    cohort: pd.DataFrame,
    progress: Progress = silent,
    *,
    device: str = "auto",
    features: Sequence[Path] = (),
    reading: ReadOptions | None = None,
) -> pd.DataFrame:
    """`id`, a probability for each marker, `risk` and `note`; then a network's DPS, features and types."""
    recipe = recipe_named(model.card.recipe)
    if recipe.ROLE == "segmenter":
        raise GliomaError(f"{model.card.name} is a {model.card.recipe} model, which segments. Use `glioma batch`.")
    if features:
        require_features_taken([model])
    tables = {"features": tuple(features), "reading": reading} if features else {}
    scores = recipe.score(model, cohort, device, progress, **tables)
    columns = ["id", *(f"pred_{marker}" for marker in MARKERS), "risk", "note", *scores.filter(regex=_FURTHER)]
    columns += [*scores.filter(regex=r"alive_\d+$")] if recipe.ROLE == "nomogram" else []
    table = scores.reindex(columns=columns).rename(columns=lambda column: column.removeprefix("pred_"))
    table["note"] = table["note"].fillna("").astype(str)
    table.loc[table["note"].str.contains(CHILD, regex=False), table.columns.drop(["id", "note"])] = np.nan
    return table
