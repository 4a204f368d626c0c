"""NRRD and MetaImage files."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.geometry import require_size
from gliomakit.imaging.image import Image
from gliomakit.imaging.stored import Stored


def _open(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise GliomaError(f"{path} is not a NRRD or MetaImage file, or its header is damaged.") from error
    return reader


def count_frames(path: Path) -> int:
    reader = _open(path)
    return int(np.prod(reader.GetSize()[3:]) * reader.GetNumberOfComponents())


def read_frames(path: Path) -> list[Stored]:
    """Every time point or, in a segmentation, layer."""
    reader = _open(path)
    size, dimension, components = reader.GetSize(), reader.GetDimension(), reader.GetNumberOfComponents()
    if dimension < 3:
        raise GliomaError(f"{path} is a single picture, not a 3-D image.")
    require_size((*size, components) if components > 1 else size, path)
    try:
        array = sitk.GetArrayFromImage(reader.Execute())
    except RuntimeError as error:
        raise GliomaError(f"{path} is truncated or damaged, or its data file is missing.") from error
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(reader.GetDirection(), (dimension, dimension)) * reader.GetSpacing())[:3, :3]
    affine[:3, 3] = reader.GetOrigin()[:3]
    header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    frames = (np.moveaxis(array, -1, 0) if components > 1 else array).reshape(-1, *size[2::-1])
    return [Stored(frame, affine, header) for frame in frames]


def write_itk(image: Image, path: Path, header: Mapping[str, str]) -> None:
    content = image.to_sitk()
    for key, value in header.items():
        content.SetMetaData(key, value)
    try:
        sitk.WriteImage(content, str(path), useCompression=True, compressionLevel=2)
    except RuntimeError as error:
        raise OSError(f"Could not write in {path.parent}. Is the disk full, or the folder read-only?") from error
