"""The `radiomics` recipe: a ridge regression."""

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
    from gliomakit.learners.radiomics import Radiomics

    return learning.train(Radiomics, cohort, out, options, progress)


def tables(model: Model) -> dict[str, list[dict[str, str]]]:
    from gliomakit.learners.tabular.tables import radiomics_tables

    return radiomics_tables(model)
