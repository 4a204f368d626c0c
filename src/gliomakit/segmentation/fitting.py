"""Fitting a segmentation network to cases."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from gliomakit.core.progress import Progress
from gliomakit.segmentation.architecture import LIMITS, Network, Settings
from gliomakit.segmentation.samples import Sample, TrainingCase, draw_sample, rescanned
from gliomakit.training import distributed
from gliomakit.training.augmentation import like
from gliomakit.training.devices import fast_dtype
from gliomakit.training.loop import Schedule, Stopping, fit, seed_torch

_VALIDATION_BATCHES = 16
# One mirrored brain is made for this many patients. They stay in memory, so their number is limited.
_PATIENTS_PER_MIRRORED, _MOST_MIRRORED = 10, 16
# A patch is shown again after this many new ones.
_ECHO_LAG = 16
_SMALL_STEPS_SHARE, _SMALL_SIDE_SHARE = 0.85, 0.75


def fit_network(
    network: Network,
    cases: Sequence[TrainingCase],
    settings: Settings,
    *,
    seed: int,
    device: torch.device,
    checkpoint: Path,
    progress: Progress,
    validation: Sequence[TrainingCase] = (),
) -> dict[str, np.ndarray]:
    """Train `network` in place, and return its losses by step. It stops early by its loss on `validation` cases."""
    network.to(device, memory_format=network.layout)  # type: ignore[call-overload]
    dtype, batch, echoes = fast_dtype(device), settings.batch_size, settings.echoes
    mirrored = (cases[index].mirrored() for index in np.random.default_rng(seed).permutation(len(cases)))
    cases = [*cases, *islice(filter(None, mirrored), min(len(cases) // _PATIENTS_PER_MIRRORED, _MOST_MIRRORED))]
    cases, validation = ([case.coarser(network.voxel_mm) for case in some] for some in (cases, validation))
    network_loss = torch.compile(network.loss, dynamic=False) if settings.compiled else network.loss

    def loss_of(drawn: Sequence[Sample], random: np.random.Generator) -> torch.Tensor:
        samples = [rescanned(sample, random) for sample in drawn]
        images = torch.stack([sample.images.to(dtype) for sample in samples])
        regions = torch.stack([sample.regions for sample in samples]).float()
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            return network_loss(images, regions, like([sample.scored for sample in samples], regions))

    @lru_cache(_ECHO_LAG * echoes + batch if echoes > 1 else 0)
    def numbered(number: int, side: int) -> Sample:
        # A patch depends on its number alone, so that a resumed run can cut it again.
        random = np.random.default_rng([seed, number, distributed.rank(), side])
        return draw_sample(cases, side, device, seed_torch(random))

    def batch_loss(random: np.random.Generator, step: int) -> torch.Tensor:
        side = _patch_size(settings, network.stride, step) // network.voxel_mm
        places = range(step * batch, (step + 1) * batch)
        drawn = [numbered(place // echoes + place % echoes * _ECHO_LAG, side) for place in places]
        return loss_of(drawn, seed_torch(random))

    def validation_loss() -> float:
        # The same patches at every check.
        random, side = seed_torch(np.random.default_rng(seed)), settings.patch_size // network.voxel_mm
        batches = (
            [draw_sample(validation, side, device, random) for _ in range(batch)] for _ in range(_VALIDATION_BATCHES)
        )
        return float(np.mean([float(loss_of(drawn, random)) for drawn in batches]))

    schedule = Schedule(settings.steps, seed, settings.learning_rate, settings.weight_decay, settings.muon)
    stopping = Stopping(validation_loss) if validation else None
    losses = {"loss": fit(network, batch_loss, schedule, checkpoint, progress, stopping, settings.fixed_norms)}
    return losses | {"validation_loss": stopping.history} if stopping else losses


def _patch_size(settings: Settings, stride: int, step: int) -> int:
    if not settings.growing or step >= _SMALL_STEPS_SHARE * settings.steps:
        return settings.patch_size
    small = max(int(_SMALL_SIDE_SHARE * settings.patch_size), min(LIMITS["patch_size"][0], settings.patch_size))
    return small + -small % stride
