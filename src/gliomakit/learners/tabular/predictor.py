"""A fitted recipe: from raw features to probabilities and calls, with NumPy alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from gliomakit.genotype.calls import Band, make_calls
from gliomakit.learners.columns import select
from gliomakit.learners.doubts import ADULT_AGE, CHILD
from gliomakit.learners.estimators.fitted import Fitted
from gliomakit.learners.estimators.interface import CLINICAL
from gliomakit.learners.labels import CODEL
from gliomakit.learners.tabular.preparation import LIMIT_SD, Preparation

NO_FEATURES = "There are no features: no row in the table, or no tumour, mask or image."
NO_AGE = "This model needs the patient's age."
UNLIKE = "Many features are far outside the range of the training patients. Check the images, units and mask."
GAPS = "Most of the features that this model reads are empty."
UNHARMONISED = "The scanner or site is not one that the model was trained on, so the features are not harmonised."
# With more than this share of its features at the limit, a patient gets no call.
_MOST_EXTREME = 0.25


@dataclass(frozen=True, eq=False)
class Patients:
    """`x` is raw, with NaN for unknown. `columns` holds `age`, `site` and `scanner`, and for training, the labels."""

    x: np.ndarray
    names: np.ndarray
    sources: np.ndarray
    columns: Mapping[str, np.ndarray]

    def rows(self, chosen: np.ndarray) -> Self:
        return replace(self, x=self.x[chosen], columns=select(self.columns, chosen))

    def batches(self, name: str) -> np.ndarray:
        return self.columns.get(name, np.full(len(self.x), ""))


@dataclass(frozen=True, eq=False)
class Predictor:
    """The model of 1p/19q is that among IDH-mutant tumours. Without one of IDH, it is scaled by `mutant_share`."""

    preparation: Preparation
    combat: str
    models: Mapping[str, Fitted]
    bands: Mapping[str, Band] = field(default_factory=dict)
    mutant_share: float = 1.0

    def used(self) -> np.ndarray:
        return np.unique(np.concatenate([np.zeros(0, int), *(model.used() for model in self.models.values())]))

    def prepared(self, patients: Patients) -> np.ndarray:
        return self.preparation.apply(patients.x, patients.batches(self.combat))

    def probabilities(self, x: np.ndarray) -> dict[str, np.ndarray]:
        found = {marker: model.predict(x).clip(0, 1) for marker, model in self.models.items()}
        if CODEL in found:
            found[CODEL] = found[CODEL] * found.get("idh", self.mutant_share)
        return found

    def score(self, patients: Patients) -> dict[str, np.ndarray]:
        """`pred_` and `call_` for each marker, and a `note`."""
        x, used = self.prepared(patients), self.used()
        age, clinical = patients.columns["age"], patients.sources[used] == CLINICAL
        empty, extreme = np.isnan(patients.x[:, used[~clinical]]), np.abs(x[:, used[~clinical]]) == LIMIT_SD
        refused = {CHILD: age < ADULT_AGE}
        read = np.unique(patients.sources[used[~clinical]])
        lacking = {source: np.isnan(patients.x[:, patients.sources == source]).all(axis=1) for source in read}
        refused[NO_FEATURES] = np.all([np.full(len(x), bool(lacking)), *lacking.values()], axis=0)
        refused |= {f"There are no features of {source}, which this model needs.": v for source, v in lacking.items()}
        refused[NO_AGE] = np.isnan(age) & ("age" in patients.names[used[clinical]])
        doubted = {
            GAPS: empty.sum(axis=1) > empty.shape[1] / 2,
            UNLIKE: extreme.sum(axis=1) > extreme.shape[1] * _MOST_EXTREME,
        }
        blank, uncalled = np.any(list(refused.values()), axis=0), np.any(list(doubted.values()), axis=0)
        shown = {marker: np.where(blank, np.nan, p) for marker, p in self.probabilities(x).items()}
        scores = {f"pred_{marker}": p for marker, p in shown.items()}
        scores |= {f"call_{m}": np.where(uncalled, np.nan, c) for m, c in make_calls(self.bands, shown).items()}

        known = self.preparation.batches
        notes = refused | {f"Not to be relied on. {why}": where for why, where in doubted.items()}
        notes[UNHARMONISED] = ~np.isin(patients.batches(self.combat), known) & bool(known)
        unknown = np.isnan(patients.x[:, used[clinical]]).any(axis=1)
        notes["Unknown clinical inputs were taken as the training patients' median."] = unknown
        return scores | {"note": np.select(list(notes.values()), list(notes), "")}
