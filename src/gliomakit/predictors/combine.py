"""From the models' predictions and the known pathology to one set of markers, one WHO type and one survival curve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import logit

from gliomakit.core.flags import Flag
from gliomakit.core.names import GLIOBLASTOMA, MARKERS, NON_ENHANCING_ML, SURVIVAL
from gliomakit.core.results import Driver, MarkerResult, NomogramResult, Status, Survival, WhoType
from gliomakit.genotype.calls import MIMIC, Band, make_calls, not_predictable
from gliomakit.genotype.joint import Joint, build_joint
from gliomakit.genotype.margins import with_margins
from gliomakit.genotype.who import SURE, is_grade4_by_markers, who_type
from gliomakit.predictors.base import Withhold
from gliomakit.predictors.inputs import INPUT_TITLES
from gliomakit.predictors.nomogram.reading import Genotype
from gliomakit.predictors.prognosis import AVERAGED, Patient, outlook
from gliomakit.predictors.table import CODEL
from gliomakit.predictors.trained import NO_CALL, Prediction

_UPDATED = Flag("updated_by_pathology", "The other predictions take the entered pathology into account.")
_NO_TYPE = Flag("no_who_type", "There is no WHO type, because IDH is neither known nor predictable from these inputs.")
_NOT_LOW = Flag(
    "possible_glioblastoma",
    "There is no risk group. The curve is that of a low risk, but the likeliest type is glioblastoma. Pathology "
    "settles that.",
)
_UNSEEN_ENHANCEMENT = Flag(
    "mutant_without_t1c",
    "The enhancement is unknown, so the call of IDH rests mostly on the age. A young patient's glioblastoma can get "
    "the same call.",
)
_REMEDIES = {"enhancing_ml": "Give a T1c, or draw the enhancing part.", "age": "Give the age."}
_HISTOLOGY_ALONE = (
    "This is the grade under the microscope. The known markers can make the tumour WHO grade 4 without it."
)
# A known result, the result that follows from it, and why.
_IMPLICATIONS = (
    ((CODEL, True), ("idh", True), "IDH-mutant follows from the 1p/19q codeletion."),
    ((CODEL, True), ("grade4", False), "An oligodendroglioma is of grade 2 or 3."),
    (("idh", False), (CODEL, False), "Only an IDH-mutant tumour is codeleted."),
    (("grade4", True), (CODEL, False), "A grade 4 tumour is no oligodendroglioma."),
)
# As a share of the lower-grade tumours, so that two models' probabilities can be reconciled.
_MOST_OLIGODENDROGLIOMAS = 0.99
# A smaller change of the log odds is not listed among the drivers.
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Entered:
    """What was entered, as `genotype.known` reads it."""

    markers: Mapping[str, bool] = field(default_factory=dict)
    clinical: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Combined:
    markers: dict[str, MarkerResult]
    who_type: WhoType | None = None
    survival: Survival | None = None
    flags: list[Flag] = field(default_factory=list)
    nomogram: NomogramResult | None = None


def combine(
    default: Prediction,
    others: Sequence[Prediction],
    known: Entered,
    enhancing_ml: float | None,
    nomograms: Sequence[Prediction] = (),
    findings: Sequence[Driver] = (),
    replaced: Prediction | None = None,
) -> Combined:
    """Join what the models predict with what is known. It runs no model, and changes none of its arguments.

    Args:
        default: The prediction that stands wherever nothing overrides it.
        others: A user's further models. Each overrides what it was validated on. For one output, the first counts.
        known: The pathology and the clinical facts.
        enhancing_ml: For the warning that a tumour without enhancement can mimic an IDH-mutant one.
        nomograms: The bundled one, and a user's.
        findings: The parts of the imaging risk that the nomograms were given.
        replaced: The bundled prediction, where `default` is a user's. It gives the markers that no other model does.
    """
    name = default.result.model
    markers = {marker: not_predictable(name, default.variant.reasons.get(marker)) for marker in MARKERS}
    by_others = _overriding_markers(others)
    bundled = _overriding_markers([replaced]) if replaced and not default.abstained else {}
    kept = [marker for marker in bundled if marker not in (*default.variant.bands, *by_others)]
    overriding = {marker: bundled[marker] for marker in kept} | by_others
    results, settled = _settled(known.markers, {*default.variant.bands, *overriding})
    if default.caveat and default.withholds is Withhold.NUMBERS:
        blank = {marker: MarkerResult("indeterminate", model=name) for marker in default.variant.bands}
        flag = Flag(default.caveat.code, f"{default.caveat.text} No call is made, and no number given.")
        return Combined(markers | blank | settled, flags=[flag])

    sources = {marker: default.result.markers[marker] for marker in default.variant.bands} | overriding
    margins = {marker: source.probability or 0.0 for marker, source in sources.items()}
    if CODEL in margins and "grade4" in margins:
        margins[CODEL] = min(margins[CODEL], _MOST_OLIGODENDROGLIOMAS * (1 - margins["grade4"]))

    def genotype_from(prior: Joint) -> Genotype:
        joint = (with_margins(prior, margins) if overriding else prior).given(results)
        return Genotype(joint, {*sources, *results}, is_grade4_by_markers(joint.states, results))

    prior = default.explanation.joint
    if prior is None:
        prior = with_margins(build_joint(1, {}, list(MARKERS)).without_grade4_codeletion(), margins)
    genotype = genotype_from(prior.without_grade4_codeletion())
    joint = genotype.joint

    out_of_range = default.withholds is Withhold.CALLS
    called = {} if out_of_range else _calls(sources, joint)
    if "grade4" in sources and "grade4" not in results and joint.probability(genotype.upgraded)[0] > 1 - SURE:
        sources["grade4"] = replace(sources["grade4"], note=_HISTOLOGY_ALONE)
        # "Predicted grade 2-3" would seem to contradict the pathologist.
        called = {marker: call for marker, call in called.items() if call or marker != "grade4"}
    for marker, source in sources.items():
        markers[marker] = _updated(
            marker, source, float(joint.probability(marker)[0]), called.get(marker), bool(results)
        )
    calls = called | results
    # Out of range, or without a prediction, only pathology can settle the type.
    sure = 1.0 if out_of_range or not sources else SURE
    who = None
    if "idh" in genotype.informed:
        who = who_type(joint, calls, genotype.informed, sure)
        who = replace(who, reliable=not out_of_range or max(who.probabilities.values()) == 1)

    flags = _input_flags(default, shows_numbers=bool(sources or default.variant.validated))
    lacks_enhancement = "enhancing_ml" in default.missing_inputs
    may_mimic = called.get("idh") and "idh" not in results and (enhancing_ml or 0) < NON_ENHANCING_ML
    if may_mimic:
        flags.append(_UNSEEN_ENHANCEMENT if lacks_enhancement else Flag("non_enhancing_mimic", MIMIC))
    if titles := ", ".join(MARKERS[marker].title for marker in kept if marker not in results):
        flags.append(Flag("bundled_markers", f"The bundled model predicts what {name} is not validated for: {titles}."))
    if results and sources.keys() - results.keys():
        flags.append(_UPDATED)
    # Where the model abstained, that one flag says why there is no type and no survival.
    if who is None and not default.abstained:
        cause = f" The model {name} has replaced the bundled one." if default.own_patients is not None else ""
        flags.append(replace(_NO_TYPE, text=_NO_TYPE.text + cause))

    likeliest = max(who.probabilities, key=who.probabilities.__getitem__) if who else None
    patient = Patient(genotype, [*known.markers, *known.clinical], calls, likeliest, findings)
    # A default model's own hazard was validated with its own joint, which may hold markers that are not shown.
    if prognosis := default.explanation.prognosis:
        prognosis = replace(prognosis, joint=genotype_from(prognosis.joint).graded)
    if lacks_enhancement and not {"idh", "grade4"} & {*results, *by_others}:
        # The bundled models would draw a curve from little but the age.
        prognosis = prognosis if default.own_patients is not None else None
        nomograms = [nomogram for nomogram in nomograms if nomogram.own_patients is not None]
    found = outlook(default, prognosis, others, nomograms, patient)
    survival = found.survival
    if survival and out_of_range:
        survival = replace(survival, group=None, rank_in_type=None, ranked_type=None)
    if survival and survival.group == "low" and likeliest == GLIOBLASTOMA:
        survival = replace(survival, group=None)
        flags.append(_NOT_LOW)
    if survival is None and not default.abstained:
        reason = default.variant.reasons.get(SURVIVAL, "neither the enhancement, the grade nor IDH is known")
        flags.append(Flag("no_survival", f"Survival is not predicted, because {reason}."))
    # The warning of a mimic already says that survival hangs on IDH.
    flags += [flag for flag in found.flags if not (may_mimic and flag == AVERAGED)]
    return Combined(markers | settled, who, survival, flags, found.nomogram)


def _settled(known: Mapping[str, bool], predicted: set[str]) -> tuple[dict[str, bool], dict[str, MarkerResult]]:
    """The known results with those that follow from them, as states and as they are shown."""
    results, notes = dict(known), {}
    for (given, state), (marker, implied), why in _IMPLICATIONS:
        # A row that says only that 1p/19q is intact is not worth adding to a page.
        if known.get(given) == state and marker not in results and (marker != CODEL or CODEL in predicted):
            results[marker], notes[marker] = implied, why
    shown = {
        marker: MarkerResult("known", float(altered), MARKERS[marker].call(altered), note=notes.get(marker))
        for marker, altered in results.items()
    }
    return results, shown


def _overriding_markers(others: Sequence[Prediction]) -> dict[str, MarkerResult]:
    """The first validated prediction of each marker, by a model that finds the patient like those that it knows."""
    found: dict[str, MarkerResult] = {}
    for prediction in others:
        for marker in prediction.variant.bands if prediction.withholds is Withhold.NOTHING else ():
            # A researcher's own target has thresholds too, and is no marker.
            if marker in MARKERS:
                found.setdefault(marker, prediction.result.markers[marker])
    return found


def _updated(marker: str, source: MarkerResult, probability: float, called: bool | None, is_told: bool) -> MarkerResult:
    """A model's result with its final probability and call. Its drivers still add up to that probability."""
    drivers = source.drivers
    if drivers and source.probability and 0 < probability < 1:
        change = float(logit(probability) - logit(source.probability))
        if abs(change) > _NEGLIGIBLE:
            drivers = [*drivers, Driver("the entered pathology" if is_told else "the other markers", change)]
            drivers.sort(key=lambda driver: -abs(driver.contribution))
    call = None if called is None else MARKERS[marker].call(called)
    status: Status = "predicted" if call else "indeterminate"
    return replace(source, status=status, probability=probability, call=call, drivers=drivers)


def _calls(sources: Mapping[str, MarkerResult], joint: Joint) -> dict[str, bool]:
    """Each marker is called by the thresholds of the model that it came from."""
    bands = {marker: Band(source.lower_threshold or 0, source.threshold or 1) for marker, source in sources.items()}
    probabilities = {marker: joint.probability(marker) for marker in sources}
    made = make_calls(bands, probabilities, mutant=joint.probability("idh") == 1)
    return {marker: bool(call) for marker, (call,) in made.items() if not np.isnan(call)}


def _input_flags(default: Prediction, shows_numbers: bool) -> list[Flag]:
    flags = []
    if default.caveat and default.withholds is Withhold.CALLS:
        text = f"{default.caveat.text} {NO_CALL}" if shows_numbers else default.caveat.text
        flags.append(Flag(default.caveat.code, text))
    elif default.caveat:
        flags.append(Flag(default.caveat.code, default.caveat.text))
    missing = " or the ".join(INPUT_TITLES[name] for name in default.missing_inputs)
    if default.abstained:
        text = f"Without the {missing}, the {default.result.model} model predicts no marker, WHO type or survival."
        remedies = [remedy for name, remedy in _REMEDIES.items() if name in default.missing_inputs]
        flags.append(Flag("abstained", " ".join([text, *remedies])))
    elif missing:
        flags.append(Flag("missing_input", f"Predicted without the {missing}, by a weaker variant of the model."))
    return flags
