"""Carrying a user's own parcellation or tract maps onto a patient.

The result is as exact as the anatomy model, which does not follow single gyri.
"""

from weakref import WeakKeyDictionary

import numpy as np
import torch

from gliomakit.anatomy.model import anatomy_of
from gliomakit.anatomy.record import Anatomy
from gliomakit.anatomy.volumes import positions, transformed, vectors_at, voxel_positions
from gliomakit.core.errors import GliomaError, naming
from gliomakit.imaging.image import Image
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import Study
from gliomakit.preprocess.prepare import PreparedStudy, PrepareOptions, prepare

# An atlas with less of itself than this within the template's brain was drawn on another template.
MIN_SHARE_IN_BRAIN = 0.7
_INVERSION_STEPS = 20

_templates: WeakKeyDictionary[Image, Anatomy] = WeakKeyDictionary()


def carry_atlas(labels: Image, template: Image, prepared: PreparedStudy, anatomy: Anatomy) -> Image:
    """An atlas on the grid of a prepared study, and 0 outside its brain.

    The anatomy model finds both the patient and the template in standard space, so nothing is registered.

    Args:
        labels: The atlas. Each voxel takes the nearest value, so labels and probabilities both keep their meaning.
        template: The T1 of a whole brain that the atlas was drawn on, with or without the skull, in any space.
        prepared: The patient's study.
        anatomy: What `anatomy_of` gives for that study.

    Example:
        >>> from gliomakit.imaging.phantom import make_phantom
        >>> template = make_phantom().images["t1"]
        >>> prepared, atlas = prepare(make_phantom()), Image((template.array > 0) * 7, template.grid)
        >>> np.unique(carry_atlas(atlas, template, prepared, anatomy_of(prepared)).array).tolist()
        [0, 7]
    """
    drawn_on = _anatomy_of_template(template)
    in_brain = resample(drawn_on.labels, labels.grid, nearest=True).array[labels.array != 0] > 0
    if not in_brain.size:
        raise GliomaError("The atlas is empty: every voxel is 0.")
    if in_brain.mean() < MIN_SHARE_IN_BRAIN:
        raise GliomaError(
            f"Only {in_brain.mean():.0%} of the atlas lies within the brain of its template. "
            "Give the T1 that the atlas was drawn on."
        )

    points = voxel_positions(prepared.brain, anatomy.to_standard)
    if anatomy.displacement is not None:
        points += vectors_at(_field(anatomy.displacement), anatomy.displacement.grid, points)
    assert drawn_on.displacement is not None
    points += vectors_at(_inverse(drawn_on.displacement), drawn_on.displacement.grid, points)

    indices = transformed(np.linalg.inv(drawn_on.to_standard @ labels.grid.affine), points).round().long().numpy()
    inside = ((indices >= 0) & (indices < labels.grid.size)).all(axis=1)
    x, y, z = indices.clip(0, np.subtract(labels.grid.size, 1)).T
    carried = np.zeros(prepared.brain.grid.shape, labels.array.dtype)
    carried[prepared.brain.array] = labels.array[z, y, x] * inside
    return Image(carried, prepared.brain.grid)


def _anatomy_of_template(template: Image) -> Anatomy:
    """It is worked out once, since many tract maps may share one template."""
    if template not in _templates:
        # An average of many heads is larger and more blurred than any patient's.
        unchecked = PrepareOptions(check_order=False, check_match=False)
        with naming("The atlas's template"):
            _templates[template] = anatomy_of(prepare(Study({"t1": template}), unchecked))
    return _templates[template]


def _field(displacement: Image) -> torch.Tensor:
    return torch.from_numpy(displacement.array).movedim(-1, 0)


def _inverse(displacement: Image) -> torch.Tensor:
    """The field that leads back, by damped fixed-point iteration."""
    points, field = positions(displacement.grid), _field(displacement)
    back = torch.zeros_like(points)
    for _ in range(_INVERSION_STEPS):
        back = (back - vectors_at(field, displacement.grid, points + back)) / 2
    return back.movedim(-1, 0)
