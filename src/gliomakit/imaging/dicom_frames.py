"""Reading a 4-D DICOM series: classic, enhanced multi-frame, or Siemens mosaics."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.dicom_series import Series, Slice, find_series, frame_numbers, list_files, quietly
from gliomakit.imaging.dicom_volume import read_volumes
from gliomakit.imaging.frames import Acquisition, Frames
from gliomakit.imaging.geometry import require_size
from gliomakit.imaging.stored import Stored

PHASE_TYPES = {"P", "PHASE"}
# Scanners file these under the series that they were computed from.
COMPUTED_TYPES = {"ADC", "EADC", "FA", "R", "I", "REAL", "IMAGINARY", "LOCALIZER"}
# Maker -> the private tags of the b-value, and of the direction. GE's direction is not in patient axes.
PRIVATE = {
    "SIEMENS": (0x0019100C, (0x0019100E,)),
    "PHILIPS": (0x20011003, (0x200510B0, 0x200510B1, 0x200510B2)),
    "GE": (0x00431039, (0x001910BB, 0x001910BC, 0x001910BD)),
}
# GE adds a multiple of this to some b-values.
GE_OFFSET = 1e9


@dataclass(frozen=True)
class _Detail:
    """What tells apart the slices at one position."""

    order: tuple[Any, ...]
    b_value: float | None
    direction: tuple[float, ...]


def read_dicom_frames(paths: Sequence[Path], *, phase: bool) -> Frames:
    """Echo by echo, each in the order of acquisition. A folder may hold one series, or one for each echo."""
    parts = [one for path in paths for one in _series_at(path) if _is_wanted(one, phase)]
    if not parts:
        raise GliomaError(f"{paths[0]} holds no DICOM series of {'phase' if phase else 'magnitude'} images.")
    parts.sort(key=lambda one: one.echo or 0)
    first, identities = parts[0], {one.text("SeriesInstanceUID") for one in parts}
    by_echo = len({one.echo for one in parts}) == len(parts) and len({one.description for one in parts}) == 1
    if len(identities) > len(paths) and not by_echo:
        listed = "; ".join(one.title for one in parts[:12])
        raise GliomaError(f"{paths[0]} holds several DICOM series. Give one file of the one you mean: {listed}")
    if len({one.text("PatientID") for one in parts}) > 1:
        raise GliomaError(f"{paths[0]}: the DICOM series are of more than one patient.")

    volumes, details, echoes = list[Stored](), list[_Detail](), list[float | None]()
    for part in parts:
        own, about = _mosaics(part) if "MOSAIC" in part.text("ImageType").upper() else _stacks(part)
        volumes, details, echoes = volumes + own, details + about, echoes + [part.echo] * len(own)
    b_values = [one.b_value for one in details]
    # Some makers leave the tag out of unweighted volumes.
    weighted = any(b_values) and all(one.b_value is not None or not any(one.direction) for one in details)
    field, thickness = (
        next(iter(frame_numbers(first.header, 0, group, keyword)), None)
        for group, keyword in (("", "MagneticFieldStrength"), ("PixelMeasuresSequence", "SliceThickness"))
    )
    acquisition = Acquisition(
        tuple(echo / 1000 for echo in echoes if echo) if all(echoes) else (),
        first.repetition and first.repetition / 1000,
        field,
        tuple(value or 0.0 for value in b_values) if weighted else (),
        tuple(one.direction for one in details) if any(any(one.direction) for one in details) else (),
        thickness,
    )
    return Frames.of(volumes, acquisition, first.title, first.text("PatientID"))


def _is_wanted(series: Series, phase: bool) -> bool:
    kinds = set(series.text("ImageType").upper().split())
    return bool(kinds & PHASE_TYPES) == phase and not kinds & COMPUTED_TYPES


def _series_at(path: Path) -> list[Series]:
    if path.is_dir():
        return find_series(list_files(path))
    if not (own := find_series([path])):
        raise GliomaError(f"{path} is not a NIfTI, NRRD, MetaImage or DICOM image.")
    beside = find_series(sorted(file for file in path.parent.iterdir() if not file.name.startswith(".")))
    return [one for one in beside if one.text("SeriesInstanceUID") == own[0].text("SeriesInstanceUID")]


def _stacks(series: Series) -> tuple[list[Stored], list[_Detail]]:
    details = _details(series)
    by_position: dict[tuple[float, ...], list[Slice]] = defaultdict(list)
    for one in sorted(series.slices, key=lambda one: details[one].order):
        near = next((known for known in by_position if _close(known, one.position)), one.position)
        by_position[near].append(one)
    counts = {len(slices) for slices in by_position.values()}
    if len(counts) > 1:
        raise GliomaError(
            f"{series.title} lacks slices: its positions have from {min(counts)} to {max(counts)} volumes. "
            "Export the series again."
        )
    stacks = [list(slices) for slices in zip(*by_position.values(), strict=True)]
    if any(len({details[one].b_value for one in stack}) > 1 for stack in stacks):
        raise GliomaError(f"The slices of {series.title} cannot be sorted into volumes of one b-value each.")
    return read_volumes(series, stacks), [details[stack[0]] for stack in stacks]


def _close(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    return len(one) == len(other) and all(abs(a - b) < 0.05 for a, b in zip(one, other, strict=True))


def _mosaics(series: Series) -> tuple[list[Stored], list[_Detail]]:
    if series.damaged:
        raise GliomaError(f"{series.damaged[0]} is truncated or damaged, so its series may lack a volume.")
    require_size((*series.slices[0].shape, len(series.slices)), series.title)
    details, volumes = _details(series), []
    ordered = sorted(series.slices, key=lambda one: details[one].order)
    for one in ordered:
        try:
            with quietly():
                from nibabel.nicom.dicomwrappers import wrapper_from_file

                mosaic: Any = wrapper_from_file(one.path)
                if not mosaic.is_mosaic:
                    raise ValueError("no count of its slices")
                # nibabel indexes by row, column and slice.
                volumes.append(Stored(mosaic.get_data().transpose(2, 0, 1), mosaic.affine[:, [1, 0, 2, 3]]))
        except Exception as error:  # The private header can be missing or broken in many ways.
            raise GliomaError(
                f"The mosaic {one.path} cannot be cut up. Anonymising may have removed its layout."
            ) from error
    return volumes, [details[one] for one in ordered]


def _details(series: Series) -> dict[Slice, _Detail]:
    found, header, loaded = {}, series.header, None
    for one in series.slices:
        with quietly():
            if one.path != loaded:
                header, loaded = pydicom.dcmread(one.path, stop_before_pixels=True, force=True), one.path
            try:
                order = (
                    frame_numbers(header, one.frame, "FrameContentSequence", "TemporalPositionIndex"),
                    frame_numbers(header, 0, "", "TemporalPositionIdentifier"),
                    frame_numbers(header, 0, "", "AcquisitionNumber"),
                    frame_numbers(header, 0, "", "InstanceNumber"),
                    str(header.get("AcquisitionTime") or ""),
                    one.frame,
                )
                found[one] = _Detail(order, *_weighting(header, one))
            except (ValueError, TypeError) as error:
                raise GliomaError(f"{one.path} has a damaged number in its header ({error}).") from None
    return found


def _weighting(header: pydicom.Dataset, one: Slice) -> tuple[float | None, tuple[float, ...]]:
    holder = header
    for group in header.get("PerFrameFunctionalGroupsSequence", [])[one.frame : one.frame + 1]:
        holder = next(iter(group.get("MRDiffusionSequence", [])), header)
    b_value = frame_numbers(holder, 0, "", "DiffusionBValue")
    pointing = next(iter(holder.get("DiffusionGradientDirectionSequence", [])), holder)
    direction = frame_numbers(pointing, 0, "", "DiffusionGradientOrientation")
    maker = str(header.get("Manufacturer") or "").upper().partition(" ")[0]
    if maker in PRIVATE:
        b_tag, direction_tags = PRIVATE[maker]
        b_value = b_value or tuple(value % GE_OFFSET for value in _private(header, b_tag))
        if len(direction) != 3:
            direction = tuple(value for tag in direction_tags for value in _private(header, tag))
            if maker == "GE" and len(direction) == 3 and len(one.orientation) == 6:
                row, column = np.reshape(one.orientation, (2, 3))
                direction = tuple((direction @ np.array([row, column, np.cross(row, column)])).tolist())
    return b_value[0] if b_value else None, direction if len(direction) == 3 else (0.0, 0.0, 0.0)


def _private(header: pydicom.Dataset, tag: int) -> tuple[float, ...]:
    """Nothing where the tag is absent, or its type was lost in an export."""
    value = header[tag].value if tag in header else None
    return () if value is None or isinstance(value, bytes) else tuple(map(float, np.atleast_1d(value)))
