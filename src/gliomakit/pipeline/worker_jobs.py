"""What Slicer can ask of the worker. Each job unpacks its arguments, and calls what the command line calls."""

import inspect
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gliomakit.core.errors import require_choice
from gliomakit.core.progress import Progress
from gliomakit.core.protocol import Voxels
from gliomakit.core.results import Result
from gliomakit.imaging import folder, masks
from gliomakit.imaging.image import Image
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import TumourMask
from gliomakit.measures.uncertain import uncertain_regions
from gliomakit.pipeline import case, outputs
from gliomakit.pipeline import worker_runs as runs
from gliomakit.pipeline.analysis import Analysis
from gliomakit.pipeline.assessment import assess
from gliomakit.pipeline.worker_values import (
    pack_image,
    pack_mask,
    pack_study,
    stored,
    unpack_drawing,
    unpack_image,
    unpack_study,
)
from gliomakit.preprocess.drawn import drawn_elsewhere
from gliomakit.preprocess.prepare import PrepareOptions

Fields = dict[str, Any]


def warm_up(progress: Progress, device: str) -> Fields:
    case.warm_up(device=device)
    return {}


def read_study(progress: Progress, source: str | dict[str, str]) -> Fields:
    progress("Reading the scans", 0)
    return pack_study(folder.read_study(source))


def demo(progress: Progress) -> Fields:
    from gliomakit.imaging.phantom import make_phantom

    progress("Generating the phantom", 0)
    return pack_study(make_phantom())


def read_mask(progress: Progress, source: str | Voxels, labels: str | None) -> Fields:
    if isinstance(source, Voxels):
        image, warnings = stored(source).to_image("The mask", nearest=True)
        mask = masks.mask_from_image(image, labels)
    else:
        mask, warnings = masks.load_mask(source, labels or outputs.written_labels(Path(source)))
    return pack_mask(mask) | {"warnings": warnings}


def analyze(
    progress: Progress,
    study: Fields,
    drawing: Fields | None,
    device: str,
    n4: bool,
    deformable: bool,
    trust_order: bool = False,
    automatic: Fields | None = None,
    **facts: Any,
) -> Fields:
    scans, options = unpack_study(study), PrepareOptions(n4, deformable, check_order=not trust_order)
    mask, about_mask = unpack_drawing(drawing) if drawing else (None, [])
    analysis = case.analyze(
        replace(scans, warnings=(*scans.warnings, *about_mask)),
        mask=mask,
        device=device,
        options=options,
        progress=progress,
        **facts,
    )
    result, prepared = analysis.result, analysis.prepared
    run = runs.Run(scans, options, automatic=not drawing)
    run.note(facts.get("models", ()), prepared)
    # Such a mask stays in Slicer where it was drawn, and so fits its scan only as that was given.
    if elsewhere := bool(mask and drawn_elsewhere(mask, scans)):
        about_mask = run.mask(drawing or {})[1]
    # Warnings about the scans still hold after an edit. Those about the mask and the predictions are made anew.
    context = runs.hold(run) | {
        "warnings": [warning for warning in analysis.input_warnings if warning not in about_mask],
        "provenance": result.provenance,
        "moved": bool(prepared and not elsewhere and any(t is not None for t in prepared.transforms.values())),
    }
    answer = _findings(result, analysis.overlays, analysis.mask, automatic) | {"context": context}
    if drawing:
        return answer
    in_slicer = stored(study[scans.reference]["voxels"]).to_image(scans.reference)[0].grid
    return (
        answer
        | pack_mask(resample_mask(analysis.mask, in_slicer))
        | {
            "reference": scans.reference,
            "uncertain": uncertain_regions(analysis.doubt, analysis.mask) if analysis.doubt else [],
            "changes": runs.changes(analysis.mask, analysis.mask),
        }
    )


def _findings(result: Result, overlays: Mapping[str, Image], mask: TumourMask, automatic: Fields | None) -> Fields:
    kept = automatic and TumourMask(unpack_image(automatic["labels"]), automatic["compartments"])
    return {
        "result": result.to_dict(),
        "overlays": {name: pack_image(image) for name, image in overlays.items()},
        "changes": runs.changes(mask, kept) if kept else None,
    }


def predict(
    progress: Progress,
    context: Fields,
    study: Fields | None,
    drawing: Fields,
    automatic: Fields | None,
    device: str,
    **facts: Any,
) -> Fields:
    run, first = runs.held(context, study), context["provenance"]
    mask, about_mask = run.mask(drawing)
    result, overlays, prepared = assess(mask, **run.evidence(facts["models"], device, progress), **facts)
    run.note(facts["models"], prepared)
    edited = first["mask"] == "automatic" and drawing["source"] != "model"
    provenance = first | result.provenance | {"mask": "automatic, then edited" if edited else first["mask"]}
    # A model that predicts may have been taken away since. The one that drew the mask stays.
    drew = {name: model for name, model in first["models"].items() if name == "segmenter"}
    provenance["models"] = drew | result.provenance["models"]
    late = [warning for warning in (prepared.warnings if prepared else ()) if warning not in context["warnings"]]
    warnings = [*context["warnings"], *late, *about_mask, *result.warnings]
    return _findings(replace(result, warnings=warnings, provenance=provenance), overlays, mask, automatic)


def save(
    progress: Progress,
    context: Fields,
    study: Fields | None,
    drawing: Fields,
    result: Fields,
    overlays: Mapping[str, Voxels],
    out: str,
    show_name: bool,
    patient: str | None,
    models: list[str],
    device: str,
) -> Fields:
    run = runs.held(context, study)
    mask, prepared = run.mask(drawing)[0], run.evidence(models, device, progress)["prepared"]
    progress("Writing the report", 0)
    analysis = Analysis(
        Result.from_dict(result),
        mask,
        replace(run.study, patient_name=patient),
        prepared,
        mask_is_only_copy=drawing["source"] == "user",
        overlays={name: unpack_image(voxels) for name, voxels in overlays.items()},
    )
    outputs.write_outputs(analysis, Path(out), show_name)
    return {}


def features(progress: Progress, study: Fields, drawing: Fields, preset: str, params: str | None) -> Fields:
    progress("Loading the radiomics engine, which is compiled on first use", 0)
    from gliomakit.pipeline.features import study_features

    scans, mask = unpack_study(study), unpack_drawing(drawing)[0]
    return asdict(
        study_features(scans, mask, preset=preset, params=Path(params) if params else None, progress=progress)
    )


def write_features(progress: Progress, patient: str, values: Fields, out: str) -> Fields:
    from gliomakit.cohort.write import write_row

    write_row(patient, values, Path(out))
    return {}


def batch(
    progress: Progress, cohort: str, out: str, n4: bool, deformable: bool, options: Fields, trust_order: bool = False
) -> Fields:
    from gliomakit.cohort.options import ReadOptions
    from gliomakit.pipeline.batch import run_batch

    allowed = inspect.signature(run_batch).parameters.keys() - {"cohort", "out", "options", "progress", "notify"}
    for name in options:
        require_choice("option", name, sorted(allowed))
    options = options | {"reading": ReadOptions(**options.get("reading", {}))}
    done = run_batch(cohort, out, options=PrepareOptions(n4, deformable, not trust_order), progress=progress, **options)
    return {name: value for name, value in vars(done).items() if name != "table"}


JOBS = {
    job.__name__: job
    for job in (warm_up, read_study, demo, read_mask, analyze, predict, save, features, write_features, batch)
}
