"""Writing an image. Only voxels and geometry are written, so no header text of an input can reach an output."""

from pathlib import Path

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import atomic
from gliomakit.imaging.formats import NIFTI_ENDINGS, WRITABLE_ENDINGS, has_ending
from gliomakit.imaging.image import Image
from gliomakit.imaging.itk_files import write_itk
from gliomakit.imaging.nifti import write_nifti
from gliomakit.imaging.stored import DESCRIPTION


def write_image(image: Image, path: str | Path, description: str = "") -> None:
    """Write atomically, in the format that the name's ending gives."""
    path = Path(path)
    if not path.name.endswith(WRITABLE_ENDINGS):
        raise GliomaError(f"Cannot write {path}: an image's name must end in {', '.join(WRITABLE_ENDINGS)}.")
    with atomic(path) as partial:
        if has_ending(path, NIFTI_ENDINGS):
            write_nifti(image, partial, description)
        else:
            write_itk(image, partial, {DESCRIPTION: description} if description else {})
