"""What the recipes that classify share: fitting each marker, or the researcher's own target. Also `radiomics`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.names import MARKERS
from gliomakit.core.targets import BINARY, OWN_TARGET
from gliomakit.evaluation.wording import Section
from gliomakit.models.folder import Model
from gliomakit.predictors.base import Contents, FitResult, Task
from gliomakit.predictors.table import CODEL, Table, too_few_results, training_rows
from gliomakit.predictors.tabular import reports
from gliomakit.predictors.tabular.arrays import ArrayModel
from gliomakit.predictors.tabular.estimators import Fit, Ridge, Sample
from gliomakit.predictors.tabular.model import (
    BATCHES,
    CLINICAL,
    FittedTabular,
    batches,
)
from gliomakit.predictors.tabular.reading import FeaturePredictor, FeatureSettings


@dataclass(frozen=True)
class Learner(FeatureSettings, ABC):
    """The settings of a recipe that classifies. It adds its own, and `fit`."""

    markers: tuple[str, ...] = tuple(MARKERS)

    @abstractmethod
    def fit(self, sample: Sample) -> Fit: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        for marker in self.markers:
            require_choice("marker", marker, MARKERS)


class TabularPredictor(FeaturePredictor[Learner]):
    takes = ("features", "target")
    # Whether a ridge regression on the same features is validated beside it.
    has_baseline: ClassVar[bool] = True
    # Whether `training/selected.csv` keeps the chosen features, for a heat map.
    keeps_selected: ClassVar[bool] = False

    def configure(self) -> Learner:
        if self.options.target and "markers" in self.options.settings:
            raise GliomaError("--target takes the place of the markers. Give either it or --set markers.")
        return super().configure()

    @property
    def asked(self) -> Sequence[str]:
        return [OWN_TARGET] if self.target else self.config.markers

    @property
    def outputs(self) -> Sequence[str]:
        """1p/19q is predicted through IDH, which comes first."""
        wanted = {*self.asked, "idh"} if CODEL in self.asked else self.asked
        return [marker for marker in BINARY if marker in wanted]

    def fit(self, patients: Table, task: Task) -> FitResult:
        learner, model, final = self.config, self.prepare(patients, task), task.fold is None
        x, mutant = model.prepared(patients), np.full(patients.size, model.mutant_share)

        fits, held_out = dict[str, Fit](), Table()
        comparators: dict[str, dict[str, ArrayModel]] = {}
        for marker in (marker for marker in task.outputs if not too_few_results(patients, marker)):
            rows = training_rows(patients, marker)
            own_batches = {kind: batches(patients, kind)[rows] for kind in BATCHES}
            described = (model.names, model.sources, model.preparation.sd**2, own_batches)
            sample = Sample(x[rows], patients[marker][rows], *described, marker, self.options.seed, final)
            # The matrices are so small that more threads only wait for each other.
            with threadpool_limits(1):
                fit = fits[marker] = learner.fit(sample)
                if self.has_baseline:
                    comparators.setdefault("baseline", {})[marker] = Ridge(tuple(sample.images)).fit(sample).model
            for title, other in fit.comparators.items():
                comparators.setdefault(f"rival_{_key(title)}", {})[marker] = other

            # A patient whom the marker was not fitted on is new to its model.
            unseen = fit.model.predict(x)
            unseen[rows] = fit.held_out
            if marker == "idh":
                mutant = np.where(np.isnan(unseen), fit.model.predict(x), unseen)
            held_out[f"pred_{marker}"] = unseen * mutant if marker == CODEL else unseen

        model = replace(model, models={marker: fit.model for marker, fit in fits.items()}, comparators=comparators)
        if final:
            self.fits, self.selected = fits, _selected(model, fits, patients)
        return FitResult(model, held_out)

    def describe(self, contents: Contents) -> Contents:
        contents = super().describe(contents)
        card, tables = contents.card, dict(contents.tables)
        titles = {_key(title): title for fit in self.fits.values() for title in fit.comparators}
        comparison = reports.compare(tables["predictions"], titles) if "predictions" in tables else {}
        notes = {marker: fit.notes for marker, fit in self.fits.items()}
        card = replace(
            card,
            settings={"recipe": asdict(self.config), "fits": notes} | card.settings,
            validation=card.validation
            | {"baseline_name": reports.BASELINE, "rival_names": titles, "comparison": comparison},
        )
        if self.target:
            card = replace(card, description=f"{self.target['column']}, by the {self.recipe} recipe on features.")
        if self.keeps_selected:
            tables["selected"] = self.selected
        return Contents(card, contents.weights, tables)


@dataclass(frozen=True)
class Radiomics(Learner):
    EXTRACTION = "standard"

    def fit(self, sample: Sample) -> Fit:
        return Ridge().fit(sample)


class RadiomicsPredictor(TabularPredictor):
    description = "Markers by ridge logistic regression on radiomic features."
    learner = Radiomics
    has_baseline = False

    @classmethod
    def report(cls, model: Model) -> Section:
        return reports.radiomics(model)


def _key(title: str) -> str:
    return re.sub(r"[^a-z\d]+", "_", title.lower())


def _selected(model: FittedTabular, fits: Mapping[str, Fit], patients: Table) -> pd.DataFrame:
    """The patients' labels, and their standardised values of each feature that some model or comparator chose."""
    models = [one for fit in fits.values() for one in (fit.model, *fit.comparators.values())]
    used = np.unique(np.concatenate([one.used() for one in models]))
    used = used[model.sources[used] != CLINICAL]
    values = pd.DataFrame(model.prepared(patients)[:, used].round(3), columns=model.names[used])
    return pd.concat([pd.DataFrame({name: patients[name] for name in ("id", *fits)}), values], axis=1)
