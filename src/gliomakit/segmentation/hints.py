"""Correcting a mask with one click.

The network outlines the click's neighbourhood again. Of its answer, only one piece is taken: the piece that holds the
click, and that goes the way that the click says. So a click never changes the mask anywhere else.
"""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from scipy.special import expit
from torch.nn import functional as F

from gliomakit.core.errors import GliomaError
from gliomakit.core.hints import Hint
from gliomakit.core.names import COMPARTMENTS, SEQUENCES, WHOLE
from gliomakit.imaging.geometry import block_around, corners
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import TumourMask
from gliomakit.models.folder import load_model
from gliomakit.preprocess.normalise import normalise
from gliomakit.preprocess.prepare import PreparedStudy
from gliomakit.segmentation.architecture import Network
from gliomakit.segmentation.hint_network import VOXEL_MM, VOXELS, build_network, hint_input
from gliomakit.segmentation.inference import Segmenter
from gliomakit.training.devices import fast_dtype

MODEL = Path(__file__).with_name("hint_model")
# The cube around a click, in the prepared scans' 1 mm voxels. The click is at `_CENTRE`.
_SIDE = VOXELS * VOXEL_MM
_CENTRE = (_SIDE // 2,) * 3
# A ball, so that a change never ends at the flat face of the cube.
REACH_MM = 46
# The reader is right about the click itself, whatever the network makes of it.
_CERTAIN_MM = 2.5
# A click says less about distant tissue: the log odds that a change needs rise by this much with each mm.
_DOUBT_PER_MM = 0.1
# What a removal leaves behind is removed too, if it is smaller than this.
_CRUMB_MM3 = 150
# The segmenter sees this far beyond what a click adds.
_CONTEXT_MM = 8
_NEIGHBOURS = np.ones((3, 3, 3), bool)


@dataclass(frozen=True)
class _Cube:
    """The click's neighbourhood."""

    grid: Grid

    @classmethod
    def around(cls, hint: Hint, prepared: PreparedStudy) -> "_Cube":
        lattice = prepared.brain.grid
        first = _index_of(hint, lattice) - np.array(_CENTRE)
        origin = lattice.affine @ [*first[::-1], 1]
        return cls(replace(lattice, size=(_SIDE,) * 3, origin=tuple(origin[:3].tolist())))

    def of(self, array: np.ndarray, grid: Grid) -> np.ndarray:
        return resample(Image(array, grid), self.grid).array

    def scans(self, prepared: PreparedStudy) -> np.ndarray:
        """Z-scores of `SEQUENCES`, with zero for a missing one."""
        images = np.zeros((len(SEQUENCES), *self.grid.shape), np.float32)
        for channel, name in zip(images, SEQUENCES, strict=True):
            if scan := prepared.images.get(name):
                channel[:] = self.of(normalise(scan.array), scan.grid)
        return images

    def onto(self, array: np.ndarray, grid: Grid) -> np.ndarray:
        return resample(Image(array.astype(np.float32), self.grid), grid).array > 0.5


def apply_hint(mask: TumourMask, prepared: PreparedStudy, hint: Hint, keep: np.ndarray | None = None) -> TumourMask:
    """The mask after one click. It is the same mask if it agrees with the click already.

    Args:
        mask: It lies on the scans, on any grid.
        prepared: The scans.
        hint: The click.
        keep: The voxels of `mask` that were edited by hand. They stay, except for the edit that is clicked on.
    """
    if WHOLE not in mask.regions:
        raise GliomaError("A click needs a mask of the whole tumour. Add a segment for each part that this one lacks.")
    grid, whole, cube = mask.image.grid, mask.region(WHOLE), _Cube.around(hint, prepared)
    clicked = tuple(_index_of(hint, grid).tolist())
    if whole[clicked] == hint.tumour:
        return mask
    brain, outline = cube.of(prepared.brain.array, prepared.brain.grid) > 0.5, cube.of(whole, grid) > 0.5
    if hint.tumour and not brain[_distance_mm() < 10].any():
        raise GliomaError(f"The point {_in_words(hint)} lies outside the brain.")

    images = cube.scans(prepared)
    probabilities = _outline_again(images, outline, hint)
    needed = expit(_DOUBT_PER_MM * _distance_mm())
    if hint.tumour:
        disputed = (probabilities[0] > needed) & brain & ~outline
    else:
        disputed = (1 - probabilities[0] > needed) & outline
    piece = _piece_at_click(disputed)

    block = block_around(corners(cube.grid.size, cube.grid.affine), grid)
    start = np.rint(np.linalg.solve(grid.affine, [*block.origin, 1])[2::-1]).astype(int)
    box = tuple(slice(first, first + length) for first, length in zip(start, block.shape, strict=True))
    click = tuple(np.subtract(clicked, start).tolist())
    # The piece is widened into the side that needs no change, so that no seam is left on another grid.
    settled = outline if hint.tumour else ~outline
    changed = cube.onto(piece | (settled & ndimage.maximum_filter(piece, 5)), block) & (whole[box] != hint.tumour)
    changed[click] = True
    if not hint.tumour:
        changed |= _crumbs(whole[box] & ~changed, changed, grid)
    if keep is not None:
        changed &= ~keep[box] | _component(keep[box], click)
    changed = _component(changed, click)

    if hint.tumour and mask.compartments and "t1c" in prepared.images:
        box_of_piece = (slice(None), *bounding_box(piece, _CONTEXT_MM))
        inner = probabilities[1:][box_of_piece]
        inner[:] = (inner + _inner_regions(images[box_of_piece])) / 2
    labels = mask.image.array.copy()
    labels[box][changed] = _compartments(probabilities, cube, block, mask, prepared)[changed] if hint.tumour else 0
    return replace(mask, image=Image(labels, grid))


def _index_of(hint: Hint, grid: Grid) -> np.ndarray:
    """The z, y, x index of the clicked voxel."""
    right, anterior, superior = hint.point
    index = np.rint(np.linalg.solve(grid.affine, [-right, -anterior, superior, 1])[2::-1])
    if (index < 0).any() or (index >= grid.shape).any():
        raise GliomaError(f"The point {_in_words(hint)} lies outside the brain. Points are in RAS mm.")
    return index.astype(int)


def _in_words(hint: Hint) -> str:
    return "({:.0f}, {:.0f}, {:.0f})".format(*hint.point)


@cache
def load_hint_network(folder: Path) -> Network:
    model = load_model(folder)
    network = build_network(model.card.settings["widths"])
    network.load_state_dict({name: torch.tensor(array) for name, array in model.weights().items()})
    network.fuse()
    return network.to(dtype=fast_dtype(torch.device("cpu")), memory_format=network.layout)  # type: ignore[call-overload]


@torch.inference_mode()
def _outline_again(images: np.ndarray, outline: np.ndarray, hint: Hint) -> np.ndarray:
    """The probabilities of whole tumour, core and enhancing tumour in the cube. The network is small: a CPU will do."""
    coarse = F.avg_pool3d(torch.from_numpy(np.concatenate([images, outline[None]], dtype=np.float32)), VOXEL_MM)
    shown = hint_input(coarse[:-1], (coarse[-1] >= 0.5).float(), (VOXELS // 2,) * 3, hint.tumour)

    network = load_hint_network(MODEL)
    as_given, mirrored = network(torch.stack([shown, shown.flip(3)]).to(fast_dtype(shown.device))).float()
    probabilities = (as_given.sigmoid() + mirrored.flip(3).sigmoid()) / 2
    return F.interpolate(probabilities[None], scale_factor=VOXEL_MM, mode="trilinear")[0].numpy()


@cache
def load_segmenter() -> Segmenter:
    return Segmenter(load_model("segmenter"), "cpu")


def _inner_regions(images: np.ndarray) -> np.ndarray:
    """The segmenter's probabilities of core and enhancing tumour, given that a voxel is tumour.

    The click network sees 2 mm voxels, which blur a thin rim, so the segmenter has an equal say on the compartments.
    """
    regions = load_segmenter().probabilities(images, one_pass=True)
    return (regions[1:] / np.maximum(regions[0], 1e-6)).clip(max=1)


@cache
def _distance_mm() -> np.ndarray:
    offsets = np.ogrid[tuple(slice(-at, _SIDE - at) for at in _CENTRE)]
    return np.sqrt(sum(offset**2 for offset in offsets)).astype(np.float32)


def _piece_at_click(disputed: np.ndarray) -> np.ndarray:
    """Two outlines differ by a thin shell nearly everywhere. The piece is not followed along that shell."""
    certain = _distance_mm() <= _CERTAIN_MM
    disputed = (disputed & (_distance_mm() < REACH_MM)) | certain
    thick = _component(ndimage.minimum_filter(disputed, 3) | certain, _CENTRE)
    return disputed & ndimage.maximum_filter(thick, 7)


def _component(region: np.ndarray, index: tuple[int, ...]) -> np.ndarray:
    """The connected part of `region` that holds this voxel. It is empty if the voxel is not in `region`."""
    numbers, _ = ndimage.label(region, _NEIGHBOURS)
    return region & (numbers == numbers[index])


def _crumbs(left: np.ndarray, removed: np.ndarray, grid: Grid) -> np.ndarray:
    """The small bits of the mask that a removal has cut off."""
    numbers, _ = ndimage.label(left, _NEIGHBOURS)
    is_small = np.bincount(numbers.ravel()) * grid.voxel_ml * 1000 < _CRUMB_MM3
    touching = np.unique(numbers[ndimage.maximum_filter(removed, 3)])
    return left & np.isin(numbers, touching[is_small[touching]])


def _compartments(
    probabilities: np.ndarray, cube: _Cube, block: Grid, mask: TumourMask, prepared: PreparedStudy
) -> np.ndarray:
    """The label of each voxel, were it added. Only regions that the mask tells apart are drawn, and only from a T1c."""
    labels = np.full(block.shape, COMPARTMENTS["oedema"].label, np.uint8)
    if "t1c" in prepared.images:
        _, core, enhancing = probabilities
        for region, kind, probability in (("core", "necrotic", core), ("enhancing", "enhancing", enhancing)):
            if region in mask.regions:
                labels[cube.onto(probability, block)] = COMPARTMENTS[kind].label
    return labels
