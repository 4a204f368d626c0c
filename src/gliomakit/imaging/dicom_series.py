"""Sorting DICOM files into series, from their headers alone."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.errors import InvalidDicomError
from pydicom.multival import MultiValue

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.formats import IMAGE_ENDINGS, has_ending

MAX_FILES = 50_000
MAX_FRAMES = 50_000
DICOM_ENDINGS = (".dcm", ".ima", ".dicom")
# BIDS keeps the results of other tools in `derivatives`.
SKIPPED_FOLDERS = ("derivatives", "__MACOSX")
SEGMENTATION_CLASSES = ("1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7")
# These have rows and columns, but are no scans: segmentations, spectra, doses, and Philips' XX_ files.
OTHER_CLASSES = (
    *SEGMENTATION_CLASSES,
    pydicom.uid.MRSpectroscopyStorage,
    pydicom.uid.RTDoseStorage,
    *(f"1.3.46.670589.11.0.0.12.{kind}" for kind in (1, 2, 4)),
)
PLAIN_SYNTAXES = (pydicom.uid.ImplicitVRLittleEndian, pydicom.uid.ExplicitVRLittleEndian)
# The words of ImageType for the parts of a complex image other than its magnitude.
PHASE_TYPES = {"P", "PHASE"}
COMPLEX_TYPES = PHASE_TYPES | {"R", "REAL", "I", "IMAGINARY"}
YEARS_PER_UNIT = {"Y": 1.0, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}


@dataclass(frozen=True)
class PlainPixels:
    """A single frame of uncompressed 16-bit pixels, whose data element starts at byte `offset` of its file."""

    offset: int
    is_implicit: bool
    is_signed: bool
    unused_bits: int


@dataclass(frozen=True)
class Slice:
    """Geometry that the file does not state is empty."""

    path: Path
    instance_uid: str
    instance_number: int
    frame: int
    shape: tuple[int, int]
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]
    rescale: tuple[float, float]
    # Puts the slices at one position in the order in which they were acquired, as far as the scanner says.
    time_order: tuple[int, ...]
    plain_pixels: PlainPixels | None = None


@dataclass
class Series:
    """The slices of one series that share an echo, an image type and an orientation. Times are in ms."""

    header: pydicom.Dataset
    repetition: float | None
    echo: float | None
    inversion: float | None
    slices: list[Slice] = field(default_factory=list)
    damaged: list[Path] = field(default_factory=list)
    # Of every file with this SeriesInstanceUID, whatever its echo, type or orientation. 0 where a file has none.
    instance_numbers: list[int] = field(default_factory=list)

    def text(self, keyword: str) -> str:
        """A tag's value as printable text, empty if absent."""
        with quietly():
            value = self.header.get(keyword)
        parts = value if isinstance(value, MultiValue) else [value]
        text = " ".join(str(part) for part in parts if part is not None)
        return "".join(character for character in text if character.isprintable()).strip()

    @property
    def maker(self) -> str:
        """The first word of the manufacturer's name, in capitals."""
        return self.text("Manufacturer").upper().partition(" ")[0]

    @property
    def image_types(self) -> set[str]:
        return set(self.text("ImageType").upper().split())

    @property
    def description(self) -> str:
        return self.text("SeriesDescription") or self.text("ProtocolName")

    @property
    def title(self) -> str:
        """Names the series, and a file that selects it."""
        return f"{self.slices[0].path} (DICOM series {self.text('SeriesNumber') or '?'}, {self.description!r})"

    @property
    def patient_name(self) -> str | None:
        return " ".join(self.text("PatientName").replace("^", " ").split()) or None

    @property
    def age(self) -> float | None:
        """In years. Anonymisers write an age of zero, or a birth date that makes no sense, for unknown."""
        if stated := re.fullmatch(r"(\d{1,3})([YMWD]?)", self.text("PatientAge").upper()):
            years = int(stated[1]) * YEARS_PER_UNIT[stated[2] or "Y"]
        else:
            try:
                born, scanned = (date.fromisoformat(self.text(key)) for key in ("PatientBirthDate", "StudyDate"))
            except ValueError:
                return None
            years = (scanned - born).days // 365.25 if born.year > 1901 else 0
        return round(float(years), 2) if 0 < years < 120 else None


@contextmanager
def quietly() -> Iterator[None]:
    """pydicom warns of every value that breaks the standard, and anonymised files are full of them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def list_files(folder: Path) -> list[Path]:
    """Every file beneath `folder` that is not hidden, in order."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in SKIPPED_FOLDERS)
        files += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        if len(files) > MAX_FILES:
            raise GliomaError(f"{folder} holds over {MAX_FILES:,} files. Give the folder of one study.")
    return files


def find_series(files: Iterable[Path]) -> list[Series]:
    """The image series among `files`. Files of other kinds are passed over."""
    found: dict[tuple[Any, ...], list[Series]] = {}
    instance_numbers: dict[str, list[int]] = defaultdict(list)
    seen, damaged, foreign = set(), [], []
    for path in files:
        if has_ending(path, IMAGE_ENDINGS) or not path.is_file():
            continue
        named = has_ending(path, DICOM_ENDINGS)
        try:
            with quietly(), path.open("rb") as stream:
                header = pydicom.dcmread(stream, stop_before_pixels=True, force=named)
                if header.get("SOPClassUID") in OTHER_CLASSES:
                    continue
                if "Rows" in header:
                    instance = (header.get("SOPInstanceUID") or path, str(header.get("ImagePositionPatient")))
                    if (key := (header.SeriesInstanceUID, *instance)) not in seen:
                        seen.add(key)
                        _add_frames(found, header, path, _plain_pixels(header, stream.tell()))
                        instance_numbers[header.SeriesInstanceUID].append(whole_number(header, "InstanceNumber"))
                elif "SOPClassUID" not in header or "Image Storage" in header.SOPClassUID.name:
                    damaged += [] if path.name.upper() == "DICOMDIR" else [path]
        except InvalidDicomError:
            foreign.append(path)
        except GliomaError:
            raise
        except Exception:  # pydicom raises a dozen kinds of error on a damaged header.
            damaged.append(path)
    series = [one for group in found.values() for one in group]
    if damaged and not series and has_ending(damaged[0], DICOM_ENDINGS):
        raise GliomaError(f"{damaged[0]} is truncated or damaged. Copy or download it again.")
    for one in series:
        first = one.slices[0].path
        # A file cut off before its DICOM mark is known by being numbered like the slices.
        cut = [path for path in foreign if _unnumbered(path) == _unnumbered(first)]
        one.damaged = [path for path in (*damaged, *cut) if path.parent == first.parent]
        one.instance_numbers = instance_numbers[one.header.SeriesInstanceUID]
    return series


def _unnumbered(path: Path) -> str:
    return re.sub(r"\d+", "0", path.name)


def _plain_pixels(header: pydicom.Dataset, offset: int) -> PlainPixels | None:
    """Most files are of this kind. To parse each again for its pixels would double the time that a study takes."""
    syntax = header.file_meta.get("TransferSyntaxUID")
    allocated, stored, samples = (
        whole_number(header, tag) for tag in ("BitsAllocated", "BitsStored", "SamplesPerPixel")
    )
    sign = header.get("PixelRepresentation")
    is_one_frame = whole_number(header, "NumberOfFrames") <= 1 and samples == 1
    if syntax in PLAIN_SYNTAXES and is_one_frame and 0 < stored <= allocated == 16 and sign in (0, 1):
        return PlainPixels(offset, syntax.is_implicit_VR, sign == 1, allocated - stored)
    return None


def _add_frames(
    found: dict[tuple[Any, ...], list[Series]], header: pydicom.Dataset, path: Path, plain_pixels: PlainPixels | None
) -> None:
    frames = int(header.get("NumberOfFrames") or 1)
    if frames > MAX_FRAMES:
        raise GliomaError(f"{path} claims {frames:,} frames. The limit is {MAX_FRAMES:,}.")
    for frame in range(frames):

        def numbers(group: str, keyword: str, frame: int = frame) -> tuple[float, ...]:
            return frame_numbers(header, frame, group, keyword)

        one = Slice(
            path,
            str(header.get("SOPInstanceUID") or ""),
            whole_number(header, "InstanceNumber"),
            frame,
            (int(header.Rows), int(header.Columns)),
            numbers("PlanePositionSequence", "ImagePositionPatient"),
            numbers("PlaneOrientationSequence", "ImageOrientationPatient"),
            numbers("PixelMeasuresSequence", "PixelSpacing"),
            frame_rescale(header, frame),
            (
                int(frame_value(header, frame, "FrameContentSequence", "TemporalPositionIndex") or 0),
                whole_number(header, "TemporalPositionIdentifier"),
                whole_number(header, "AcquisitionNumber"),
            ),
            plain_pixels,
        )
        echo = numbers("MREchoSequence", "EffectiveEchoTime") or numbers("", "EchoTime")
        # An enhanced file can hold magnitude and phase together, and then only its frames say which they are.
        component = frame_value(header, frame, "MRImageFrameTypeSequence", "ComplexImageComponent")
        kind = (header.SeriesInstanceUID, str(header.get("ImageType")), component, np.round(echo[:1]).sum())
        group = found.setdefault(kind, [])
        series = next((series for series in group if _parallel(series.slices[0], one)), None)
        if series is None:
            repetition = numbers("MRTimingAndRelatedParametersSequence", "RepetitionTime")
            inversion = numbers("MRModifierSequence", "InversionTimes") or numbers("", "InversionTime")
            times = [time[0] if time and time[0] else None for time in (repetition, echo, inversion)]
            series = Series(_typed_as(header, component), times[0], times[1], times[2])
            group.append(series)
        series.slices.append(one)


def _typed_as(header: pydicom.Dataset, component: str | None) -> pydicom.Dataset:
    """The header, with an ImageType that names the component, as that of a classic file does."""
    if component not in COMPLEX_TYPES:
        return header
    typed = pydicom.Dataset(dict(header.items()))
    typed.add_new("ImageType", "CS", [*np.atleast_1d(header.get("ImageType", [])).tolist(), component])
    return typed


def frame_value(header: pydicom.Dataset, frame: int, group: str, keyword: str) -> Any:
    """A frame's value, which an enhanced file keeps in a functional group and a classic one at the top."""
    groups = [
        *header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1],
        *header.get("SharedFunctionalGroupsSequence", []),
    ]
    holders = [item for one in groups if group for item in one.get(group, [])]
    values = (holder.get(keyword) for holder in (*holders, header))
    return next((value for value in values if value not in (None, "")), None)


def frame_numbers(header: pydicom.Dataset, frame: int, group: str, keyword: str) -> tuple[float, ...]:
    value = frame_value(header, frame, group, keyword)
    return () if value is None else tuple(float(number) for number in np.atleast_1d(value))


def frame_rescale(header: pydicom.Dataset, frame: int) -> tuple[float, float]:
    """The slope and intercept that turn a frame's stored values into intensities."""
    slope = frame_value(header, frame, "PixelValueTransformationSequence", "RescaleSlope")
    intercept = frame_value(header, frame, "PixelValueTransformationSequence", "RescaleIntercept")
    return float(slope or 1), float(intercept or 0)


def whole_number(header: pydicom.Dataset, tag: str | int) -> int:
    """0 if it is absent, or no number."""
    try:
        return int(header[tag].value)
    except (KeyError, TypeError, ValueError):
        return 0


def is_segmentation(path: Path) -> bool:
    """Whether a file is a DICOM Segmentation, by its header."""
    if has_ending(path, IMAGE_ENDINGS) or not path.is_file():
        return False
    try:
        with quietly():
            header = pydicom.dcmread(path, force=has_ending(path, DICOM_ENDINGS), specific_tags=["SOPClassUID"])
            return header.get("SOPClassUID") in SEGMENTATION_CLASSES
    except Exception:  # pydicom raises a dozen kinds of error on other files.
        return False


def _parallel(one: Slice, other: Slice) -> bool:
    # A slice without an orientation stays with its series, which is then refused for it.
    if len(one.orientation) != 6 or len(other.orientation) != 6:
        return True
    return max(abs(a - b) for a, b in zip(one.orientation, other.orientation, strict=True)) < 0.01


def only_series(path: Path) -> Series:
    """The one series in a folder, or the series that a file belongs to."""
    if path.is_dir():
        series = find_series(list_files(path))
        # Scanners put a single reference picture into a series.
        series = [one for one in series if len(one.slices) > 1] or series
    else:
        if is_segmentation(path):
            raise GliomaError(f"{path} is a DICOM Segmentation, not a scan. Give it as the mask.")
        if not find_series([path]):
            raise GliomaError(f"{path} is not a NIfTI, NRRD, MetaImage or DICOM image.")
        beside = sorted(file for file in path.parent.iterdir() if file != path and not file.name.startswith("."))
        series = [one for one in find_series([path, *beside]) if one.slices[0].path == path]
    series = [one for one in series if not one.image_types & COMPLEX_TYPES] or series
    if not series:
        raise GliomaError(f"{path} holds no DICOM series. For another format, give the file itself.")
    if len(series) > 1:
        listed = "; ".join(one.title for one in series[:12])
        raise GliomaError(f"{path} holds {len(series)} DICOM series. Give one file of the series you mean: {listed}")
    return series[0]


def require_one_patient(series: Iterable[Series], source: object) -> None:
    identities = [(one.text("PatientID"), one.patient_name) for one in series]
    if any(len(set(filter(None, values))) > 1 for values in zip(*identities, strict=True)):
        raise GliomaError(f"{source}: the DICOM series are of more than one patient. For a cohort, use glioma batch.")


def study_dates(series: Iterable[Series]) -> list[str]:
    return sorted({one.text("StudyDate") for one in series} - {""})
