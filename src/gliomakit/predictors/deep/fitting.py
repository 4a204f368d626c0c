"""Fitting one network, on augmented batches of patients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn.utils.rnn import pad_sequence

from gliomakit.core.names import SURVIVAL
from gliomakit.core.progress import Progress, portion
from gliomakit.predictors.deep.distillation import Distillation
from gliomakit.predictors.deep.local import LocalNetwork, Member
from gliomakit.predictors.deep.network import Network, Outputs, cox_loss, marker_loss
from gliomakit.predictors.deep.settings import Settings
from gliomakit.predictors.inputs import ADULT_AGE
from gliomakit.predictors.table import CODEL, Table
from gliomakit.training.augmentation import like, per_channel, random_patch, smooth_noise
from gliomakit.training.loop import Schedule, Stopping, fit

_ZOOM = (0.9, 1.1)
# So that a model that reads the age also works without one.
_AGE_WITHHELD = 0.25
# In distillation, this share of a batch is invented from real tumours, to show what few real masks cannot.
_INVENTED = 0.6
_INVENTED_ZOOM = (0.55, 1.25)
_OLDEST_INVENTED = 90
# Against the true labels, which are few.
_DISTILLATION_WEIGHT = 4.0
_PROGNOSIS = Schedule(steps=400, learning_rate=3e-3, weight_decay=0.3)
_PROGNOSIS_BATCH = 256
# The frozen features of this share of the first stage's samples serve the second.
_REDRAWN_SHARE = 0.15
_FEWEST_TO_STOP_ON = 5


def labels_of(patients: Table, markers: Sequence[str], among_mutant: bool) -> np.ndarray:
    """A column a marker. `among_mutant` leaves 1p/19q unknown except in IDH-mutant tumours."""
    columns = {marker: patients[marker] for marker in markers}
    if among_mutant and "codel_1p19q" in columns:
        columns["codel_1p19q"] = np.where(patients["idh"] == 1, columns["codel_1p19q"], np.nan)
    return np.reshape(list(columns.values()), (len(markers), patients.size)).T


@dataclass(frozen=True)
class Batch:
    """`labels` and `targets`, the distilled model's, have a column a marker and then `days`, `died` or `risk`."""

    volumes: torch.Tensor
    ages: torch.Tensor
    labels: torch.Tensor
    targets: torch.Tensor


class Sampler:
    def __init__(
        self,
        patients: Table,
        labels: np.ndarray,
        markers: Sequence[str],
        settings: Settings,
        device: torch.device,
        seed: int,
    ) -> None:
        self.patients, self.markers, self.settings, self.device = patients, markers, settings, device
        self.labels = np.c_[labels, patients["os_days"], patients["os_event"]]
        self.ages, self.voxel_ml = patients["age"], patients["spacing"] ** 3 / 1000
        self.aside = _kept_aside(self.labels, settings.stop_share, seed)

    def plain(self, rows: np.ndarray) -> Batch:
        # Tables of cells differ in length. The rows that fill them up have no weight.
        volumes = pad_sequence(list(self.patients["volume"][rows]), batch_first=True).to(self.device).float()
        return self._batch(volumes, rows, self.ages[rows], self.labels[rows], None)

    def drawn(self, rows: np.ndarray, random: np.random.Generator, distillation: Distillation | None = None) -> Batch:
        """In distillation, some of `rows` give way to invented patients, who have no labels of their own."""
        invented = random.random(len(rows)) < (_INVENTED if distillation else 0)
        rows = np.where(invented, random.choice(np.flatnonzero(~self.aside), len(rows)), rows)
        volumes = torch.stack([self._changed(row, new, random) for row, new in zip(rows, invented, strict=True)])
        ages = np.where(invented, random.uniform(ADULT_AGE, _OLDEST_INVENTED, len(rows)), self.ages[rows])
        ages[random.random(len(rows)) < _AGE_WITHHELD] = np.nan
        return self._batch(volumes, rows, ages, np.where(invented[:, None], np.nan, self.labels[rows]), distillation)

    def _batch(
        self,
        volumes: torch.Tensor,
        rows: np.ndarray,
        ages: np.ndarray,
        labels: np.ndarray,
        distillation: Distillation | None,
    ) -> Batch:
        targets = np.full((len(rows), len(self.markers) + 1), np.nan)
        if distillation:
            shown = ages if self.settings.age else np.full(len(rows), np.nan)
            scores = distillation(Table(self._shown(volumes, rows), age=shown))
            # A network's 1p/19q is that within IDH-mutant tumours.
            scores[f"pred_{CODEL}"] = (scores[f"pred_{CODEL}"] / scores["pred_idh"].clip(1e-9)).clip(0, 1)
            targets = np.column_stack([*(scores[f"pred_{marker}"] for marker in self.markers), scores["risk"]])
        return Batch(volumes, *(like(values, volumes) for values in (ages, labels, targets)))

    def _shown(self, volumes: torch.Tensor, rows: np.ndarray) -> Table:
        """What the distilled model is told of these patients, apart from the age."""
        whole, enhancing = volumes[:, -2:].sum((2, 3, 4)).cpu().numpy().T * self.voxel_ml[rows]
        return Table(whole_ml=whole, enhancing_ml=enhancing)

    def _changed(self, row: int, invented: bool, random: np.random.Generator) -> torch.Tensor:
        volume = self.patients["volume"][row]
        shape = np.array(volume.shape[1:])
        centre = shape / 2 - 1 + random.normal(0, shape / 50)
        patch = random_patch(shape.tolist(), centre, shape.tolist(), _INVENTED_ZOOM if invented else _ZOOM, random)
        volume = patch.cut(volume[:, *patch.box].to(self.device).float())
        if scans := len(self.settings.sequences):
            volume[:scans] *= per_channel(random.uniform(0.85, 1.15, scans), volume)
        if invented and random.random() < 0.4:
            # Patches of the enhancement are wiped, up to all of it: most real masks are of glioblastomas.
            volume[-1] *= (4 * (smooth_noise(1, volume, 12)[0] - random.uniform(-0.3, 1.5))).clamp_(0, 1)
        return volume


class CellSampler(Sampler):
    """For the local network. An invented patient has a real tumour at another age.

    The distilled model sees the scans as they are, so the network learns to give one answer for all their views.
    """

    def _shown(self, volumes: torch.Tensor, rows: np.ndarray) -> Table:
        return Table(id=self.patients["id"][rows])

    def _changed(self, row: int, invented: bool, random: np.random.Generator) -> torch.Tensor:
        views = self.patients["views"][row]
        return views[random.integers(len(views))].to(self.device).float()


@dataclass(frozen=True)
class TrainingData:
    """`tasks` are those of the network's that these patients have results for."""

    patients: Table
    tasks: Sequence[str]
    among_mutant: bool
    distillation: Distillation | None
    schedule: Schedule
    batch_size: int
    device: torch.device


def fit_network(network: Member, data: TrainingData, stem: Path, progress: Progress) -> pd.DataFrame:
    """Train in place: the markers first, then the prognosis branch with all else frozen. Returns the losses by stage.

    The local network learns all its tasks at once. Checkpoints are named after `stem`.
    """
    network.to(data.device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    labels = labels_of(data.patients, network.markers, data.among_mutant)
    labels[:, [marker not in data.tasks for marker in network.markers]] = np.nan
    kind = CellSampler if network.settings.is_local else Sampler
    sampler = kind(data.patients, labels, network.markers, network.settings, data.device, data.schedule.seed)
    if network.settings.focal:
        counts = [(labels[~sampler.aside] == state).sum(axis=0) + 1 for state in (0, 1)]
        network.balance.copy_(torch.tensor(np.log(counts[0] / counts[1])))
    stages = _Stages(network, data, sampler, stem)

    # Without markers, survival alone shapes the features: the paper's single-task model.
    if list(data.tasks) == [SURVIVAL]:
        curves = [stages.whole(SURVIVAL, _survival_loss, progress)]
    elif SURVIVAL not in data.tasks:
        curves = [stages.whole("markers", _markers_loss, progress)]
    elif network.settings.is_local:
        curves = [stages.whole("all", _joint_loss, progress)]
    else:
        curves = [stages.whole("markers", _markers_loss, portion(progress, 0, 0.9))]
        curves.append(stages.branch(portion(progress, 0.9, 1)))
    if isinstance(network, LocalNetwork):
        network.note_typical(list(data.patients["views"]))
    return pd.concat(curves)


def _joint_loss(network: Member, outputs: Outputs, batch: Batch) -> torch.Tensor:
    return _markers_loss(network, outputs, batch) + _survival_loss(network, outputs, batch)


def _branch_schedule(settings: Settings, data: TrainingData) -> tuple[Schedule, int]:
    """The Cox branch's schedule and batch size. The paper trains it as it does the markers.

    Otherwise the batches are larger, because the Cox loss ranks a patient only against the rest of their batch.
    """
    if settings.preset == "paper":
        return data.schedule, data.batch_size
    steps = min(_PROGNOSIS.steps, 10 * data.schedule.steps)
    rate = min(_PROGNOSIS.learning_rate, 3 * data.schedule.learning_rate)
    return replace(_PROGNOSIS, steps=steps, seed=data.schedule.seed, learning_rate=rate), _PROGNOSIS_BATCH


def _markers_loss(network: Member, outputs: Outputs, batch: Batch) -> torch.Tensor:
    own, distilled = (
        marker_loss(outputs.logits, labels, network.balance, network.settings.focal)
        for labels in (batch.labels[:, :-2], batch.targets[:, :-1])
    )
    return own + _DISTILLATION_WEIGHT * distilled


def _survival_loss(network: Member, outputs: Outputs, batch: Batch) -> torch.Tensor:
    assert outputs.dps is not None
    has_target = ~batch.targets[:, -1].isnan()
    gap = outputs.dps[has_target] - batch.targets[has_target, -1]
    spread = gap.var() if len(gap) > 1 else 0
    return cox_loss(outputs.dps, *batch.labels[:, -2:].T) + _DISTILLATION_WEIGHT * spread


def _kept_aside(labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Evenly through the patients in order of their labels, so that rare classes fall on both sides."""
    # Every label but the days, with unknown as a third class. The last key sorts first.
    keys = np.nan_to_num(np.delete(labels, -2, axis=1), nan=2).T[::-1]
    order = np.lexsort([np.random.default_rng(seed).random(len(labels)), *keys])
    aside = np.zeros(len(labels), bool)
    aside[order] = np.diff(np.floor(np.arange(len(labels) + 1) * share + 0.5)) > 0
    return aside


@dataclass(frozen=True)
class _Stages:
    network: Member
    data: TrainingData
    sampler: Sampler
    stem: Path

    def whole(
        self, stage: str, loss: Callable[[Member, Outputs, Batch], torch.Tensor], progress: Progress
    ) -> pd.DataFrame:
        rows, held = self._rows(stage)

        def batch_loss(random: np.random.Generator, _step: int) -> torch.Tensor:
            size = self.data.batch_size
            batch = self.sampler.drawn(
                random.choice(rows, size, replace=size > len(rows)), random, self.data.distillation
            )
            return loss(self.network, self.network(batch.volumes, batch.ages), batch)

        def held_loss() -> float:
            batch = self._frozen(self.sampler.plain, held)
            return float(loss(self.network, self.network.read(batch.volumes), batch))

        stopping = Stopping(held_loss) if len(held) else None
        return self._fit(stage, self.network, batch_loss, self.data.schedule, stopping, progress)

    def branch(self, progress: Progress) -> pd.DataFrame:
        """The rest is frozen, batch-norm statistics included, so its features are worked out once."""
        network, data, (rows, held) = self.network, self.data, self._rows(SURVIVAL)
        assert isinstance(network, Network) and network.prognosis
        random = np.random.default_rng(data.schedule.seed)
        torch.manual_seed(data.schedule.seed)
        rounds = max(round(_REDRAWN_SHARE * data.schedule.steps * data.batch_size / len(rows)), 1)
        drawn = self._frozen(lambda part: self.sampler.drawn(part, random, data.distillation), np.tile(rows, rounds))

        schedule, batch_size = _branch_schedule(network.settings, data)

        def batch_loss(random: np.random.Generator, _step: int) -> torch.Tensor:
            # Each patient once, so that nobody is at risk beside a copy of themselves.
            chosen = random.permutation(len(rows))[:batch_size]
            chosen += len(rows) * random.integers(rounds, size=len(chosen))
            batch = Batch(*(part[chosen] for part in vars(drawn).values()))
            return _survival_loss(network, network.read(batch.volumes), batch)

        stopping = None
        if len(held):
            aside = self._frozen(self.sampler.plain, held)
            stopping = Stopping(lambda: float(_survival_loss(network, network.read(aside.volumes), aside)))
        return self._fit(SURVIVAL, network.prognosis, batch_loss, schedule, stopping, progress)

    def _rows(self, stage: str) -> tuple[np.ndarray, np.ndarray]:
        """Those to train on, and those to stop on."""
        labels = self.sampler.labels
        has_markers, is_followed = ~np.isnan(labels[:, :-2]).all(axis=1), ~np.isnan(labels[:, -2:]).any(axis=1)
        known = {"markers": has_markers, SURVIVAL: is_followed, "all": has_markers | is_followed}[stage]
        aside = self.sampler.aside & ((known & self.sampler.aside).sum() >= _FEWEST_TO_STOP_ON)
        return np.flatnonzero(known & ~aside), np.flatnonzero(known & aside)

    @torch.no_grad()
    def _frozen(self, make: Callable[[np.ndarray], Batch], rows: np.ndarray) -> Batch:
        """One batch of all `rows`, with the shared features in place of the volumes."""
        size, parts = self.data.batch_size, []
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
