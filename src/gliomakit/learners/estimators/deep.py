"""The physiology paper's 1D-CNN and LSTM. They are trained in torch, and predict through `forward`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from gliomakit.learners.estimators.fitted import Fitted
from gliomakit.learners.estimators.forward import CONVOLUTIONS
from gliomakit.learners.estimators.interface import Fit, Sample, calibrated, shuffled_splits, uninformed
from gliomakit.learners.estimators.oversampling import balanced

DROPOUT = 0.2
VALIDATED = 0.2
# The paper's, for its batch of 28. A larger batch takes fewer steps, and so longer ones.
RATE = 0.001
FILTERS = (1, 8, 16, 16)
DENSE = 16
UNITS = 4
# The paper's features a map. A longer series puts several features in each step.
STEPS = 107

Weights = dict[str, torch.Tensor]
Drop = Callable[[torch.Tensor], torch.Tensor]


@dataclass(frozen=True)
class Network:
    """`kind` is `cnn` or `lstm`, on every feature of `images`. The epoch that did best on a held-out fifth is kept."""

    kind: str
    images: tuple[str, ...] = ()
    epochs: int = 15
    batch: int = 28

    def fit(self, sample: Sample) -> Fit:
        if not len(columns := sample.columns(*self.images)):
            return uninformed(sample)
        ((trained, tested),) = shuffled_splits(sample.y, 1, VALIDATED, sample.seed)
        made, labels = balanced(sample.x[trained], sample.y[trained], columns, sample.seed)
        x, y, check, truth = (
            torch.tensor(a, dtype=torch.float32)
            for a in (made[:, columns], labels, sample.x[tested][:, columns], sample.y[tested])
        )
        random = torch.Generator().manual_seed(sample.seed)
        weights, forward = start(self.kind, sample.sources[columns], random)
        optimiser = torch.optim.Adam([w for w in weights.values() if w.requires_grad], RATE * min(self.batch, 128) / 28)

        def drop(values: torch.Tensor) -> torch.Tensor:
            return values * (torch.rand(values.shape, generator=random) >= DROPOUT) / (1 - DROPOUT)

        lowest, kept = math.inf, {}
        for _ in range(self.epochs):
            for rows in torch.randperm(len(y), generator=random).split(self.batch):
                optimiser.zero_grad()
                functional.binary_cross_entropy_with_logits(forward(weights, x[rows], drop), y[rows]).backward()
                optimiser.step()
            with torch.no_grad():
                loss = float(functional.binary_cross_entropy_with_logits(forward(weights, check, torch.clone), truth))
            if loss < lowest:
                lowest, kept = loss, {name: w.detach().numpy().copy() for name, w in weights.items()}
        model, held_out = Fitted(self.kind, columns, kept), np.full(len(sample.y), np.nan)
        held_out[tested] = model.predict(sample.x[tested])
        return calibrated(model, held_out, sample.y)


def start(
    kind: str, sources: np.ndarray, random: torch.Generator
) -> tuple[Weights, Callable[[Weights, torch.Tensor, Drop], torch.Tensor]]:
    """First weights for columns from `sources`, and the function from weights and patients to logits."""

    def drawn(inputs: int, *shape: int) -> torch.Tensor:
        return (torch.randn(shape, generator=random) / math.sqrt(inputs)).requires_grad_()

    def level(value: float, *shape: int) -> torch.Tensor:
        return torch.full(shape, value, requires_grad=True)

    weights: Weights = {}
    if kind == "cnn":
        for layer in range(CONVOLUTIONS):
            before, after = FILTERS[layer : layer + 2]
            weights |= {f"kernel{layer}": drawn(3 * before, after, before, 3), f"bias{layer}": level(0.0, after)}
        flat = FILTERS[-1] * math.ceil(len(sources) / 2**CONVOLUTIONS)
    else:
        weights["layout"] = torch.tensor(_layout(sources))
        maps, steps, width = weights["layout"].shape
        weights |= {
            "entry": drawn(width, maps, width, 4 * UNITS),
            "recurrent": drawn(UNITS, maps, UNITS, 4 * UNITS),
            "gate_bias": level(0.0, maps, 1, 4 * UNITS),
        }
        flat = maps * steps * UNITS
    weights |= {"hidden_weight": drawn(flat, flat, DENSE), "hidden_bias": level(0.0, DENSE)}
    return weights | {"weight": drawn(DENSE, DENSE), "bias": level(0.0, 1)}, _cnn if kind == "cnn" else _lstm


def _layout(sources: np.ndarray) -> np.ndarray:
    series = [np.flatnonzero(sources == source) for source in dict.fromkeys(sources)]
    longest = max(map(len, series))
    width = math.ceil(longest / STEPS)
    length = math.ceil(longest / width) * width
    padded = [np.pad(one, (0, length - len(one)), constant_values=len(sources)) for one in series]
    return np.reshape(padded, (len(series), -1, width))


def _cnn(w: Weights, x: torch.Tensor, drop: Drop) -> torch.Tensor:
    x = x[:, None]
    for layer in range(CONVOLUTIONS):
        x = functional.conv1d(x, w[f"kernel{layer}"], w[f"bias{layer}"], padding=1)
        x = functional.max_pool1d(x, 2, ceil_mode=True).relu()
        x = drop(x) if layer else x
    return drop((x.flatten(1) @ w["hidden_weight"] + w["hidden_bias"]).relu()) @ w["weight"] + w["bias"]


def _lstm(w: Weights, x: torch.Tensor, drop: Drop) -> torch.Tensor:
    """One layer a map, side by side. torch's own LSTM has neither the hard sigmoid nor recurrent dropout."""
    series = drop(functional.pad(x, (0, 1)))[:, w["layout"]].permute(2, 1, 0, 3)
    state = cell = torch.zeros(len(w["layout"]), len(x), UNITS)
    surviving, states = drop(torch.ones_like(state)), []
    for entering in series @ w["entry"] + w["gate_bias"]:
        candidate, gates = torch.baddbmm(entering, state * surviving, w["recurrent"]).split([UNITS, 3 * UNITS], -1)
        admit, keep, show = functional.hardsigmoid(gates).chunk(3, -1)
        cell = keep * cell + admit * candidate.tanh()
        state = show * cell.tanh()
        states.append(state)
    flat = torch.stack(states).permute(2, 0, 1, 3).flatten(1)
    return drop((flat @ w["hidden_weight"] + w["hidden_bias"]).sigmoid()) @ w["weight"] + w["bias"]
