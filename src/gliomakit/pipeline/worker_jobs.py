"""What Slicer can ask of the worker. Each job unpacks its arguments, and calls what the command line calls."""

import inspect
import uuid
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gliomakit.core.errors import require_choice
from gliomakit.core.progress import Progress
from gliomakit.core.protocol import Voxels
from gliomakit.core.results import Result
from gliomakit.imaging import folder, masks
from gliomakit.imaging.resample import resample_mask
from gliomakit.pipeline import case, outputs
from gliomakit.pipeline.analysis import Analysis
from gliomakit.pipeline.worker_values import pack_mask, pack_study, stored, unpack_drawing, unpack_grid, unpack_study
from gliomakit.preprocess.prepare import PreparedStudy, PrepareOptions

Fields = dict[str, Any]

# The last run's registered scans, for the pictures of its report. All else about a case is kept by Slicer.
_prepared: dict[str, PreparedStudy | None] = {}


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
    progress: Progress, study: Fields, drawing: Fields | None, device: str, n4: bool, deformable: bool, **facts: Any
) -> Fields:
    scans = unpack_study(study)
    mask, about_mask = unpack_drawing(drawing) if drawing else (None, [])
    analysis = case.analyze(
        replace(scans, warnings=(*scans.warnings, *about_mask)),
        mask=mask,
        device=device,
        options=PrepareOptions(n4=n4, deformable=deformable),
        progress=progress,
        **facts,
    )
    result, run = analysis.result, uuid.uuid4().hex
    _prepared.clear()
    _prepared[run] = analysis.prepared
    # Warnings about the scans still hold after an edit. Those about the mask and the predictions are made anew.
    passing = [*about_mask, *case.predict(analysis.mask, **facts).warnings]
    context = {
        "run": run,
        "grid": asdict(analysis.mask.image.grid),
        "warnings": [warning for warning in result.warnings if warning not in passing],
        "provenance": result.provenance,
    }
    answer = {"result": result.to_dict(), "context": context, "reference": scans.reference}
    if drawing:
        return answer
    in_slicer = stored(study[scans.reference]["voxels"]).to_image(scans.reference)[0].grid
    return answer | pack_mask(resample_mask(analysis.mask, in_slicer))


def predict(progress: Progress, drawing: Fields, context: Fields, **facts: Any) -> Fields:
    mask, about_mask = unpack_drawing(drawing)
    result, first = case.predict(resample_mask(mask, unpack_grid(context["grid"])), **facts), context["provenance"]
    edited = first["mask"] == "automatic" and drawing["source"] != "model"
    provenance = first | result.provenance | {"mask": "automatic, then edited" if edited else first["mask"]}
    provenance["models"] = first["models"] | result.provenance["models"]
    warnings = [*context["warnings"], *about_mask, *result.warnings]
    return {"result": replace(result, warnings=warnings, provenance=provenance).to_dict()}


def save(
    progress: Progress,
    study: Fields,
    drawing: Fields,
    result: Fields,
    context: Fields,
    out: str,
    show_name: bool,
    patient: str | None,
) -> Fields:
    progress("Writing the report", 0)
    scans = replace(unpack_study(study), patient_name=patient)
    mask = resample_mask(unpack_drawing(drawing)[0], scans.images[scans.reference].grid)
    prepared, only_copy = _prepared.get(context["run"]), drawing["source"] == "user"
    outputs.write_outputs(Analysis(Result.from_dict(result), mask, scans, prepared, only_copy), Path(out), show_name)
    return {}


def features(progress: Progress, study: Fields, drawing: Fields, preset: str, params: str | None) -> Fields:
    progress("Loading the radiomics engine, which is compiled on first use", 0)
    from gliomakit.pipeline.features import study_features

    scans, mask = unpack_study(study), unpack_drawing(drawing)[0]
    return asdict(
        study_features(scans, mask, preset=preset, params=Path(params) if params else None, progress=progress)
    )


def write_features(progress: Progress, patient: str, values: Fields, out: str) -> Fields:
    from gliomakit.radiomics.table import write_row

    write_row(patient, values, Path(out))
    return {}


def batch(progress: Progress, cohort: str, out: str, n4: bool, deformable: bool, options: Fields) -> Fields:
    from gliomakit.cohort.options import ReadOptions
    from gliomakit.pipeline.batch import run_batch

    allowed = inspect.signature(run_batch).parameters.keys() - {"cohort", "out", "options", "progress", "notify"}
    for name in options:
        require_choice("option", name, sorted(allowed))
    options = options | {"reading": ReadOptions(**options.get("reading", {}))}
    done = run_batch(cohort, out, options=PrepareOptions(n4=n4, deformable=deformable), progress=progress, **options)
    return {name: value for name, value in vars(done).items() if name != "table"}


JOBS = {
    job.__name__: job
    for job in (warm_up, read_study, demo, read_mask, analyze, predict, save, features, write_features, batch)
}
