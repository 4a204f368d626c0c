"""One patient's output folder, in which a mask that someone corrected is never overwritten."""

import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import METRICS, REPORT, RESULT, atomic, checksum, write_json, write_text
from gliomakit.core.names import MARKERS
from gliomakit.imaging.geometry import block_around, corners
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.resample import resample, resample_mask
from gliomakit.imaging.segments import write_seg_nrrd
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.analysis import Analysis
from gliomakit.pipeline.recipes import RECIPES
from gliomakit.report.case import case_report

MASK_FILES = ("segmentation.nii.gz", "segmentation.seg.nrrd")
OVERLAYS = "overlays"
DICOM_SEG = "segmentation.dcm"
# The checksums of the mask files that we wrote. Any other content is someone's work.
LEDGER = ".masks.json"


def write_mask(mask: TumourMask, path: Path) -> None:
    """Segments in a .seg.nrrd, otherwise a label map: `brats2023`, or ones where there are no compartments."""
    if path.name.lower().endswith(".seg.nrrd"):
        write_seg_nrrd(mask, path)
    else:
        whole = Image(mask.region("whole").view(np.uint8), mask.image.grid)
        write_image(mask.image if mask.compartments else whole, path)


def save_mask(mask: TumourMask, path: Path, *, overwrite: bool = False) -> None:
    """As `write_mask`, but a file that holds anything else is kept."""
    if path.exists() and not overwrite:
        try:
            same = _same(read_mask(path, "brats2023" if mask.compartments else "whole"), mask)
        except GliomaError:
            same = False
        if not same:
            raise GliomaError(f"{path} exists, and may be a scan or a corrected mask. Choose another, or --overwrite.")
    write_mask(mask, path)


def write_outputs(analysis: Analysis, out: Path, show_name: bool = False) -> None:
    """`show_name` puts the patient's name and the names of the input files in the result and the report."""
    out, study, result, mask = Path(out), analysis.study, analysis.result, analysis.mask
    require_folder(out, automatic=False)
    if show_name:
        scans = result.provenance["images"]
        named = {name: scan | {"source": study.sources.get(name, "")} for name, scan in scans.items()}
        result = replace(result, provenance=result.provenance | {"images": named, "patient": study.patient_name})
    images = analysis.prepared.images if analysis.prepared else study.images
    patient = study.patient_name if show_name else None
    report = case_report(
        result, images, mask, registered=analysis.prepared is not None, patient=patient, overlays=analysis.overlays
    )

    edited = _edited(out)
    # An editor may save over what it saved before. Nothing else may replace a correction.
    kept = edited if analysis.mask_is_only_copy else _corrected(out)
    for path in kept:
        if not _same(_read(path), mask):
            raise _refusal(path)
    # The result goes first and comes last, so that it never stands beside another run's mask.
    for name in (RESULT, REPORT):
        (out / name).unlink(missing_ok=True)
    fresh = [out / name for name in MASK_FILES if out / name not in edited]
    _write_masks(mask, out, fresh, only_copy=analysis.mask_is_only_copy or bool(kept))
    _write_overlays(analysis, out / OVERLAYS)
    write_text(out / REPORT, report)
    write_json(out / RESULT, result.to_dict())


def _write_overlays(analysis: Analysis, folder: Path) -> None:
    """In percent of each one's peak, on the mask's grid. Those of an earlier run go."""
    for name in (f"{recipe}_{output}" for recipe in RECIPES for output in (*MARKERS, "dps") if folder.is_dir()):
        (folder / f"{name}.nii.gz").unlink(missing_ok=True)
    grid = analysis.mask.image.grid
    for name, heat in analysis.overlays.items():
        block = block_around(corners(heat.grid.size, heat.grid.affine), grid)
        percent = np.rint(100 * resample(heat, block).array).astype(np.uint8)
        write_image(resample(Image(percent, block), grid, nearest=True), folder / f"{name}.nii.gz")


def dicom_source(study: Study) -> Path:
    """A file of the series that a DICOM Segmentation of this study would refer to."""
    from gliomakit.imaging.dicom_seg import source_series

    if study.reference not in study.files:
        raise GliomaError("A DICOM Segmentation refers to its scan, so that scan must be given as DICOM.")
    source_series(study.files[study.reference])
    return study.files[study.reference]


def corrected_mask(folder: Path) -> TumourMask | None:
    """The mask that someone corrected in an output folder, if there is one."""
    masks = [_read(path) for path in _corrected(Path(folder))]
    if len(masks) > 1 and not _same(*masks):
        raise GliomaError(f"Both {' and '.join(MASK_FILES)} in {folder} were edited, and differ. Remove one.")
    return masks[0] if masks else None


def require_folder(out: Path, *, automatic: bool) -> None:
    """Refuse, before any long work, a place that cannot take the results of an `automatic` or a given mask."""
    if out.exists() and not out.is_dir():
        raise GliomaError(f"{out} is a file, and the results need a folder.")
    if (out / METRICS).exists():
        raise GliomaError(f"{out} holds a model's evaluation, whose report would be replaced. Choose another folder.")
    for path in _corrected(out) if automatic else ():
        raise _refusal(path)


def _refusal(path: Path) -> GliomaError:
    return GliomaError(
        f"{path} was corrected or made elsewhere, and is not overwritten. "
        "Predict from it with --mask, or choose another folder."
    )


def _write_masks(mask: TumourMask, out: Path, paths: list[Path], *, only_copy: bool) -> None:
    entry = {"labels": "brats2023" if mask.compartments else "whole", "only_copy": only_copy}
    with ExitStack() as renames:
        ledger = _ledger(out)
        for path in paths:
            partial = renames.enter_context(atomic(path))
            write_mask(mask, partial)
            ledger[checksum(partial)] = entry | {"file": path.name}
        # Written before the renames, and with the old entries, so that after a kill both versions count as ours.
        write_json(out / LEDGER, ledger)
    present = {checksum(path) for path in paths}
    written = {path.name for path in paths}
    write_json(out / LEDGER, {key: e for key, e in ledger.items() if key in present or e["file"] not in written})


def _ledger(folder: Path) -> dict[str, dict]:
    path = folder / LEDGER
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise GliomaError(f"{path} is damaged. Remove it; the masks beside it then count as corrected.") from error


def _present(folder: Path) -> list[Path]:
    return [folder / name for name in MASK_FILES if (folder / name).is_file()]


def _edited(folder: Path) -> list[Path]:
    ledger = _ledger(folder)
    return [path for path in _present(folder) if checksum(path) not in ledger]


def _corrected(folder: Path) -> list[Path]:
    """Files changed since we wrote them, or else those that we wrote for an editor."""
    ledger = _ledger(folder)
    return _edited(folder) or [path for path in _present(folder) if ledger[checksum(path)]["only_copy"]]


def written_labels(path: Path) -> str | None:
    """The label convention of a label map that began as our output. Segments name themselves."""
    if path.name != MASK_FILES[0]:
        return None
    return next((entry["labels"] for entry in _ledger(path.parent).values() if entry["file"] == path.name), None)


def _read(path: Path) -> TumourMask:
    return read_mask(path, written_labels(path))


def _same(mask: TumourMask, other: TumourMask) -> bool:
    try:
        moved = resample_mask(mask, other.image.grid)
    except GliomaError:
        return False
    return mask.compartments == other.compartments and np.array_equal(moved.image.array, other.image.array)
