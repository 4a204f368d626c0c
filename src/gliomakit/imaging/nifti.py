"""NIfTI files. ITK would refuse a sheared one, and fill a truncated one with zeros without a word."""

import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.nifti1 import Nifti1Extension
from nibabel.spatialimages import HeaderDataError

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.geometry import require_size
from gliomakit.imaging.image import Image
from gliomakit.imaging.stored import Stored

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
# By the low bits of `xyzt_units`. Any other code is taken as mm.
MM_PER_UNIT = {1: 1000.0, 3: 0.001}
# Starts the comment, in a header extension, that says what a map is.
NOTE_MARK = b"GliomaKit "
_UNPACKING: tuple[Any, ...] = (EOFError, zlib.error, isal_zlib.error)
DAMAGE = (*_UNPACKING, OSError, ValueError, OverflowError, ImageFileError, HeaderDataError)


def _open(path: Path) -> Any:
    try:
        return nib.load(path)
    except DAMAGE as error:
        raise GliomaError(f"{path} is not a NIfTI file, or its header is damaged.") from error


def count_frames(path: Path) -> int:
    return int(np.prod(_open(path).shape[3:]))


def read_note(path: Path) -> str | None:
    comments = (one.content for one in _open(path).header.extensions)
    note = next((text for text in comments if text.startswith(NOTE_MARK)), None)
    return None if note is None else note.removeprefix(NOTE_MARK).rstrip(b"\0").decode(errors="replace")


def read_nifti(path: Path, frame: int) -> Stored:
    volumes = read_volumes(path)
    return volumes[0] if len(volumes) == 1 else replace(volumes[frame], array=volumes[frame].array.copy())


def read_volumes(path: Path) -> list[Stored]:
    nifti = _open(path)
    header, shape, voxels = nifti.header, nifti.shape, nifti.dataobj
    if len(shape) < 3:
        raise GliomaError(f"{path} is a single picture, not a 3-D image.")
    require_size(shape, path)
    if not header["sform_code"] and not header["qform_code"]:
        raise GliomaError(f"{path} does not say how the head lies: its qform and sform are unset. Convert it again.")
    layout = (shape, voxels.dtype, voxels.offset, voxels.slope, voxels.inter)
    scaled = (voxels.slope, voxels.inter) != (1, 0)
    try:
        with (igzip.open if _is_packed(path) else open)(path, "rb") as stream:
            array = np.asarray(ArrayProxy(stream, layout, mmap=False), dtype=np.float32 if scaled else None)
            stream.read(1)  # Reaching the end makes gzip verify its checksum.
    except DAMAGE as error:
        raise GliomaError(f"{path} is truncated or damaged. Copy or download it again.") from error
    affine = RAS_TO_LPS @ nifti.affine
    affine[:3] *= MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    return [Stored(volume, affine) for volume in array.reshape((*shape[:3], -1), order="F").T]


def write_nifti(image: Image, path: Path, description: str = "", note: str = "") -> None:
    array = image.array.view(np.uint8) if image.array.dtype == bool else image.array
    affine = RAS_TO_LPS @ image.grid.affine
    nifti = nib.Nifti1Image(array.T, affine, dtype=array.dtype)
    nifti.set_qform(affine, "scanner")
    nifti.set_sform(affine, "scanner")
    nifti.header.set_xyzt_units("mm")
    nifti.header["descrip"] = description.encode()
    if note:
        nifti.header.extensions.append(Nifti1Extension("comment", NOTE_MARK + note.encode()))
    content = nifti.to_bytes()
    path.write_bytes(igzip.compress(content, compresslevel=1, mtime=0) if _is_packed(path) else content)


def _is_packed(path: Path) -> bool:
    """ISA-L then does the work: it unpacks twice as fast as zlib, and packs four times as fast."""
    return path.suffix.lower() == ".gz"
