"""`train`, `predict` and `evaluate` for scripts and notebooks. Each takes what its command takes, or DataFrames."""

import io
import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias, cast

import pandas as pd

from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.read import CohortSource, understand
from gliomakit.cohort.write import rows_text, write_table
from gliomakit.core.errors import require_choice
from gliomakit.core.progress import Progress, silent
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation.files import csv_rows
from gliomakit.evaluation.records import Metrics
from gliomakit.evaluation.tables import overview
from gliomakit.models.folder import Model, load_model
from gliomakit.pipeline import evaluate as evaluation
from gliomakit.pipeline import recipes
from gliomakit.pipeline.predictions import predict_table
from gliomakit.report.page import render

ModelSource = str | Path | Model
FeatureTables: TypeAlias = CohortSource | Sequence[CohortSource]

_log = logging.getLogger("gliomakit")


class Evaluation(dict[str, Any]):
    """The content of `metrics.json`. A notebook shows its warnings and headline metrics, and not its long curves."""

    def to_frame(self) -> pd.DataFrame:
        """The headline metrics with their intervals and verdicts, as in the report's `tables/overview.csv`."""
        return pd.read_csv(io.StringIO(rows_text(csv_rows(overview(cast(Metrics, self))))))

    def _repr_html_(self) -> str:
        return render("evaluation_summary.html", metrics=self, table=overview(cast(Metrics, self)))


def train(
    recipe: str,
    cohort: CohortSource,
    out: str | Path,
    *,
    features: FeatureTables = (),
    covariates: str | Sequence[str] = (),
    reading: ReadOptions | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Model:
    """Fit a recipe to a cohort, validate it, and write a model folder, as `glioma train` does.

    Args:
        recipe: Such as `fusion`, `cox` or `segmenter`.
        cohort: A batch, a table, a folder of studies or a DataFrame.
        out: The model folder.
        features: For a learner, tables of features with an id, as files or DataFrames.
        covariates: The columns of the clinical baseline that the model is judged against.
        reading: Units, codes and whatever else the cohort's table leaves ambiguous.
        progress: Called with a message and the share of the work that is done.
        **options: The command's other options, such as `seed=1`, `target="Seizures"` or `settings={"folds": 10}`.
    """
    require_choice("recipe", recipe, recipes.RECIPES)
    for name in options:
        require_choice("option", name, [option.name for option in fields(TrainOptions)])
    table = _read(cohort, reading)
    with _as_files(features) as files:
        chosen = TrainOptions(features=files, covariates=_names(covariates), reading=reading, **options)
        return recipes.train(recipe, table, out, chosen, progress)


def predict(
    model: ModelSource,
    cohort: CohortSource,
    *,
    features: FeatureTables = (),
    device: str = "auto",
    reading: ReadOptions | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Give a DataFrame of each patient's marker probabilities and risk, as `glioma predict` writes them.

    Args:
        model: A bundled model's name, such as `default`, a model folder, or what `train` returned.
        cohort: A batch, a table, a folder of studies or a DataFrame.
        features: For a learner, tables of features with an id, as files or DataFrames.
        device: For a network: `auto`, `cpu`, `cuda` or `cuda:N`.
        reading: Units, codes and whatever else the cohort's table leaves ambiguous.
        progress: Called with a message and the share of the work that is done.

    >>> patients = pd.DataFrame({"id": ["a", "b"], "age": [65, None], "whole_ml": 90, "enhancing_ml": 25})
    >>> bool(predict("volumetric", patients)["idh"].max() < 0.5)
    True
    """
    loaded, table = _model(model), _read(cohort, reading)
    with _as_files(features) as files:
        return predict_table(loaded, table, progress, device=device, features=files, reading=reading)


def evaluate(
    model: ModelSource,
    cohort: CohortSource | None = None,
    out: str | Path | None = None,
    *,
    against: ModelSource | None = None,
    include_training: bool = False,
    covariates: str | Sequence[str] = (),
    features: FeatureTables = (),
    device: str = "auto",
    reading: ReadOptions | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Give a model's metrics as a dictionary, as `glioma evaluate` writes them to `metrics.json`.

    Its method `to_frame` gives the headline metrics as a DataFrame.

    Args:
        model: A bundled model's name, such as `default`, a model folder, or what `train` returned.
        cohort: A batch, a table, a folder of studies or a DataFrame. Without one, the model's own validation is given.
        out: The folder for the report, the tables and the plots. Without it, nothing is written.
        against: A second model, to compare on the same patients.
        include_training: Keep the patients that the model was trained on. Their metrics are no validation.
        covariates: The columns of the clinical baseline.
        features: For a learner, tables of features with an id, as files or DataFrames.
        device: For a network: `auto`, `cpu`, `cuda` or `cuda:N`.
        reading: Units, codes and whatever else the cohort's table leaves ambiguous.
        progress: Called with a message and the share of the work that is done.
    """
    loaded, comparator = _model(model), None if against is None else _model(against)
    table = None if cohort is None else _read(cohort, reading)
    with _as_files(features) as files:
        options: dict[str, Any] = {"features": files, "against": comparator, "covariates": _names(covariates)}
        options |= {"include_training": include_training, "reading": reading}
        if out is None:
            return Evaluation(evaluation.metrics_of(loaded, table, device, progress, **options))
        return Evaluation(evaluation.evaluate(loaded, table, Path(out), device, progress, **options))


def _model(source: ModelSource) -> Model:
    return source if isinstance(source, Model) else load_model(source)


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _read(cohort: CohortSource, reading: ReadOptions | None) -> pd.DataFrame:
    """What was renamed, assumed or left out is logged, as the commands print it."""
    understood = understand(cohort, reading or ReadOptions())
    for remark in understood.remarks():
        _log.warning(remark)
    return understood.frame


@contextmanager
def _as_files(tables: FeatureTables) -> Iterator[tuple[Path, ...]]:
    """A DataFrame is written out, so that the rules for a table's ids and stray columns hold for it too."""
    given = [tables] if isinstance(tables, str | Path | pd.DataFrame) else tables
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for number, table in enumerate(given, 1):
            if isinstance(table, pd.DataFrame):
                files.append(Path(folder, f"features {number}.csv"))
                has_ids_as_index = table.index.name is not None or not pd.api.types.is_integer_dtype(table.index)
                write_table(table.reset_index() if has_ids_as_index else table, files[-1])
            else:
                files.append(Path(table))
        yield tuple(files)
