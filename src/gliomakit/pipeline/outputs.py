"""One patient's output folder, in which a mask that someone corrected is never overwritten."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import (
    METRICS,
    REPORT,
    RESULT,
    SUMMARY,
    atomic,
    checksum,
    require_ours,
    write_bytes,
    write_json,
    write_text,
)
from gliomakit.core.machine import cores
from gliomakit.core.names import MARKERS, WHOLE
from gliomakit.imaging.corrections import MASK_FILES, corrected_files, edited_files, same_mask
from gliomakit.imaging.geometry import block_around, corners
from gliomakit.imaging.image import Image
from gliomakit.imaging.ledger import Entry, read_ledger, write_ledger
from gliomakit.imaging.masks import read_mask, signature
from gliomakit.imaging.resample import resample
from gliomakit.imaging.segments import write_seg_nrrd
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.analysis import Analysis
from gliomakit.pipeline.prepared_files import clear_prepared
from gliomakit.pipeline.recipes import RECIPES
from gliomakit.report.case import case_report
from gliomakit.report.summary import Summary
from gliomakit.report.summary_pdf import MARK, summary_pdf

OVERLAYS = "overlays"
DICOM_SEG = "segmentation.dcm"


def write_mask(mask: TumourMask, path: Path) -> None:
    """Segments in a .seg.nrrd, otherwise a label map: `brats2023`, or ones for the whole tumour alone."""
    if path.name.lower().endswith(".seg.nrrd"):
        write_seg_nrrd(mask, path)
    elif _convention(mask) == WHOLE:
        write_image(Image(mask.region(WHOLE).view(np.uint8), mask.image.grid), path)
    else:
        write_image(mask.image, path, signature(mask.image.array))


def _convention(mask: TumourMask) -> str:
    return WHOLE if list(mask.segments()) == [WHOLE] else "brats2023"


def save_mask(mask: TumourMask, path: Path, *, overwrite: bool = False) -> None:
    """As `write_mask`, but a file that holds anything else is kept."""
    if path.exists() and not overwrite and not _holds(path, mask, _convention(mask)):
        raise GliomaError(f"{path} exists, and may be a scan or a corrected mask. Choose another, or --overwrite.")
    write_mask(mask, path)


def write_outputs(analysis: Analysis, out: Path, show_name: bool = False) -> Summary:
    """Write the masks, the overlays, `summary.pdf`, `report.html` and `result.json`, and return the summary.

    `show_name` puts the patient's name and the names of the input files in the last three.
    """
    out, study, mask = Path(out), analysis.study, analysis.mask
    require_folder(out, automatic=False)
    analysis = analysis.with_name() if show_name else analysis
    with ThreadPoolExecutor(1) as pool:
        fingerprints = pool.submit(study.fingerprints)
        result, slices = analysis.result, analysis.slices()
        summary = analysis.summary(slices)
        typesetting = pool.submit(summary_pdf, [summary])
        report = case_report(result, summary, slices, analysis.overlays, registered=analysis.prepared is not None)
    pdf = typesetting.result()

    edited = edited_files(out)
    # An editor may save over what it saved before for the same scans. Nothing else may replace a correction.
    same_editor = analysis.mask_is_only_copy and not holds_other_scans(out, analysis)
    kept = edited if same_editor else corrected_files(out)
    for path in kept:
        if not same_mask(read_mask(path).as_shown_by(study), mask.as_shown_by(study)):
            raise _refusal(path)
    _remove_stale_dicom_seg(out, analysis)
    # The result goes first and comes last, so that it never stands beside another run's mask.
    clear_outputs(out)
    clear_prepared(out)
    entry = Entry(
        "",
        _convention(mask),
        analysis.mask_is_only_copy or bool(kept),
        sorted(mask.regions),
        sorted(fingerprints.result()),
    )
    _write_masks(mask, out, [out / name for name in MASK_FILES if out / name not in edited], entry)
    _write_overlays(analysis, out / OVERLAYS)
    write_bytes(out / SUMMARY, pdf)
    write_text(out / REPORT, report)
    write_json(out / RESULT, result.to_dict())
    return summary


def write_summary(analysis: Analysis, out: Path, show_name: bool = False) -> None:
    """Write `summary.pdf` alone. Of an analysis without scans, it pictures the mask."""
    require_ours(out / SUMMARY, MARK)
    analysis = analysis.with_name() if show_name else analysis
    write_bytes(out / SUMMARY, summary_pdf([analysis.summary(analysis.slices())]))


def holds_other_scans(out: Path, analysis: Analysis) -> bool:
    """Whether a folder's masks were made for scans of which this analysis has none."""
    if recorded := {scan for entry in read_ledger(out).values() for scan in entry.scans}:
        return recorded.isdisjoint(analysis.study.fingerprints())
    # Folders of 0.3.0 and earlier name their scans in the result alone.
    if not (out / RESULT).exists():
        return False
    before = json.loads((out / RESULT).read_bytes())["provenance"].get("images", {})
    now = analysis.result.provenance["images"]
    return bool(before) and {scan["crc32"] for scan in before.values()}.isdisjoint(
        scan["crc32"] for scan in now.values()
    )


def _remove_stale_dicom_seg(out: Path, analysis: Analysis) -> None:
    """It names its patient, and must never stand beside another mask or another patient's results."""
    path = out / DICOM_SEG
    if not path.exists():
        return
    if _holds(path, analysis.mask, study=analysis.study) and not holds_other_scans(out, analysis):
        return
    if not _is_our_dicom_seg(path):
        raise _refusal(path)
    path.unlink()


def _is_our_dicom_seg(path: Path) -> bool:
    import pydicom

    return pydicom.dcmread(path, force=True, specific_tags=["Manufacturer"]).get("Manufacturer") == "GliomaKit"


def clear_outputs(out: Path) -> None:
    """Remove an earlier run's result, pages and overlays. Its masks stay, since they may have been corrected."""
    require_folder(out, automatic=False)
    # The summary goes first, because Windows refuses while a viewer has it open, and then nothing else is lost.
    for name in (SUMMARY, RESULT, REPORT):
        (out / name).unlink(missing_ok=True)
    ours = {f"{recipe}_{output}.nii.gz" for recipe in RECIPES for output in (*MARKERS, "dps")}
    for path in (out / OVERLAYS).glob("*.nii.gz"):
        if path.name in ours:
            path.unlink()


def _write_overlays(analysis: Analysis, folder: Path) -> None:
    """From -100 (against) to 100 (for), on the mask's grid."""
    grid = analysis.mask.image.grid

    def write(name: str, heat: Image) -> None:
        block = block_around(corners(heat.grid.size, heat.grid.affine), grid)
        percent = np.rint(100 * resample(heat, block).array).astype(np.int8)
        write_image(resample(Image(percent, block), grid, nearest=True), folder / f"{name}.nii.gz")

    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(write, analysis.overlays, analysis.overlays.values()))


def dicom_source(study: Study) -> Path:
    """A file of the series that a DICOM Segmentation of this study would refer to."""
    from gliomakit.imaging.dicom_seg import source_series

    if study.reference not in study.files:
        raise GliomaError("A DICOM Segmentation refers to its scan, so that scan must be given as DICOM.")
    source_series(study.files[study.reference])
    return study.files[study.reference]


def require_folder(out: Path, *, automatic: bool) -> None:
    """Refuse, before any long work, a place that cannot take the results of an `automatic` or a given mask."""
    if out.exists() and not out.is_dir():
        raise GliomaError(f"{out} is a file, and the results need a folder.")
    if (out / METRICS).exists():
        raise GliomaError(f"{out} holds a model's evaluation, whose report would be replaced. Choose another folder.")
    require_ours(out / REPORT, "<title>GliomaKit report")
    require_ours(out / SUMMARY, MARK)
    require_ours(out / RESULT, '"volumes_ml"')
    if not automatic:
        return
    if corrected := corrected_files(out):
        raise _refusal(corrected[0])
    if (out / DICOM_SEG).exists() and not _is_our_dicom_seg(out / DICOM_SEG):
        raise _refusal(out / DICOM_SEG)


def _refusal(path: Path) -> GliomaError:
    return GliomaError(
        f"{path} was corrected or made elsewhere, and is not overwritten. "
        "Predict from it with --mask, or choose another folder."
    )


def _write_masks(mask: TumourMask, out: Path, paths: list[Path], entry: Entry) -> None:
    earlier, written = read_ledger(out), {}
    with ExitStack() as renames:
        for path in paths:
            partial = renames.enter_context(atomic(path))
            write_mask(mask, partial)
            written[checksum(partial)] = replace(entry, file=path.name)
        # Written before the renames, and with the earlier entries, so that after a kill both versions count as ours.
        write_ledger(out, earlier | written)
    # A file that was edited stays, and now belongs to these scans.
    names = {path.name for path in paths}
    left = {key: replace(old, scans=entry.scans) for key, old in earlier.items() if old.file not in names}
    write_ledger(out, left | written)


def _holds(path: Path, mask: TumourMask, labels: str | None = None, study: Study | None = None) -> bool:
    try:
        stored = read_mask(path, labels)
        return same_mask(stored, mask) or (study is not None and same_mask(stored.as_shown_by(study), mask))
    except GliomaError:
        return False
