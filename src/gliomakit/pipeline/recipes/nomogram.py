"""The `nomogram` recipe."""

from pathlib import Path
from typing import TYPE_CHECKING

from gliomakit.core.progress import Progress, silent
from gliomakit.core.training import TrainOptions
from gliomakit.learners.nomogram.chart import read
from gliomakit.learners.nomogram.model import unpack
from gliomakit.models.folder import Model

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["ROLE", "figures", "read", "score", "tables", "train"]

ROLE = "nomogram"


def train(cohort: "DataFrame", out: Path, options: TrainOptions, progress: Progress) -> Model:
    from gliomakit.learners.nomogram.train import train

    return train(cohort, out, options, progress)


def score(model: Model, cohort: "DataFrame", device: str = "auto", progress: Progress = silent) -> "DataFrame":
    from gliomakit.learners.nomogram.score import score_with

    return score_with(unpack(model), cohort)


def tables(model: Model) -> dict[str, list[dict[str, str]]]:
    from gliomakit.learners.nomogram.exhibits import tables

    return tables(model)


def figures(model: Model) -> dict[str, tuple[str, str]]:
    from gliomakit.learners.nomogram.exhibits import figures

    return figures(model)
