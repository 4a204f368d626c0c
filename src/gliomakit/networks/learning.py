"""Fitting one network: the markers first, then the prognosis branch with all else frozen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from gliomakit.core.names import SURVIVAL
from gliomakit.core.progress import Progress, portion
from gliomakit.learners.splits import in_label_order
from gliomakit.networks.batches import Batch, Sampler, labels_of
from gliomakit.networks.losses import cox_loss, marker_loss
from gliomakit.networks.network import Network, Outputs
from gliomakit.networks.patients import Patients
from gliomakit.networks.teacher import Teacher
from gliomakit.training.loop import Schedule, Stopping, fit

# Against the true labels, which are few.
_TEACHER_WEIGHT = 4.0
_PROGNOSIS = Schedule(steps=400, learning_rate=3e-3, weight_decay=0.3)
_PROGNOSIS_BATCH = 256
# The frozen features of this share of the first stage's samples serve the second.
_REDRAWN_SHARE = 0.15
_FEWEST_TO_STOP_ON = 5


@dataclass(frozen=True)
class Lesson:
    """`tasks` are those of the network's that these patients can teach."""

    patients: Patients
    tasks: Sequence[str]
    among_mutant: bool
    teacher: Teacher | None
    schedule: Schedule
    batch_size: int
    device: torch.device


def learn(network: Network, lesson: Lesson, stem: Path, progress: Progress) -> pd.DataFrame:
    """Train in place, and return the losses by stage. Checkpoints are named after `stem`."""
    network.to(lesson.device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    labels = labels_of(lesson.patients, network.markers, lesson.among_mutant)
    labels[:, [marker not in lesson.tasks for marker in network.markers]] = np.nan
    sampler = Sampler(lesson.patients, labels, network.markers, network.settings, lesson.device)
    aside = _kept_aside(sampler.labels, network.settings.stop_share, lesson.schedule.seed)
    if network.settings.focal:
        counts = [(labels[~aside] == state).sum(axis=0) + 1 for state in (0, 1)]
        network.balance.copy_(torch.tensor(np.log(counts[0] / counts[1])))
    stages = _Stages(network, lesson, sampler, aside, stem)

    # Without markers, survival alone shapes the features: the paper's single-task model.
    if list(lesson.tasks) == [SURVIVAL]:
        curves = [stages.whole(SURVIVAL, _survival_loss, progress)]
    elif SURVIVAL not in lesson.tasks:
        curves = [stages.whole("markers", _markers_loss, progress)]
    else:
        curves = [stages.whole("markers", _markers_loss, portion(progress, 0, 0.9))]
        curves.append(stages.branch(portion(progress, 0.9, 1)))
    return pd.concat(curves)


def _markers_loss(network: Network, outputs: Outputs, batch: Batch) -> torch.Tensor:
    own, taught = (
        marker_loss(outputs.logits, labels, network.balance, network.settings.focal)
        for labels in (batch.labels[:, :-2], batch.taught[:, :-1])
    )
    return own + _TEACHER_WEIGHT * taught


def _survival_loss(network: Network, outputs: Outputs, batch: Batch) -> torch.Tensor:
    assert outputs.dps is not None
    taught = ~batch.taught[:, -1].isnan()
    gap = outputs.dps[taught] - batch.taught[taught, -1]
    spread = gap.var() if len(gap) > 1 else 0
    return cox_loss(outputs.dps, *batch.labels[:, -2:].T) + _TEACHER_WEIGHT * spread


def _kept_aside(labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Evenly through the patients in order of their labels, so that rare classes fall on both sides."""
    order = in_label_order(np.delete(labels, -2, axis=1), seed)
    aside = np.zeros(len(labels), bool)
    aside[order] = np.diff(np.floor(np.arange(len(labels) + 1) * share + 0.5)) > 0
    return aside


@dataclass(frozen=True)
class _Stages:
    network: Network
    lesson: Lesson
    sampler: Sampler
    aside: np.ndarray
    stem: Path

    def whole(
        self, stage: str, loss: Callable[[Network, Outputs, Batch], torch.Tensor], progress: Progress
    ) -> pd.DataFrame:
        rows, held = self._rows(stage)

        def batch_loss(random: np.random.Generator, _step: int) -> torch.Tensor:
            size = self.lesson.batch_size
            batch = self.sampler.drawn(random.choice(rows, size, replace=size > len(rows)), random, self.lesson.teacher)
            return loss(self.network, self.network(batch.volumes, batch.ages), batch)

        def held_loss() -> float:
            batch = self._frozen(self.sampler.plain, held)
            return float(loss(self.network, self.network.read(batch.volumes), batch))

        stopping = Stopping(held_loss) if len(held) else None
        return self._fit(stage, self.network, batch_loss, self.lesson.schedule, stopping, progress)

    def branch(self, progress: Progress) -> pd.DataFrame:
        """The rest is frozen, batch-norm statistics included, so its features are worked out once."""
        network, lesson, (rows, held) = self.network, self.lesson, self._rows(SURVIVAL)
        assert network.prognosis
        random = np.random.default_rng(lesson.schedule.seed)
        torch.manual_seed(lesson.schedule.seed)
        rounds = max(round(_REDRAWN_SHARE * lesson.schedule.steps * lesson.batch_size / len(rows)), 1)
        drawn = self._frozen(lambda part: self.sampler.drawn(part, random, lesson.teacher), np.tile(rows, rounds))

        def batch_loss(random: np.random.Generator, _step: int) -> torch.Tensor:
            # Each patient once, so that nobody is at risk beside a copy of themselves.
            chosen = random.permutation(len(rows))[:_PROGNOSIS_BATCH]
            chosen += len(rows) * random.integers(rounds, size=len(chosen))
            batch = Batch(*(part[chosen] for part in vars(drawn).values()))
            return _survival_loss(network, network.read(batch.volumes), batch)

        stopping = None
        if len(held):
            aside = self._frozen(self.sampler.plain, held)
            stopping = Stopping(lambda: float(_survival_loss(network, network.read(aside.volumes), aside)))
        steps = min(_PROGNOSIS.steps, 10 * lesson.schedule.steps)
        rate = min(_PROGNOSIS.learning_rate, 3 * lesson.schedule.learning_rate)
        schedule = replace(_PROGNOSIS, steps=steps, seed=lesson.schedule.seed, learning_rate=rate)
        return self._fit(SURVIVAL, network.prognosis, batch_loss, schedule, stopping, progress)

    def _rows(self, stage: str) -> tuple[np.ndarray, np.ndarray]:
        """Those to learn from, and those to stop on."""
        labels = self.sampler.labels
        known = ~np.isnan(labels[:, -2:]).any(axis=1) if stage == SURVIVAL else ~np.isnan(labels[:, :-2]).all(axis=1)
        aside = self.aside & ((known & self.aside).sum() >= _FEWEST_TO_STOP_ON)
        return np.flatnonzero(known & ~aside), np.flatnonzero(known & aside)

    @torch.no_grad()
    def _frozen(self, make: Callable[[np.ndarray], Batch], rows: np.ndarray) -> Batch:
        """One batch of all `rows`, with the shared features in place of the volumes."""
        size, parts = self.lesson.batch_size, []
        for batch in (make(rows[start : start + size]) for start in range(0, len(rows), size)):
            parts.append(vars(replace(batch, volumes=self.network.features(batch.volumes, batch.ages))).values())
        return Batch(*map(torch.cat, zip(*parts, strict=True)))

    def _fit(
        self,
        stage: str,
        module: torch.nn.Module,
        batch_loss: Callable[[np.random.Generator, int], torch.Tensor],
        schedule: Schedule,
        stopping: Stopping | None,
        progress: Progress,
    ) -> pd.DataFrame:
        checkpoint = self.stem.with_name(f"{self.stem.name}-{stage}.safetensors")
        losses = fit(module, batch_loss, schedule, checkpoint, progress, stopping)
        held = stopping.history if stopping else np.full(len(losses), np.nan)
        return pd.DataFrame(
            {"stage": stage, "loss": losses.astype(float), "validation_loss": held.astype(float)}
        ).round(4)
