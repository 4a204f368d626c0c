"""What the networks and learners say, and which of the default outputs they take over."""

from collections.abc import Iterable, Mapping

from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.core.results import MarkerResult, Opinion, Survival
from gliomakit.imaging.image import Image
from gliomakit.models.folder import Model
from gliomakit.pipeline.recipes import recipe_named
from gliomakit.preprocess.evidence import Evidence
from gliomakit.survival.summary import survival_of

# An opinion, and the outputs that it may take over.
Voice = tuple[Opinion, set[str]]


def consult(model: Model, chosen: bool, evidence: Evidence, device: str) -> tuple[Voice, dict[str, Image]]:
    """A `chosen` model may take over every output. A bundled one, only those that it has earned."""
    # For one patient, starting a GPU takes longer than the work.
    opinion, heats = recipe_named(model.card.recipe).opine(model, evidence, "cpu" if device == "auto" else device)
    outputs = {*MARKERS, SURVIVAL} if chosen else earned(model)
    return (opinion, outputs), {opinion.overlay_name(output): heat for output, heat in heats.items()}


def earned(model: Model) -> set[str]:
    """The outputs on which its paired interval against `volumetric` shows it to be no worse."""
    validation = model.card.validation
    figures = {**validation.get("markers", {}), SURVIVAL: validation.get(SURVIVAL)}
    rivals = {output: found["pooled"].get("baseline") for output, found in figures.items() if found}
    return {output for output, rival in rivals.items() if rival and rival["lead"]["low"] >= 0}


def taken_markers(voices: Iterable[Voice]) -> dict[str, MarkerResult]:
    """The first validated prediction of each marker."""
    taken: dict[str, MarkerResult] = {}
    for opinion, outputs in voices:
        for name, marker in opinion.markers.items():
            if name in outputs and marker.performance and not _withheld(marker):
                taken.setdefault(name, marker)
    return taken


def _withheld(marker: MarkerResult) -> bool:
    """A model that makes no call beyond its own thresholds finds the patient unlike those that it knows."""
    if marker.probability is None or marker.threshold is None:
        return True
    lower = marker.threshold if marker.lower_threshold is None else marker.lower_threshold
    return marker.call is None and not lower < marker.probability < marker.threshold


def taken_survival(voices: Iterable[Voice], known: Mapping[str, bool]) -> Survival | None:
    """The DPS's own curve. It cannot take pathology into account, so it never replaces one that does."""
    for opinion, outputs in voices:
        if score := opinion.score:
            if known or SURVIVAL not in outputs or not score.proven:
                return None
            return survival_of(score.curve, score.value, score.value, score.group, opinion.model, score.note)
    return None
