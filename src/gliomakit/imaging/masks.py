"""Tumour masks from label maps and from Slicer segmentations."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np

from gliomakit.core.errors import LABELS_NEEDED, GliomaError, require_choice
from gliomakit.core.flags import Flag
from gliomakit.core.names import ALL_REGIONS, COMPARTMENTS, LABEL_CONVENTIONS, REGIONS, WHOLE, WHOLE_ONLY
from gliomakit.core.segments import SEGMENT_KINDS, regions_after_edit, regions_drawn
from gliomakit.core.sequences import says_treated
from gliomakit.imaging.dicom_seg import is_dicom_seg, read_dicom_seg
from gliomakit.imaging.formats import has_ending
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.in_memory import IN_MEMORY, InMemory, volume_of
from gliomakit.imaging.itk_files import read_frames
from gliomakit.imaging.ledger import Entry, entry_for
from gliomakit.imaging.read import read_stored, require_content
from gliomakit.imaging.segments import Segment, list_segments, paint
from gliomakit.imaging.stored import DESCRIPTION, Stored
from gliomakit.imaging.study import TumourMask

# NIfTI's scale factor leaves whole numbers slightly off.
LABEL_TOLERANCE = 0.02
_MOST_LABELS = 32
_SIGNED = "GliomaKit brats2023"
CHOICES = (
    "--labels brats2023 (1 core, 2 oedema, 3 enhancing), brats2021 (1 core, 2 oedema, 4 enhancing), "
    "decathlon (1 oedema, 2 core, 3 enhancing) or whole (any non-zero value)"
)

GivenMask: TypeAlias = str | Path | InMemory | TumourMask


def read_mask(path: str | Path, labels: str | None = None) -> TumourMask:
    """Read a tumour mask.

    Args:
        path: A label map, or a .seg.nrrd or DICOM Segmentation, whose segments are known by their tags or names.
        labels: A label map's convention, such as `brats2021`. It may be left out where the values leave no doubt,
            and for a mask that GliomaKit wrote.
    """
    return load_mask(path, labels)[0]


def load_mask(source: GivenMask, labels: str | None = None) -> tuple[TumourMask, tuple[Flag, ...]]:
    """As `read_mask`, also of an image in memory, and with flags about overlaps, ignored segments and repairs."""
    if labels is not None:
        require_choice("label convention", labels, LABEL_CONVENTIONS)
    if isinstance(source, TumourMask):
        return source, ()
    if not isinstance(source, str | PathLike):
        image, repairs = (stored := volume_of(source)).to_image(f"The mask {IN_MEMORY}", nearest=True)
        return mask_from_image(image, labels or ("brats2023" if _is_signed(stored) else None)), _repaired(repairs)
    path = Path(source)
    require_content(path)
    entry, edited = entry_for(path)
    mask, flags = _read(path, labels, entry, edited)
    made_for = frozenset(entry.scans if entry else ())
    return replace(mask, made_for=made_for, treated=mask.treated or says_treated(path.name)), flags


def _read(path: Path, labels: str | None, entry: Entry | None, edited: bool) -> tuple[TumourMask, tuple[Flag, ...]]:
    if is_dicom_seg(path):
        # Its segments have no label values to which a convention could apply.
        return mask_from_segments(*read_dicom_seg(path), WHOLE if labels == WHOLE else None, path)
    if found := _read_segments(path):
        return mask_from_segments(*found, labels, path)

    regions = None
    if entry and labels in (None, entry.labels):
        labels = entry.labels
        # An edit may have taken a region away, and then the labels must speak for themselves.
        if entry.regions is not None and not (edited and set(entry.regions) == ALL_REGIONS):
            regions = frozenset(entry.regions)
    stored = read_stored(path)
    image, repairs = stored.to_image(path, nearest=True)
    if labels is None and _is_signed(stored):
        labels = "brats2023"
    mask = mask_from_image(image, labels, source=str(path), regions=regions)
    if edited and regions is not None and labels != WHOLE:
        present = np.unique(mask.image.array[mask.image.array != 0]).tolist()
        mask = replace(mask, regions=regions_after_edit(regions, present))
    return mask, _repaired(repairs)


def _repaired(repairs: tuple[str, ...]) -> tuple[Flag, ...]:
    return tuple(Flag("repaired", f"Mask: {repair}") for repair in repairs)


def signature(labels: np.ndarray) -> str:
    """The header text by which our label maps state their convention, wherever they are copied.

    Scripts keep a header when they change the labels. So it holds each label's count, and is void if those differ.
    """
    return " ".join([_SIGNED, *(str(np.count_nonzero(labels == label)) for label in REGIONS[WHOLE])])


def _is_signed(stored: Stored) -> bool:
    text = stored.header.get(DESCRIPTION, "")
    return text.startswith(_SIGNED) and text == signature(stored.array)


def is_our_mask(path: Path) -> bool:
    """Whether GliomaKit wrote this label map, and so knows its convention."""
    return entry_for(path)[0] is not None or (not is_dicom_seg(path) and _is_signed(read_stored(path)))


def holds_label(path: Path, label: int) -> bool:
    """False for a file that cannot be read as a label map."""
    try:
        return bool((read_stored(path).array == label).any())
    except GliomaError:
        return False


def _read_segments(path: Path) -> tuple[list[Segment], list[Image]] | None:
    """A file's segments and the layers that they lie in, or None for a plain label map."""
    if has_ending(path, (".nrrd", ".nhdr")):
        frames = read_frames(path)
        if segments := list_segments(frames[0].header, path):
            return segments, [frame.to_image(path, nearest=True)[0] for frame in frames]
    return None


def mask_from_segments(
    segments: list[Segment], layers: list[Image], labels: str | None, path: Path
) -> tuple[TumourMask, tuple[Flag, ...]]:
    if any(not 0 <= segment.layer < len(layers) for segment in segments):
        raise GliomaError(f"{path} is damaged: a segment lies in a layer that the file does not hold.")
    known = [segment for segment in segments if segment.compartment]
    unknown = [s for s in segments if not s.compartment and (layers[s.layer].array == s.value).any()]
    names = ", ".join(repr(segment.name) for segment in unknown)
    if known:
        mask, warnings = paint([replace(s, compartment=WHOLE) for s in known] if labels == WHOLE else known, layers)
        left_out = (
            [Flag("segments_ignored", f"Segments that are not named as a part of the tumour were left out: {names}.")]
            if unknown
            else []
        )
        treated = any(says_treated(segment.name) for segment in unknown)
        return replace(mask, treated=treated), (*warnings, *left_out)
    if labels == WHOLE or (labels is None and len(unknown) <= 1):
        return paint([replace(segment, compartment=WHOLE) for segment in unknown], layers)
    if labels is None or len(layers) > 1:
        raise GliomaError(
            f"{path}: cannot tell which compartments the segments {names} are. "
            f"Name them {', '.join(part.title for part in COMPARTMENTS.values())}, or give --labels whole.",
            LABELS_NEEDED,
        )
    return mask_from_image(layers[0], labels, source=str(path)), ()


def mask_from_image(
    image: Image, labels: str | None = None, *, source: str = "The mask", regions: frozenset[str] | None = None
) -> TumourMask:
    """Our labels from those of a convention. Without one, the values must leave no doubt. So too for the `regions`."""
    drawn = image.array != 0
    if labels == WHOLE:
        return _whole_tumour(drawn, image.grid)
    stored = image.array[drawn].astype(np.float32)
    values = np.rint(stored)
    present = [int(value) for value in np.unique(values) if value]
    # Some tools scale a mask of ones by 1/255, so that every voxel would round to zero.
    is_scaled_down = stored.size > 0 and not present
    if is_scaled_down and labels is None and np.ptp(stored) == 0:
        return _whole_tumour(drawn, image.grid)
    if is_scaled_down or (np.abs(stored - values) > LABEL_TOLERANCE).any():
        raise GliomaError(f"{source} holds fractions, not labels. Is it a scan, a probability map, or smoothed?")
    if len(present) > _MOST_LABELS:
        raise GliomaError(f"{source} holds {len(present)} different values, too many for labels. Is it a scan?")

    labels = require_choice("label convention", labels or _evident_convention(present, source), LABEL_CONVENTIONS)
    convention = LABEL_CONVENTIONS[labels]
    # What rounds to zero is background.
    drawn[drawn] = values != 0
    if convention is None:
        return _whole_tumour(drawn, image.grid)
    if foreign := [value for value in present if value not in convention]:
        raise GliomaError(
            f"{source} holds {_listed(foreign)}, which {labels} does not use. Choose {CHOICES}.", LABELS_NEEDED
        )
    array = np.zeros(image.array.shape, np.uint8)
    array[drawn] = np.select([values[values != 0] == value for value in convention], [1, 2, 3])
    if regions is not None:
        return TumourMask(Image(array, image.grid), regions)

    # A label map cannot say that a region is empty. But a glioma has oedema, so a map without any is not all of it.
    kinds = [kind for kind, part in COMPARTMENTS.items() if convention[part.label - 1] in present]
    if not kinds or "oedema" in kinds:
        return TumourMask(Image(array, image.grid))
    if kinds == ["necrotic"]:
        # A mask of ones is nearly always an outline of the whole tumour, whatever its cohort's convention.
        return _whole_tumour(drawn, image.grid)
    return TumourMask(Image(array, image.grid), regions_drawn(kinds))


def _whole_tumour(drawn: np.ndarray, grid: Grid) -> TumourMask:
    return TumourMask(Image(drawn * np.uint8(SEGMENT_KINDS[WHOLE].label), grid), WHOLE_ONLY)


def _evident_convention(present: list[int], source: str) -> str:
    if not present or (4 in present and set(present) <= {1, 2, 4}):
        return "brats2021"
    if len(present) == 1 and present[0] not in (2, 3):
        return WHOLE
    raise GliomaError(
        f"{source} holds {_listed(present)}, whose meaning differs between conventions. Give {CHOICES}.", LABELS_NEEDED
    )


def _listed(values: list[int]) -> str:
    return f"the value{'s' * (len(values) > 1)} {', '.join(map(str, values[:6]))}{', ...' * (len(values) > 6)}"
