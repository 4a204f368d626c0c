"""Stacking a DICOM series by the positions of its slices. No spacing is ever guessed."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import RLELossless

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.dicom_series import Series, Slice, frame_rescale, quietly, whole_number
from gliomakit.imaging.geometry import require_size
from gliomakit.imaging.itk_files import readable_by_itk
from gliomakit.imaging.stored import Stored

# A slice may lie this share of the spacing from its place in an even stack: positions are rounded.
UNEVEN = 0.15
SAME_POSITION_MM = 0.01
PHILIPS_SLICE_COUNT = 0x20011018
# (7FE0,0010), as a little-endian file holds it.
PIXEL_DATA_TAG = b"\xe0\x7f\x10\x00"


def read_series(series: Series) -> Stored:
    require_whole_files(series)
    rows, columns = series.slices[0].shape
    require_size((columns, rows, len(series.slices)), series.title)
    ordered, affine = stack(series, series.slices)
    warnings = _check_ends(series)
    if series.text("SamplesPerPixel") not in ("", "1"):
        raise GliomaError(f"{series.title} holds colour pictures, not a scan.")
    # A multi-frame file is decoded once for all of its slices.
    places_by_file: dict[Path, list[int]] = defaultdict(list)
    for place, one in enumerate(ordered):
        places_by_file[one.path].append(place)
    array = np.empty((len(ordered), rows, columns), np.float32)
    for path, places in places_by_file.items():
        frames = _plain_values(ordered[places[0]])
        if frames is None:
            frames = _stored_values(path, (rows, columns))
        for place in places:
            slope, intercept = np.array(ordered[place].rescale, np.float32)
            array[place] = frames[ordered[place].frame] * slope + intercept
    return Stored(array, affine, warnings=warnings)


def require_whole_files(series: Series) -> None:
    if series.damaged:
        raise GliomaError(f"{series.damaged[0]} is truncated or damaged, so its series may lack a slice.")


def _check_ends(series: Series) -> tuple[str, ...]:
    """A lost first or last slice leaves no gap. Refuse where the scanner's count proves it, and warn at a hint."""
    numbers, header = series.instance_numbers, series.header
    if series.text("NumberOfFrames") not in ("", "1"):
        return ()
    held = len(numbers)
    stated = whole_number(header, "ImagesInAcquisition")
    if series.maker == "PHILIPS":
        stated = stated or whole_number(header, PHILIPS_SLICE_COUNT)
    # A count that is a multiple of ours includes other echoes or phases, which may be kept elsewhere.
    if stated > held and stated % held:
        lack = f"has {held} of the {stated} images that its headers count"
        # An image that was computed from others often inherits their count.
        if "ORIGINAL" in series.image_types:
            raise GliomaError(f"{series.title} {lack}: a first or last slice is missing. Export the series again.")
        return (f"The series {lack}, so a first or last slice may be missing.",)
    # Some archives number a whole study in one run, so a late start proves nothing.
    first, last = min(numbers), max(numbers)
    if 1 < first <= held / 2 and last - first + 1 == held and stated != held:
        return (f"The series' images are numbered from {first}, so its first slices may be missing.",)
    return ()


def stack(series: Series, slices: list[Slice]) -> tuple[list[Slice], np.ndarray]:
    """The slices in order, and the affine from an index to LPS mm."""
    first = series.slices[0]
    for one in slices:
        stated = (*one.position, *one.orientation, *one.spacing)
        if (len(one.position), len(one.orientation), len(one.spacing)) != (3, 6, 2) or not np.isfinite(stated).all():
            raise GliomaError(
                f"{one.path} states no slice position, orientation or pixel spacing, and these are never guessed. "
                "Export the series again with its geometry."
            )
        is_alike = one.spacing == first.spacing or np.allclose(one.spacing, first.spacing, rtol=1e-3)
        if one.shape != first.shape or not is_alike:
            raise GliomaError(f"{series.title} mixes slices of different sizes.")
    if len(slices) < 2:
        raise GliomaError(f"{series.title} is a single slice, not a 3-D image.")
    along_row, along_column = np.reshape(first.orientation, (2, 3))
    normal = np.cross(along_row, along_column)
    ordered = sorted(slices, key=lambda one: float(normal @ one.position))
    positions = np.array([one.position for one in ordered])
    gaps = np.diff(positions @ normal)
    if gaps.min() < SAME_POSITION_MM:
        raise GliomaError(f"{series.title} has several slices at one position: it is more than one volume, or none.")
    even = np.linspace(positions[0], positions[-1], len(ordered))
    if np.linalg.norm(positions - even, axis=1).max() > UNEVEN * gaps.min():
        raise GliomaError(
            f"{series.title} has a missing slice or uneven spacing: its slices lie {gaps.min():.2f} to "
            f"{gaps.max():.2f} mm apart, furthest after {ordered[gaps.argmax()].path.name}. Export the series again."
        )
    affine = np.eye(4)
    steps = (along_row * first.spacing[1], along_column * first.spacing[0], even[1] - even[0])
    affine[:3] = np.column_stack([*steps, positions[0]])
    return ordered, affine


def _plain_values(one: Slice) -> np.ndarray | None:
    """As `_stored_values`, without parsing the header again. None unless the file holds exactly what that promised."""
    if (plain := one.plain_pixels) is None:
        return None
    length = 2 * one.shape[0] * one.shape[1]
    start = PIXEL_DATA_TAG + (b"" if plain.is_implicit else b"OW\0\0") + length.to_bytes(4, "little")
    with one.path.open("rb") as stream:
        stream.seek(plain.offset)
        element = stream.read(len(start) + length)
    if not element.startswith(start) or len(element) != len(start) + length:
        return None
    values = np.frombuffer(element, "<i2" if plain.is_signed else "<u2", offset=len(start)).reshape(1, *one.shape)
    # The unused bits may hold anything, such as an old overlay.
    return values << plain.unused_bits >> plain.unused_bits


def _stored_values(path: Path, shape: tuple[int, int]) -> np.ndarray:
    """A file's frames before rescaling."""
    try:
        with quietly():
            content = pydicom.dcmread(path, force=True)
            syntax = content.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian).value
            if not syntax.is_compressed or syntax == RLELossless:
                return content.pixel_array.reshape(-1, *shape)
            if not content.get("PixelData"):
                raise ValueError("no pixels")
            slope, intercept = frame_rescale(content, 0)
        # ITK has the JPEG codecs that pydicom needs plug-ins for. It rescales every frame as the first.
        with readable_by_itk(path) as name:
            rescaled = sitk.GetArrayFromImage(sitk.ReadImage(name, sitk.sitkFloat32, "GDCMImageIO"))
        return ((rescaled - intercept) / slope).reshape(-1, *shape)
    except Exception as error:  # Each decoder has its own kinds of error.
        raise GliomaError(f"{path} is truncated or damaged: its pixels cannot be decoded.") from error
