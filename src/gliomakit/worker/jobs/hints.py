"""A click in Slicer's views."""

from weakref import WeakKeyDictionary

import numpy as np

from gliomakit.core import messages
from gliomakit.core.errors import GliomaError
from gliomakit.core.hints import Hint
from gliomakit.core.messages import Drawing, Redrawn
from gliomakit.core.names import WHOLE
from gliomakit.core.progress import Progress
from gliomakit.core.segments import SEGMENT_KINDS
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.segments import compartment_named
from gliomakit.preprocess.drawn import drawn_elsewhere
from gliomakit.segmentation.hints import MODEL, load_hint_network, load_segmenter
from gliomakit.worker.jobs import answers
from gliomakit.worker.jobs.case import drawn_case, hold
from gliomakit.worker.values import pack_image, unpack_drawing, unpack_mask

# By the scan that a mask lies on, the voxels that clicks have changed. Any other change was made by hand.
_clicked: WeakKeyDictionary[Image, np.ndarray] = WeakKeyDictionary()


@answers(messages.ReadyForClicks)
def get_ready(request: messages.ReadyForClicks, progress: Progress) -> None:
    hold(request.case, progress)
    load_hint_network(MODEL)
    load_segmenter()


@answers(messages.Redraw)
def redraw(request: messages.Redraw, progress: Progress) -> Redrawn:
    state, case = request.case, drawn_case(request.case, progress)
    assert case.scans and case.mask and state.drawing
    study, grid = case.scans.study, case.scans.grid
    if drawn_elsewhere(unpack_drawing(state.drawing)[0], study):
        raise GliomaError(
            "This segmentation was drawn on another scan than the one that the others are registered to, "
            "so a click cannot be placed on it. Use the brush, or segment the scans."
        )
    clicked = _clicked.setdefault(study.images[study.reference], np.zeros(grid.shape, bool))
    by_hand = None
    if state.automatic:
        automatic = resample_mask(unpack_mask(state.automatic), grid)
        by_hand = (case.mask.region(WHOLE) != automatic.region(WHOLE)) & ~clicked

    after = case.with_hints([Hint(request.point, request.tumour)], keep=by_hand).mask
    assert after
    changed = after.image.array != case.mask.image.array
    if not changed.any():
        return Redrawn([], 0.0)
    clicked |= changed

    box = bounding_box(changed, margin=1)
    parts = []
    for label in _labels_of_segments(state.drawing):
        part = changed[box] & (after.image.array[box] == label) if request.tumour else changed[box]
        parts.append(pack_image(Image(part.view(np.uint8), grid.crop(box))) if label and part.any() else None)
    change_ml = float(np.count_nonzero(changed) * grid.voxel_ml)
    return Redrawn(parts, change_ml if request.tumour else -change_ml)


def _labels_of_segments(drawing: Drawing) -> list[int | None]:
    """The label that each segment holds. None for one that is no part of the tumour, which a click leaves alone."""
    kinds = [segment.kind or compartment_named(segment.name) for segment in drawing.segments]
    if not any(kinds):
        # The one segment that holds voxels is the whole tumour.
        filled = [np.frombuffer(segment.voxels.data, np.uint8).any() for segment in drawing.segments]
        kinds[int(np.argmax(filled))] = WHOLE
    labels = [SEGMENT_KINDS[kind].label if kind else None for kind in kinds]
    if WHOLE in kinds and "oedema" in kinds:
        # Beside an oedema segment, the rest of the whole tumour is its core.
        labels[kinds.index(WHOLE)] = SEGMENT_KINDS["core"].label
    return labels
