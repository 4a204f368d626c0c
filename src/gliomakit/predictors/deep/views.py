"""A patient's cells as other scanners and protocols would show them, for training the local network.

The encoder is frozen, so each patient's views are encoded once, and serve every fold.
"""

import numpy as np
import torch

from gliomakit.predictors.deep.cells import INPUTS, WEIGHTS, Cells, encode
from gliomakit.predictors.deep.encoder import PATCH, Encoder

_VIEWS, _CELLS_IN_A_VIEW = 24, 192
# The chance that a view lacks any one input, and that it lacks all scans.
_INPUT_WITHHELD, _SCANS_WITHHELD = 0.12, 0.12
_THICK_SLICES = 0.4
# In z-scores.
_GAIN_SD, _OFFSET_SD, _MOST_NOISE = 0.1, 0.1, 0.12


def augmented_views(cells: Cells, encoder: Encoder, seed: int) -> torch.Tensor:
    """Tables of a sample of the cells, indexed view, cell, column."""
    random = np.random.default_rng([seed, len(cells.indices)])
    return torch.stack([_view(cells, encoder, random) for _ in range(_VIEWS)])


def _view(cells: Cells, encoder: Encoder, random: np.random.Generator) -> torch.Tensor:
    without = {name for name in INPUTS if random.random() < _INPUT_WITHHELD}
    if random.random() < _SCANS_WITHHELD:
        without |= set(encoder.sequences)
    given = cells.given(without)
    # One cell from each equal stretch of the table represents the tumour better than a free draw.
    stretch = len(cells.indices) / _CELLS_IN_A_VIEW
    rows = ((np.arange(_CELLS_IN_A_VIEW) + random.random(_CELLS_IN_A_VIEW)) * stretch).astype(int)

    patches = torch.zeros(1, len(encoder.sequences), PATCH, PATCH, PATCH)
    is_given = np.isin(encoder.sequences, given)
    if cells.tissue and is_given.any():
        patches = _varied(cells.tissue.patches(cells.indices[rows]).numpy() * is_given.reshape(-1, 1, 1, 1), random)
    view = cells.rows(rows, given, encode(encoder, patches))
    # The sample weighs as much as the whole, so that the tumour keeps its size.
    view[:, WEIGHTS] = cells.weights[rows] * cells.weights.sum(0) / cells.weights[rows].sum(0).clamp(min=1e-6)
    return view


def _varied(patches: np.ndarray, random: np.random.Generator) -> torch.Tensor:
    """Turned and mirrored, so that the direction of the slices tells nothing, with other contrast and noise."""
    axes = 2 + random.permutation(3)
    patches = np.flip(patches.transpose(0, 1, *axes), tuple(axes[random.random(3) < 0.5]))
    in_brain, per_sequence = patches != 0, (patches.shape[1], 1, 1, 1)
    if random.random() < _THICK_SLICES:
        before, after = (patches.take(np.arange(PATCH) + step, axes[0], mode="clip") for step in (-1, 1))
        patches = (before + 2 * patches + after) / 4
    gain, offset = np.exp(random.normal(0, _GAIN_SD, per_sequence)), random.normal(0, _OFFSET_SD, per_sequence)
    noise = random.standard_normal(patches.shape, np.float32) * random.uniform(0, _MOST_NOISE)
    return torch.from_numpy((patches * gain + offset + noise) * in_brain).float()
