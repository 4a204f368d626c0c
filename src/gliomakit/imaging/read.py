"""Reading one image, in any supported format."""

from pathlib import Path

from gliomakit.core.errors import GliomaError
from gliomakit.imaging import itk_files, nifti
from gliomakit.imaging.formats import IMAGE_ENDINGS, NIFTI_ENDINGS, has_ending, split_frame
from gliomakit.imaging.image import Image
from gliomakit.imaging.stored import Stored


def read_image(path: str | Path) -> Image:
    """A NIfTI, NRRD or MetaImage file, one frame of it (`FILE#0`), or a folder that holds one DICOM series."""
    return read_stored(Path(path)).to_image(path)[0]


def read_stored(path: Path) -> Stored:
    path, frame = split_frame(path)
    require_content(path)
    if path.is_dir() or not has_ending(path, IMAGE_ENDINGS):
        from gliomakit.imaging.dicom_series import only_series
        from gliomakit.imaging.dicom_volume import read_series

        return read_series(only_series(path))
    frames = count_frames(path)
    if frame is None and frames > 1:
        raise GliomaError(
            f"{path} holds {frames} volumes. Say which frame is which by adding its number, counted from 0: "
            f"for example --flair '{path.name}#0' --t1c '{path.name}#{frames - 1}'."
        )
    if frame is not None and frame >= frames:
        raise GliomaError(f"{path} has no frame {frame}: its frames are 0 to {frames - 1}.")
    if has_ending(path, NIFTI_ENDINGS):
        return nifti.read_nifti(path, frame or 0)
    return itk_files.read_frames(path)[frame or 0]


def count_frames(path: Path) -> int:
    """How many volumes an image file holds, from its header."""
    return (nifti if has_ending(path, NIFTI_ENDINGS) else itk_files).count_frames(path)


def require_content(path: Path) -> None:
    if not path.exists():
        raise GliomaError(f"{path} does not exist.")
    if not path.is_dir() and path.stat().st_size == 0:
        raise GliomaError(f"{path} is empty (0 bytes). Copy or download it again.")
