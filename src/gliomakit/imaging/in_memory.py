"""Images that a caller holds in memory, from SimpleITK or nibabel."""

from typing import TypeAlias

import nibabel as nib
import numpy as np
import SimpleITK as sitk

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.geometry import require_size
from gliomakit.imaging.image import Image
from gliomakit.imaging.nifti import description_of, lps_affine
from gliomakit.imaging.stored import DESCRIPTION, Stored

InMemory: TypeAlias = sitk.Image | nib.Nifti1Pair | Image
# What messages call such an image, in place of a file's name.
IN_MEMORY = "given in memory"


def volumes_of(image: object) -> list[Stored]:
    """A copy of each volume of a 3-D or 4-D image."""
    if isinstance(image, Image):
        return [Stored(image.array, image.grid.affine)]
    if isinstance(image, sitk.Image) and image.GetDimension() in (3, 4) and image.GetNumberOfComponentsPerPixel() == 1:
        axes = image.GetDimension()
        affine = np.eye(4)
        affine[:3, :3] = np.reshape(image.GetDirection(), (axes, axes))[:3, :3] * image.GetSpacing()[:3]
        affine[:3, 3] = image.GetOrigin()[:3]
        array = sitk.GetArrayFromImage(image)
        text = image.GetMetaData(DESCRIPTION) if image.HasMetaDataKey(DESCRIPTION) else ""
    elif isinstance(image, nib.Nifti1Pair) and len(image.shape) in (3, 4):
        affine, voxels = lps_affine(image.header, f"The image {IN_MEMORY}"), image.dataobj
        # As for a file, a scale factor gives single precision.
        is_scaled = (getattr(voxels, "slope", 1), getattr(voxels, "inter", 0)) != (1, 0)
        array = np.asarray(voxels, np.float32 if is_scaled else None).T.copy()
        text = description_of(image)
    elif isinstance(image, sitk.Image | nib.Nifti1Pair):
        raise GliomaError(f"The image {IN_MEMORY} is not a 3-D image with one intensity for each voxel.")
    else:
        raise GliomaError(
            f"An image must be a path, a SimpleITK image or a nibabel NIfTI image, and not {type(image).__name__}. "
            "These say how large the voxels are, and which side of the head is left."
        )
    require_size(array.shape, f"The image {IN_MEMORY}")
    array = array.view(np.uint8) if array.dtype == bool else array
    return [Stored(volume, affine, {DESCRIPTION: text}) for volume in array.reshape(-1, *array.shape[-3:])]


def volume_of(image: object) -> Stored:
    first, *others = volumes_of(image)
    if others:
        raise GliomaError(f"The image {IN_MEMORY} holds {len(others) + 1} volumes. Give one volume for each sequence.")
    return first
