"""From scans as they come to co-registered, skull-stripped 1 mm images."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.progress import Progress, silent
from gliomakit.imaging.geometry import upright
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import Study


@dataclass(frozen=True)
class PrepareOptions:
    n4: bool = False
    deformable: bool = False


@dataclass(frozen=True)
class PreparedStudy:
    images: Mapping[str, Image]
    brain: Image
    reference: Grid
    steps: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def prepare(
    study: Study, options: PrepareOptions = PrepareOptions(), *, device: str = "cpu", progress: Progress = silent
) -> PreparedStudy:
    reference = study.images[study.reference].grid
    if any((image.array == 0).mean() < 0.4 for image in study.images.values()):
        raise GliomaError("Only skull-stripped, co-registered studies can be prepared so far.")
    grid = upright(reference, 1.0)
    images = {name: resample(image, grid) for name, image in study.images.items()}
    brain = Image(np.logical_or.reduce([image.array != 0 for image in images.values()]), grid)
    box = bounding_box(brain.array)
    return PreparedStudy({name: image.crop(box) for name, image in images.items()}, brain.crop(box), reference)
