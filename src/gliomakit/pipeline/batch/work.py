"""One case of a batch, the same in a local worker and on a cluster."""

import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from gliomakit.cohort.batch_folder import features_file
from gliomakit.cohort.folders import BATCH_STATE
from gliomakit.core.errors import MISMATCH, GliomaError, for_a_cohort
from gliomakit.core.files import RESULT, write_json
from gliomakit.core.radiomics import FeatureRow
from gliomakit.core.results import Result
from gliomakit.core.version import __version__
from gliomakit.imaging.corrections import corrected_mask, current_file
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.ledger import LEDGER
from gliomakit.imaging.masks import load_mask, read_mask
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.analysis import Analysis
from gliomakit.pipeline.batch import records
from gliomakit.pipeline.batch.cases import BatchCase, Outcome, given_mask_file
from gliomakit.pipeline.batch.disk import full_disk_message, is_full_disk, sweep
from gliomakit.pipeline.batch.quality import qc_flags
from gliomakit.pipeline.batch.table import result_values
from gliomakit.pipeline.case import TREATED, Case, Facts, MaskSource, analyze
from gliomakit.pipeline.outputs import OVERLAYS, clear_outputs, holds_other_scans, write_outputs, write_summary
from gliomakit.pipeline.prepared_files import PREPARED, write_prepared
from gliomakit.preprocess.prepare import PrepareOptions
from gliomakit.preprocess.scans import Scans, options_for
from gliomakit.report.slices import data_uri, slice_picture

PICTURE_PIXELS = 200

# A Dask worker may have several threads, but a case wants the process's memory and models to itself.
_one_at_a_time = threading.Lock()


class _WrongSetupError(GliomaError):
    """This worker would give other results than the run asked for."""


def run_case(case: BatchCase, device: str, slot: int | None = None) -> Outcome:
    """Never raises. Local workers have a `slot`, by which they share the GPUs."""
    out = Path(case.out)
    if not (out / BATCH_STATE).is_dir():
        return Outcome(
            "failed", f"A worker cannot see {out}. All workers need the same files at the same paths.", fatal=True
        )
    try:
        # A cluster's worker may still be busy with this case for a run that was killed.
        with _one_at_a_time, FileLock(case.state_file(".lock")):
            return _bring_up_to_date(case, device, slot)
    except Exception as error:
        if is_full_disk(error, out):
            return Outcome("failed", full_disk_message(out), fatal=True)
        return Outcome("failed", _reason(error), fatal=isinstance(error, _WrongSetupError | ImportError))


def _reason(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "The worker ran out of memory. Run again with fewer --jobs."
    text = " ".join((for_a_cohort(error) if isinstance(error, GliomaError) else str(error)).split())
    return text if isinstance(error, GliomaError | OSError) else f"Unexpected error ({type(error).__name__}: {text})."


def _bring_up_to_date(case: BatchCase, device: str, slot: int | None) -> Outcome:
    if not case.inputs:
        raise GliomaError("This row names no scans.")
    for name in (*records.OUTPUTS, LEDGER):
        sweep(case.folder, name)
    for name in (OVERLAYS, PREPARED):
        sweep(case.folder / name)
    for file in (case.state_file(".json"), features_file(case.folder)):
        sweep(file.parent, file.name)
    # Taken first, so that an input which changes during the analysis counts as changed next time.
    inputs = records.input_fingerprints(case)
    outcome = records.unchanged(case, inputs | (outputs := records.output_fingerprints(case)))
    analysis = None
    if outcome is None:
        analysis = _from_scans(case, device, slot) if case.has_scans else _from_mask(case)
        outcome, outputs = _outcome(analysis), records.output_fingerprints(case)
        if case.radiomics or case.save_prepared:
            # The result stands even if the run is killed while it adds those files.
            records.save(case, inputs | outputs, outcome)
    outcome = _add_files(case, outcome, records.features_key(case, inputs | outputs), analysis)
    records.save(case, inputs | outputs, outcome)
    return outcome


def _add_files(case: BatchCase, outcome: Outcome, features_key: str, analysis: Analysis | None) -> Outcome:
    """Bring the features and the prepared images up to date. Neither needs the case to be analysed again."""
    wants_features = bool(case.radiomics) and case.has_scans
    lacks_features = wants_features and not records.has_features(case, features_key)
    lacks_prepared = records.lacks_prepared(case, outcome)
    if lacks_features or lacks_prepared:
        analysis = analysis or _reopened(case)
        outcome = replace(outcome, reused=False)
        if lacks_features:
            records.save_features(case, features_key, _features(case, analysis))
        if lacks_prepared:
            write_prepared(analysis, case.folder)
    return replace(outcome, radiomics=case.radiomics if wants_features else None)


def _reopened(case: BatchCase) -> Analysis:
    """A finished case's scans with the mask in its folder."""
    file = current_file(case.folder)
    assert file, "The case's record names its masks."
    scans = Scans.of(read_study(case.study or {}, overrides=case.images), _options(case))
    return Case(scans).with_mask(read_mask(file), check=False).outline()


def _options(case: BatchCase) -> PrepareOptions:
    return options_for(case.trusted, PrepareOptions(**case.settings["options"]))


def _features(case: BatchCase, analysis: Analysis) -> FeatureRow:
    """A case keeps its result where it can have no features. The reason is then reported with the table."""
    from gliomakit.pipeline.features import scans_features

    assert case.radiomics
    if not analysis.mask.image.array.any():
        return FeatureRow({}, {"": "the mask is empty"})
    scans = Scans(analysis.study, analysis.prepared, _options(case))
    try:
        return scans_features(scans, analysis.mask, case.radiomics, check=False)
    except GliomaError as error:
        return FeatureRow({}, {"": f"{case.id}: {error}"})


def _from_scans(case: BatchCase, device: str, slot: int | None) -> Analysis:
    corrected = corrected_mask(case.folder)
    mask, options = corrected or case.mask, _options(case)
    study = read_study(case.study or {}, overrides=case.images)
    # Told apart from a refusal of the row's own mask, which the user would otherwise be led to overrule.
    if corrected and options.check_match and corrected.made_for and corrected.made_for.isdisjoint(study.fingerprints()):
        raise _stale_correction(case)
    analysis = analyze(
        study,
        mask=mask,
        labels=case.labels,
        age=case.age,
        known=case.known,
        treated=case.treated,
        models=case.models,
        device=device if mask else _own_device(device, slot),
        options=options,
    )
    result = analysis.result
    if corrected:
        if options.check_match and holds_other_scans(case.folder, analysis):
            raise _stale_correction(case)
        result = replace(result, provenance=result.provenance | {"mask": str(MaskSource.CORRECTED)})
    _require_setup(case, result)
    # The correction lies on disk, where it may have been edited again meanwhile: it is not ours to replace.
    analysis = replace(analysis, result=result, mask_is_only_copy=False, study_id=case.id)
    write_outputs(analysis, case.folder, case.settings["show_name"])
    return analysis


def _stale_correction(case: BatchCase) -> GliomaError:
    return GliomaError(
        f"The corrected mask in {case.folder} was made for other scans than this row's. "
        "To discard that correction, delete both segmentation files.",
        MISMATCH,
    )


def _from_mask(case: BatchCase) -> Analysis:
    assert case.mask
    mask, flags = load_mask(case.mask, case.labels)
    analysis = Case(facts=Facts(case.age, case.known, case.treated)).with_mask(mask, flags).analysis(case.models)
    result = analysis.result
    _require_setup(case, result)
    clear_outputs(case.folder)
    if result.location:
        tumour = mask.image.crop(bounding_box(mask.image.array, margin=1))
        write_image(tumour, given_mask_file(Path(case.out), case.folder.name))
    write_summary(replace(analysis, study_id=case.id), case.folder)
    write_json(case.folder / RESULT, result.to_dict())
    return analysis


def _outcome(analysis: Analysis) -> Outcome:
    result, mask, study = analysis.result, analysis.mask, analysis.study if analysis.study.images else None
    if study:
        aligned = analysis.prepared.images if analysis.prepared else study.images
        background = aligned.get("flair") or aligned[study.reference]
    else:
        background = Image(np.zeros_like(mask.image.array), mask.image.grid)
    codes = {flag.code for flag in result.flags}
    return Outcome(
        "ok",
        values={"mask_source": result.provenance["mask"], **result_values(result)},
        warnings=result.warnings,
        qc_flags=[*(["Low expected Dice"] if "low_quality" in codes else []), *qc_flags(mask, study)],
        picture=data_uri(slice_picture(background, mask, pixels=PICTURE_PIXELS, fill=0.0 if study else 1.0)),
        age=result.provenance["age"],
        treated=TREATED.code in codes,
        inputs={name: value if np.isfinite(value) else None for name, value in analysis.inputs.items()},
        can_save_prepared=analysis.prepared is not None,
    )


def _require_setup(case: BatchCase, result: Result) -> None:
    used = {role: model["checksum"] for role, model in result.provenance["models"].items()}
    if case.settings["version"] != __version__ or not used.items() <= case.settings["models"].items():
        raise _WrongSetupError("A worker has another release of GliomaKit, or other models, than the run began with.")


def _own_device(device: str, slot: int | None) -> str:
    if slot is None or device not in ("auto", "cuda"):
        return device
    from gliomakit.training.devices import find_device

    # If no card works, the analysis finds that for itself, and says why.
    found = find_device(device, slot=slot).device
    return str(found) if found.type == "cuda" else device
