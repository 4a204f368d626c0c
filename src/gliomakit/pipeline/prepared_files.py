"""A study's registered, skull-stripped images and their transforms, as files for other tools."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from gliomakit.cohort.ids import folder_name
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import checksum, write_json
from gliomakit.imaging.image import Image
from gliomakit.imaging.itk_files import write_transform
from gliomakit.imaging.masks import signature
from gliomakit.imaging.resample import resample
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.analysis import Analysis

PREPARED = "prepared"
# It lists the files with their checksums, so that nothing else in the folder is ever replaced or removed.
INDEX = "prepared.json"
_TUMOUR = "tumour_mask.nii.gz"


def write_prepared(analysis: Analysis, out: Path) -> None:
    """Write `out/prepared`: each image, the brain and the tumour on one 1 mm grid, and an ITK transform for each image.

    A transform takes a position in the prepared images to the same place in the scan as it was given, in LPS mm.
    That is the direction in which ITK, ANTs and Slicer's files resample a scan.
    """
    prepared, folder = analysis.prepared, out / PREPARED
    if prepared is None:
        raise GliomaError("These scans do not show a whole brain, so there are no prepared images to save.")
    images = {f"{folder_name(name)}.nii.gz": image for name, image in prepared.images.items()}
    images["brain_mask.nii.gz"] = Image(prepared.brain.array.astype(np.uint8), prepared.brain.grid)
    images[_TUMOUR] = resample(analysis.mask.image, prepared.brain.grid, nearest=True)
    transforms = {}
    for name in prepared.images:
        transform = prepared.transforms.get(name) or sitk.Euler3DTransform()
        # Only HDF5 holds a deformation in little room.
        transforms[f"{folder_name(name)}_transform{'.tfm' if transform.IsLinear() else '.h5'}"] = transform

    clear_prepared(out)
    if foreign := [name for name in (*images, *transforms, INDEX) if (folder / name).exists()]:
        raise GliomaError(f"{folder / foreign[0]} was changed or made elsewhere, and is not overwritten. Move it.")
    index = {"reference": analysis.study.reference, "steps": list(prepared.steps)}
    # Until their checksums are known, the files are listed without, so that those of a killed run count as ours.
    write_json(folder / INDEX, index | {"files": dict.fromkeys([*images, *transforms])})
    for name, image in images.items():
        write_image(image, folder / name, signature(image.array) if name == _TUMOUR else "")
    for name, transform in transforms.items():
        write_transform(transform, folder / name)
    write_json(folder / INDEX, index | {"files": {name: checksum(folder / name) for name in (*images, *transforms)}})


def clear_prepared(out: Path) -> None:
    """Remove the prepared files of an earlier run, apart from any that were changed since."""
    folder = out / PREPARED
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
        listed = json.loads((folder / INDEX).read_bytes())["files"]
        for path in folder.iterdir():
            if path.name in listed and listed[path.name] in (None, checksum(path)):
                path.unlink()
        (folder / INDEX).unlink()
        if not any(folder.iterdir()):
            folder.rmdir()
