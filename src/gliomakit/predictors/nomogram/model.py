"""Fitted nomograms: a table's risks, and how they are stored."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from gliomakit.cohort.spellings import coarse_resection
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS
from gliomakit.core.progress import Progress
from gliomakit.genotype.who import LETTERS
from gliomakit.predictors.base import Caveat, Evidence, Explanation, FittedPredictor, Sources, State, Withhold
from gliomakit.predictors.nomogram.reading import PatientNomograms
from gliomakit.predictors.nomogram.terms import GRADE_4, KPS_BAND, MUTANT_GRADE_4, Nomogram, Term, column_of, markers_of
from gliomakit.predictors.table import ENDPOINT_OF, Table
from gliomakit.survival.hazard import Hazard
from gliomakit.survival.time import ENDPOINTS, LANDMARK_MONTHS

if TYPE_CHECKING:
    from pandas import DataFrame

_OFF_AXIS = Caveat("off_axis", "Not to be relied on. An input lies off its axis.", Withhold.NOTHING)
# Patients predicted at once, each of whom has a row of the joint distribution.
_CHUNK = 1000
_STRATA = ("wildtype", "mutant")


@dataclass(frozen=True, eq=False)
class FittedNomograms(FittedPredictor):
    """A nomogram for each endpoint. Those that are `withheld` predict nothing, and are still drawn in the report."""

    nomograms: Mapping[str, Nomogram]
    withheld: Collection[str] = ()
    # What else its validation showed, in a sentence.
    note: str = ""

    falls_back = True

    @property
    def shown(self) -> dict[str, Nomogram]:
        return {endpoint: found for endpoint, found in self.nomograms.items() if endpoint not in self.withheld}

    @property
    def terms(self) -> list[Term]:
        return [term for found in self.nomograms.values() for term in found.terms]

    @property
    def inputs(self) -> Sequence[str]:
        return list(dict.fromkeys(column_of(term.name) for term in self.terms))

    @property
    def outputs(self) -> Sequence[str]:
        return [output for output, endpoint in ENDPOINT_OF.items() if endpoint in self.shown]

    def reads_age(self, output: str) -> bool:
        found = self.nomograms.get(ENDPOINT_OF[output])
        return bool(found and any(term.name == "age" for term in found.terms))

    def read_patient(self, evidence: Evidence, sources: Sources) -> Table:
        """The markers come later, once the other models have given their probabilities."""
        patient = Table(age=np.array([evidence.age], float))
        for name, is_category in self._columns().items():
            if (value := evidence.facts.get(name)) is not None:
                patient[name] = np.array([_label(name, value)]) if is_category else np.array([value], float)
        # A level that no training patient had, such as a biopsy, counts as unknown.
        for term in self.terms:
            if term.levels and term.name in patient and not term.is_known(patient)[0]:
                del patient[term.name]
        return patient

    def _columns(self) -> dict[str, bool]:
        return columns_of({term.name: bool(term.levels) for term in self.terms})

    def read_cohort(self, cohort: "DataFrame", sources: Sources, progress: Progress) -> Iterator[Table]:
        """Where a marker has no result, a column `pred_<marker>` may give its probability."""
        patients = read_terms(cohort, self._columns() | {MUTANT_GRADE_4: False})
        for term in (term for term in self.terms if term.name == "resection" and term.assumed):
            coarse = [extent if extent in term.levels else coarse_resection(extent) for extent in patients[term.name]]
            patients[term.name] = np.array(coarse, str)
        for marker in (marker for marker in MARKERS if f"pred_{marker}" in cohort):
            given = cohort[f"pred_{marker}"].dropna()
            if len(given) and not (given.dtype.kind in "biuf" and given.between(0, 1).all()):
                raise GliomaError(f"The column pred_{marker} must hold probabilities, from 0 to 1.")
            probability = cohort[f"pred_{marker}"].to_numpy(float, na_value=np.nan)
            if marker in ("idh", "grade4"):
                # It belongs to the two probabilities, and no longer holds beside a result.
                patients[MUTANT_GRADE_4] = np.where(np.isnan(patients[marker]), patients[MUTANT_GRADE_4], np.nan)
            patients[marker] = np.where(np.isnan(patients[marker]), probability, patients[marker])
        return patients.chunks(_CHUNK)

    def has_inputs(self, patients: Table) -> np.ndarray:
        """An analysis has no column for an input such as KPS, unless that was entered."""
        needed = [column_of(term.name) for term in self.terms if not (term.assumed or markers_of(term.name))]
        return np.full(patients.size, all(name in patients for name in needed))

    def check(self, patients: Table) -> Iterator[tuple[np.ndarray | int, Caveat]]:
        return ((found.off_axis(patients), _OFF_AXIS) for found in self.shown.values())

    def predict(self, patients: Table) -> Table:
        scores = Table()
        for endpoint, found in self.shown.items():
            scores |= {ENDPOINTS[endpoint].prefix + name: values for name, values in found.score(patients).items()}
        # Two regressions can cross, but nobody is free of progression after death.
        for name in (f"alive_{months}" for months in LANDMARK_MONTHS if "pfs_risk" in scores):
            scores[f"pfs_{name}"] = np.where(scores[name] < scores[f"pfs_{name}"], scores[name], scores[f"pfs_{name}"])
        return scores

    def explain(self, patient: Table, evidence: Evidence) -> Explanation:
        return Explanation(Table(), nomograms=PatientNomograms(self.shown, patient, self.note))

    def keeping(self, validated: Collection[str]) -> Self:
        return replace(self, withheld=[endpoint for output, endpoint in ENDPOINT_OF.items() if output not in validated])

    def state(self) -> State:
        weights, terms, thresholds = dict[str, np.ndarray](), {}, {}
        for endpoint, found in self.nomograms.items():
            weights |= found.hazard.pack(endpoint)
            for stratum, hazard in zip(_STRATA, found.by_idh, strict=False):
                weights |= hazard.pack(f"{endpoint}.{stratum}")
            for letter, name in LETTERS.items():
                if name in found.type_risks:
                    weights[f"{endpoint}.type_{letter}"] = found.type_risks[name]
            terms[endpoint] = [asdict(term) for term in found.terms]
            thresholds[endpoint] = {"high_risk_over": found.risk_cut}
        return State(weights, {"terms": terms}, thresholds)

    @classmethod
    def restore(cls, state: State, device: str) -> Self:
        nomograms = {}
        for endpoint, stored in state.settings["terms"].items():
            terms, hazard = [Term(**term) for term in stored], Hazard.unpack(endpoint, state.weights)
            if sum(term.width for term in terms) != len(hazard.coefficients):
                raise ValueError("the terms do not match the coefficients")
            keys = {name: f"{endpoint}.type_{letter}" for letter, name in LETTERS.items()}
            type_risks = {name: state.weights[key] for name, key in keys.items() if key in state.weights}
            cut = float(state.thresholds[endpoint]["high_risk_over"])
            strata = [f"{endpoint}.{name}" for name in _STRATA if f"{endpoint}.{name}.baseline" in state.weights]
            by_idh = [Hazard.unpack(prefix, state.weights) for prefix in strata]
            nomograms[endpoint] = Nomogram(terms, hazard, cut, type_risks, by_idh)
        return cls(nomograms, note=state.settings.get("note", ""))


def columns_of(terms: Mapping[str, bool]) -> dict[str, bool]:
    """From whether each term is a category, the same for each column that they are read from, except the markers."""
    return {column_of(name): found and name != KPS_BAND for name, found in terms.items() if not markers_of(name)}


def read_terms(cohort: "DataFrame", categories: Mapping[str, bool]) -> Table:
    """The ages, the markers' results, and the columns in `categories`, which says whether each is a category."""
    patients = Table.of(cohort, ("age", *MARKERS))
    for name, is_category in categories.items():
        values = cohort.reindex(columns=[name])[name]
        if is_category:
            known = zip(values, values.notna(), strict=True)
            patients[name] = np.array([_label(name, value) if is_known else "" for value, is_known in known], str)
        elif values.dtype.kind not in "biuf" and values.notna().any():
            raise GliomaError(f"The column {name!r} holds text, and the nomogram was fitted to it as a number.")
        else:
            numbers = values.to_numpy(float, na_value=np.nan)
            patients[name] = np.where(np.isinf(numbers), np.nan, numbers)
    if categories.get("grade"):
        is_open = np.isnan(patients["grade4"]) & (patients["grade"] != "")
        patients["grade4"] = np.where(is_open, patients["grade"] == GRADE_4, patients["grade4"])
    return patients


def _label(name: str, value: object) -> str:
    text = value if isinstance(value, str) else f"{value:g}"
    return f"grade {text}" if name == "grade" else text
