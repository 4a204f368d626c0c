"""A fitted default predictor: regressions on whichever terms a patient has, and what drove each prediction."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import expit, logit

from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.core.progress import Progress
from gliomakit.core.results import Driver
from gliomakit.genotype.joint import Joint, States, with_ancestors
from gliomakit.predictors.base import Caveat, Evidence, Explanation, Sources, State, Withhold
from gliomakit.predictors.default import network
from gliomakit.predictors.default.reading import RAW_INTENSITIES, read_patient, read_patients
from gliomakit.predictors.default.terms import LOCATION, OUTLINE, SCANS, TERMS, term_values, wording
from gliomakit.predictors.nomogram.terms import IMAGING, MUTANT_GRADE_4
from gliomakit.predictors.table import CODEL, Table
from gliomakit.predictors.volumetric import CHUNK, FittedVolumetric
from gliomakit.stats.imputation import Normal

if TYPE_CHECKING:
    from pandas import DataFrame

# In standard deviations of the training patients. No term counts for more than the first. A measure beyond the second
# is more likely a fault of the scan or the table than a finding, and is left out.
LARGEST_TERM, _UNBELIEVABLE = 3.0, 6.0
# The drivers are summed along the straight way from a typical patient to this one, in so many steps.
_PATH_STEPS = 16

_RAW = Caveat(
    "raw_intensities", "The T1c intensities are no z-scores over the brain, and were not used.", Withhold.NOTHING
)
_ODD = Caveat(
    "odd_measures",
    "The tumour's shape or signal is far outside the range of the training patients, and was not used.",
    Withhold.NOTHING,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedDefault(FittedVolumetric):
    """The features are the `terms`, measured from those of a typical patient. `normal` fills in the unknown ones.

    The hazard's covariates are the age, the imaging risk, and then `hazard_markers`.
    """

    optional_inputs = (OUTLINE, LOCATION, SCANS)

    terms: Sequence[str]
    # The inputs without which a patient is left to the next variant.
    required: Sequence[str]
    normal: Normal
    # For IDH: how much each term's coefficient is greater in grade 4 than in lower grades.
    by_grade: Mapping[str, np.ndarray] = field(default_factory=dict)
    # Each term's log hazard beyond that of the age and the markers.
    imaging: np.ndarray
    # The bundled network that has a part in the markers of a patient with scans. Fitting never names one.
    network_name: str = ""

    @property
    def inputs(self) -> Sequence[str]:
        return list(dict.fromkeys(TERMS[name].input for name in self.terms))

    def read_patient(self, evidence: Evidence, sources: Sources) -> Table:
        patient = read_patient(evidence)
        if self.network_name:
            patient |= network.network_scores(self.network_name, evidence, sources)
        return patient

    def read_cohort(self, cohort: "DataFrame", sources: Sources, progress: Progress) -> Iterator[Table]:
        further = list(network.COLUMNS.values()) if self.network_name else []
        return read_patients(cohort, progress, partial(self.read_patient, sources=sources), further).chunks(CHUNK)

    def has_inputs(self, patients: Table) -> np.ndarray:
        return has_terms(patients, self._known(patients)[0], self.terms, self.required)

    def check(self, patients: Table) -> Iterator[tuple[np.ndarray | int, Caveat]]:
        yield from super().check(patients)
        yield patients[RAW_INTENSITIES] == 1, _RAW
        yield self._known(patients)[1], _ODD

    def _known(self, patients: Table) -> tuple[np.ndarray, np.ndarray]:
        """The standardised terms, with NaN for unknown, and which patients lost an unbelievable one."""
        x = (term_values(patients, self.terms) - self.centre) / self.scale
        # The age and the volumes have ranges of their own, and a share cannot be wrong by much.
        is_doubted = [TERMS[name].block in ("shape", "signal") or name.startswith("t1c") for name in self.terms]
        unbelievable = (np.abs(x) > _UNBELIEVABLE) & is_doubted
        return np.where(unbelievable, np.nan, x.clip(-LARGEST_TERM, LARGEST_TERM)), unbelievable.any(axis=1)

    def standardised(self, patients: Table) -> np.ndarray:
        return self._completed(self._known(patients)[0])

    def _completed(self, known: np.ndarray) -> np.ndarray:
        return self.normal.completed(known) - self.normal.mean

    def joint_of(self, patients: Table, others: Sequence[str] = ()) -> Joint:
        joint = super().joint_of(patients, others)
        return network.blended(joint, patients) if SCANS in self.required else joint

    def log_odds(self, marker: str, x: np.ndarray, states: States) -> np.ndarray:
        common = super().log_odds(marker, x, states)
        if marker == CODEL:
            # An oligodendroglioma is never grade 4.
            return np.where(states["grade4"], -np.inf, common)
        if marker not in self.by_grade:
            return common
        return common + np.outer(x @ self.by_grade[marker], states["grade4"] - 0.5)

    def hazard_features(self, x: np.ndarray) -> np.ndarray:
        ages = [x[:, self.terms.index("age")]] if "age" in self.terms else []
        return np.column_stack([*ages, x @ self.imaging])

    def _imaging_risk(self, patients: Table) -> dict[str, np.ndarray]:
        return {IMAGING: self.standardised(patients) @ self.imaging} if SURVIVAL in self.outputs else {}

    def predict(self, patients: Table) -> Table:
        scores = Table(super().predict(patients) | self._imaging_risk(patients))
        if {"idh", "grade4"} <= self.markers.keys() and not self.markers.keys() & set(self.withheld):
            joint = self.joint_of(patients)
            scores[MUTANT_GRADE_4] = joint.probability(joint.states["idh"] & joint.states["grade4"])
        # Every patient with scans gets this variant. The others take part in its validation, but these markers are
        # shown only with scans, and so must be judged only with them.
        without_scans = (SCANS in self.required) & ~has_terms(patients, self._known(patients)[0], self.terms, [SCANS])
        for marker in (name for name in self.outputs if name in MARKERS and MARKERS[name].follows_idh):
            scores[f"pred_{marker}"][without_scans] = np.nan
        return scores

    def explain(self, patient: Table, evidence: Evidence) -> Explanation:
        markers = [output for output in self.outputs if output != SURVIVAL]

        def scores(x: np.ndarray) -> np.ndarray:
            joint = self.joint(x, markers)
            return np.column_stack([*(logit(joint.probability(marker)) for marker in markers), x @ self.imaging])

        found = super().explain(patient, evidence)
        drivers = dict(zip([*markers, IMAGING], self._drivers(patient, scores), strict=True))
        for marker, alone in zip(markers, scores(self.standardised(patient))[0], strict=False):
            by_network = Driver(network.DRIVER, float(logit(found.scores[f"pred_{marker}"][0]) - alone))
            drivers[marker] = largest_first([*drivers[marker], by_network])
        typical = expit(scores(np.zeros((1, len(self.terms))))[0, :-1]).tolist()
        return replace(
            found,
            scores=Table(found.scores | self._imaging_risk(patient)),
            drivers=drivers,
            typical=dict(zip(markers, typical, strict=True)),
        )

    def _drivers(self, patient: Table, scores: Callable[[np.ndarray], np.ndarray]) -> list[list[Driver]]:
        """For each column of `scores`: its integrated gradients, summed over each finding's known terms."""
        (known,), _ = self._known(patient)
        findings = np.array([TERMS[name].finding for name in self.terms])
        present = list(dict.fromkeys(findings[~np.isnan(known)].tolist()))
        # A finding also moves the terms that are filled in from it.
        typical = np.where(np.isnan(known), np.nan, self.normal.mean)
        moves = self._completed(np.array([np.where(findings == finding, known, typical) for finding in present]))
        path = np.outer((np.arange(_PATH_STEPS) + 0.5) / _PATH_STEPS, moves.sum(axis=0))[:, None]
        half_steps = moves / _PATH_STEPS / 2
        ahead, behind = (scores((path + step).reshape(-1, len(known))) for step in (half_steps, -half_steps))
        contributions = (ahead - behind).reshape(_PATH_STEPS, len(present), -1).sum(axis=0)

        leading = [np.flatnonzero((findings == finding) & ~np.isnan(known))[0] for finding in present]
        is_high = (known > self.normal.mean)[leading].tolist()
        words = [wording(finding, patient, high) for finding, high in zip(present, is_high, strict=True)]
        return [largest_first(list(map(Driver, words, column.tolist()))) for column in contributions.T]

    def keeping(self, validated: Collection[str]) -> Self:
        # A marker that nothing else depends on is dropped, and then follows the others as it does in TCGA.
        needed = with_ancestors([*self.hazard_markers, *(name for name in validated if name in MARKERS)])
        markers = {name: beta for name, beta in self.markers.items() if name in needed}
        return replace(super().keeping(validated), markers=markers)

    def state(self) -> State:
        state = super().state()
        weights = {"mean": self.normal.mean, "covariance": self.normal.covariance, "imaging": self.imaging}
        weights |= {f"by_grade.{marker}": slopes for marker, slopes in self.by_grade.items()}
        settings = {"terms": list(self.terms), "required": list(self.required), "network": self.network_name}
        return State({**state.weights, **weights}, state.settings | settings, state.thresholds)

    @classmethod
    def stored_fields(cls, state: State) -> dict[str, Any]:
        weights = state.weights
        return super().stored_fields(state) | {
            "terms": list(state.settings["terms"]),
            "required": list(state.settings["required"]),
            "normal": Normal(weights["mean"], weights["covariance"]),
            "by_grade": {name: weights[f"by_grade.{name}"] for name in MARKERS if f"by_grade.{name}" in weights},
            "imaging": weights["imaging"],
            "network_name": state.settings["network"],
        }


def has_terms(patients: Table, x: np.ndarray, terms: Sequence[str], inputs: Sequence[str]) -> np.ndarray:
    """Which patients have a tumour and each of `inputs`. `x` holds the values of the `terms`."""
    found = patients["whole_ml"] > 0
    for name in inputs:
        # The signal tells little without a FLAIR.
        telling = [TERMS[term].input == name and (name != SCANS or term.startswith("flair")) for term in terms]
        found &= ~np.isnan(x[:, telling]).all(axis=1)
    return found


def largest_first(drivers: Sequence[Driver]) -> list[Driver]:
    rounded = [Driver(driver.text, round(driver.contribution, 4)) for driver in drivers]
    return sorted((driver for driver in rounded if driver.contribution), key=lambda driver: -abs(driver.contribution))
