"""Any model's predictions for the patients of a table."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gliomakit.cohort.options import ReadOptions
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS
from gliomakit.core.progress import Progress, silent
from gliomakit.core.targets import OWN_TARGET
from gliomakit.models.folder import Model
from gliomakit.pipeline.recipes import NOMOGRAM, is_segmenter, require_features_taken, score

_FURTHER = ("dps", r"deep_\d+", "dps_group", "pfs_risk", "type_[A-E]")


def predict_table(
    model: Model,
    cohort: pd.DataFrame,
    progress: Progress = silent,
    *,
    device: str = "auto",
    features: Sequence[Path] = (),
    reading: ReadOptions | None = None,
) -> pd.DataFrame:
    """`id`, a probability for each marker, `risk` and `note`; then a network's DPS, features and types.

    The probability of a researcher's own binary target is the column `target`.

    Args:
        model: Any but a segmenter.
        cohort: A table with what the model reads. Every row gets a row.
        progress: Called with a message and the share of the work that is done.
        device: For a network.
        features: A learner's feature tables, joined to the cohort by id.
        reading: How those tables are read.

    Example:
        >>> from gliomakit.models.folder import load_model
        >>> cohort = pd.DataFrame({"id": ["a"], "age": [65], "whole_ml": [90], "enhancing_ml": [25]})
        >>> bool(predict_table(load_model("volumetric"), cohort)["idh"][0] < 0.05)
        True
    """
    if is_segmenter(model):
        raise GliomaError(f"{model.card.name} is a {model.card.recipe} model, which segments. Use `glioma batch`.")
    if features:
        require_features_taken([model])
    scores = score(model, cohort, device, progress, features, reading)
    columns = ["id", *(f"pred_{marker}" for marker in MARKERS), "risk", "note"]
    own = {f"pred_{OWN_TARGET}": "target"} if OWN_TARGET in model.card.outputs else {}
    columns += list(own)
    columns += [name for pattern in _FURTHER for name in scores.filter(regex=f"^({pattern})$")]
    if model.card.recipe in (NOMOGRAM, "cox"):
        columns += list(scores.filter(regex=r"^(pfs_)?alive_\d+$"))
    return scores.reindex(columns=columns).rename(columns=lambda column: own.get(column, column.removeprefix("pred_")))
