"""Fitting a segmentation network to cases."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from gliomakit.core.progress import Progress
from gliomakit.segmentation.architecture import Network
from gliomakit.segmentation.samples import Case, draw_sample
from gliomakit.training.devices import fast_dtype
from gliomakit.training.fields import like
from gliomakit.training.loop import Schedule, Stopping, fit

_WATCHED_BATCHES = 16


def learn(
    network: Network,
    cases: Sequence[Case],
    schedule: Schedule,
    *,
    batch_size: int,
    patch_size: int,
    device: torch.device,
    checkpoint: Path,
    progress: Progress,
    watched: Sequence[Case] = (),
) -> dict[str, np.ndarray]:
    """Train `network` in place, and return its losses by step. It stops early by its loss on `watched` cases."""
    network.to(device, memory_format=network.layout)  # type: ignore[call-overload]
    dtype, side = fast_dtype(device), patch_size // network.voxel_mm
    cases, watched = ([case.coarser(network.voxel_mm) for case in some] for some in (cases, watched))

    def batch_loss(random: np.random.Generator, among: Sequence[Case] = cases) -> torch.Tensor:
        samples = [draw_sample(among, side, device, random) for _ in range(batch_size)]
        images = torch.stack([sample.images.to(dtype) for sample in samples])
        regions = torch.stack([sample.regions for sample in samples])
        scored = like(np.array([sample.scored for sample in samples]), regions)
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            return network.loss(images, regions, scored)

    def watched_loss() -> float:
        # The same patches at every check.
        torch.manual_seed(schedule.seed)
        random = np.random.default_rng(schedule.seed)
        return float(np.mean([float(batch_loss(random, watched)) for _ in range(_WATCHED_BATCHES)]))

    stopping = Stopping(watched_loss) if watched else None
    losses = {"loss": fit(network, batch_loss, schedule, checkpoint, progress, stopping)}
    return losses | {"validation_loss": stopping.history} if stopping else losses
