"""NRRD and MetaImage files, and handing any file to SimpleITK."""

import locale
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import LONGEST_PATH, WINDOWS, atomic
from gliomakit.imaging.geometry import require_size
from gliomakit.imaging.image import Image
from gliomakit.imaging.stored import Stored

# The line of a .nhdr or .mhd header that names the file of its voxels.
_DATA_FILE = re.compile(rb"^((?:data ?file:|ElementDataFile *=) *)([^\r\n]+)", re.MULTILINE)


def _itk_can_open(path: Path) -> bool:
    """On Windows, most of ITK's formats take only short ASCII paths."""
    whole = str(path.absolute())
    return not WINDOWS or (whole.isascii() and len(whole) <= LONGEST_PATH and not whole.startswith("\\\\?"))


@contextmanager
def _stand_in(path: Path) -> Iterator[Path]:
    """A path with the same ending, in a private folder. Windows' own temporary one lies under the user's name."""
    parent = tempfile.gettempdir()
    with tempfile.TemporaryDirectory(dir=parent if parent.isascii() else os.environ.get("PROGRAMDATA")) as folder:
        yield Path(folder, "image" + "".join(ending for ending in path.suffixes[-2:] if ending.isascii()))


@contextmanager
def readable_by_itk(path: Path) -> Iterator[str]:
    """The name under which SimpleITK can read this file: its own, or a passing copy's."""
    if _itk_can_open(path):
        yield str(path)
        return
    with _stand_in(path) as copy:

        def bring_along(line: re.Match[bytes]) -> bytes:
            for encoding in ("utf-8", locale.getencoding()):
                if (data := path.parent / line[2].decode(encoding, "replace").strip()).is_file():
                    shutil.copyfile(data, copy.with_name("voxels"))
                    return line[1] + b"voxels"
            return line[0]

        if path.suffix.lower() in (".nhdr", ".mhd"):
            copy.write_bytes(_DATA_FILE.sub(bring_along, path.read_bytes()))
        else:
            shutil.copyfile(path, copy)
        yield str(copy)


@contextmanager
def _open(path: Path) -> Iterator[sitk.ImageFileReader]:
    with readable_by_itk(path) as name:
        reader = sitk.ImageFileReader()
        reader.SetFileName(name)
        try:
            reader.ReadImageInformation()
        except RuntimeError as error:
            raise GliomaError(f"{path} is not a NRRD or MetaImage file, or its header is damaged.") from error
        yield reader


def count_frames(path: Path) -> int:
    with _open(path) as reader:
        return int(np.prod(reader.GetSize()[3:]) * reader.GetNumberOfComponents())


def read_frames(path: Path) -> list[Stored]:
    """Every time point or, in a segmentation, layer."""
    with _open(path) as reader:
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
    with _writable_by_itk(path) as name:
        sitk.WriteImage(content, name, useCompression=True, compressionLevel=2)


def write_transform(transform: sitk.Transform, path: Path) -> None:
    with atomic(path) as partial, _writable_by_itk(partial) as name:
        sitk.WriteTransform(transform, name)


@contextmanager
def _writable_by_itk(path: Path) -> Iterator[str]:
    """The name under which SimpleITK can write this file: its own, or that of one which is then copied to it."""
    try:
        if _itk_can_open(path):
            yield str(path)
            return
        with _stand_in(path) as copy:
            yield str(copy)
            shutil.copyfile(copy, path)
    except RuntimeError as error:
        raise OSError(f"Could not write in {path.parent}. Is the disk full, or the folder read-only?") from error
