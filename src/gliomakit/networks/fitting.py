"""Fitting an ensemble. All that it learns, teacher and thresholds included, comes from the patients given."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from gliomakit.cohort.patients import among
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.core.progress import Progress
from gliomakit.evaluation.figures import column
from gliomakit.genotype.calls import fit_band
from gliomakit.learners.columns import Columns
from gliomakit.learners.doubts import believable_ranges
from gliomakit.learners.labels import enough, followed, too_few_deaths, unteachable
from gliomakit.networks.ensemble import Ensemble, Scores
from gliomakit.networks.learning import Lesson, learn
from gliomakit.networks.network import Network
from gliomakit.networks.patients import Patients
from gliomakit.networks.reference import Reference
from gliomakit.networks.settings import Settings
from gliomakit.networks.teacher import Teacher
from gliomakit.survival.hazard import FEWEST_AT_RISK
from gliomakit.survival.time import DAYS_PER_MONTH
from gliomakit.training.loop import Schedule


def untaught(table: pd.DataFrame, tasks: Sequence[str]) -> dict[str, str]:
    """The reason for each of `tasks` that has too few labels."""
    labels = {name: column(table, name) for name in (*MARKERS, "os_days", "os_event")}
    among_mutant = "idh" in tasks and enough(labels["idh"])
    found = {t: _unfollowed(labels) if t == SURVIVAL else unteachable(labels, t, among_mutant) for t in tasks}
    return {task: why for task, why in found.items() if why}


def _unfollowed(labels: Columns) -> str | None:
    brief = (labels["os_days"][followed(labels)] >= DAYS_PER_MONTH).sum() < FEWEST_AT_RISK
    unit = f"fewer than {FEWEST_AT_RISK} patients were followed for a month: check the unit"
    return too_few_deaths(labels) or (unit if brief else None)


def calibrated(ensemble: Ensemble, patients: Patients) -> Ensemble:
    """With the bands, the DPS's cut-off and the curves that these training patients give."""
    inputs = patients.inputs()
    outputs: Scores = ensemble.outputs(patients.volumes, inputs["age"])
    bands = {m: fit_band(m, patients.column(m), outputs[f"pred_{m}"], inputs["enhancing_ml"]) for m in ensemble.markers}
    read = ["whole_ml", *["age"] * (ensemble.settings.age and not np.isnan(inputs["age"]).all())]
    ensemble = replace(ensemble, bands=bands, ranges=believable_ranges(inputs, read))
    if SURVIVAL not in ensemble.tasks or not (branch := ensemble.members[0].prognosis):
        return ensemble
    days, died = patients.column("os_days"), patients.column("os_event")
    known = ~np.isnan(days + died)
    mean = round(float(outputs["dps"][known].mean()), 5)
    branch.centre.add_(mean)
    try:
        reference = Reference.fit((outputs["dps"][known] - mean).round(5), days[known], died[known] == 1)
    except GliomaError as error:
        raise GliomaError(f"The DPS has no cut-off: {error}. Train for longer, or leave survival out.") from error
    return replace(ensemble, reference=reference)


@dataclass(frozen=True)
class Trainer:
    """`volumes` are the cohort's patients whom a teacher may learn from, with or without a mask."""

    settings: Settings
    tasks: Sequence[str]
    schedule: Schedule
    batch_size: int
    device: torch.device
    stem: Path
    volumes: pd.DataFrame
    parent: Ensemble | None
    losses: list[pd.DataFrame] = field(default_factory=list)

    def teacher(self, without: Patients | None) -> Teacher:
        return Teacher.fit(self.volumes if without is None else self.volumes[~among(self.volumes, without.table)])

    def network(
        self, name: str, tasks: Sequence[str], patients: Patients, teacher: Teacher, progress: Progress
    ) -> Network:
        schedule = replace(self.schedule, seed=self.schedule.seed + len(self.losses) * 2**32)
        torch.manual_seed(schedule.seed)
        network = self._start(tasks)
        lesson = Lesson(
            patients,
            tasks,
            "idh" in self.tasks,
            teacher if self.settings.distil else None,
            schedule,
            self.batch_size,
            self.device,
        )
        stem = self.stem.with_name(f"{self.stem.name}-{len(self.losses)}")
        curves = learn(network, lesson, stem, lambda text, share: progress(f"{name}. {text}", share))
        self.losses.append(curves.assign(member=name))
        # As the weights will be stored, so that what is validated is what is used.
        for weight in (weight for weight in network.parameters() if weight.ndim > 1):
            weight.data = weight.data.half().float()
        return network

    def _start(self, tasks: Sequence[str]) -> Network:
        """A parent's network for these tasks keeps all its heads. For other tasks, it lends its backbone."""
        if self.parent is None:
            return Network(self.settings, tasks)
        suited = [member for member in self.parent.members if set(tasks) <= set(member.tasks)]
        source = (suited or self.parent.members)[len(self.losses) % len(suited or self.parent.members)]
        network = Network(self.settings, source.tasks if suited else tasks)
        if suited:
            network.load_state_dict(source.state_dict())
        else:
            network.backbone.load_state_dict(source.backbone.state_dict())
        return network
