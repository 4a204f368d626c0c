"""What a reader asks about the run that the worker holds."""

from typing import Any

import numpy as np

from gliomakit.core.progress import Progress
from gliomakit.imaging.image import Image
from gliomakit.pipeline import stability as outline
from gliomakit.pipeline.worker_runs import Fields, held
from gliomakit.pipeline.worker_values import pack_image


def hold(progress: Progress, context: Fields, study: Fields | None, device: str) -> Fields:
    held(context, study).evidence((), device, progress)
    return {}


def prepared(progress: Progress, context: Fields, study: Fields | None, device: str) -> Fields:
    found = held(context, study).prepared(device, progress)
    images = {**found.images, "brain": Image(found.brain.array.astype(np.uint8), found.brain.grid)}
    return {"images": {name: pack_image(image) for name, image in images.items()}}


def stability(
    progress: Progress, context: Fields, study: Fields | None, drawing: Fields, device: str, **facts: Any
) -> Fields:
    run = held(context, study)
    return outline.stability(run.mask(drawing)[0], **run.evidence(facts["models"], device, progress), **facts)


JOBS = {job.__name__: job for job in (hold, prepared, stability)}
