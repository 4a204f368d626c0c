"""A fitted model with the verdict of its validation: how it is stored, and what it may say about a patient."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Self, TypeVar, cast

import numpy as np

from gliomakit.core.errors import GPU_FULL, GliomaError, gpu_full
from gliomakit.core.names import MARKERS, NON_ENHANCING_ML, SURVIVAL
from gliomakit.core.progress import Progress, silent
from gliomakit.core.results import MarkerResult, ModelResult, Performance, Score
from gliomakit.core.targets import BINARY
from gliomakit.evaluation.records import Metrics
from gliomakit.genotype.calls import MIMIC, Band, make_calls, not_predictable
from gliomakit.genotype.who import SURE, who_type
from gliomakit.models.folder import Model
from gliomakit.predictors import gate
from gliomakit.predictors.base import (
    ONLY,
    Caveat,
    Evidence,
    Explanation,
    FittedPredictor,
    Json,
    Sources,
    State,
    Withhold,
)
from gliomakit.predictors.inputs import ADULT_AGE, INPUT_TITLES, VOLUMES
from gliomakit.predictors.registry import fitted_class
from gliomakit.predictors.table import PFS, Table

if TYPE_CHECKING:
    from pandas import DataFrame

CHILD = Caveat(
    "child",
    f"The patient is under {ADULT_AGE}, and children's gliomas are different diseases from adults'.",
    Withhold.NUMBERS,
)
NO_CALL = "No call is made, and the numbers shown are not to be relied on."
_TREATED = "This tumour was treated, so nothing is predicted."
_NEEDS_AGE = Caveat("no_age", "Without the age, this model was not shown to beat chance.", Withhold.CALLS)
# A card without this setting was written by 0.3.0 or earlier, before the gate compared a model with the age.
_LAYOUT = {"layout": 2}
_C_INDEX_KEYS = {SURVIVAL: "c_index", PFS: "pfs_c_index"}
_MOST_LOADED = 8

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Variant:
    """One fitted model, with its thresholds and its verdict."""

    model: FittedPredictor
    bands: Mapping[str, Band]
    performance: Mapping[str, Performance] = field(default_factory=dict)
    # By output: the value within sites, and the ends of its interval.
    c_index: Mapping[str, Sequence[float]] = field(default_factory=dict)
    # Why each other output is not predictable.
    reasons: Mapping[str, str] = field(default_factory=dict)
    needs_age: bool = False

    @property
    def validated(self) -> list[str]:
        return [output for output in self.model.outputs if output not in self.reasons]

    @property
    def survival_note(self) -> str:
        return "Validated C-index {:.2f} ({:.2f}-{:.2f}) within a site.".format(*self.c_index[SURVIVAL])

    def withholding(self, reasons: Mapping[str, str]) -> Self:
        """Without these further outputs. An output that has a reason already keeps it."""
        reasons = {**reasons, **self.reasons}
        kept = [output for output in self.model.outputs if output not in reasons]
        bands = {marker: band for marker, band in self.bands.items() if marker in kept}
        return replace(self, model=self.model.keeping(kept), bands=bands, reasons=reasons)

    def caveats(self, patients: Table) -> list[Caveat | None]:
        """The gravest for each patient."""
        checks = [(patients["age"] < ADULT_AGE, CHILD), *self.model.check(patients)]
        if self.needs_age:
            checks.append((np.isnan(patients["age"]), _NEEDS_AGE))
        found = np.full(patients.size, None)
        checks.sort(key=lambda check: check[1].withholds.value, reverse=True)
        # Each overwrites those before it, so the gravest is written last.
        for rows, caveat in reversed(checks):
            found[rows] = caveat
        return found.tolist()

    def predict(self, patients: Table, caveats: Sequence[Caveat | None] | None = None) -> Table:
        """The model's scores, with `call_<marker>`, and with unknown for whatever is withheld."""
        caveats = self.caveats(patients) if caveats is None else caveats
        scored = np.array([not caveat or caveat.withholds is not Withhold.NUMBERS for caveat in caveats], bool)
        scores = Table()
        if scored.any():
            scores.fill(scored, self.model.predict(patients.rows(scored)))
        return self.with_calls(scores, caveats)

    def with_calls(self, scores: Table, caveats: Sequence[Caveat | None]) -> Table:
        if not scores:
            return scores
        calls = make_calls(self.bands, {marker: scores[f"pred_{marker}"] for marker in self.bands})
        decisions = {f"call_{marker}": called for marker, called in calls.items()}
        decisions |= {name: values for name, values in scores.items() if name.endswith("high_risk")}
        withheld = [bool(caveat and caveat.withholds is not Withhold.NOTHING) for caveat in caveats]
        return Table(scores | {name: np.where(withheld, np.nan, values) for name, values in decisions.items()})


@dataclass(frozen=True, eq=False)
class Prediction:
    """What one model says about one patient by itself, without the known results."""

    # As `result.json` stores it, under `opinions`.
    result: ModelResult
    variant: Variant
    explanation: Explanation
    caveat: Caveat | None = None
    # The inputs that the model's best variant has, and that this patient lacks.
    missing_inputs: Sequence[str] = ()
    # How many patients it learnt from. It is set only for a user's own model.
    own_patients: int | None = None
    # What the model read of the patient.
    patient: Table = field(default_factory=Table)

    @property
    def withholds(self) -> Withhold:
        return self.caveat.withholds if self.caveat else Withhold.NOTHING

    @property
    def abstained(self) -> bool:
        """Whether it predicts nothing, for want of an input."""
        return bool(self.missing_inputs) and not self.variant.validated


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A model's variants, the one with most inputs first. A patient gets the first whose inputs they have."""

    variants: Mapping[str, Variant]

    @property
    def best(self) -> FittedPredictor:
        return next(iter(self.variants.values())).model

    def missing_inputs(self, variant: Variant) -> list[str]:
        return [name for name in self.best.inputs if name not in (*variant.model.inputs, *self.best.optional_inputs)]

    def predict(self, patients: Table) -> Table:
        """The volumes that were measured, the scores, and a `note` on rows that lack a number, a call or an input."""
        scores = Table({name: patients[name] for name in VOLUMES if name in patients})
        notes, waiting = np.full(patients.size, None), np.ones(patients.size, bool)
        *_, last = self.variants.values()
        for variant in self.variants.values():
            rows = waiting if variant is last else waiting & variant.model.has_inputs(patients)
            caveats = variant.caveats(patients.rows(rows))
            gained = scores.fill(rows, variant.predict(patients.rows(rows), caveats))
            for row, caveat, has_number in zip(np.flatnonzero(rows), caveats, gained, strict=True):
                if has_number or notes[row] is None:
                    notes[row] = self._note(variant, caveat, has_number)
            if not variant.model.falls_back:
                waiting = waiting & ~rows
        return Table(scores | {"note": notes})

    def _note(self, variant: Variant, caveat: Caveat | None, has_number: bool) -> str:
        model = variant.model
        missing = " or ".join(INPUT_TITLES.get(name, name) for name in self.missing_inputs(variant))
        if caveat and caveat.withholds is Withhold.NUMBERS:
            return caveat.text
        if model.outputs and not has_number:
            return f"An input is missing, or has a value that was not fitted: {', '.join(model.inputs)}."
        notes = [] if model.outputs else ["Nothing is predictable."]
        if caveat:
            is_unreliable = caveat.withholds is Withhold.CALLS and bool(model.outputs)
            notes.append(f"Not to be relied on. {caveat.text}" if is_unreliable else caveat.text)
        if missing:
            notes.append(f"Without {missing}.")
        for output in model.outputs:
            if output in variant.reasons:
                notes.append(f"{output} is not to be relied on, because {variant.reasons[output]}.")
        return " ".join(notes)

    def state(self) -> State:
        """A model with one variant stores it flat. Otherwise each lies under its name."""
        thresholds, settings = {}, {}
        weights: dict[str, np.ndarray] = {}
        for name, variant in self.variants.items():
            own = variant.model.state()
            thresholds[name] = {"calls": {marker: asdict(band) for marker, band in variant.bands.items()}}
            thresholds[name] |= own.thresholds
            settings[name] = own.settings | {
                "performance": {marker: asdict(variant.performance[marker]) for marker in variant.bands},
                **{_C_INDEX_KEYS[output]: list(interval) for output, interval in variant.c_index.items()},
                "not_predictable": dict(variant.reasons),
                "needs_age": variant.needs_age,
            }
            weights |= {f"{name}.{part}" if name else part: array for part, array in own.weights.items()}
        if ONLY in self.variants:
            return State(weights, settings[ONLY] | _LAYOUT, thresholds[ONLY])
        return State(weights, {"variants": settings} | _LAYOUT, thresholds)


def predict_cohort(
    model: Model, cohort: "DataFrame", sources: Sources, device: str = "auto", progress: Progress = silent
) -> "DataFrame":
    """A row for each of the cohort's: `id`, the scores that `evaluation.metrics.summarise` reads, and a `note`."""
    import pandas as pd

    from gliomakit.cohort.patients import is_treated

    cohort = cohort.reset_index(drop=True)
    untreated = cohort[~is_treated(cohort)]

    def predict(trained: TrainedModel) -> "DataFrame":
        tables = trained.best.read_cohort(untreated, sources, progress)
        parts = [pd.DataFrame(trained.predict(patients)) for patients in tables]
        return pd.concat(parts or [pd.DataFrame(columns=["note"])], ignore_index=True)

    scores, remark = _on_device(model, device, predict)
    scores = scores.set_axis(untreated.index).reindex(cohort.index).fillna({"note": _TREATED})
    scores.insert(0, "id", cohort["id"])
    return scores.assign(note=[f"{note} {remark}".strip() for note in scores["note"]])


def predict_one(model: Model, evidence: Evidence, sources: Sources, device: str = "auto") -> Prediction:
    """Run a model once, on one patient."""

    def predict(trained: TrainedModel) -> Prediction:
        patient = trained.best.read_patient(evidence, sources)
        *better, last = trained.variants.values()
        variant = next((one for one in better if one.model.has_inputs(patient)[0]), last)
        (caveat,), missing = variant.caveats(patient), trained.missing_inputs(variant)
        if caveat and caveat.withholds is Withhold.NUMBERS:
            withheld = ModelResult(model.card.name, model.card.recipe, notes=[caveat.text])
            return Prediction(withheld, variant, Explanation(Table()), caveat, missing)
        found = variant.model.explain(patient, evidence)
        return Prediction(
            _result(model, variant, found, caveat, evidence), variant, found, caveat, missing, patient=patient
        )

    # For one patient, starting a GPU takes longer than the work.
    prediction, remark = _on_device(model, "cpu" if device == "auto" else device, predict)
    if remark:
        prediction.result.notes.append(remark)
    return prediction


def _result(
    model: Model, variant: Variant, found: Explanation, caveat: Caveat | None, evidence: Evidence
) -> ModelResult:
    name, scores = model.card.name, variant.with_calls(found.scores, [caveat])
    out_of_range = bool(caveat and caveat.withholds is Withhold.CALLS)
    markers = {}
    for marker in MARKERS:
        reason = variant.reasons.get(marker)
        if marker in variant.bands:
            probability, call = scores[f"pred_{marker}"][0], scores[f"call_{marker}"][0]
            markers[marker] = variant.bands[marker].result(marker, name, variant.performance[marker], probability, call)
        elif marker in variant.model.outputs:
            probability, note = float(scores[f"pred_{marker}"][0]), f"No call is made, because {reason}."
            markers[marker] = MarkerResult("indeterminate", probability, model=name, note=note)
        elif reason:
            markers[marker] = not_predictable(name, reason)
        if marker in found.drivers:
            markers[marker] = replace(markers[marker], drivers=found.drivers[marker], typical=found.typical[marker])

    notes = [model.card.description]
    if caveat:
        notes.append(f"{caveat.text} {NO_CALL}" if out_of_range and variant.model.outputs else caveat.text)
    notes += found.notes
    is_likely_mutant = "idh" in markers and (markers["idh"].probability or 0) >= 0.5
    if is_likely_mutant and (evidence.volumes.enhancing or 0) < NON_ENHANCING_ML:
        notes.append(MIMIC)

    who = None
    if found.joint and "idh" in variant.bands:
        calls = {marker: one.call == MARKERS[marker].altered for marker, one in markers.items() if one.call}
        who = who_type(found.joint, calls, variant.bands, 1.0 if out_of_range else SURE)
    dps = found.dps and _judged_dps(found.dps, variant, out_of_range)
    return ModelResult(name, model.card.recipe, markers, who, dps, found.molecular_groups, found.overlay_shares, notes)


def _judged_dps(dps: Score, variant: Variant, out_of_range: bool) -> Score:
    reason = variant.reasons.get(SURVIVAL)
    note = f"This score is not to be relied on, because {reason}." if reason else variant.survival_note
    if reason or out_of_range:
        return replace(dps, note=note, proven=False, curve=[])
    return replace(dps, note=note)


def _on_device(model: Model, device: str, work: Callable[[TrainedModel], T]) -> tuple[T, str]:
    """What `work` gives, and a remark if a full GPU left it to the CPU."""
    try:
        return work(load_trained(model, device)), ""
    except RuntimeError as error:
        if not gpu_full(error):
            raise
    return work(load_trained(model, "cpu")), GPU_FULL


def load_trained(model: Model, device: str = "cpu") -> TrainedModel:
    """The models last used stay loaded, so that a worker builds each once."""
    try:
        return _restore(model, device)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and gpu_full(error):
            raise
        raise GliomaError(f"The model in {model.path} is damaged: its card does not describe its weights.") from error


@lru_cache(_MOST_LOADED)
def _restore(model: Model, device: str) -> TrainedModel:
    card, weights, kind = model.card, model.weights(), fitted_class(model.card.recipe)
    stored = _released_nomograms(card.settings) if "nomograms" in card.settings else card.settings.get("variants")
    variants = {}
    for name, settings in (stored or {ONLY: card.settings}).items():
        prefix, thresholds = (f"{name}.", card.thresholds[name]) if name else ("", card.thresholds)
        own = {part.removeprefix(prefix): array for part, array in weights.items() if part.startswith(prefix)}
        fitted, reasons = kind.restore(State(own, settings, thresholds), device), settings["not_predictable"]
        markers = [output for output in fitted.outputs if output in BINARY and output not in reasons]
        variants[name] = Variant(
            fitted,
            {marker: Band(*(float(thresholds["calls"][marker][end]) for end in ("low", "high"))) for marker in markers},
            {marker: Performance(**settings["performance"][marker]) for marker in markers},
            {output: tuple(map(float, settings[key])) for output, key in _C_INDEX_KEYS.items() if settings.get(key)},
            needs_age=settings.get("needs_age", False),
        ).withholding(reasons)
    return TrainedModel(variants if "layout" in card.settings else _gated_on_age(model, variants))


def _released_nomograms(settings: Json) -> Json:
    """0.3.0 kept a nomogram's verdict with each endpoint."""
    variants = {}
    for name, endpoints in settings["nomograms"].items():
        outputs = {SURVIVAL if endpoint == "os" else PFS: stored for endpoint, stored in endpoints.items()}
        variants[name] = {
            "terms": {endpoint: stored["terms"] for endpoint, stored in endpoints.items()},
            "not_predictable": {output: stored["refusal"] for output, stored in outputs.items() if stored["refusal"]},
            **{_C_INDEX_KEYS[output]: stored["c_index"] for output, stored in outputs.items()},
        }
    return variants


def _gated_on_age(model: Model, variants: Mapping[str, Variant]) -> dict[str, Variant]:
    """Judge a model of 0.3.0 by the validation that it stored."""
    validation = cast(Metrics, model.card.validation)
    summaries = {next(iter(variants)): validation} | validation.get("variants", {})
    models = {name: variant.model for name, variant in variants.items()}
    gated = {name: one.withholding(gate.age_failures(name, models, summaries)) for name, one in variants.items()}
    if model.card.settings.get("network", {}).get("age"):
        comparators = validation.get("rivals", {})
        if (predictions := model.training_table("predictions")) is not None:
            from gliomakit.evaluation.comparison import compare_within

            comparators = compare_within(predictions)
        passes = gate.beats_chance_without_age(comparators.get("ageless", {}), gated[ONLY].validated)
        gated[ONLY] = replace(gated[ONLY], needs_age=not passes)
    return gated
