"""The one survival curve of a result: which model gives it, its risk group, and the nomogram that draws it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gliomakit.core.flags import Flag
from gliomakit.core.names import CLINICAL, MARKERS, SURVIVAL
from gliomakit.core.results import Chart, Driver, NomogramResult, Survival
from gliomakit.genotype.who import SURE
from gliomakit.predictors.nomogram.reading import Genotype, Reading
from gliomakit.predictors.nomogram.terms import column_of, markers_of
from gliomakit.predictors.table import ENDPOINT_OF
from gliomakit.predictors.trained import Prediction
from gliomakit.survival.hazard import Prognosis, survival_of
from gliomakit.survival.time import ENDPOINTS

_GROUPS = "High risk means a score above a cut-point that was fitted on the training patients"
_AN_AVERAGE = (
    "The curve is an average over similar training patients, under the treatment of their time. Its intervals are of "
    "that average, not of this patient's life."
)
AVERAGED = Flag(
    "survival_averaged", "Survival is averaged over IDH status, and is much shorter if the tumour is IDH-wildtype."
)
_UPGRADED = Flag(
    "molecular_grade4", "The known markers make this a WHO grade 4 tumour, so survival is that of grade 4 histology."
)
_TITLES = {name: fact.title for name, fact in (MARKERS | CLINICAL).items()}
_TITLES |= {"grade": "grade 2 against grade 3", "kps": "KPS", "resection": "the extent of resection"}


@dataclass(frozen=True, eq=False)
class Patient:
    """What a survival model may take into account, apart from its own inputs."""

    genotype: Genotype
    # The markers and the clinical facts that were entered.
    entered: Collection[str]
    # The markers that are called or known.
    calls: Mapping[str, bool]
    likeliest_type: str | None
    # The parts of the imaging risk.
    findings: Sequence[Driver] = ()


@dataclass(frozen=True)
class Outlook:
    survival: Survival | None = None
    nomogram: NomogramResult | None = None
    flags: list[Flag] = field(default_factory=list)


def outlook(
    default: Prediction,
    prognosis: Prognosis | None,
    others: Sequence[Prediction],
    nomograms: Sequence[Prediction],
    patient: Patient,
) -> Outlook:
    """The curve of the first that can give one: a user's nomogram, network or default model, or the bundled nomogram.

    `prognosis` is the default model's own hazard, given all that is known. A nomogram is drawn only where it gives
    the curve, so that a page has one median.
    """
    own = next((one for one in nomograms if one.own_patients is not None), None)
    bundled = next((one for one in nomograms if one.own_patients is None), None)
    drawn = own and _from_nomogram(own, patient)
    if drawn and drawn.survival:
        return drawn
    by_default = prognosis and _from_default(default, prognosis, patient)
    found = (
        _from_network(others, patient)
        or (by_default if default.own_patients is not None else None)
        or (bundled and _from_nomogram(bundled, patient))
        or by_default
        or Outlook()
    )
    if drawn:
        # A user's nomogram of progression alone does not compete with the curve.
        return replace(found, nomogram=drawn.nomogram)
    if own:
        text = f"{own.result.model} is not drawn: it failed its validation, or lacks an input."
        return replace(found, flags=[*found.flags, Flag("no_nomogram", text)])
    return found


def _from_network(others: Sequence[Prediction], patient: Patient) -> Outlook | None:
    """The curve of its DPS, which cannot take pathology into account."""
    for network in others:
        if (dps := network.result.score) and dps.proven and not patient.entered:
            survival = survival_of(dps.curve, dps.value, dps.group, network.result.model, dps.note)
            return Outlook(replace(survival, own_patients=network.own_patients))
    return None


def _from_default(default: Prediction, prognosis: Prognosis, patient: Patient) -> Outlook:
    risk, curve = prognosis.curve()
    note = f"{default.variant.survival_note} {_GROUPS}. {_AN_AVERAGE}"
    survival = survival_of(
        curve, risk, "high" if risk > prognosis.high_risk_over else "low", default.result.model, note
    )
    return Outlook(replace(survival, own_patients=default.own_patients), flags=_caveats(prognosis.markers, patient))


def _from_nomogram(prediction: Prediction, patient: Patient) -> Outlook | None:
    nomograms = prediction.explanation.nomograms
    if nomograms is None:
        return None
    readings, is_own = nomograms.read(patient.genotype), prediction.own_patients is not None
    drawable = {endpoint: one for endpoint, one in readings.items() if not one.nomogram.off_axis(one.patient)[0]}
    drawing = _drawing(prediction, drawable, nomograms.note) if drawable else None
    # For the bundled one, the default model's ranges say who is too old for a call.
    reading = (drawable if is_own else readings).get("os")
    if reading is None:
        return Outlook(nomogram=drawing) if drawing else None

    model, (c_index, low, high) = reading.nomogram, prediction.variant.c_index[SURVIVAL]
    validation = f"Validated C-index {c_index:.2f} ({low:.2f}-{high:.2f}) within a site, from pathology results."
    groups = f"{_GROUPS}, or a proven glioblastoma." if len(model.type_risks) > 1 else f"{_GROUPS}."
    note = " ".join(filter(None, [validation, nomograms.note, groups, _AN_AVERAGE]))
    rank = reading.rank_within(patient.likeliest_type) if patient.likeliest_type else None
    survival = replace(
        survival_of(
            reading.curve, reading.risk, "high" if reading.is_high_risk else "low", prediction.result.model, note
        ),
        rank_in_type=rank,
        ranked_type=None if rank is None else patient.likeliest_type,
        drivers=reading.drivers(patient.findings),
        own_patients=prediction.own_patients,
    )
    inputs = {*model.markers, *(column_of(term.name) for term in model.terms)}
    return Outlook(survival, drawing, _caveats(inputs | ({"grade4"} if "grade" in inputs else set()), patient))


def _drawing(prediction: Prediction, readings: Mapping[str, Reading], further_note: str) -> NomogramResult:
    charts, validated = dict[str, Chart](), []
    for output, endpoint in ENDPOINT_OF.items():
        if reading := readings.get(endpoint):
            value, low, high = prediction.variant.c_index[output]
            # Two regressions can cross, but nobody is free of progression after death.
            chart = reading.chart(endpoint, readings["os"].curve if "os" in readings else ())
            if prediction.own_patients is not None:
                chart["title"] += f" ({prediction.result.model}, {prediction.own_patients} patients)"
            charts[endpoint] = chart | {"c_index": [value, low, high]}
            validated.append(f"{ENDPOINTS[endpoint].title.lower()} {value:.2f} ({low:.2f}-{high:.2f})")
    notes = [f"Validated C-index within a site, from pathology results: {'; '.join(validated)}.", further_note]
    if any(chart["averaged"] for chart in charts.values()):
        notes.append("Here, points and survival are averaged over what is predicted or unknown.")
    unknown = {
        marker
        for reading in readings.values()
        for term in reading.nomogram.terms
        for marker in markers_of(term.name)
        if marker not in reading.genotype.informed and 0 < reading.genotype.joint.probability(marker)[0] < 1
    }
    if titles := ", ".join(marker.title for name, marker in MARKERS.items() if name in unknown):
        notes.append(f"These are unknown, so their frequencies in TCGA are assumed: {titles}.")
    notes.append("The numbers are averages over similar training patients, under the treatment of their time.")
    return NomogramResult(model=prediction.result.model, note=" ".join(filter(None, notes)), endpoints=charts)


def _caveats(inputs: Collection[str], patient: Patient) -> list[Flag]:
    """Of a curve by a model that reads these markers and clinical facts."""
    genotype, flags = patient.genotype, []
    is_idh_open = 0 < genotype.joint.probability("idh")[0] < 1
    if "idh" in inputs and is_idh_open and patient.calls.get("idh") is not False:
        flags.append(AVERAGED)
    is_grade4 = genotype.joint.probability("grade4")[0] == 1
    if "grade4" in inputs and not is_grade4 and genotype.joint.probability(genotype.upgraded)[0] >= SURE:
        flags.append(_UPGRADED)
    elif unread := [name for name in patient.entered if name not in inputs and not (name == "grade" and is_grade4)]:
        titles = ", ".join(_TITLES[name] for name in unread)
        flags.append(Flag("no_survival_term", f"The survival model has no term of its own for {titles}."))
    return flags
