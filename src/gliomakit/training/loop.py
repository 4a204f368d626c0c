"""The training loop of every network."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import nn

from gliomakit.core.errors import GliomaError
from gliomakit.core.progress import Progress, silent
from gliomakit.training import ranks
from gliomakit.training.checkpoint import restore, save
from gliomakit.training.optimiser import Optimiser

CHECKPOINT_SECONDS = 30
_REPORTS = 100
_WARM_UP_SHARE = 0.03

# Given a generator and the step's number, draws one batch, runs the network on it, and returns the loss.
BatchLoss = Callable[[np.random.Generator, int], torch.Tensor]


@dataclass(frozen=True)
class Schedule:
    steps: int
    seed: int = 0
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    muon: bool = False

    def rate(self, step: int) -> float:
        warm_up = min((step + 1) / max(_WARM_UP_SHARE * self.steps, 1), 1)
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2


@dataclass
class Stopping:
    """Stop once `loss`, on patients kept aside, has not fallen for `patience` checks, and keep the best weights."""

    loss: Callable[[], float]
    checks: int = 20
    patience: int = 6
    # Set by `fit`: the loss after each step, NaN where it was not checked.
    history: np.ndarray = field(default_factory=lambda: np.empty(0))


def seed_torch(random: np.random.Generator) -> np.random.Generator:
    """`random`, from which torch's own noise now follows too."""
    torch.manual_seed(int(random.integers(2**62)))
    return random


def fit(
    network: nn.Module,
    batch_loss: BatchLoss,
    schedule: Schedule,
    checkpoint: Path,
    progress: Progress = silent,
    stopping: Stopping | None = None,
) -> np.ndarray:
    """Train in place, going on from `checkpoint` if it exists, and return each step's loss."""
    parameters = [p for p in network.parameters() if p.requires_grad]
    network.zero_grad()
    optimiser = Optimiser(parameters, schedule.weight_decay, schedule.muon)
    weights = network.state_dict()
    best = {name: value.clone() for name, value in weights.items()} if stopping else {}
    losses = torch.zeros(schedule.steps, device=parameters[0].device)
    held, count = torch.full((schedule.steps,), torch.nan), torch.tensor(0)
    state = {"losses": losses, "held": held, "steps": count}
    state |= {f"network/{name}": w for name, w in weights.items()} | {f"best/{name}": w for name, w in best.items()}
    state |= {f"momentum/{index}": momentum for index, momentum in enumerate(optimiser.momenta.values())}
    if checkpoint.exists():
        restore(checkpoint, state, optimiser.adam)
    if len(set(ranks.gathered(done := int(count)))) > 1:
        raise GliomaError(f"To go on from {checkpoint.parent}, every machine must see that folder.")
    ranks.follow_first(weights.values())

    stride, saved = max(schedule.steps // _REPORTS, 1), time.monotonic()
    finished = done == schedule.steps or _stalled(held, stopping)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        network.train()
        while not finished:
            # Seeded by step, so that a resumed run sees the batches that an unbroken one would.
            random = seed_torch(np.random.default_rng([schedule.seed, done, ranks.rank()]))
            losses[done] = _step(batch_loss(random, done), optimiser, schedule.rate(done))
            done += 1
            finished = done == schedule.steps
            if stopping and (finished or done % math.ceil(schedule.steps / stopping.checks) == 0):
                held[done - 1] = _checked(network, stopping)
                if held.nan_to_num(torch.inf).argmin() == done - 1:
                    for name, value in weights.items():
                        best[name].copy_(value)
                finished |= _stalled(held, stopping)

            if done % stride == 0:
                recent = float(losses[done - stride : done].mean())
                progress(f"Step {done} of {schedule.steps}, loss {recent:.3f}", done / schedule.steps)
            if finished or time.monotonic() - saved > CHECKPOINT_SECONDS:
                if not losses.isfinite().all():
                    raise GliomaError(f"Training diverged by step {done}: the loss is not finite.")
                if ranks.rank() == 0:
                    count.fill_(done)
                    save(checkpoint, state, optimiser.adam)
                saved = time.monotonic()
    if stopping:
        network.load_state_dict(best)
        stopping.history = held[:done].numpy()
    # Batch-norm statistics are each process's own until here.
    ranks.follow_first(network.buffers())
    network.eval()
    return losses[:done].cpu().numpy()


def _step(loss: torch.Tensor, optimiser: Optimiser, rate: float) -> torch.Tensor:
    loss.backward()
    loss = loss.detach().float()
    if ranks.count() > 1:
        # One process's batch may leave a branch unused that another's does not.
        for parameter in optimiser.parameters:
            parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        ranks.average([loss, *(p.grad for p in optimiser.parameters if p.grad is not None)])
    optimiser.step(rate)
    return loss


@torch.no_grad()
def _checked(network: nn.Module, stopping: Stopping) -> float:
    """The first process's figure, so that all stop together."""
    network.eval()
    loss = ranks.gathered(float(stopping.loss()))[0]
    network.train()
    if not math.isfinite(loss):
        raise GliomaError("Training diverged: the loss on the patients kept aside is not finite.")
    return loss


def _stalled(held: torch.Tensor, stopping: Stopping | None) -> bool:
    checks = held[~held.isnan()]
    return bool(stopping and len(checks) and len(checks) - 1 - checks.argmin() >= stopping.patience)
