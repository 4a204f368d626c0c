"""From a mask to everything that the models say about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from gliomakit.core.flags import Flag
from gliomakit.core.results import COMPARISON, MarkerResult, ModelResult, NomogramResult, Survival, WhoType
from gliomakit.genotype.known import parse_clinical, parse_known
from gliomakit.imaging.image import Image
from gliomakit.imaging.study import TumourMask
from gliomakit.models.folder import BUNDLED, Model
from gliomakit.pipeline.loaded import OWN_ROLES, SEGMENTER, ModelNames, bundled_models, chosen_models
from gliomakit.pipeline.recipes import ANATOMY, DEFAULT, NOMOGRAM, sources
from gliomakit.predictors.base import Evidence
from gliomakit.predictors.combine import Combined, Entered, combine
from gliomakit.predictors.inputs import check_inputs
from gliomakit.predictors.nomogram.terms import IMAGING
from gliomakit.predictors.trained import Prediction, load_trained, predict_one
from gliomakit.preprocess.scans import Scans

Known = Mapping[str, str | bool]
NO_TUMOUR = Flag("no_tumour", "No tumour was found, so nothing is predicted.")
_NETWORK = "multitask"


@dataclass(frozen=True)
class Predicted:
    """All that the models say about one patient."""

    # By the part that each played.
    models: Mapping[str, Model]
    flags: list[Flag]
    markers: dict[str, MarkerResult] = field(default_factory=dict)
    who_type: WhoType | None = None
    survival: Survival | None = None
    opinions: list[ModelResult] = field(default_factory=list)
    nomogram: NomogramResult | None = None
    # By `ModelResult.overlay_name`.
    overlays: Mapping[str, Image] = field(default_factory=dict)
    # What the bundled default model read from the scans and the mask. NaN is unknown.
    inputs: Mapping[str, float] = field(default_factory=dict)


def check_request(age: float | None, known: Known, models: ModelNames) -> None:
    """Refuse a bad age, pathology result or model, without running any."""
    check_inputs(0, None, age)
    parse_known(known)
    parse_clinical(known)
    for part, model in chosen_models(models).items():
        if part not in (SEGMENTER, ANATOMY):
            load_trained(model)


def predict_patient(
    mask: TumourMask,
    *,
    age: float | None = None,
    known: Known | None = None,
    scans: Scans | None = None,
    models: ModelNames = (),
    device: str = "auto",
    brief: bool = False,
) -> Predicted:
    """Run each model once, and combine their predictions with what is known.

    Args:
        mask: The tumour. It lies on the scans already.
        age: In years.
        known: Pathology results and clinical facts, such as `{"idh": "mutant", "kps": "80"}`.
        scans: Needed only by a model that reads them.
        models: A user's model overrides any default output that it was validated on. What the bundled models say is
            then kept for comparison.
        device: For the networks.
        brief: Leave out all that does not change the markers.
    """
    chosen, bundled, volumes = chosen_models(models), bundled_models(), mask.volumes()
    entered = Entered(parse_known(known or {}), parse_clinical(known or {}))
    chosen = {part: model for part, model in chosen.items() if part not in (SEGMENTER, ANATOMY)}
    used = chosen | {part: model for part, model in bundled.items() if part not in chosen}
    check_inputs(volumes.whole or 0, volumes.enhancing, age)
    if volumes.whole == 0:
        return Predicted(used, [NO_TUMOUR])

    evidence = Evidence(mask, volumes, age, scans)
    by_bundled = {_NETWORK: predict_one(bundled[_NETWORK], evidence, sources(), device)}
    by_bundled[DEFAULT] = predict_one(bundled[DEFAULT], evidence, sources())
    evidence = replace(evidence, facts=_facts(entered, by_bundled[DEFAULT]))
    if not brief:
        by_bundled[NOMOGRAM] = predict_one(bundled[NOMOGRAM], evidence, sources())
    # To name a bundled model that is used anyway changes nothing.
    own = {
        part: _as_own(predict_one(model, evidence, sources(), device), model)
        for part, model in chosen.items()
        if part not in bundled or model.checksum != bundled[part].checksum
    }

    def combined_with(own: Mapping[str, Prediction]) -> Combined:
        others = [prediction for part, prediction in own.items() if part not in OWN_ROLES]
        nomograms = [found[NOMOGRAM] for found in (own, by_bundled) if NOMOGRAM in found]
        findings = by_bundled[DEFAULT].explanation.drivers.get(IMAGING, ())
        default = own.get(DEFAULT, by_bundled[DEFAULT])
        # The bundled `volumetric` model is chosen to keep the scans out, so it stands alone.
        replaced = by_bundled[DEFAULT] if DEFAULT in own and chosen[DEFAULT].path.parent != BUNDLED else None
        return combine(default, others, entered, volumes.enhancing, nomograms, findings, replaced)

    combined, predictions = combined_with(own), by_bundled | own
    further = {part: predictions[part] for part in used if part not in OWN_ROLES}
    by_model = [prediction.result for prediction in further.values()]
    overlays = {
        prediction.result.overlay_name(name): image
        for prediction in further.values()
        for name, image in prediction.explanation.overlays.items()
    }
    # A model that was asked for is never silent without a reason.
    silent = [
        Flag("model_silent", f"{one.result.model}: {' '.join(one.result.notes)}")
        for part, one in further.items()
        if part in chosen and not (one.result.markers or one.result.score)
    ]
    dps = next((result.score.value for result in by_model if result.score), None)
    survival = combined.survival and replace(combined.survival, dps=dps)
    alone = combined_with({}) if own and not brief else combined
    if alone.who_type and (alone.markers, alone.survival) != (combined.markers, combined.survival):
        name = bundled[DEFAULT].card.name
        by_model.append(ModelResult(name, COMPARISON, alone.markers, alone.who_type, survival=alone.survival))
    flags = combined.flags + silent
    inputs = {name: float(values[0]) for name, values in by_bundled[DEFAULT].patient.items()}
    return Predicted(
        used, flags, combined.markers, combined.who_type, survival, by_model, combined.nomogram, overlays, inputs
    )


def _facts(entered: Entered, default: Prediction) -> dict[str, str | float]:
    """What a nomogram reads, apart from the age and the markers."""
    facts: dict[str, str | float] = {**entered.clinical}
    if entered.markers.get("grade4"):
        facts["grade"] = "4"
    if IMAGING in default.explanation.scores:
        facts[IMAGING] = float(default.explanation.scores[IMAGING][0])
    return facts


def _as_own(prediction: Prediction, model: Model) -> Prediction:
    """With the number of its training patients, which is shown beside each number that it gives."""
    patients = model.card.training.get("patients", 0)
    markers = {name: replace(one, own_patients=patients) for name, one in prediction.result.markers.items()}
    return replace(prediction, result=replace(prediction.result, markers=markers), own_patients=patients)
