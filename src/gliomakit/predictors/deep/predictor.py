"""The `multitask` and `pdnet` recipes. After an interruption, the same run goes on from its last checkpoint."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from gliomakit.cohort.patients import among
from gliomakit.cohort.rows import rows_of
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCE_TITLES, SURVIVAL
from gliomakit.core.progress import Progress, portion
from gliomakit.evaluation.description import provenance
from gliomakit.evaluation.scores import column, sites
from gliomakit.evaluation.wording import title_of
from gliomakit.models.folder import descended, lists_patients, load_model
from gliomakit.predictors.base import Contents, FitResult, Json, Predictor, Task
from gliomakit.predictors.deep.cells import CELL_MM
from gliomakit.predictors.deep.distillation import FITTED_ON, DefaultDistillation, Distillation, fit_on_volumes
from gliomakit.predictors.deep.encoder import Encoder
from gliomakit.predictors.deep.fitting import TrainingData, fit_network
from gliomakit.predictors.deep.held_out import calibrated, held_out_scores
from gliomakit.predictors.deep.inputs import Reader, read_volumes
from gliomakit.predictors.deep.local import LocalNetwork, Member, new_member
from gliomakit.predictors.deep.model import Ensemble
from gliomakit.predictors.deep.settings import Settings, choose_settings
from gliomakit.predictors.inputs import VOLUMES
from gliomakit.predictors.splits import Split, ValidationSettings, in_holdout, split
from gliomakit.predictors.table import (
    FEWEST_TO_FIT,
    RESULT_COLUMNS,
    Table,
    has_both_classes,
    has_result,
    too_few_results,
)
from gliomakit.predictors.trained import load_trained
from gliomakit.survival.hazard import FEWEST_AT_RISK
from gliomakit.survival.time import DAYS_PER_MONTH
from gliomakit.training.devices import choose_device
from gliomakit.training.loop import Schedule
from gliomakit.training.workspace import workspace

DEFAULTS = {"cuda": {"steps": 2000, "batch_size": 32}, "cpu": {"steps": 200, "batch_size": 8}}
_PRESET_SIZES = {"paper": {"batch_size": 32}, "masks": {"steps": 600, "batch_size": 16}}
_PRESET_SIZES |= {"local": {"steps": 400, "batch_size": 32}}
# Batch norm needs two patients.
LIMITS = {"steps": (1, 10_000_000), "batch_size": (2, 1024)}
_NETWORKS = {"resnet": "3D ResNet-10", "densenet": "3D DenseNet", "pdnet": "3D DenseNet with project-and-excite blocks"}
_LOCAL_WEIGHT_DECAY = 0.3
_INNER_SPLIT = ValidationSettings("folds", 2)


class NetworkPredictor(Predictor[Settings]):
    """`multitask` is one network for all tasks. `pdnet` has one for each task and fold, and those vote."""

    takes = ("steps", "batch_size", "start_from")
    fewest_patients = 0

    def configure(self) -> Settings:
        options = self.options
        self.parent = None if options.start_from is None else load_model(options.start_from)
        settings = choose_settings(self.recipe, options, self.parent)
        self.device, self.votes = choose_device(options.device), self.recipe == "pdnet"
        self.sizes = DEFAULTS[self.device.type] | _PRESET_SIZES.get(settings.preset, {}) | options.sizes(LIMITS)
        self.schedule = Schedule(self.sizes["steps"], options.seed, settings.learning_rate)
        if settings.is_local:
            self.schedule = replace(self.schedule, weight_decay=_LOCAL_WEIGHT_DECAY)
        # Of every network so far, and of each fold's fit, the patients that it was trained on.
        self.losses: list[pd.DataFrame] = []
        self.trained_on: list[np.ndarray] = []
        return settings

    @property
    def outputs(self) -> Sequence[str]:
        return self.config.tasks

    def skipped_targets(self, patients: Table) -> dict[str, str]:
        among_mutant = "idh" in self.outputs and has_both_classes(patients["idh"])
        return {task: why for task in self.outputs if (why := too_few_results(patients, task, among_mutant))}

    @contextmanager
    def workspace(self, out: Path) -> Iterator[None]:
        with workspace(out) as self.folder:
            yield

    def read(self, cohort: pd.DataFrame, progress: Progress) -> Table:
        if "mask" not in cohort:
            raise GliomaError("This recipe needs a mask column. `glioma batch` makes masks, for you to check.")
        held = in_holdout(column(cohort, "fold"), self.options.holdout_fold)
        if not self.parent and np.isfinite(column(cohort[~held], "age")).sum() < FEWEST_TO_FIT:
            # Its weights for the age would stay as they were drawn.
            self.config = replace(self.config, age=False)
        settings = self.config
        wanted = cohort if settings.distil else cohort[has_result(Table.of(cohort, RESULT_COLUMNS), *settings.tasks)]
        self.reader = Reader(settings, self._encoder(), self.options.seed)
        from_default = settings.distil and settings.is_local
        read = read_volumes(wanted, self.reader, self.folder, portion(progress, 0, 0.5 if from_default else 1))
        patients, imaged = read.rows(read["unread"] == ""), wanted[read["unread"] == ""]

        # The distilled model is fitted on everyone whose volumes are known, from their mask where it was read.
        others = cohort.drop(imaged.index)
        measured = imaged.assign(**{name: patients[name] for name in VOLUMES})
        self.measured = pd.concat([measured, others[column(others, "whole_ml") > 0]])
        self.fit_distillation = fit_on_volumes
        if from_default:
            default = DefaultDistillation(self.measured, self.options.seed, self.sources, portion(progress, 0.5, 1))
            self.fit_distillation = default.fit
        self.measured = self.measured[~among(self.measured, cohort[held])]
        self.imaged = imaged[~among(imaged, cohort[held])]
        used = self.measured if settings.distil else imaged
        unread = Counter(read["unread"][(read["unread"] != "") & ~wanted["id"].isin(used["id"]).to_numpy()])
        self.notes += [f"Left out, because {why}: {count} patients." for why, count in unread.items()]

        volumes = [self.reader.fingerprint(row) for row in rows_of(imaged)]
        results = self.measured.filter(["id", "site", *FITTED_ON]).to_csv()
        run = repr([settings, self.sizes, self.schedule, self.parent and self.parent.checksum, volumes, results])
        self.run_key = hashlib.sha256(run.encode()).hexdigest()[:16]
        return Table(patients | {"seen_before": self._seen_before(imaged)})

    def _encoder(self) -> Encoder | None:
        if not self.config.is_local:
            return None
        if self.parent:
            return self._parent().reader.encoder
        return Encoder.of_segmenter(load_model("segmenter"), self.config.sequences, self.config.width)

    def _parent(self) -> Ensemble:
        assert self.parent
        # Loading builds networks too, and must not use up the random numbers of the one that is being made.
        with torch.random.fork_rng([]):
            parent = load_trained(self.parent).best
        assert isinstance(parent, Ensemble)
        return parent

    def _seen_before(self, cohort: pd.DataFrame) -> np.ndarray:
        """Which patients the model that it starts from may have been trained on."""
        if not self.parent:
            return np.zeros(len(cohort), bool)
        if not lists_patients(self.parent) and not self.config.new_patients:
            self.unvalidated += (
                f": {self.parent.card.name} does not list its training patients "
                "(if none of yours is among them, train with --set new_patients=yes)"
            )
            return np.ones(len(cohort), bool)
        listed = self.parent.training_table("patients")
        seen = among(cohort, cohort[:0] if listed is None else listed)
        if seen.all():
            self.unvalidated += ": the model that it started from met all these patients"
        return seen

    def split(self, patients: Table, outputs: Sequence[str]) -> Split | None:
        """A held-out fold validates a network by itself, unless the folds' networks are needed to vote."""
        validates = self.options.holdout_fold is None and not patients["seen_before"].all()
        if not (self.votes or validates):
            return None
        # Each fold takes long to fit, so there are never more than were asked for.
        if len(set(patients["fold"][~np.isnan(patients["fold"])])) != self.config.folds:
            patients = Table(patients, fold=np.full(patients.size, np.nan))
        return split(patients, outputs, self.config, self.options.seed, most_sites=self.config.folds)

    def fit(self, patients: Table, task: Task) -> FitResult:
        """Thresholds and the DPS's cut-off come from the scores of networks that did not see the patient."""
        title, distillation = "All patients" if task.fold is None else f"Fold {task.fold}", self._distillation(patients)
        fits = [
            (fold, ~np.isin(patients["id"], ids))
            for fold, ids in zip(task.fold_models, self.trained_on, strict=False)
            if isinstance(fold, Ensemble)
        ]
        progress = task.progress
        if task.fold is not None or (not fits and self.options.holdout_fold is not None):
            fits = self._inner_fits(title, patients, replace(task, progress=portion(progress, 0, 0.5)))
            progress = portion(progress, 0.5, 1)
        if self.votes and task.fold_models:
            members = [member for fold, _ in fits for member in fold.members]
            tasks = [output for output in task.outputs if any(output in member.tasks for member in members)]
            ensemble = Ensemble(self.config, tasks, members)
        else:
            ensemble = self._ensemble(title, patients, replace(task, progress=progress), distillation, self.schedule)
        if task.fold is not None:
            self.trained_on.append(patients["id"])
        held_out = held_out_scores(ensemble, fits, patients)
        ensemble = calibrated(ensemble, patients, held_out)
        return FitResult(ensemble, held_out, partial(_comparator_scores, ensemble, distillation))

    def _distillation(self, patients: Table) -> Distillation:
        """Fitted without anyone who has images and is not among these `patients`."""
        tested = self.imaged[~self.imaged["id"].isin(patients["id"])]
        # A site that is tested on is kept out whole, with its patients who have volumes and no mask.
        of_tested_site = np.isin(sites(self.measured), np.setdiff1d(sites(tested), patients["site"]))
        return self.fit_distillation(self.measured[~among(self.measured, tested) & ~of_tested_site])

    def _inner_fits(self, title: str, patients: Table, task: Task) -> list[tuple[Ensemble, np.ndarray]]:
        """One on each half of the patients, for half the steps, and the patients that it did not see."""
        halves = split(
            Table(patients, fold=np.full(patients.size, np.nan)), task.outputs, _INNER_SPLIT, self.options.seed
        )
        schedule, fits = replace(self.schedule, steps=max(self.schedule.steps // 2, 1)), []
        for half, is_tested in enumerate(halves.folds if halves else ()):
            training, part = (
                patients.rows(~is_tested),
                replace(task, progress=portion(task.progress, half / 2, (half + 1) / 2)),
            )
            if training.size:
                distillation = self._distillation(training) if self.config.distil else None
                fits.append(
                    (self._ensemble(f"{title}, half {half + 1}", training, part, distillation, schedule), is_tested)
                )
        return fits

    def _ensemble(
        self, title: str, patients: Table, task: Task, distillation: Distillation | None, schedule: Schedule
    ) -> Ensemble:
        tasks = [output for output in task.outputs if _can_fit(patients, output)]
        groups, members = [[output] for output in tasks] if self.votes or not tasks else [tasks], []
        for done, group in enumerate(groups):
            data = TrainingData(
                patients,
                group,
                "idh" in task.outputs,
                distillation if self.config.distil else None,
                replace(schedule, seed=schedule.seed + len(self.losses) * 2**32),
                self.sizes["batch_size"],
                self.device,
            )
            name = f"{title}, {title_of(group[0])}" if self.votes else title
            progress = portion(task.progress, done / len(groups), (done + 1) / len(groups))
            members.append(self._network(name, data, progress))
        return Ensemble(self.config, tasks, members)

    def _network(self, name: str, data: TrainingData, progress: Progress) -> Member:
        torch.manual_seed(data.schedule.seed)
        network, stem = self._start(data.tasks), self.folder / f"checkpoint-{self.run_key}-{len(self.losses)}"
        if isinstance(network, LocalNetwork) and not self.parent:
            network.note_scale(list(data.patients["views"]))
        curves = fit_network(network, data, stem, lambda text, share: progress(f"{name}. {text}", share))
        self.losses.append(curves.assign(member=name))
        # As the weights will be stored, so that what is validated is what is used.
        for weight in (weight for weight in network.parameters() if weight.ndim > 1):
            weight.data = weight.data.half().float()
        return network

    def _start(self, tasks: Sequence[str]) -> Member:
        """A parent's network for these tasks keeps all its heads. For other tasks, it lends its backbone."""
        if self.parent is None:
            network = new_member(self.config, tasks)
        else:
            members = self._parent().members
            suited = [member for member in members if set(tasks) <= set(member.tasks)]
            source = (suited or members)[len(self.losses) % len(suited or members)]
            network = new_member(self.config, source.tasks if suited else tasks)
            if suited:
                network.load_state_dict(source.state_dict())
            else:
                network.backbone.load_state_dict(source.backbone.state_dict())
        if isinstance(network, LocalNetwork) and self.reader.encoder:
            network.encoder.load_state_dict(self.reader.encoder.state_dict())
        return network

    def describe(self, contents: Contents) -> Contents:
        card, settings = contents.card, self.config
        used = self.measured if settings.distil else self.imaged
        geometry: Json = {"size": settings.size, "spacing_mm": [settings.spacing] * 3, "centre": "tumour"}
        if settings.is_local:
            geometry = {"cell_mm": CELL_MM}
        baseline = "Default predictor alone" if settings.distil and settings.is_local else "Volumetric model"
        names = {"baseline_name": baseline, "rival_names": {"ageless": "Without the age"}}
        card = replace(
            card,
            description=_description(settings, card.inputs, len(card.settings["members"])),
            geometry=geometry | {"orientation": "LPS"},
            normalisation="Z-score of each sequence over the brain. Mask channels hold the share of each voxel filled.",
            settings=card.settings | self.sizes | asdict(self.schedule),
            training={**provenance(used), "with_masks": len(self.imaged), "notes": self.notes},
            validation=card.validation and card.validation | names,
        )
        listed = [used[contents.tables["patients"].columns], self.parent and self.parent.training_table("patients")]
        tables = {"patients": pd.concat(listed).drop_duplicates("id"), "losses": pd.concat(self.losses)}
        return Contents(descended(card, self.parent), contents.weights, contents.tables | tables)


def _can_fit(patients: Table, task: str) -> bool:
    """A fold may lack what the whole cohort has. Its patients then get no prediction of this task."""
    if task != SURVIVAL:
        return {0, 1} <= set(patients[task])
    followed = patients.rows(has_result(patients, SURVIVAL))
    return bool(followed["os_event"].any() and (followed["os_days"] >= DAYS_PER_MONTH).sum() >= FEWEST_AT_RISK)


def _comparator_scores(ensemble: Ensemble, distillation: Distillation, patients: Table) -> Table:
    """The distilled model as the baseline and, for a network that reads the age, itself without it."""
    others = {"baseline": distillation(patients)}
    if ensemble.settings.age:
        others["rival_ageless"] = ensemble.predict(Table(patients | {"age": np.full(patients.size, np.nan)}))
    scores = Table()
    for prefix, found in others.items():
        for name in ("risk" if task == SURVIVAL else f"pred_{task}" for task in ensemble.tasks):
            if name in found:
                scores[f"{prefix}_{name.removeprefix('pred_')}"] = found[name].round(5)
    return scores


def _description(s: Settings, inputs: Sequence[str], members: int) -> str:
    if s.is_local:
        read = [SEQUENCE_TITLES[name] for name in s.sequences if name in inputs] + ["the tumour's mask"]
        text = f"A network that adds up local evidence from {', '.join(read)}{' and the age' if s.age else ''}."
        return text + (" It was distilled from the default predictor." if s.distil else "")
    networks = f"A {_NETWORKS[s.network]}" if members == 1 else f"{members} networks, each a {_NETWORKS[s.network]},"
    read = [SEQUENCE_TITLES.get(name, name) for name in s.sequences] + (["the tumour's mask"] if s.mask else [])
    text = f"{networks} of width {s.width}, on {', '.join(read)}{' and the age' if s.age else ''}."
    if not s.sequences:
        text += " It does not see the scans."
    if s.distil:
        text += " It was also distilled from a volumetric model, which was fitted anew without each validation fold."
    return text
