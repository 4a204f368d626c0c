"""Augmented batches of patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from gliomakit.learners.doubts import ADULT_AGE
from gliomakit.networks.patients import Patients
from gliomakit.networks.settings import Settings
from gliomakit.networks.teacher import Teacher
from gliomakit.training.fields import like, per_channel, smooth_noise
from gliomakit.training.spatial import random_patch

_ZOOM = (0.9, 1.1)
# So that a model that reads the age also works without one.
_AGE_WITHHELD = 0.25
# Under a teacher, this share of a batch is invented from real tumours, to show what few real masks cannot.
_INVENTED = 0.6
_INVENTED_ZOOM = (0.55, 1.25)
_OLDEST_INVENTED = 90


def labels_of(patients: Patients, markers: Sequence[str], among_mutant: bool) -> np.ndarray:
    """A column a marker. `among_mutant` leaves 1p/19q unknown except in IDH-mutant tumours."""
    columns = {marker: patients.column(marker) for marker in markers}
    if among_mutant and "codel_1p19q" in columns:
        columns["codel_1p19q"] = np.where(patients.column("idh") == 1, columns["codel_1p19q"], np.nan)
    return np.reshape(list(columns.values()), (len(markers), len(patients))).T


@dataclass(frozen=True)
class Batch:
    """`labels` and `taught`, the teacher's answers, have a column a marker and then `days`, `died` or `risk`."""

    volumes: torch.Tensor
    ages: torch.Tensor
    labels: torch.Tensor
    taught: torch.Tensor


class Sampler:
    def __init__(
        self, patients: Patients, labels: np.ndarray, markers: Sequence[str], settings: Settings, device: torch.device
    ) -> None:
        self.patients, self.markers, self.settings, self.device = patients, markers, settings, device
        self.labels = np.c_[labels, patients.column("os_days"), patients.column("os_event")]
        self.ages, self.voxel_ml = patients.column("age"), patients.column("spacing") ** 3 / 1000

    def plain(self, rows: np.ndarray) -> Batch:
        volumes = torch.stack([self.patients.volumes[row] for row in rows]).to(self.device).float()
        return self._batch(volumes, rows, self.ages[rows], self.labels[rows], None)

    def drawn(self, rows: np.ndarray, random: np.random.Generator, teacher: Teacher | None = None) -> Batch:
        """Under a teacher, some of `rows` give way to invented patients, who have no labels of their own."""
        invented = random.random(len(rows)) < (_INVENTED if teacher else 0)
        rows = np.where(invented, random.integers(len(self.patients), size=len(rows)), rows)
        volumes = torch.stack([self._changed(row, new, random) for row, new in zip(rows, invented, strict=True)])
        ages = np.where(invented, random.uniform(ADULT_AGE, _OLDEST_INVENTED, len(rows)), self.ages[rows])
        ages[random.random(len(rows)) < _AGE_WITHHELD] = np.nan
        return self._batch(volumes, rows, ages, np.where(invented[:, None], np.nan, self.labels[rows]), teacher)

    def _batch(
        self, volumes: torch.Tensor, rows: np.ndarray, ages: np.ndarray, labels: np.ndarray, teacher: Teacher | None
    ) -> Batch:
        taught = np.full((len(rows), len(self.markers) + 1), np.nan)
        if teacher:
            whole, enhancing = volumes[:, -2:].sum((2, 3, 4)).cpu().numpy().T * self.voxel_ml[rows]
            shown = ages if self.settings.age else np.full(len(rows), np.nan)
            scores = teacher.score({"whole_ml": whole, "enhancing_ml": enhancing, "age": shown})
            taught = np.column_stack([scores[name] for name in (*self.markers, "risk")])
        return Batch(volumes, *(like(values, volumes) for values in (ages, labels, taught)))

    def _changed(self, row: int, invented: bool, random: np.random.Generator) -> torch.Tensor:
        volume = self.patients.volumes[row]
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
