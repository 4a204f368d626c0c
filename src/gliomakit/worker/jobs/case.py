"""The case that is open in Slicer. The worker holds its prepared scans, so that an edit need send only the mask."""

import uuid
from dataclasses import dataclass, replace

import numpy as np

from gliomakit.core import messages
from gliomakit.core.errors import GliomaError
from gliomakit.core.messages import CaseState, Changes, Findings, Options, Run, Segmenter, Stability, Voxels
from gliomakit.core.names import REGIONS
from gliomakit.core.progress import Progress
from gliomakit.core.protocol import MoreNeeded
from gliomakit.core.radiomics import FeatureRow
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.measures.uncertain import uncertain_regions
from gliomakit.pipeline.assessment import check_request
from gliomakit.pipeline.case import Case, Facts, MaskSource, SegmenterRun, warm_up
from gliomakit.pipeline.doctor import device_in_words
from gliomakit.pipeline.outputs import write_outputs
from gliomakit.pipeline.stability import stability
from gliomakit.preprocess.drawn import drawn_elsewhere
from gliomakit.preprocess.prepare import PrepareOptions, prepare
from gliomakit.preprocess.scans import Scans
from gliomakit.segmentation.sequences import missing_sequence_flags
from gliomakit.worker.jobs import answers
from gliomakit.worker.values import (
    pack_image,
    pack_mask,
    read_again,
    stored,
    unpack_drawing,
    unpack_image,
    unpack_mask,
    unpack_study,
)

# A mask is checked again once any region's Dice with the last accepted mask is lower than this.
EDIT_DICE = 0.8
# The brain's surface in the 3D view is made from every third voxel, which is fine enough and quick to draw.
COARSE_STEP = 3


@dataclass
class Held:
    """`accepted` is the last mask that the model drew, or that passed the check against the scans."""

    run: Run
    scans: Scans
    segmenter: SegmenterRun | None = None
    accepted: TumourMask | None = None


_held: Held | None = None


def prepare_options(options: Options, trust: Options) -> PrepareOptions:
    return PrepareOptions(options.n4, options.deformable, not trust.trust_order, not trust.trust_match)


def hold(state: CaseState, progress: Progress) -> Held:
    """The state's run. Its scans are prepared if the run is new, or new to this process."""
    global _held
    if _held and state.run and _held.run.id == state.run.id:
        return _held
    if state.study is None:
        raise MoreNeeded
    options = state.run.options if state.run else state.options
    drew = state.run.segmenter if state.run else None
    given = unpack_study(state.study)
    scans = Scans.of(given, prepare_options(options, state.options), require_brain=bool(drew), progress=progress)
    _held = Held(state.run or _new_run(options, given, scans), scans)
    if drew:
        flags = missing_sequence_flags(scans.study.images) if drew.flags is None else tuple(drew.flags)
        _held.segmenter = SegmenterRun(drew.name, drew.checksum, drew.device, flags, drew.quality)
        if state.automatic:
            _held.accepted = unpack_mask(state.automatic)
    return _held


def _new_run(options: Options, given: Study, scans: Scans) -> Run:
    def given_as(name: str) -> str:
        same_source = [other for other in given.images if given.sources[other] == scans.study.sources[name]]
        # Two nodes can have one name.
        return max(same_source, key=lambda other: given.images[other] is scans.study.images[name])

    transforms = scans.prepared.transforms.values() if scans.prepared else ()
    moved = any(transform is not None for transform in transforms)
    return Run(uuid.uuid4().hex, options, None, {name: given_as(name) for name in scans.study.images}, moved)


def _facts(state: CaseState) -> Facts:
    # A box that is not ticked does not overrule the names of the scans.
    return Facts(state.facts.age, state.facts.known, state.facts.treated or None)


def drawn_case(state: CaseState, progress: Progress) -> Case:
    """The case with its mask as it is drawn now. Only an edit of an accepted mask is spared the check."""
    mask, flags = unpack_drawing(state.drawing)
    held, source = hold(state, progress), MaskSource.GIVEN
    if held.segmenter and state.drawing:
        source = MaskSource.AUTOMATIC if state.drawing.source == "model" else MaskSource.EDITED
    scans = replace(held.scans, options=prepare_options(held.run.options, state.options))
    case = Case(scans, _facts(state), segmenter=held.segmenter)
    if held.accepted:
        edited = case.with_mask(mask, flags, source, check=False)
        if edited.mask and _is_an_edit(edited.mask, held.accepted):
            return edited
    if not state.run and state.drawing:
        read_again(state.drawing.file)
    case = case.with_mask(mask, flags, source)
    # An overruled check must run after every edit, so that each result has its flag.
    if not state.options.trust_match:
        held.accepted = case.mask
    return case


def _segmented_case(state: CaseState, progress: Progress) -> Case:
    global _held
    assert state.study
    given, options = unpack_study(state.study), state.options
    case = Case.segmented(
        given,
        _facts(state),
        options=prepare_options(options, options),
        models=state.facts.models,
        device=options.device,
        progress=progress,
    )
    assert case.scans and case.segmenter
    ran = case.segmenter
    drew = Segmenter(ran.name, ran.checksum, ran.device, list(ran.flags), ran.quality)
    _held = Held(replace(_new_run(options, given, case.scans), segmenter=drew), case.scans, case.segmenter, case.mask)
    return case


@answers(messages.Analyze)
def analyze(request: messages.Analyze, progress: Progress) -> Findings:
    state, models, device = request.case, request.case.facts.models, request.case.options.device
    if not state.run:
        check_request(state.facts.age, state.facts.known, models)
    case = drawn_case(state, progress) if state.drawing else _segmented_case(state, progress)
    assert _held and case.scans
    analysis, run, study = case.analysis(models, device), _held.run, case.scans.study
    if state.drawing and not state.run and drawn_elsewhere(unpack_drawing(state.drawing)[0], study):
        # Such a mask stays in Slicer where it was drawn, and so fits its scan only as that was given.
        run = _held.run = replace(run, moved=False)
    overlays = {name: pack_image(image) for name, image in analysis.overlays.items()}
    change = changes(analysis.mask, unpack_mask(state.automatic)) if state.automatic else None
    # Slicer binds a mask to the scans at its first result.
    fingerprints = [] if state.drawing and state.drawing.made_for else sorted(study.fingerprints())
    findings = Findings(run, analysis.result, overlays, change, fingerprints)
    if state.drawing:
        return findings
    assert state.study
    in_slicer = stored(state.study[run.sequences[study.reference]].voxels).to_image(study.reference)[0].grid
    return replace(
        findings,
        mask=pack_mask(resample_mask(analysis.mask, in_slicer)),
        changes=changes(analysis.mask, analysis.mask),
        uncertain=uncertain_regions(analysis.uncertainty, analysis.mask) if analysis.uncertainty else [],
    )


def changes(mask: TumourMask, earlier: TumourMask) -> Changes:
    """Dice and the change of volume against an earlier mask, for each region that both tell apart."""
    new, old = mask.image.array, resample_mask(earlier, mask.image.grid).image.array
    either = new | old
    box = bounding_box(either) if either.any() else np.s_[:0]
    # The number of voxels with each new label (the row) and each old one (the column).
    pairs = np.bincount((4 * new[box] + old[box]).ravel(), minlength=16).reshape(4, 4)
    found = {}
    for region, labels in REGIONS.items():
        if region in mask.regions & earlier.regions:
            rows = list(labels)
            now, then, common = pairs[rows].sum(), pairs[:, rows].sum(), pairs[np.ix_(rows, rows)].sum()
            found[region] = {
                "dice": float(2 * common / (now + then)) if now or then else 1.0,
                "change_ml": round(float((now - then) * mask.image.grid.voxel_ml), 3),
            }
    return found


def _is_an_edit(mask: TumourMask, accepted: TumourMask) -> bool:
    is_close = all(change["dice"] >= EDIT_DICE for change in changes(mask, accepted).values())
    return is_close and mask.regions == accepted.regions


@answers(messages.WarmUp)
def load_models(request: messages.WarmUp, progress: Progress) -> tuple[str, str]:
    warm_up(device=request.device)
    return device_in_words(request.device)


@answers(messages.Hold)
def get_ready(request: messages.Hold, progress: Progress) -> None:
    hold(request.case, progress)


@answers(messages.PreparedScans)
def prepared_scans(request: messages.PreparedScans, progress: Progress) -> dict[str, Voxels]:
    scans = hold(request.case, progress).scans
    found = scans.prepared or prepare(scans.study, scans.options)
    images = {**found.images, "brain": Image(found.brain.array.astype(np.uint8), found.brain.grid)}
    return {name: pack_image(image) for name, image in images.items()}


@answers(messages.BrainMask)
def brain_mask(request: messages.BrainMask, progress: Progress) -> Voxels | None:
    if not (found := hold(request.case, progress).scans.prepared):
        return None
    grid, every = found.brain.grid, np.s_[::COARSE_STEP]
    coarse = found.brain.array[every, every, every].astype(np.uint8)
    spacing = tuple(COARSE_STEP * mm for mm in grid.spacing)
    return pack_image(Image(coarse, replace(grid, size=coarse.shape[::-1], spacing=spacing)))


@answers(messages.MoveBoundary)
def move_boundary(request: messages.MoveBoundary, progress: Progress) -> Stability:
    state, case = request.case, drawn_case(request.case, progress)
    models, device = state.facts.models, state.options.device
    progress("Predicting from a smaller and a larger mask", 0)
    mask = case.outline().mask
    pairs = stability(mask, age=case.age, known=case.facts.known, scans=case.scans, models=models, device=device)
    return {marker: list(pair) for marker, pair in pairs.items()}


@answers(messages.Structures)
def structures(request: messages.Structures, progress: Progress) -> Voxels:
    anatomy = Case(hold(request.case, progress).scans).anatomy(request.case.facts.models)
    if anatomy is None:
        raise GliomaError("These scans show too little of a brain to tell its structures.")
    return pack_image(anatomy.labels)


@answers(messages.Save)
def save(request: messages.Save, progress: Progress) -> None:
    """The result is the one that Slicer shows, which another release's models may have given."""
    outline, drawing = drawn_case(request.case, progress).outline(), request.case.drawing
    progress("Writing the report", 0)
    analysis = replace(
        outline,
        result=request.result,
        overlays={name: unpack_image(voxels) for name, voxels in request.overlays.items()},
        study=replace(outline.study, patient_name=request.patient),
        study_id=request.study_id,
        note=request.note,
        mask_is_only_copy=drawing is not None and drawing.source == "user",
    )
    write_outputs(analysis, request.out, request.show_name)


@answers(messages.Features)
def features(request: messages.Features, progress: Progress) -> FeatureRow:
    progress("Loading the radiomics engine, which is compiled on first use", 0)
    from gliomakit.pipeline.features import study_features

    state = request.case
    study, mask = unpack_study(state.study or {}), unpack_drawing(state.drawing)[0]
    options = prepare_options(Options(), state.options)
    return study_features(study, mask, preset=request.preset, params=request.params, options=options, progress=progress)
