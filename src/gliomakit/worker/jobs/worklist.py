"""The worker's part in a worklist's open case: making it ready, and writing its accepted mask."""

import zlib
from dataclasses import asdict, replace

import numpy as np

from gliomakit.core import messages
from gliomakit.core.errors import MISMATCH, SEQUENCE_ORDER, GliomaError
from gliomakit.core.files import checksum
from gliomakit.core.flags import Flag
from gliomakit.core.messages import CaseState, Drawing, Entry, Facts, Findings, LoadCase, LoadedCase, Segment
from gliomakit.core.names import WHOLE, WHOLE_ONLY
from gliomakit.core.progress import Progress
from gliomakit.core.results import Result
from gliomakit.imaging import ledger
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.masks import load_mask
from gliomakit.imaging.resample import coincide, resample_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.assessment import check_request
from gliomakit.segmentation.quality import quality_flags
from gliomakit.worker.jobs import answers
from gliomakit.worker.jobs.case import analyze, drawn_case
from gliomakit.worker.values import pack_image, pack_mask, pack_study, unpack_drawing, unpack_grid

StoredMask = tuple[TumourMask, tuple[Flag, ...]]

# The case that has been made ready, with the request for it.
_ready: list[tuple[LoadCase, LoadedCase]] = []


def read_scans(entry: Entry) -> Study:
    if not (entry.study or entry.images):
        raise GliomaError("This row names no scans.")
    return read_study(entry.study or {}, overrides=entry.images)


def scan_checksums(study: Study) -> dict[str, str]:
    return {name: f"{zlib.crc32(np.ascontiguousarray(one.array).data):08x}" for name, one in study.images.items()}


def stated_facts(request: LoadCase, study: Study) -> Facts:
    facts = request.entry.facts
    return replace(facts, age=study.age if facts.age is None else facts.age, models=request.models)


def stored_mask(request: LoadCase) -> StoredMask | None:
    """The reader's draft, or else the cohort's mask, with the flags from reading it."""
    if draft := request.draft:
        mask, flags = load_mask(draft.path, None)
        return replace(mask, made_for=frozenset(draft.made_for)), flags
    return load_mask(request.entry.mask, request.entry.labels) if request.entry.mask else None


def with_mask_origin(result: Result, request: LoadCase) -> Result:
    """The result of a `stored_mask` says who drew that, and what the segmenter had said of its quality."""
    if draft := request.draft:
        source, quality, flags = draft.source or "given", draft.quality, list(quality_flags(draft.quality))
    else:
        source, quality, flags = request.entry.mask_source, request.entry.quality, request.entry.flags
    provenance = result.provenance | {"mask": source}
    return replace(result, provenance=provenance, quality=quality, flags=[*flags, *result.flags])


@answers(messages.LoadAhead)
def load_ahead(ahead: messages.LoadAhead, progress: Progress) -> None:
    _ready.append((ahead.request, load_case(ahead.request, progress)))


@answers(LoadCase)
def load_case(request: LoadCase, progress: Progress) -> LoadedCase:
    if _ready:
        asked, ready = _ready.pop()
        if asked == request:
            return ready
    progress("Reading the scans", 0)
    study = read_scans(request.entry)
    grids = [asdict(study.images[name].grid) for name in dict.fromkeys((study.reference, *study.images))]
    stated = stated_facts(request, study)
    assumed = _usable_facts(stated, request)
    loaded = LoadedCase(pack_study(study), stated, assumed, grids, scan_checksums(study), sorted(study.fingerprints()))
    state = CaseState(assumed, request.options, loaded.study.scans)
    if request.draft:
        return replace(loaded, findings=_from_stored(request, state, None, progress))
    if stored := stored_mask(request):
        return replace(loaded, mask=pack_mask(*stored), findings=_from_stored(request, state, stored, progress))
    try:
        return replace(loaded, findings=analyze(messages.Analyze(state), progress))
    except GliomaError as error:
        if error.code not in (SEQUENCE_ORDER, MISMATCH):
            raise
        # The reader must see the scans to judge such a refusal.
        return replace(loaded, refusal=error)


def _usable_facts(stated: Facts, request: LoadCase) -> Facts:
    """A case must open even if what the reader typed is impossible, or that could never be put right."""
    facts = replace(stated, **request.typed)
    try:
        check_request(facts.age, facts.known, facts.models)
    except GliomaError:
        return stated
    return facts


def _from_stored(request: LoadCase, state: CaseState, stored: StoredMask | None, progress: Progress) -> Findings | None:
    """None for a mask that is refused. It still opens, and predicting from it then gives the reader the reason."""
    try:
        stored = stored or stored_mask(request)
        assert stored
        findings = analyze(messages.Analyze(replace(state, drawing=_as_drawing(*stored))), progress)
    except GliomaError:
        return None
    return replace(findings, result=with_mask_origin(findings.result, request))


def _as_drawing(mask: TumourMask, flags: tuple[Flag, ...]) -> Drawing:
    """As Slicer would send it, once it is in the scene."""
    labels = mask.image.crop(bounding_box(mask.image.array)) if mask.image.array.any() else mask.image
    segments = [
        Segment(part.title, kind, pack_image(Image((labels.array == part.label).view(np.uint8), labels.grid)))
        for kind, part in mask.segments().items()
    ]
    return Drawing(segments, "file", "file", sorted(mask.made_for), list(flags))


@answers(messages.AcceptMask)
def accept(request: messages.AcceptMask, progress: Progress) -> dict[str, str]:
    drawn, grids = unpack_drawing(request.case.drawing)[0], [unpack_grid(grid) for grid in request.grids]
    if not drawn.image.array.any():
        raise GliomaError("The mask is empty, so a model could not be fitted to it. Draw the tumour, or reject it.")
    scans = drawn_case(request.case, progress).scans  # It refuses a mask that does not belong to the scans.
    assert scans
    progress("Saving the mask", 0)
    mask = resample_mask(drawn, next((grid for grid in grids if coincide(grid, drawn.image.grid)), grids[0]))
    ml = asdict(mask.volumes())
    if ml["whole"] is None:
        raise GliomaError("The mask lacks a part of the tumour. Draw it, or add an empty segment for it.")
    ml["necrotic"] = ml["core"] - ml["enhancing"] if mask.compartments else None
    out, labels = request.out, WHOLE if mask.regions == WHOLE_ONLY else "brats2023"
    write_image(mask.image, out)
    # A label map cannot say which regions were drawn, or on which scans.
    entry = ledger.Entry(out.name, labels, True, sorted(mask.regions), sorted(scans.study.fingerprints()))
    ledger.write_ledger(out.parent, {checksum(out): entry})
    cells = {f"{region}_ml": "" if value is None else f"{value:.3f}" for region, value in ml.items()}
    return cells | {"labels": labels}
