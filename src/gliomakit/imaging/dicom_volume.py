"""Stacking a DICOM series by the positions of its slices. No spacing is ever guessed."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import RLELossless

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.dicom_series import Series, Slice, quietly
from gliomakit.imaging.geometry import require_size
from gliomakit.imaging.stored import Stored

# A slice may lie this share of the spacing from its place in an even stack: positions are rounded.
UNEVEN = 0.15
SAME_POSITION_MM = 0.01


def read_series(series: Series) -> Stored:
    return read_volumes(series, [series.slices])[0]


def read_volumes(series: Series, volumes: list[list[Slice]]) -> list[Stored]:
    """Several stacks of as many slices each. A file is decoded once, however many of them it feeds."""
    if series.damaged:
        raise GliomaError(f"{series.damaged[0]} is truncated or damaged, so its series may lack a slice.")
    rows, columns = series.slices[0].shape
    require_size((columns, rows, sum(map(len, volumes))), series.title)
    stacks = [_stack(series, slices) for slices in volumes]
    ordered = [one for slices, _ in stacks for one in slices]
    if series.text("SamplesPerPixel") not in ("", "1"):
        raise GliomaError(f"{series.title} holds colour pictures, not a scan.")
    by_file: dict[Path, list[tuple[int, Slice]]] = defaultdict(list)
    for place, one in enumerate(ordered):
        by_file[one.path].append((place, one))
    array = np.empty((len(ordered), rows, columns), np.float32)
    for path, members in by_file.items():
        frames = _stored_values(path, (rows, columns), min(members, key=lambda member: member[1].frame)[1].rescale)
        for place, one in members:
            array[place] = frames[one.frame] * np.float32(one.rescale[0]) + np.float32(one.rescale[1])
    return [Stored(part, affine) for part, (_, affine) in zip(np.split(array, len(stacks)), stacks, strict=True)]


def _stack(series: Series, slices: list[Slice]) -> tuple[list[Slice], np.ndarray]:
    first = series.slices[0]
    for one in slices:
        stated = (*one.position, *one.orientation, *one.spacing)
        if (len(one.position), len(one.orientation), len(one.spacing)) != (3, 6, 2) or not np.isfinite(stated).all():
            raise GliomaError(
                f"{one.path} states no slice position, orientation or pixel spacing, and these are never guessed. "
                "Export the series again with its geometry."
            )
        if one.shape != first.shape or not np.allclose(one.spacing, first.spacing, rtol=1e-3):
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


def _stored_values(path: Path, shape: tuple[int, int], rescale: tuple[float, float]) -> np.ndarray:
    """A file's frames before rescaling. `rescale` is that of its first frame."""
    try:
        with quietly():
            content = pydicom.dcmread(path, force=True)
            syntax = content.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian).value
            if not syntax.is_compressed or syntax == RLELossless:
                return content.pixel_array.reshape(-1, *shape)
            if not content.get("PixelData"):
                raise ValueError("no pixels")
        # ITK has the JPEG codecs that pydicom needs plug-ins for. It rescales every frame as the first.
        rescaled = sitk.GetArrayFromImage(sitk.ReadImage(str(path), sitk.sitkFloat32, "GDCMImageIO"))
        return ((rescaled - rescale[1]) / rescale[0]).reshape(-1, *shape)
    except Exception as error:  # Each decoder has its own kinds of error.
        raise GliomaError(f"{path} is truncated or damaged: its pixels cannot be decoded.") from error
