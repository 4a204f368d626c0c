"""The training loop of every network."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import atomic
from gliomakit.core.progress import Progress, silent

CHECKPOINT_SECONDS = 30
_REPORTS = 100
_WARM_UP_SHARE = 0.03

# Draws one batch with the given generator, runs the network on it, and returns the loss.
BatchLoss = Callable[[np.random.Generator], torch.Tensor]


@dataclass(frozen=True)
class Schedule:
    steps: int
    seed: int = 0
    learning_rate: float = 2e-3
    weight_decay: float = 0.05

    def rate(self, step: int) -> float:
        warm_up = min((step + 1) / max(_WARM_UP_SHARE * self.steps, 1), 1)
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2


def fit(
    network: nn.Module, batch_loss: BatchLoss, schedule: Schedule, checkpoint: Path, progress: Progress = silent
) -> np.ndarray:
    """Train in place, going on from `checkpoint` if it exists, and return each step's loss."""
    parameters = list(network.parameters())
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99))
    losses = torch.zeros(schedule.steps, device=parameters[0].device)
    first = _restore(checkpoint, network, optimiser, losses) if checkpoint.exists() else 0
    stride, saved = max(schedule.steps // _REPORTS, 1), time.monotonic()
    network.train()
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        for step in range(first, schedule.steps):
            # Seeded by step, so that a resumed run sees the batches that an unbroken one would.
            random = np.random.default_rng([schedule.seed, step])
            torch.manual_seed(int(random.integers(2**62)))
            for group in optimiser.param_groups:
                group["lr"] = schedule.rate(step)
            loss = batch_loss(random)
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(parameters, 2.0)
            optimiser.step()
            losses[step] = loss.detach()

            done = step + 1
            if done % stride == 0:
                recent = float(losses[done - stride : done].mean())
                progress(f"Step {done} of {schedule.steps}, loss {recent:.3f}", done / schedule.steps)
            if done == schedule.steps or time.monotonic() - saved > CHECKPOINT_SECONDS:
                if not losses.isfinite().all():
                    raise GliomaError(f"Training diverged by step {done}: the loss is not finite.")
                _save(checkpoint, network, optimiser, losses[:done])
                saved = time.monotonic()
    network.eval()
    return losses.cpu().numpy()


def _save(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, losses: torch.Tensor) -> None:
    tensors = {"losses": losses} | {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
    with atomic(path) as partial:
        save_file({name: value.contiguous() for name, value in tensors.items()}, partial)


def _restore(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, losses: torch.Tensor) -> int:
    tensors = load_file(path)
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    stored = optimiser.state_dict()
    for key, value in tensors.items():
        if key.startswith("optimiser/"):
            _, index, name = key.split("/")
            stored["state"].setdefault(int(index), {})[name] = value
    optimiser.load_state_dict(stored)
    done = len(tensors["losses"])
    losses[:done] = tensors["losses"]
    return done
