"""The plainer model whose scores a network also learns, and which it is compared with."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from gliomakit.core.names import SURVIVAL
from gliomakit.core.progress import Progress
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation.scores import sites
from gliomakit.predictors.base import Sources, Task
from gliomakit.predictors.default.measures import MEASURES
from gliomakit.predictors.inputs import VOLUMES
from gliomakit.predictors.registry import predictor_class
from gliomakit.predictors.table import RESULT_COLUMNS, Table
from gliomakit.predictors.trained import TrainedModel, Variant
from gliomakit.predictors.volumetric import VARIANTS, fit_volumetric, has_inputs

# From patients' `id`, `age` and volumes to their scores. The age and the volumes may be invented.
Distillation = Callable[[Table], Table]
FITTED_ON = ("fold", "age", *VOLUMES, *RESULT_COLUMNS)
# Those that the bundled `volumetric` predicts. The rest borrow from IDH.
_VOLUMETRIC_OUTPUTS = ("grade4", "idh", SURVIVAL)


def _table_of(cohort: pd.DataFrame) -> Table:
    return Table(Table.of(cohort, FITTED_ON) | {"site": sites(cohort)})


def fit_on_volumes(cohort: pd.DataFrame) -> Distillation:
    """A `volumetric` model of this cohort."""
    patients, variants = _table_of(cohort), {}
    for name, inputs in VARIANTS.items():
        if (rows := has_inputs(patients, inputs)).any():
            variants[name] = Variant(fit_volumetric(patients.rows(rows), inputs, _VOLUMETRIC_OUTPUTS)[0], {})
    return TrainedModel(variants).predict


class DefaultDistillation:
    """The `default` recipe, which has no network in it when it is fitted. Each patient is measured once."""

    def __init__(self, cohort: pd.DataFrame, seed: int, sources: Sources, progress: Progress) -> None:
        self._predictor = predictor_class("default")("default", TrainOptions(seed=seed), sources)
        is_measured = set(MEASURES) <= set(cohort)
        measures = self._predictor.read(cohort.drop(columns="mask") if is_measured else cohort, progress)
        self._patients = Table(_table_of(cohort.set_index("id", drop=False).loc[measures["id"]]) | measures)
        self._rows = {name: row for row, name in enumerate(measures["id"])}

    def fit(self, cohort: pd.DataFrame) -> Distillation:
        """The variant with most inputs, on these of the patients and no others."""
        training = self._patients.rows(np.isin(self._patients["id"], cohort["id"]))
        variant, usable = next(iter(self._predictor.variants(training).items()))
        model = self._predictor.fit(usable, Task(self._predictor.outputs, variant)).model

        def predict(patients: Table) -> Table:
            measured = self._patients.rows(np.array([self._rows[name] for name in patients["id"]]))
            return model.predict(Table(measured, age=patients["age"]))

        return predict
