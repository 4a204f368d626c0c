"""The `volumetric` recipe: markers and survival from the age and two volumes.

Only the whole-tumour and the enhancing volume mean the same in every cohort.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from scipy.special import expit

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.core.progress import Progress
from gliomakit.genotype.joint import Joint, States, build_joint, predicted_parents, with_ancestors
from gliomakit.predictors.base import (
    Caveat,
    Contents,
    Evidence,
    Explanation,
    FitResult,
    FittedPredictor,
    Predictor,
    Sources,
    State,
    Task,
    Withhold,
)
from gliomakit.predictors.inputs import (
    INPUT_TITLES,
    Ranges,
    measure_cohort,
    out_of_range,
    training_ranges,
    volumes_and_age,
)
from gliomakit.predictors.splits import ValidationSettings
from gliomakit.predictors.table import (
    CODEL,
    RESULT_COLUMNS,
    Table,
    has_both_classes,
    has_result,
    too_few_results,
    training_rows,
)
from gliomakit.stats.cox import fit_cox
from gliomakit.stats.logistic import ridge_logistic
from gliomakit.survival.hazard import Hazard, Prognosis

if TYPE_CHECKING:
    from pandas import DataFrame

VARIANTS = {
    "full": ("whole_ml", "enhancing_ml", "age"),
    "no_age": ("whole_ml", "enhancing_ml"),
    "no_enhancing": ("whole_ml", "age"),
    "whole_only": ("whole_ml",),
}
# Parents are fitted before their children.
OUTPUTS = tuple(dict.fromkeys(("grade4", "idh", CODEL, *MARKERS, SURVIVAL)))
# The precision of the normal prior on each standardised coefficient.
RIDGE = 1.0

_PROGNOSTIC = ("idh", "grade4", CODEL, "mgmt")
# A site with this many patients, all of one grade, enrolled by grade.
_ENROLLED_BY_GRADE = 20
# Specks well under this volume, which automatic masks have, count for almost nothing.
_SPECK_ML = 0.25
# The size of a tumour tells most where it barely enhances; this is how fast that fades with enhancement.
_FADING_ML = 3.0
_TYPICAL_LOG_ML = 4.0
# Patients predicted at once, each of whom has a row of the joint distribution.
CHUNK = 2000

Fitted = TypeVar("Fitted", bound="FittedVolumetric")


def features(patients: Table, inputs: Collection[str]) -> np.ndarray:
    size = np.log1p(patients["whole_ml"])
    found = [size]
    if "enhancing_ml" in inputs:
        enhancing = patients["enhancing_ml"] ** 2 / (patients["enhancing_ml"] + _SPECK_ML)
        share = enhancing / patients["whole_ml"]
        found += [np.log1p(enhancing), np.sqrt(share), (size - _TYPICAL_LOG_ML) * np.exp(-enhancing / _FADING_ML)]
    return np.column_stack([*found, patients["age"]] if "age" in inputs else found)


def has_inputs(patients: Table, inputs: Collection[str]) -> np.ndarray:
    """Which patients have a tumour and each of `inputs`."""
    return (patients["whole_ml"] > 0) & ~np.isnan(sum(patients[name] for name in inputs))


@dataclass(frozen=True, eq=False)
class FittedVolumetric(FittedPredictor):
    """A marker's coefficients are its intercept, then those of the features, then those of its parents.

    The hazard's covariates are the features, then `hazard_markers`. `ranges` has a key for each input.
    """

    ranges: Ranges
    centre: np.ndarray
    scale: np.ndarray
    markers: Mapping[str, np.ndarray] = field(default_factory=dict)
    hazard: Hazard | None = None
    hazard_markers: Sequence[str] = ()
    high_risk_over: float = 0.0
    # These are not shown. They stay fitted, because the other outputs were validated with them.
    withheld: Collection[str] = ()

    @property
    def inputs(self) -> Sequence[str]:
        return list(self.ranges)

    @property
    def outputs(self) -> Sequence[str]:
        fitted = [*self.markers, SURVIVAL] if self.hazard else self.markers
        return [output for output in fitted if output not in self.withheld]

    def read_patient(self, evidence: Evidence, sources: Sources) -> Table:
        return volumes_and_age(evidence)

    def read_cohort(self, cohort: "DataFrame", sources: Sources, progress: Progress) -> Iterator[Table]:
        return measure_cohort(cohort, progress).chunks(CHUNK)

    def has_inputs(self, patients: Table) -> np.ndarray:
        return has_inputs(patients, self.inputs)

    def check(self, patients: Table) -> Iterator[tuple[np.ndarray | int, Caveat]]:
        yield patients["whole_ml"] == 0, Caveat("no_tumour", "No tumour.", Withhold.NUMBERS)
        yield np.isnan(patients["whole_ml"]), Caveat("no_volume", "No whole-tumour volume.", Withhold.NUMBERS)
        yield from out_of_range(self.ranges, patients)

    def standardised(self, patients: Table) -> np.ndarray:
        return (features(patients, self.inputs) - self.centre) / self.scale

    def joint(self, x: np.ndarray, others: Sequence[str] = ()) -> Joint:
        """Over the markers of the hazard and the `others`. Each further one would double the work."""
        wanted = with_ancestors([*self.hazard_markers, *others])
        predicted = {marker: partial(self._conditional, marker, x) for marker in self.markers if marker in wanted}
        return build_joint(len(x), predicted, wanted)

    def _conditional(self, marker: str, x: np.ndarray, states: States) -> np.ndarray:
        return expit(self.log_odds(marker, x, states))

    def log_odds(self, marker: str, x: np.ndarray, states: States) -> np.ndarray:
        """For each patient and each combination of the marker's parents."""
        beta, parents = self.markers[marker], predicted_parents(marker, list(self.markers))
        own, inherited = np.split(beta[1:], [x.shape[1]])
        from_parents = sum(weight * states[parent] for weight, parent in zip(inherited, parents, strict=True))
        return beta[0] + (x @ own)[:, None] + from_parents

    def hazard_features(self, x: np.ndarray) -> np.ndarray:
        return x

    def _prognosis(self, patients: Table, joint: Joint) -> Prognosis | None:
        if not self.hazard or SURVIVAL in self.withheld:
            return None
        own = self.hazard_features(self.standardised(patients))
        return Prognosis(self.hazard, own, self.hazard_markers, joint, self.high_risk_over)

    def joint_of(self, patients: Table, others: Sequence[str] = ()) -> Joint:
        return self.joint(self.standardised(patients), others)

    def _probabilities(self, patients: Table) -> Table:
        markers = [output for output in self.outputs if output != SURVIVAL]
        return Table({f"pred_{marker}": self.joint_of(patients, [marker]).probability(marker) for marker in markers})

    def predict(self, patients: Table) -> Table:
        prognosis = self._prognosis(patients, self.joint_of(patients))
        return Table(self._probabilities(patients) | (prognosis.scores() if prognosis else {}))

    def explain(self, patient: Table, evidence: Evidence) -> Explanation:
        joint = self.joint_of(patient, list(MARKERS))
        # A marker that is withheld must have no say in the WHO type.
        shown = None if self.markers.keys() & set(self.withheld) else joint
        return Explanation(self._probabilities(patient), shown, self._prognosis(patient, joint))

    def keeping(self, validated: Collection[str]) -> Self:
        return replace(self, withheld=[output for output in OUTPUTS if output not in validated])

    def state(self) -> State:
        weights = {"centre": self.centre, "scale": self.scale, **self.markers}
        weights |= self.hazard.pack("hazard") if self.hazard else {}
        thresholds = {"high_risk_over": self.high_risk_over if self.hazard else None, "ranges": self.ranges}
        return State(weights, {"inputs": list(self.ranges), "hazard_markers": list(self.hazard_markers)}, thresholds)

    @classmethod
    def stored_fields(cls, state: State) -> dict[str, Any]:
        weights, thresholds = state.weights, state.thresholds
        ranges = {name: [float(limit) for limit in thresholds["ranges"][name]] for name in state.settings["inputs"]}
        return {
            "ranges": ranges,
            "centre": weights["centre"],
            "scale": weights["scale"],
            "markers": {marker: weights[marker] for marker in MARKERS if marker in weights},
            "hazard": Hazard.unpack("hazard", weights) if "hazard.centre" in weights else None,
            "hazard_markers": state.settings["hazard_markers"],
            "high_risk_over": float(thresholds["high_risk_over"] or 0),
        }

    @classmethod
    def restore(cls, state: State, device: str) -> Self:
        model = cls(**cls.stored_fields(state))
        model.predict(Table(dict.fromkeys(INPUT_TITLES, np.ones(1))))
        return model


class Volumetric(Predictor[ValidationSettings]):
    description = "Markers, WHO 2021 type and survival from age and the whole-tumour and enhancing volumes."
    outputs = OUTPUTS
    refits = True

    def configure(self) -> ValidationSettings:
        return self.options.apply(ValidationSettings())

    def read(self, cohort: "DataFrame", progress: Progress) -> Table:
        patients = measure_cohort(cohort[has_result(Table.of(cohort, RESULT_COLUMNS), *OUTPUTS)], progress)
        return patients.rows(patients["whole_ml"] > 0)

    def variants(self, patients: Table) -> dict[str, Table]:
        usable = {name: has_inputs(patients, inputs) for name, inputs in VARIANTS.items()}
        # A variant for which most patients lack an input would hide a better-trained one.
        fewest = max(self.fewest_patients, patients.size / 2)
        return {name: patients.rows(rows) for name, rows in usable.items() if rows.sum() >= fewest}

    def fit(self, patients: Table, task: Task) -> FitResult:
        inputs = VARIANTS[task.variant]
        model, skipped = fit_volumetric(patients, inputs, task.outputs)
        baseline = partial(_baseline_scores, patients, inputs, model.outputs)
        return FitResult(model, None, baseline, skipped, {"inputs": ", ".join(INPUT_TITLES[name] for name in inputs)})

    def describe(self, contents: Contents) -> Contents:
        normalisation = "Each feature is standardised by the training patients' mean and standard deviation."
        return replace(
            contents, card=replace(contents.card, geometry={"volume_unit": "mL"}, normalisation=normalisation)
        )


def fit_volumetric(
    patients: Table, inputs: Sequence[str], outputs: Collection[str]
) -> tuple[FittedVolumetric, dict[str, str]]:
    """The model, and the reason for each of `outputs` that could not be fitted."""
    raw = features(patients, inputs)
    model = FittedVolumetric(training_ranges(patients, inputs), raw.mean(axis=0), _spread(raw))
    return fit_outputs(model, patients, outputs, _with_marker, with_hazard)


def fit_outputs(
    model: Fitted,
    patients: Table,
    outputs: Collection[str],
    with_marker: Callable[[Fitted, Table, str], Fitted],
    with_survival: Callable[[Fitted, Table], Fitted],
) -> tuple[Fitted, dict[str, str]]:
    """The model with each of `outputs` added in turn, and the reason for each that could not be."""
    # A codeleted IDH-wildtype tumour is a mistake in one of the two, and 1p/19q is the less certain test.
    patients, skipped = Table(patients | {CODEL: np.where(patients["idh"] == 0, 0, patients[CODEL])}), {}
    for output in (name for name in OUTPUTS if name in outputs):
        try:
            if reason := too_few_results(patients, output):
                raise GliomaError(reason)
            model = with_survival(model, patients) if output == SURVIVAL else with_marker(model, patients, output)
        except GliomaError as error:
            skipped[output] = str(error)
    return model, skipped


def _spread(x: np.ndarray) -> np.ndarray:
    """The standard deviation of each column, or 1 where it is constant."""
    return np.where(np.ptp(x, axis=0) > 1e-9, x.std(axis=0), 1.0)


def _with_marker(model: FittedVolumetric, patients: Table, marker: str) -> FittedVolumetric:
    used = grade_rows(patients) if marker == "grade4" else training_rows(patients, marker)
    parents = marker_chances(model, patients, predicted_parents(marker, list(model.markers)))
    design = np.column_stack([model.standardised(patients), parents])
    coefficients = ridge_logistic(design[used], patients[marker][used], RIDGE).coefficients
    return replace(model, markers={**model.markers, marker: coefficients})


def grade_rows(patients: Table) -> np.ndarray:
    """A site that took only glioblastomas shows which of them do not enhance, but not how likely grade 4 then is."""
    grade4, labelled = patients["grade4"], has_result(patients, "grade4")
    unselected = labelled.copy()
    for site in np.unique(patients["site"]):
        members = labelled & (patients["site"] == site)
        if members.sum() >= _ENROLLED_BY_GRADE and np.ptp(grade4[members]) == 0:
            unselected &= ~members
    return unselected if has_both_classes(grade4[unselected]) else labelled


def marker_chances(model: FittedVolumetric, patients: Table, markers: Sequence[str]) -> np.ndarray:
    """A column a marker. An untested one takes its probability, so that its patient is not lost."""
    if not markers:
        return np.empty((patients.size, 0))
    joint = model.joint(model.standardised(patients), markers).given({name: patients[name] for name in markers})
    return np.column_stack([joint.probability(marker) for marker in markers])


def prognostic_markers(patients: Table) -> list[str]:
    return [marker for marker in _PROGNOSTIC if has_both_classes(patients[marker])]


def with_hazard(model: Fitted, patients: Table) -> Fitted:
    patients = patients.rows(has_result(patients, SURVIVAL))
    markers, own = prognostic_markers(patients), model.hazard_features(model.standardised(patients))
    design = np.column_stack([own, marker_chances(model, patients, markers)])
    hazard = Hazard.fit(design, patients["os_days"], patients["os_event"] == 1, RIDGE)
    model = replace(model, hazard=hazard, hazard_markers=markers)
    return replace(model, high_risk_over=round(float(np.median(model.predict(patients)["risk"])), 4))


def _baseline_scores(training: Table, inputs: Collection[str], outputs: Collection[str], tested: Table) -> Table:
    """The plain regression that the model has to match: one for each output, on all the training patients."""

    def plain_features(patients: Table) -> np.ndarray:
        whole, enhancing = patients["whole_ml"], patients["enhancing_ml"]
        by_input = {
            "whole_ml": [np.log1p(whole)],
            "enhancing_ml": [np.log1p(enhancing), np.sqrt(enhancing / whole)],
            "age": [patients["age"]],
        }
        return np.column_stack([values for name in inputs for values in by_input[name]])

    raw, scores = plain_features(training), Table()
    x, new = ((values - raw.mean(axis=0)) / _spread(raw) for values in (raw, plain_features(tested)))
    for output in outputs:
        used = has_result(training, output)
        if output == SURVIVAL:
            fit = fit_cox(x[used], training["os_days"][used], training["os_event"][used], ridge=RIDGE)
            scores["baseline_risk"] = new @ fit.coefficients
        else:
            beta = ridge_logistic(x[used], training[output][used], RIDGE).coefficients
            scores[f"baseline_{output}"] = expit(beta[0] + new @ beta[1:])
    return scores
