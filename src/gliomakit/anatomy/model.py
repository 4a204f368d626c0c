"""Labelling a brain with an anatomy model. It reads any of T1, T1c, T2 and FLAIR, and needs no tumour mask.

- An affine transform lays the brain's surface on the average outline of the training patients. This is `to_standard`.
- A 3D U-Net reads the scans in that space at 3 mm. For each voxel, it gives the displacement to the corresponding place
  in the template, and whether the voxel is ventricle. Its answers for the image and its mirror image are averaged.
- A second, small network names the structure at each place in the template. The side is that of the place, so it
  follows a displaced midline.

The labels are 1 to 24 on the left, and the same plus 100 on the right. Within a tumour no anatomy is left to see, so
the labels there continue those around it. The structures of each location are:

- Frontal: the cortex, with the anterior and middle cingulate; the motor cortex (precentral gyrus and paracentral
  lobule); the posterior inferior frontal gyrus; the white matter.
- Temporal: the cortex; the posterior superior temporal gyrus; hippocampus and amygdala; the white matter.
- Parietal: the cortex, with the posterior cingulate; the white matter.
- Occipital: the cortex; the primary visual cortex; the white matter.
- Insula: the cortex; the white matter within 6 mm of it.
- Basal ganglia: caudate, putamen, pallidum, accumbens and basal forebrain, as one; the internal capsule.
- Thalamus, corpus callosum, brainstem and cerebellum: one each. The brainstem includes hypothalamus and optic chiasm.

The ventricles belong to no location. The language cortex is the left posterior inferior frontal gyrus and the left
posterior superior temporal gyrus. docs/model-cards.md has the model's accuracy.

The training labels are model-labelled: no person drew or corrected them. `segmentation.anatomy` makes them. It merges
CerebrA's regions into these structures, and registers the ICBM152 template to each study, by the outline and then
deformably. The U-Net then trains on altered copies of the studies, with growing tumours, shifted midlines, larger and
smaller ventricles, missing sequences, thick slices, and scans that stop short.
"""

from pathlib import Path
from weakref import WeakKeyDictionary, ref

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from gliomakit.anatomy.brats import PUBLISHED_GRIDS, brats_space
from gliomakit.anatomy.midline import midline_shift
from gliomakit.anatomy.network import FIELD_GRID, INPUT_GRID, Labeller, Locator, standard_scans
from gliomakit.anatomy.outline import OUTLINE_GRID, fit_outline
from gliomakit.anatomy.record import STANDARD_GRID, Anatomy
from gliomakit.anatomy.volumes import positions, sample, transformed, vectors_at, voxel_positions
from gliomakit.core.anatomy import PARTS, RIGHT_OFFSET, VENTRICLES
from gliomakit.core.errors import GliomaError
from gliomakit.imaging.geometry import block_around, corners
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import TumourMask
from gliomakit.models.folder import Model, load_model
from gliomakit.preprocess.prepare import PreparedStudy

RECIPE = "anatomy"
# A mask with more than this share of itself well outside the usual brain is not in BraTS space, whatever its grid.
MAX_SHARE_OUTSIDE, WELL_OUTSIDE_MM = 0.1, 8.0

# Structures are looked up at the centres of these cells, on the left side, which is much faster than at every voxel.
_CELLS = STANDARD_GRID.crop(np.s_[:, :, STANDARD_GRID.size[0] // 2 :])
_CELLS_AT_ONCE = 8_192
_IS_VENTRICLE = torch.tensor([value in VENTRICLES for value in PARTS.values()])


class AnatomyModel:
    """A model of the `anatomy` recipe, ready to label brains."""

    def __init__(self, model: Model) -> None:
        if model.card.recipe != RECIPE:
            raise GliomaError(f"{model.path} is a {model.card.recipe} model, and not an anatomy model.")
        weights = {name: torch.tensor(array) for name, array in model.weights().items()}
        self.outline = weights.pop("outline").float()
        self.brats_to_standard = weights.pop("brats_to_standard").numpy()
        self.locator, self.labeller = Locator(), Labeller()
        networks = nn.ModuleDict({"locator": self.locator, "labeller": self.labeller})
        networks.requires_grad_(False).load_state_dict(weights)
        # By the brain, for as long as that lives, and then by the images.
        self.remembered: WeakKeyDictionary[Image, dict[object, Anatomy]] = WeakKeyDictionary()
        self._brats_brains: dict[int, tuple[Image, Image]] = {}

    def label(self, prepared: PreparedStudy) -> Anatomy:
        to_standard = fit_outline(prepared.brain, self.outline, prepared.cuts)
        scans = standard_scans(prepared, to_standard, INPUT_GRID.spacing[0])
        displacement, log_odds = self._locate(scans)

        points = voxel_positions(prepared.brain, to_standard)
        ventricle = sample(log_odds, INPUT_GRID, points)[0] > 0
        points += vectors_at(displacement, FIELD_GRID, points)
        shift = midline_shift(displacement, FIELD_GRID, F.avg_pool3d(scans[-1:], 2), self.outline)
        return Anatomy(
            labels=_filled(prepared.brain, self._structures(points, ventricle)),
            to_standard=to_standard,
            # Standard space is wider than most heads.
            midline_shift_mm=None if shift is None else round(shift / float(np.linalg.norm(to_standard[0, :3])), 1),
            displacement=Image(displacement.movedim(0, -1).numpy(), FIELD_GRID),
        )

    def usual_brain(self, grid: Grid, to_standard: np.ndarray) -> tuple[Image, Image]:
        """The labels of the training patients' average brain: within its surface, and continued well beyond it."""
        depth = sample(self.outline, OUTLINE_GRID, transformed(to_standard, positions(grid)), extend=True)[0].numpy()
        region = Image(depth > -WELL_OUTSIDE_MM, grid)
        beyond = _filled(region, self._structures(voxel_positions(region, to_standard)))
        return Image(beyond.array * (depth > 0), grid), beyond

    def brats_brain(self, space: int) -> tuple[Image, Image]:
        """`usual_brain` on the part of that published grid which holds it."""
        if space not in self._brats_brains:
            to_standard = self.brats_to_standard[space]
            box = corners(STANDARD_GRID.size, np.linalg.inv(to_standard) @ STANDARD_GRID.affine)
            self._brats_brains[space] = self.usual_brain(block_around(box, PUBLISHED_GRIDS[space]), to_standard)
        return self._brats_brains[space]

    def _locate(self, scans: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The mean of the network's answers for the scans and for their mirror image, which favours neither side."""
        displacements, log_odds = self.locator(torch.stack([scans, scans.flip(-1)]))
        mirrored = displacements[1].flip(-1)
        mirrored[0] *= -1
        return (displacements[0] + mirrored) / 2, (log_odds[:1] + log_odds[1:].flip(-1)) / 2

    def _structures(self, points: torch.Tensor, ventricle: torch.Tensor | None = None) -> np.ndarray:
        """The label at each position in the template. Where scans show what is `ventricle`, they decide that."""
        x, y, z = points.numpy().T
        cells = np.zeros(len(points), np.int32)
        for axis, values in ((2, z), (1, y), (0, np.abs(x))):
            steps = (values - _CELLS.origin[axis]) / _CELLS.spacing[axis] + 0.5
            cells = cells * _CELLS.size[axis] + steps.clip(0, _CELLS.size[axis] - 1).astype(np.int32)

        # A cell has two answers: one for its voxels that are tissue, and one for those that are ventricle.
        questions = cells * 2 + (0 if ventricle is None else ventricle.numpy())
        answers = np.zeros(2 * np.prod(_CELLS.size), np.uint8)
        answers[questions] = 1
        for asked in torch.from_numpy(np.flatnonzero(answers)).split(_CELLS_AT_ONCE):
            indices = np.column_stack(np.unravel_index(asked.numpy() // 2, _CELLS.shape)[::-1])
            log_odds = self.labeller(transformed(_CELLS.affine, torch.from_numpy(indices).float()))
            if ventricle is not None:
                log_odds.masked_fill_((asked[:, None] % 2 == 1) != _IS_VENTRICLE, -torch.inf)
            answers[asked.numpy()] = log_odds.numpy().argmax(axis=1) + 1
        return answers[questions] + (x < 0) * np.uint8(RIGHT_OFFSET)


def _filled(brain: Image, values: np.ndarray) -> Image:
    labels = np.zeros(brain.array.shape, np.uint8)
    labels[brain.array] = values
    return Image(labels, brain.grid)


_loaded: dict[str, AnatomyModel] = {}


def load_anatomy_model(model: str | Path | Model = RECIPE) -> AnatomyModel:
    """Each model is built once, however often its folder is read."""
    stored = model if isinstance(model, Model) else load_model(model)
    if stored.checksum not in _loaded:
        _loaded[stored.checksum] = AnatomyModel(stored)
    return _loaded[stored.checksum]


def anatomy_of(prepared: PreparedStudy, model: str | Path | Model = RECIPE) -> Anatomy:
    """The structures, the midline shift and the place in standard space of a brain. It is worked out once.

    Args:
        prepared: A study with any of T1, T1c, T2 and FLAIR.
        model: The bundled model, or one from `glioma train anatomy`.

    Example:
        >>> from gliomakit.imaging.phantom import make_phantom
        >>> from gliomakit.preprocess.prepare import prepare
        >>> prepared = prepare(make_phantom())
        >>> bool(anatomy_of(prepared).labels.array[prepared.brain.array].all())
        True
    """
    loaded = load_anatomy_model(model)
    known = loaded.remembered.setdefault(prepared.brain, {})
    key = tuple((name, ref(image)) for name, image in prepared.images.items())
    if key not in known:
        known[key] = loaded.label(prepared)
    return known[key]


def anatomy_of_brats_mask(mask: TumourMask, model: str | Path | Model = RECIPE) -> Anatomy | None:
    """The usual anatomy of BraTS space, for a mask without scans. It cannot follow this patient's mass effect.

    Args:
        mask: On BraTS' own grid, as published. Any other mask gets None.
        model: The bundled model, or one that was trained on studies in BraTS space.

    Example:
        >>> anatomy_of_brats_mask(TumourMask(Image(np.ones((9, 9, 9), np.uint8), Grid((9, 9, 9))))) is None
        True
    """
    space = brats_space(mask.image.grid)
    if space is None:
        return None
    loaded = load_anatomy_model(model)
    to_standard = loaded.brats_to_standard[space]
    if np.isnan(to_standard).any():
        return None
    within, beyond = loaded.brats_brain(space)
    tumour = resample(mask.image, within.grid, nearest=True).array != 0
    if np.count_nonzero(beyond.array[tumour]) < (1 - MAX_SHARE_OUTSIDE) * np.count_nonzero(mask.image.array):
        return None
    return Anatomy(Image(np.where(tumour, beyond.array, within.array), within.grid), to_standard)


def standard_anatomy(model: str | Path | Model = RECIPE) -> Anatomy:
    """The average brain of the `model`'s training patients on `STANDARD_GRID`, as a backdrop for maps in that space.

    >>> standard_anatomy().labels.grid == STANDARD_GRID
    True
    """
    return Anatomy(load_anatomy_model(model).usual_brain(STANDARD_GRID, np.eye(4))[0], np.eye(4))
