"""What the local network reads: the tumour and its margin as cells of 4 mm, each with the segmenter's features."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.geometry import corners, upright
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import TumourMask
from gliomakit.measures.scans import remembered
from gliomakit.predictors.base import Evidence
from gliomakit.predictors.deep.encoder import PATCH, Encoder
from gliomakit.preprocess.normalise import normalise

# The scans are read in voxels of half a cell. Finer ones would show the scanner more than the tumour.
CELL_MM = 4
# The margin reaches this many cells from the tumour.
_MARGIN_CELLS = 2
# A cell outside the tumour with less weight than this is left out.
_LEAST_WEIGHT = 0.05
# Cells that are encoded at once. Their features fit in a processor's cache.
_CHUNK = 128

# A cell has a weight in each zone.
ZONES = ("tumour", "margin")
# What a patient may have or lack. The mask's enhancing label is read only where there is no T1c to show enhancement.
INPUTS = (*SEQUENCES, "enhancing")
# The columns of a table of cells. `GIVEN` is 1 for each of `INPUTS` that is read.
WEIGHTS, POSITION, GIVEN, FEATURES = slice(0, 2), slice(2, 5), slice(5, 5 + len(INPUTS)), slice(5, None)
# The features that do not come from the encoder: `GIVEN`, and the share of the cell that is labelled enhancing.
OWN_FEATURES = len(INPUTS) + 1


class Tissue:
    """One study's cells. Each is encoded when it is first needed, so that a brush stroke only pools them again."""

    def __init__(self, encoder: Encoder, images: Mapping[str, Image], brain: Image) -> None:
        """The `images` and the `brain` are those of a prepared study."""
        self.encoder, self.sequences, self.grid = encoder, tuple(images), brain.grid
        box = brain.grid.crop(bounding_box(brain.array))
        self._corners = corners(box.size, box.affine)
        # A missing sequence is zero, as it is for the segmenter.
        scores = np.zeros((len(encoder.sequences), *(side // 2 for side in brain.grid.shape)), np.float32)
        for name, image in images.items():
            scores[encoder.sequences.index(name)] = _sum_of_eight(normalise(image.array)) / 8
        # The outermost patches are empty, and stand for every cell beyond the scans.
        padded = F.pad(torch.from_numpy(scores), (2 * _MARGIN_CELLS + PATCH // 2,) * 6)
        self._patches = padded.unfold(1, PATCH, 2).unfold(2, PATCH, 2).unfold(3, PATCH, 2).movedim(0, 3)
        self._is_encoded = np.zeros(self._patches.shape[:3], bool)
        self._features = torch.empty(*self._is_encoded.shape, encoder.width, dtype=torch.half)

    def _places(self, indices: np.ndarray) -> np.ndarray:
        return (indices + _MARGIN_CELLS).clip(0, np.subtract(self._is_encoded.shape, 1))

    def patches(self, indices: np.ndarray) -> torch.Tensor:
        """The z-scores around the cells with these z, y, x indices."""
        return self._patches[*self._places(indices).T]

    def features(self, indices: np.ndarray) -> torch.Tensor:
        places = self._places(indices)
        new = places[~self._is_encoded[*places.T]]
        for start in range(0, len(new), _CHUNK):
            chunk = new[start : start + _CHUNK].T
            self._features[*chunk] = encode(self.encoder, self._patches[*chunk])
        self._is_encoded[*new.T] = True
        return self._features[*places.T]

    def positions(self, indices: np.ndarray) -> torch.Tensor:
        """In x, y, z, from -1 to 1 within the box around the brain."""
        points = indices[:, ::-1] * CELL_MM + self.grid.origin
        return torch.from_numpy(2 * (points - self._corners.mean(axis=0)) / np.ptp(self._corners, axis=0))


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells that are true in `chosen`. `weights` and `indices` have a row for each, in order."""

    chosen: Image
    weights: torch.Tensor
    # In z, y, x, as the `tissue` counts them.
    indices: np.ndarray
    # On the grid of `chosen`: the share of each cell that each region of the mask fills, if that region was drawn.
    filled: Mapping[str, np.ndarray]
    # None without scans.
    tissue: Tissue | None

    def given(self, without: Collection[str] = ()) -> list[str]:
        """The `INPUTS` that are read, if those named are lacking too."""
        found = [name for name in (self.tissue.sequences if self.tissue else ()) if name not in without]
        has_label = "enhancing" in self.filled and "enhancing" not in without
        return [*found, "enhancing"] if has_label and "t1c" not in found else found

    def table(self, encoder: Encoder) -> torch.Tensor:
        """A row for each cell."""
        if self.tissue:
            features = self.tissue.features(self.indices)
        else:
            features = encode(encoder, torch.zeros(1, len(encoder.sequences), PATCH, PATCH, PATCH))
        return self.rows(np.arange(len(self.indices)), self.given(), features)

    def rows(self, rows: np.ndarray, given: Collection[str], features: torch.Tensor) -> torch.Tensor:
        """Some of the table's rows, with the encoder's `features` of the `given` sequences."""
        positions, enhancing = torch.zeros(len(rows), 3), torch.zeros(len(rows))
        if self.tissue and not set(given).isdisjoint(SEQUENCES):
            positions = self.tissue.positions(self.indices[rows])
        if "enhancing" in given:
            enhancing = torch.from_numpy(self.filled["enhancing"][self.chosen.array][rows])
        flags = torch.tensor([name in given for name in INPUTS]).expand(len(rows), -1)
        columns = (self.weights[rows], positions, flags, enhancing, features.expand(len(rows), -1))
        return torch.column_stack([column.half() for column in columns])

    def image(self, values: np.ndarray) -> Image:
        """From a value for each row. Other cells are 0."""
        array = np.zeros(self.chosen.grid.shape, np.float32)
        array[self.chosen.array] = values
        return Image(array, self.chosen.grid)


def encode(encoder: Encoder, patches: torch.Tensor) -> torch.Tensor:
    """In half precision, as training stores them."""
    return encoder(patches).half()


def cells_of(evidence: Evidence, encoder: Encoder, sequences: Collection[str]) -> Cells | None:
    """Those of the tumour and its margin, with any of `sequences` that there are. None if the tumour fills none."""
    mask, tissue = evidence.mask, _tissue_of(evidence, encoder, sequences)
    tumour = mask.image.crop(bounding_box(mask.image.array))
    origin = np.array((tissue.grid if tissue else upright(tumour.grid, 1.0)).origin)
    points = (corners(tumour.grid.size, tumour.grid.affine) - origin) / CELL_MM
    first = np.floor(points.min(axis=0)).astype(int) - _MARGIN_CELLS
    size = np.ceil(points.max(axis=0)).astype(int) + _MARGIN_CELLS + 1 - first
    start = origin + first * CELL_MM
    # A cell is centred on a voxel of 2 mm, and shares the next voxel on each side with its neighbour.
    fine = Grid(tuple((CELL_MM * size + 2).tolist()), (1.0,) * 3, tuple((start - 2).tolist()))
    labels = TumourMask(resample(tumour, fine, nearest=True))
    filled = {region: _per_cell(labels.region(region)) for region in mask.regions & {"whole", "core", "enhancing"}}
    if not filled["whole"].any():
        return None

    whole = torch.from_numpy(filled["whole"])[None]
    nearby = F.avg_pool3d(F.pad(whole, (1,) * 6), 3, stride=1)
    # 1 on a flat stretch of the tumour's outline, and 0 from 8 mm away on either side.
    margin = (4 * nearby * (1 - nearby)) ** 2
    chosen = ((whole > 0) | (margin >= _LEAST_WEIGHT))[0].numpy()
    grid = Grid(tuple(size.tolist()), (float(CELL_MM),) * 3, tuple((start + 0.5).tolist()))
    weights = torch.cat([whole, margin])[:, chosen].T
    return Cells(Image(chosen, grid), weights, np.argwhere(chosen) + first[::-1], filled, tissue)


def _tissue_of(evidence: Evidence, encoder: Encoder, sequences: Collection[str]) -> Tissue | None:
    """It is kept for as long as the scans are. A crop of a brain has no z-scores, and counts as no scans."""
    prepared = evidence.scans and evidence.scans.prepared
    if not prepared or not (images := {name: prepared.images[name] for name in sequences if name in prepared.images}):
        return None
    tissues = _tissues(prepared.brain, *images.values())
    if encoder not in tissues:
        tissues[encoder] = Tissue(encoder, images, prepared.brain)
    return tissues[encoder]


@remembered
def _tissues(*images: Image) -> dict[Encoder, Tissue]:
    return {}


def _sum_of_eight(array: np.ndarray) -> np.ndarray:
    """From voxels of 1 mm to voxels of 2 mm."""
    array = array[*(slice(side - side % 2) for side in array.shape)]
    array = array[::2] + array[1::2]
    array = array[:, ::2] + array[:, 1::2]
    return array[..., ::2] + array[..., 1::2]


def _per_cell(region: np.ndarray) -> np.ndarray:
    counts: np.ndarray = _sum_of_eight(region.view(np.uint8)).astype(np.float32)
    for _ in range(3):
        counts = np.moveaxis(counts[:-1:2] / 2 + counts[1::2] + counts[2::2] / 2, 0, -1)
    return np.ascontiguousarray(counts) / CELL_MM**3
