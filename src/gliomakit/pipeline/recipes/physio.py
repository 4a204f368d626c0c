"""The `physio` recipe."""

from pathlib import Path
from typing import TYPE_CHECKING

from gliomakit.core.progress import Progress
from gliomakit.core.training import TrainOptions
from gliomakit.models.folder import Model
from gliomakit.pipeline import learning

if TYPE_CHECKING:
    from pandas import DataFrame

ROLE = "learner"
score, opine = learning.score, learning.opine


def train(cohort: "DataFrame", out: Path, options: TrainOptions, progress: Progress) -> Model:
    from gliomakit.learners.physio import Physio

    return learning.train(Physio, cohort, out, options, progress)


def figures(model: Model) -> dict[str, tuple[str, str]]:
    from gliomakit.learners.tabular.figures import physio_figures

    return physio_figures(model)


def tables(model: Model) -> dict[str, list[dict[str, str]]]:
    from gliomakit.learners.tabular.tables import physio_tables

    return physio_tables(model)
