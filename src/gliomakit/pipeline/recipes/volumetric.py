"""The `volumetric` recipe."""

from pathlib import Path
from typing import TYPE_CHECKING

from gliomakit.core.progress import Progress
from gliomakit.core.training import TrainOptions
from gliomakit.models.folder import Model

if TYPE_CHECKING:
    from pandas import DataFrame

ROLE = "volumetric"


def train(cohort: "DataFrame", out: Path, options: TrainOptions, progress: Progress) -> Model:
    from gliomakit.learners.volumetric.train import train

    return train(cohort, out, options, progress)


def score(model: Model, cohort: "DataFrame", device: str, progress: Progress) -> "DataFrame":
    from gliomakit.learners.volumetric.score import score

    return score(model, cohort, device, progress)
