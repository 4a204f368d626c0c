"""One model's own prediction, and the overlays, in words: the same in the terminal, the report and the panels."""

from dataclasses import dataclass

from gliomakit.core.names import COMPARTMENTS, MARKERS, REGION_TITLES, WHOLE
from gliomakit.core.results import ModelResult, Result, Score
from gliomakit.core.summary import percent

OVERLAY_NOTE = (
    "An overlay shows which tissue moved the number, and which way, on one scale for all patients. "
    "It is coarse, and is no map of the biology."
)
# Red and blue can be told apart with every common form of colour blindness.
FOR_COLOUR, AGAINST_COLOUR = (230, 60, 40), (40, 120, 240)
# The bundled network, and the bundled predictor that it is a part of.
_NETWORK, _DEFAULT = "multitask", "default"
_PLACES = {name: part.title.lower() for name, part in COMPARTMENTS.items()}
_PLACES |= {WHOLE: REGION_TITLES["whole"].lower(), "outside": "around the tumour"}


@dataclass(frozen=True)
class OverlayInfo:
    """How to show one overlay, whose values run from -1 (`negative`) through 0 (no evidence) to +1 (`positive`)."""

    # In `Analysis.overlays`.
    key: str
    # A marker, or `dps`.
    output: str
    # With the number that it explains, as in "IDH mutant: 93%".
    title: str
    # What each sign speaks for, as in "IDH mutant" and "IDH wildtype".
    positive: str
    negative: str
    # The share of the evidence in each compartment, in words.
    shares: str
    positive_colour: tuple[int, int, int] = FOR_COLOUR
    negative_colour: tuple[int, int, int] = AGAINST_COLOUR


def overlays_of(result: Result) -> list[OverlayInfo]:
    """The overlays that explain a number of this result. A marker that pathology has settled has none.

    Args:
        result: Of this release or an earlier one.

    Example:
        >>> from gliomakit.core.results import MarkerResult, Volumes
        >>> idh = {"idh": MarkerResult("predicted", 0.93, "mutant", "mine")}
        >>> network = ModelResult("mine", "pdnet", idh, overlays={"idh": {"oedema": 1.0}})
        >>> (overlay,) = overlays_of(Result(Volumes(40, 0, 0, 40), idh, opinions=[network]))
        >>> overlay.key, overlay.title, overlay.negative
        ('pdnet_idh', 'IDH mutant: 93%', 'IDH wildtype')
    """
    found = (_overlay(result, prediction, output) for prediction in result.opinions for output in prediction.overlays)
    return [overlay for overlay in found if overlay]


def _overlay(result: Result, prediction: ModelResult, output: str) -> OverlayInfo | None:
    # Up to 0.3.0, an overlay had no sign, and spoke for the side that its network leant to.
    is_unsigned = result.provenance.get("version", "").startswith(("0.1.", "0.2.", "0.3."))
    if output == "dps":
        assert prediction.score
        positive, negative = "a higher DPS (shorter survival)", "a lower DPS (longer survival)"
        heading, leans_up = f"Deep prognosis score: {prediction.score.value:.2f}", prediction.score.group == "high"
    else:
        positive, negative = _state(output, True), _state(output, False)
        answer, own = result.markers.get(output), prediction.markers[output].probability or 0
        is_bundled = prediction.model == _NETWORK and not is_unsigned
        explained = (prediction.model, _DEFAULT) if is_bundled else (prediction.model,)
        if answer and answer.model in explained and answer.probability is not None:
            heading = f"{positive}: {percent(answer.probability)}"
        elif is_bundled or (answer and answer.status == "known" and not is_unsigned):
            return None
        else:
            heading = f"{positive}: {percent(own)}, by {prediction.model} alone"
        leans_up = own >= 0.5
    if is_unsigned and not leans_up:
        positive, negative = negative, positive
    key, shares = prediction.overlay_name(output), overlay_shares(prediction, output)
    return OverlayInfo(key, output, heading[0].upper() + heading[1:], positive, negative, shares)


def _state(name: str, altered: bool) -> str:
    marker = MARKERS[name]
    state = marker.call(altered)
    return state if state.startswith(marker.title.lower()) else f"{marker.title} {state}"


def title(prediction: ModelResult) -> str:
    return f"The {prediction.recipe} model" + (f" {prediction.model}" if prediction.model != prediction.recipe else "")


def score_rows(score: Score) -> list[tuple[str, str]]:
    """The DPS has no group here, since a page has one risk group."""
    rank = min(max(score.percentile, 1), 99)
    text = f"{score.value:.2f}, above {rank:.0f}% of the training patients (pathology is not used)"
    return [("Deep prognosis score (DPS)", text if score.proven else f"{text}, not to be relied on")]


def group_rows(prediction: ModelResult) -> list[tuple[str, str]]:
    return [(name, percent(p)) for name, p in sorted(prediction.groups.items(), key=lambda item: -item[1])]


def overlay_shares(prediction: ModelResult, output: str) -> str:
    shares = sorted(prediction.overlays[output].items(), key=lambda item: -item[1])
    found = ", ".join(f"{_PLACES[place]} {percent(share)}" for place, share in shares if share)
    return found or "nothing in the image speaks for this"
