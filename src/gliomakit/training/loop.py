"""The training loop of every network.

The learning rate warms up and then follows a cosine, and gradients are clipped. After an interruption, a run goes on
from its last checkpoint, and ends as an unbroken run would.
"""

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
from gliomakit.training import distributed
from gliomakit.training.optimiser import Optimiser
from gliomakit.training.workspace import restore_checkpoint, save_checkpoint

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


class _Objective(nn.Module):
    """A step's loss as one module's forward pass, which is what `DistributedDataParallel` follows."""

    def __init__(self, network: nn.Module, batch_loss: BatchLoss, fixed_norms: bool) -> None:
        super().__init__()
        self.network, self.batch_loss = network, batch_loss
        self.fixed = [m for m in network.modules() if fixed_norms and isinstance(m, nn.BatchNorm2d | nn.BatchNorm3d)]

    def forward(self, random: np.random.Generator, step: int) -> torch.Tensor:
        for norm in self.fixed:
            norm.eval()
        return self.batch_loss(random, step)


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
    fixed_norms: bool = False,
) -> np.ndarray:
    """Train in place, going on from `checkpoint` if it exists, and return each step's loss.

    With `fixed_norms`, batch norms keep their statistics, as fine-tuning on small batches needs.
    """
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
        restore_checkpoint(checkpoint, state, optimiser.adam)
    if len(set(distributed.gathered(done := int(count)))) > 1:
        raise GliomaError(f"To go on from {checkpoint.parent}, every machine must see that folder.")
    objective = distributed.data_parallel(_Objective(network, batch_loss, fixed_norms))

    stride, saved = max(schedule.steps // _REPORTS, 1), time.monotonic()
    finished = done == schedule.steps or _stalled(held, stopping)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        objective.train()
        while not finished:
            # Seeded by step, so that a resumed run sees the batches that an unbroken one would.
            random = seed_torch(np.random.default_rng([schedule.seed, done, distributed.rank()]))
            loss = objective(random, done)
            loss.backward()
            optimiser.step(schedule.rate(done))
            losses[done] = distributed.mean(loss.detach().float())
            done += 1
            finished = done == schedule.steps
            if stopping and (finished or done % math.ceil(schedule.steps / stopping.checks) == 0):
                held[done - 1] = _checked(objective, stopping)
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
                if distributed.rank() == 0:
                    count.fill_(done)
                    save_checkpoint(checkpoint, state, optimiser.adam)
                saved = time.monotonic()
    if stopping:
        network.load_state_dict(best)
        stopping.history = held[:done].numpy()
    # The last step has left each process with batch-norm statistics of its own.
    distributed.copy_from_first(network.buffers())
    network.eval()
    return losses[:done].cpu().numpy()


@torch.no_grad()
def _checked(network: nn.Module, stopping: Stopping) -> float:
    """The first process's figure, so that all stop together."""
    network.eval()
    loss = distributed.gathered(float(stopping.loss()))[0]
    network.train()
    if not math.isfinite(loss):
        raise GliomaError("Training diverged: the loss on the patients kept aside is not finite.")
    return loss


def _stalled(held: torch.Tensor, stopping: Stopping | None) -> bool:
    checks = held[~held.isnan()]
    return bool(stopping and len(checks) and len(checks) - 1 - checks.argmin() >= stopping.patience)
