"""A multi-task network whose outputs are sums of local evidence, so that its overlays add up to its numbers.

Each cell of the tumour and its margin is described from the 10 mm around it alone. The deep features are means of those
descriptions. An output is linear in them, and in what has no place in the image: the age, and the tumour's size, shape
and position.
"""

from collections.abc import Sequence
from itertools import product

import torch
from torch import nn

from gliomakit.core.names import SEQUENCES, SURVIVAL
from gliomakit.predictors.deep.cells import CELL_MM, FEATURES, GIVEN, INPUTS, OWN_FEATURES, POSITION, WEIGHTS, ZONES
from gliomakit.predictors.deep.encoder import Encoder
from gliomakit.predictors.deep.network import DEEP_FEATURES, Network, Outputs, age_terms
from gliomakit.predictors.deep.settings import Settings
from gliomakit.predictors.table import FEWEST_TO_FIT

_HIDDEN = 32
_TYPICAL_ML = 70.0
# The cells of a usual tumour's margin, divided by those of the tumour to the power of two thirds.
_TYPICAL_MARGIN = 9.0
# A tumour's position is its share near each of these points, within the box around the brain: outwards from the
# midline, so that left and right count alike, backwards and upwards.
_PLACES = tuple(product((0.0, 0.35, 0.7), (-0.6, -0.2, 0.2, 0.6), (-0.4, 0.05, 0.5)))
# How softly a cell is shared between places, and a factor that gives the shares about the other terms' spread.
_PLACE_BLUR, _PLACE_GAIN = 0.03, 5.0
_OUTLINE_TERMS = 2 + len(_PLACES)
# One cell in this many is enough for the features' means and spreads.
_SAMPLED = 16
# A feature that hardly varies in training must not be magnified.
_LEAST_SPREAD = 0.1
# Keeps the weights of a tumour of a few voxels from dividing by zero.
_TINY = 1e-6


class _Standardise(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.mean, self.spread = nn.Buffer(torch.zeros(features)), nn.Buffer(torch.ones(features))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return (features - self.mean) / self.spread


class LocalNetwork(nn.Module):
    """It reads tables of cells, indexed patient, cell, column, as `Cells.table` makes them with its `encoder`."""

    def __init__(self, settings: Settings, tasks: Sequence[str]) -> None:
        super().__init__()
        self.settings, self.tasks = settings, tuple(tasks)
        self.markers = [task for task in tasks if task != SURVIVAL]
        self.encoder = Encoder(settings.sequences, settings.width)
        features = OWN_FEATURES + self.encoder.width
        layers = [nn.Linear(features, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, DEEP_FEATURES), nn.Softplus()]
        self.backbone = nn.Sequential(_Standardise(features), *layers)
        # A row for each marker, and the last for the DPS.
        self.heads = nn.Linear(DEEP_FEATURES + _OUTLINE_TERMS + 2 * settings.age, len(self.markers) + 1)
        # What the training patients' tissue gives on average, with each set of inputs. Evidence is measured from it.
        self.typical = nn.Buffer(torch.zeros(2 ** len(INPUTS) * DEEP_FEATURES))
        # Whether enough training patients had each of `SEQUENCES` for it to be read.
        self.has_learnt = nn.Buffer(torch.ones(len(SEQUENCES)))
        # As in `Network` and its prognosis branch.
        self.balance = nn.Buffer(torch.zeros(len(self.markers)))
        self.centre = nn.Buffer(torch.zeros(()))

    @property
    def sequences(self) -> list[str]:
        return [name for name in self.settings.sequences if self.has_learnt[SEQUENCES.index(name)]]

    def _means(self, cells: torch.Tensor) -> torch.Tensor:
        return (self.backbone(cells[..., FEATURES]) * _shares(cells)).sum(1)

    def features(self, cells: torch.Tensor, ages: torch.Tensor) -> torch.Tensor:
        """The deep features, and then the terms for the outline and the age."""
        cells = cells.float()
        # By the logarithm, a little of a tissue counts for much, as a little enhancement does.
        terms = [self._means(cells).log1p(), _outline_terms(cells)]
        return torch.cat([*terms, age_terms(ages)] if self.settings.age else terms, dim=1)

    def read(self, shared: torch.Tensor) -> Outputs:
        outputs = self.heads(shared)
        if SURVIVAL not in self.tasks:
            return Outputs(outputs[:, :-1])
        return Outputs(outputs[:, :-1], outputs[:, -1] - self.centre, shared[:, :DEEP_FEATURES])

    def forward(self, cells: torch.Tensor, ages: torch.Tensor) -> Outputs:
        return self.read(self.features(cells, ages))

    def evidence(self, cells: torch.Tensor) -> dict[str, torch.Tensor]:
        """What each cell adds to each marker's logit and to `dps`, beyond what typical tissue would add there."""
        cells = cells.float()
        typical = self.typical.view(-1, 1, DEEP_FEATURES)[_set_of_inputs(cells)]
        added = (self.backbone(cells[..., FEATURES]) - typical) * _shares(cells)
        # With the logarithm's mean slope between the typical and this patient, the cells add up to the difference.
        ratio = added.sum(1, keepdim=True) / (1 + typical)
        slope = torch.where(ratio.abs() > _TINY, ratio.log1p() / ratio, 1) / (1 + typical)
        evidence = (added * slope) @ self.heads.weight[:, :DEEP_FEATURES].T
        return dict(zip([*self.markers, "dps"], evidence.unbind(-1), strict=True))

    def note_scale(self, patients: Sequence[torch.Tensor]) -> None:
        """Before training from scratch, from each training patient's augmented views."""
        features = torch.cat([views[:, ::_SAMPLED, FEATURES].flatten(0, 1) for views in patients]).float()
        self.backbone[0].load_state_dict({"mean": features.mean(0), "spread": features.std(0).clamp(min=_LEAST_SPREAD)})

    @torch.no_grad()
    def note_typical(self, patients: Sequence[torch.Tensor]) -> None:
        """After training, from each training patient's augmented views."""
        device = self.typical.device
        deep = torch.cat([self._means(views.to(device).float()).log1p() for views in patients])
        sets = torch.cat([_set_of_inputs(views) for views in patients]).to(device)
        typical = self.typical.view(-1, DEEP_FEATURES)
        typical[:] = deep.mean(0).expm1()
        for found in sets.unique():
            typical[found] = deep[sets == found].mean(0).expm1()
        counts = torch.stack([views[:, 0, GIVEN].any(0) for views in patients]).sum(0)
        self.has_learnt.copy_(counts[: len(SEQUENCES)] >= FEWEST_TO_FIT)


# One network of an ensemble.
Member = Network | LocalNetwork


def new_member(settings: Settings, tasks: Sequence[str]) -> Member:
    return (LocalNetwork if settings.is_local else Network)(settings, tasks)


def _shares(cells: torch.Tensor) -> torch.Tensor:
    """Each cell's weight in the mean of each deep feature. Half are means over the tumour, half over its margin."""
    weights = cells[..., WEIGHTS]
    shares = weights / weights.sum(1, keepdim=True).clamp(min=_TINY)
    return shares.repeat_interleave(DEEP_FEATURES // len(ZONES), dim=-1)


def _set_of_inputs(cells: torch.Tensor) -> torch.Tensor:
    """For each patient, a number with a binary digit for each of `INPUTS`."""
    return (cells[:, 0, GIVEN].long() * 2 ** torch.arange(len(INPUTS), device=cells.device)).sum(1)


def _outline_terms(cells: torch.Tensor) -> torch.Tensor:
    """The tumour's size, its irregularity, and where in the brain it lies."""
    tumour, margin = cells[..., WEIGHTS].sum(1).clamp(min=_TINY).T
    size = (tumour * CELL_MM**3 / 1000 / _TYPICAL_ML).log().clamp(min=-4)
    irregularity = 4 * (margin / tumour ** (2 / 3) / _TYPICAL_MARGIN).log().clamp(-1, 1)
    across, back, up = cells[..., POSITION].unbind(-1)
    positions, places = torch.stack([across.abs(), back, up], dim=-1), cells.new_tensor(_PLACES)
    # Less the squared distance to each place, apart from a term that is the same for all places.
    nearness = 2 * positions @ places.T - (places**2).sum(1)
    shares = ((nearness / _PLACE_BLUR).softmax(-1) * cells[..., :1]).sum(1) / tumour[:, None]
    place = _PLACE_GAIN * (shares - 1 / len(_PLACES))
    # Without scans, there is no brain to place the tumour in.
    has_scans = cells[:, 0, GIVEN][:, : len(SEQUENCES)].any(1, keepdim=True)
    return torch.column_stack([size, irregularity, place * has_scans])
