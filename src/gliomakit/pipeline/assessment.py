"""From a mask to everything that is said about it."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from gliomakit.core.results import Result
from gliomakit.core.version import __version__
from gliomakit.genotype.known import parse_known
from gliomakit.imaging.image import Image
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.learners.volumetric.predict import predict_case
from gliomakit.measures import measure
from gliomakit.pipeline.loaded import OWN_ROLES, ModelNames, bundled_models, chosen_models, named
from gliomakit.pipeline.opinions import consult, earned, taken_markers, taken_survival
from gliomakit.pipeline.recipes import recipe_named
from gliomakit.preprocess.evidence import Evidence
from gliomakit.preprocess.prepare import DEFAULTS, PreparedStudy, PrepareOptions, prepare

Known = Mapping[str, str | bool]


class Assessment(NamedTuple):
    result: Result
    # By `Opinion.overlay_name`.
    overlays: Mapping[str, Image]
    prepared: PreparedStudy | None


def predict(mask: TumourMask, **facts: Any) -> Result:
    """Predictions from a mask. It takes the keywords of `assess`."""
    return assess(mask, **facts).result


def assess(
    mask: TumourMask,
    *,
    age: float | None = None,
    known: Known | None = None,
    models: ModelNames = (),
    study: Study | None = None,
    prepared: PreparedStudy | None = None,
    options: PrepareOptions = DEFAULTS,
    device: str = "auto",
    brief: bool = False,
) -> Assessment:
    """The study is prepared only if a model reads it. `brief` leaves out all that does not change the markers."""
    chosen, results, volumes = chosen_models(models), parse_known(known or {}), mask.volumes()
    used = chosen | {part: model for part, model in bundled_models().items() if part not in chosen}
    used.pop("segmenter", None)
    # First, so that a bad age is refused before a network is loaded.
    result = predict_case(used["volumetric"], volumes, age, results)

    def scans() -> PreparedStudy:
        nonlocal prepared
        assert study
        prepared = prepared or prepare(study, options)
        return prepared

    evidence, voices = Evidence(mask, age, study, scans) if study else Evidence(mask, age), []
    overlays: dict[str, Image] = {}
    for part, model in used.items():
        if volumes.whole and part not in OWN_ROLES and (not brief or part in chosen or earned(model)):
            voice, heats = consult(model, part in chosen, evidence, device)
            voices.append(voice)
            overlays |= heats
    taken, survival = taken_markers(voices), taken_survival(voices, results)
    if taken or survival:
        result = predict_case(used["volumetric"], volumes, age, results, taken, survival)

    provenance = {
        "version": __version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "age": None if age is None else float(age),
        "known": results,
        "mask": "given",
        "models": named(used),
    }
    opinions = [opinion for opinion, _ in voices]
    dps = next((opinion.score.value for opinion in opinions if opinion.score), None)
    survival = result.survival and replace(result.survival, dps=dps)
    # A model that was asked for is never silent without a reason.
    mute = [o for o in opinions if o.recipe in chosen and not (o.markers or o.score)]
    warnings = result.warnings + [f"{opinion.model}: {' '.join(opinion.notes)}" for opinion in mute]
    result = replace(result, survival=survival, opinions=opinions, warnings=warnings, provenance=provenance)
    if volumes.whole and not brief:
        nomogram = recipe_named("nomogram").read(used["nomogram"], result, age, results)
        if nomogram is None and "nomogram" in chosen:
            warnings.append(f"{used['nomogram'].card.name} is not drawn: it failed its validation, or lacks an input.")
        result = replace(result, nomogram=nomogram, warnings=warnings, measures=measure(mask, study, prepared))
    return Assessment(result, overlays, prepared)
