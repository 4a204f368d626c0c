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

from gliomakit.core.errors import TWO_POSITIONS, GliomaError
from gliomakit.imaging.formats import has_ending, pair_file
from gliomakit.imaging.geometry import ROUNDING_MM, corners, require_size, square_grid
from gliomakit.imaging.image import Image
from gliomakit.imaging.stored import DESCRIPTION, Stored

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
# By the low bits of `xyzt_units`. Any other code is taken as mm.
MM_PER_UNIT = {1: 1000.0, 3: 0.001}
SCANNER_SPACE = 1
# Starts the comment, in a header extension, that says what a map is.
NOTE_MARK = b"GliomaKit "
_UNPACKING: tuple[Any, ...] = (EOFError, zlib.error, isal_zlib.error)
DAMAGE = (*_UNPACKING, OSError, ValueError, OverflowError, ImageFileError, HeaderDataError)


def _open(path: Path) -> Any:
    try:
        nifti = nib.load(path)
    except DAMAGE as error:
        raise GliomaError(f"{path} is not a NIfTI file, or its header is damaged.") from error
    if not isinstance(nifti, nib.Nifti1Pair):
        raise GliomaError(
            f"{path} is in the Analyze 7.5 format, which does not say which side of the head is left. Convert the "
            "scan from DICOM again. Or open it in Slicer, make sure of left and right, and save it as .nii.gz."
        )
    return nifti


def count_frames(path: Path) -> int:
    return int(np.prod(_open(path).shape[3:]))


def read_geometry(path: Path) -> tuple[tuple[int, ...], np.ndarray]:
    """A volume's size, and the affine from an index to LPS mm."""
    nifti = _open(path)
    return nifti.shape[:3], lps_affine(nifti.header, path)


def description_of(nifti: Any) -> str:
    return str(nifti.header["descrip"].item().decode(errors="replace"))


def read_note(path: Path) -> str | None:
    comments = (one.content for one in _open(path).header.extensions)
    note = next((text for text in comments if text.startswith(NOTE_MARK)), None)
    return None if note is None else note.removeprefix(NOTE_MARK).rstrip(b"\0").decode(errors="replace")


def read_nifti(path: Path, frame: int) -> Stored:
    volumes = read_volumes(path)
    return volumes[0] if len(volumes) == 1 else replace(volumes[frame], array=volumes[frame].array.copy())


def read_volumes(path: Path) -> list[Stored]:
    nifti = _open(path)
    shape, voxels = nifti.shape, nifti.dataobj
    if len(shape) < 3:
        raise GliomaError(f"{path} is a single picture, not a 3-D image.")
    require_size(shape, path)
    affine = lps_affine(nifti.header, path)
    voxel_file = pair_file(path, ".img")
    if has_ending(voxel_file, (".hdr", ".hdr.gz")):
        raise GliomaError(f"{path} is only a header. The .img file that holds its voxels is missing.")
    layout = (shape, voxels.dtype, voxels.offset, voxels.slope, voxels.inter)
    scaled = (voxels.slope, voxels.inter) != (1, 0)
    try:
        with (igzip.open if _is_packed(voxel_file) else open)(voxel_file, "rb") as stream:
            array = np.asarray(ArrayProxy(stream, layout, mmap=False), dtype=np.float32 if scaled else None)
            stream.read(1)  # Reaching the end makes gzip verify its checksum.
    except DAMAGE as error:
        raise GliomaError(f"{voxel_file} is truncated or damaged. Copy or download it again.") from error
    header = {DESCRIPTION: description_of(nifti)}
    return [Stored(volume, affine, header) for volume in array.reshape((*shape[:3], -1), order="F").T]


def lps_affine(header: Any, path: Path | str) -> np.ndarray:
    """From an index to LPS mm: the sform if it is set, and otherwise the qform.

    ITK, and so Slicer, does not always take the sform. Where it would put the image elsewhere, a mask fits in one
    program and not in the other, and nothing in the file says which is right. Such a file is refused.
    """
    if not header["sform_code"] and not header["qform_code"]:
        raise GliomaError(f"{path} does not say how the head lies: its qform and sform are unset. Convert it again.")
    mm_per_unit = MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    to_lps_mm = np.diag([mm_per_unit] * 3 + [1]) @ RAS_TO_LPS
    affine, size = to_lps_mm @ header.get_best_affine(), header.get_data_shape()[:3]
    grid, sheared = square_grid(size, affine, path)

    def distance(other: np.ndarray) -> float:
        return float(np.linalg.norm(corners(size, affine) - corners(size, other), axis=1).max())

    axes = affine[:3, :3] / grid.spacing
    itk_takes_sform = header["sform_code"] == SCANNER_SPACE and np.allclose(axes.T @ axes, np.eye(3), rtol=0, atol=1e-4)
    if header["qform_code"] and not itk_takes_sform:
        try:
            rival, by_itk = "qform", to_lps_mm @ header.get_qform()
        except DAMAGE as error:
            raise GliomaError(f"{path} has a damaged qform in its header.") from error
    else:
        rival, by_itk = "voxel size (pixdim)", affine.copy()
        by_itk[:3, :3] = axes * header["pixdim"][1:4] * mm_per_unit
    # A qform cannot hold a shear. That much difference is no contradiction, and resampling reports it.
    allowed = ROUNDING_MM + 2 * distance(grid.affine) if sheared else 2 * ROUNDING_MM
    if not distance(by_itk) <= allowed:
        raise GliomaError(
            f"{path} states two positions, up to {distance(by_itk):.0f} mm apart: Slicer would follow its {rival}, "
            "and most other programs its sform. To keep Slicer's position, open the file there and save it again. "
            "To keep the other, run `fslorient -copysform2qform` on it. Treat a scan and its mask alike.",
            TWO_POSITIONS,
        )
    return affine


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
