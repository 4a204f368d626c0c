"""The `forest` recipe."""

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
    from gliomakit.learners.forest import Forest

    return learning.train(Forest, cohort, out, options, progress)


def figures(model: Model) -> dict[str, tuple[str, str]]:
    from gliomakit.learners.tabular.figures import forest_figures

    return forest_figures(model)


def tables(model: Model) -> dict[str, list[dict[str, str]]]:
    from gliomakit.learners.tabular.tables import forest_tables

    return forest_tables(model)
