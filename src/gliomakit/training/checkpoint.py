"""All that a run needs to go on, in one file of plain tensors."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from gliomakit.core.files import atomic

Tensors = Mapping[str, torch.Tensor]


def save(path: Path, state: Tensors, optimiser: torch.optim.Optimizer) -> None:
    tensors = dict(state)
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
    with atomic(path) as partial:
        save_file({name: value.contiguous() for name, value in tensors.items()}, partial)


def restore(path: Path, state: Tensors, optimiser: torch.optim.Optimizer) -> None:
    """Fill the tensors of `state` in place."""
    tensors, stored = load_file(path), optimiser.state_dict()
    for name, tensor in state.items():
        tensor.copy_(tensors[name])
    for key, value in tensors.items():
        if key.startswith("optimiser/"):
            _, index, name = key.split("/")
            stored["state"].setdefault(int(index), {})[name] = value
    optimiser.load_state_dict(stored)
