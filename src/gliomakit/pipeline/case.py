"""One patient, from scans to predictions. The panels, the console and the command line all run this."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import GPU_FULL, gpu_full
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.results import Result
from gliomakit.genotype.known import parse_known
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.masks import load_mask
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.learners.volumetric.predict import predict_case
from gliomakit.pipeline.analysis import Analysis
from gliomakit.pipeline.assessment import Known, assess, predict
from gliomakit.pipeline.loaded import ModelNames, model_for, named, segmenter_for
from gliomakit.pipeline.outputs import require_folder, write_outputs, written_labels
from gliomakit.preprocess.drawn import drawn_elsewhere, registered_mask
from gliomakit.preprocess.prepare import DEFAULTS, PrepareOptions, prepare
from gliomakit.segmentation.sequences import missing_sequence_warnings, require_usable

__all__ = ["analyze", "assess", "predict", "segment", "warm_up"]

StudySource = str | Path | Mapping[str, str | Path] | Study
_NOMINAL_TUMOUR = TumourMask(Image(np.ones((1, 1, 1), np.uint8), Grid((1, 1, 1), (30.0,) * 3)))


def analyze(
    study: StudySource,
    *,
    mask: str | Path | TumourMask | None = None,
    labels: str | None = None,
    age: float | None = None,
    known: Known | None = None,
    models: ModelNames = (),
    device: str = "auto",
    options: PrepareOptions = DEFAULTS,
    out: str | Path | None = None,
    show_name: bool = False,
    progress: Progress = silent,
) -> Analysis:
    """Segment a study, unless a `mask` is given, and predict genotype, WHO type and survival.

    `study` is a folder, or files by sequence name. `labels` is the convention of a mask file. `age` defaults to that in
    the DICOM headers. `known` holds pathology results, such as `{"idh": "mutant"}`. Each of `models` replaces the
    bundled model of its kind, or adds its opinion. With `out`, the masks, the overlays, `result.json` and
    `report.html` are written there.
    """
    study = _read(study, progress)
    age = study.age if age is None else age
    # Predicting for a nominal tumour takes a millisecond, and refuses a bad age, result or model before the long part.
    predict_case(model_for("volumetric", models), _NOMINAL_TUMOUR.volumes(), age, parse_known(known or {}))

    if out is not None:
        require_folder(Path(out), automatic=mask is None)

    if mask is None:
        found = segment(study, models=models, device=device, options=options, progress=portion(progress, 0, 0.95))
    else:
        found = _given(study, mask, labels, options, portion(progress, 0, 0.95))

    progress("Predicting", 0.95)
    result, overlays, prepared = assess(
        found.mask,
        age=age,
        known=known,
        models=models,
        study=study,
        prepared=found.prepared,
        options=options,
        device=device,
    )
    # Where only a model needed the scans prepared, what that found has not been said yet.
    late = prepared.warnings if prepared and not found.prepared else ()
    provenance = result.provenance | found.result.provenance | _describe(study)
    provenance["models"] = found.result.provenance.get("models", {}) | result.provenance["models"]
    about_inputs = (*found.result.warnings, *late)
    result = replace(result, warnings=[*about_inputs, *result.warnings], provenance=provenance)
    analysis = replace(found, result=result, prepared=prepared, overlays=overlays, input_warnings=about_inputs)
    if out is not None:
        progress("Writing the report", 0.97)
        write_outputs(analysis, Path(out), show_name)
    return analysis


def segment(
    study: StudySource,
    *,
    models: ModelNames = (),
    device: str = "auto",
    options: PrepareOptions = DEFAULTS,
    progress: Progress = silent,
) -> Analysis:
    """The mask and its volumes, without predictions."""
    study = _read(study, progress)
    require_usable(study.images)
    try:
        return _segment(study, models, device, options, progress)
    except RuntimeError as error:
        if device == "cpu" or not gpu_full(error):
            raise
    return _segment(replace(study, warnings=(*study.warnings, GPU_FULL)), models, "cpu", options, progress)


def _segment(study: Study, models: ModelNames, device: str, options: PrepareOptions, progress: Progress) -> Analysis:
    progress("Loading the segmenter", 0.05)
    segmenter = segmenter_for(models, device)
    prepared = prepare(study, options, device=str(segmenter.device), progress=portion(progress, 0.1, 0.7))
    progress("Segmenting", 0.7)
    mask, doubt = segmenter.segment_with_doubt(prepared)
    mask = resample_mask(mask, prepared.reference)
    provenance = {
        "mask": "automatic",
        "preparation": list(prepared.steps),
        "device": str(segmenter.device),
        "models": named({"segmenter": segmenter.model}),
    }
    warnings = [*study.warnings, *prepared.warnings, *missing_sequence_warnings(study.images)]
    result = Result(mask.volumes(), warnings=warnings, provenance=provenance)
    return Analysis(result, mask, study, prepared, doubt=doubt)


def warm_up(models: ModelNames = (), device: str = "auto") -> None:
    """Import and load what a first run would have to wait for."""
    segmenter_for(models, device)
    predict(_NOMINAL_TUMOUR)


def _read(study: StudySource, progress: Progress) -> Study:
    if isinstance(study, Study):
        return study
    progress("Reading the scans", 0)
    return read_study(study)


def _given(
    study: Study, source: str | Path | TumourMask, labels: str | None, options: PrepareOptions, progress: Progress
) -> Analysis:
    if isinstance(source, TumourMask):
        mask, about_mask = source, tuple[str, ...]()
    else:
        mask, about_mask = load_mask(source, labels or written_labels(Path(source)))
    prepared, warnings = None, [*study.warnings, *about_mask]
    if drawn_elsewhere(mask, study):
        prepared = prepare(study, options, progress=progress)
        mask, registration = registered_mask(mask, study, prepared)
        warnings += [*prepared.warnings, *registration]
    mask = resample_mask(mask, study.images[study.reference].grid)
    provenance = {"preparation": list(prepared.steps)} if prepared else {}
    result = Result(mask.volumes(), warnings=warnings, provenance=provenance)
    return Analysis(result, mask, study, prepared, mask_is_only_copy=isinstance(source, TumourMask))


def _describe(study: Study) -> dict[str, Any]:
    """Enough to tell which scans these were, without their file names, which often identify the patient."""

    def scan(image: Image) -> dict[str, Any]:
        crc = zlib.crc32(np.ascontiguousarray(image.array).data)
        spacing = [round(mm, 4) for mm in image.grid.spacing]
        return {"size": list(image.grid.size), "spacing_mm": spacing, "crc32": f"{crc:08x}"}

    return {"synthetic": study.synthetic, "images": {name: scan(image) for name, image in study.images.items()}}
