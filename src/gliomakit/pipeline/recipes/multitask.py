"""The `multitask` recipe."""

from pathlib import Path
from typing import TYPE_CHECKING

from gliomakit.core.progress import Progress
from gliomakit.core.training import TrainOptions
from gliomakit.models.folder import Model
from gliomakit.networks.opinion import opine

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["ROLE", "opine", "score", "train"]
ROLE = "network"


def train(cohort: "DataFrame", out: Path, options: TrainOptions, progress: Progress, name: str = "multitask") -> Model:
    from gliomakit.networks.train import train

    return train(name, cohort, out, options, progress)


def score(model: Model, cohort: "DataFrame", device: str, progress: Progress) -> "DataFrame":
    from gliomakit.networks.score import score

    return score(model, cohort, device, progress)
