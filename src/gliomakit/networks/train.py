"""The `multitask` and `pdnet` recipes: a cohort in, a validated model folder out."""

import hashlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gliomakit.cohort.patients import among, first_studies
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation.figures import column
from gliomakit.models.folder import Model, check_destination, load_model, save_model
from gliomakit.networks.card import describe
from gliomakit.networks.fitting import Trainer, untaught
from gliomakit.networks.patients import Patients, fingerprint, load_patients, rows_of
from gliomakit.networks.settings import Settings, choose_settings
from gliomakit.networks.stored import unpack
from gliomakit.networks.validation import assign_folds, cross_validate, fitted, scored, voting
from gliomakit.training.devices import choose_device
from gliomakit.training.loop import Schedule
from gliomakit.training.workspace import workspace

DEFAULTS = {"cuda": {"steps": 2000, "batch_size": 32}, "cpu": {"steps": 200, "batch_size": 8}}
_PRESET_SIZES = {"paper": {"batch_size": 32}, "masks": {"steps": 600, "batch_size": 16}}
# Batch norm needs two patients.
LIMITS = {"steps": (1, 10_000_000), "batch_size": (2, 1024)}
_LEARNT_FROM = ("id", "fold", "site", "age", "whole_ml", "enhancing_ml", *MARKERS, "os_days", "os_event")


def train(recipe: str, cohort: pd.DataFrame, out: Path, options: TrainOptions, progress: Progress = silent) -> Model:
    """The same call after an interruption goes on from the last checkpoint."""
    options.refuse(recipe, "patch_size", "features")
    check_destination(out)
    parent = None if options.start_from is None else load_model(options.start_from)
    settings, device = choose_settings(recipe, options, parent), choose_device(options.device)
    sizes = DEFAULTS[device.type] | _PRESET_SIZES.get(settings.preset, {}) | options.sizes(LIMITS)
    cohort, held_out = _split(cohort, options.holdout_fold)
    # Known from the table, before minutes are spent on the images.
    _tasks(Patients(cohort, [None] * len(cohort)), settings, {})  # type: ignore[list-item]

    with workspace(out) as work:
        wanted = cohort[_labelled(cohort, settings)] if not settings.distil else cohort
        patients, unread = load_patients(wanted, settings, work, portion(progress, 0, 0.08))
        tested, _ = load_patients(held_out, settings, work, portion(progress, 0.08, 0.1))
        if options.holdout_fold is not None and not tested:
            raise GliomaError(f"No patient of fold {options.holdout_fold} has what this network reads.")
        tasks, skipped = _tasks(patients, settings, unread)
        volumes = _with_volumes(cohort, patients)
        schedule = Schedule(sizes["steps"], options.seed, settings.learning_rate)
        prints = [fingerprint(row, settings) for row in rows_of(patients.table)]
        run = repr(
            [settings, sizes, schedule, parent and parent.checksum, prints, volumes.filter(_LEARNT_FROM).to_csv()]
        )
        stem = work / f"checkpoint-{hashlib.sha256(run.encode()).hexdigest()[:16]}"
        start = unpack(parent, device) if parent else None
        trainer = Trainer(settings, tasks, schedule, sizes["batch_size"], device, stem, volumes, start)

        separate, predictions, method = recipe == "pdnet", None, ""
        folded = settings.folds > 1 and (separate or not tested)
        middle = 1.0 if separate else 1 - 0.9 / (1 + settings.folds * folded)
        if folded:
            folds = assign_folds(patients, tasks, settings.folds, options.seed)
            _require_taught(patients, tasks, folds)
            ensembles, predictions = cross_validate(trainer, separate, patients, folds, portion(progress, 0.1, middle))
            method = f"{settings.folds} left-out folds"
        if folded and separate:
            ensemble = voting(ensembles, patients)
        else:
            part = portion(progress, middle if folded else 0.1, 1)
            ensemble = fitted(trainer, "All patients", separate, patients, trainer.teacher(None), part)
        if tested:
            predictions = scored(ensemble, tested, trainer.teacher(None))
            method = f"fold {options.holdout_fold}, kept out of training"

        used = volumes if settings.distil else patients.table
        tables = {"patients": used.filter(["id", "patient"]), "losses": pd.concat(trainer.losses)}
        met = parent.training_table("patients") if parent else None
        if met is not None:
            tables["patients"] = pd.concat([tables["patients"], met]).drop_duplicates("id")
        if predictions is not None:
            # A model that was fine-tuned may have met these patients before.
            seen = [] if met is None else (both := pd.concat([cohort, held_out]))["id"][among(both, met)]
            if len(predictions := predictions[~predictions["id"].isin(seen)]):
                tables["predictions"] = predictions
        facts: dict[str, Any] = {**sizes, **asdict(schedule), "skipped": skipped}
        card, weights = describe(recipe, out, ensemble, patients.table, used, tables.get("predictions"), method, facts)
        started = {"started_from": {"name": parent.card.name, **parent.card.training}} if parent else {}
        terms = f"{options.terms} {parent.card.terms if parent else ''}".strip()
        return save_model(out, replace(card, training=card.training | started, terms=terms), weights, tables)


def _split(cohort: pd.DataFrame, fold: int | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    # A patient counts once, and the order of the rows changes nothing.
    cohort = cohort[first_studies(cohort)].sort_values("id")
    held = column(cohort, "fold") == fold
    if fold is not None and (held.all() or not held.any()):
        raise GliomaError(f"--holdout-fold {fold} needs a fold column, with some patients in that fold and some not.")
    if "mask" not in cohort:
        raise GliomaError("This recipe needs a mask column. `glioma batch` makes masks, for you to check.")
    return cohort[~held], cohort[held]


def _labelled(cohort: pd.DataFrame, settings: Settings) -> np.ndarray:
    labels = np.array([column(cohort, "os_event" if task == SURVIVAL else task) for task in settings.tasks])
    return np.isfinite(labels).sum(axis=0) > 0


def _tasks(patients: Patients, settings: Settings, unread: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    skipped = untaught(patients, settings.tasks)
    if len(skipped) == len(settings.tasks):
        causes = [f"{MARKERS[t].title if t in MARKERS else 'Survival'}: {why}." for t, why in skipped.items()]
        causes += [f"{n} patients were left out, because {why}." for why, n in pd.Series(unread).value_counts().items()]
        raise GliomaError(f"There is nothing to learn from this cohort. {' '.join(causes)}")
    return [task for task in settings.tasks if task not in skipped], skipped


def _require_taught(patients: Patients, tasks: list[str], folds: np.ndarray) -> None:
    for fold, name in ((f, "os_event" if t == SURVIVAL else t) for f in np.unique(folds) for t in tasks):
        if not {1, *[0] * (name != "os_event")} <= set(patients.column(name)[folds != fold]):
            raise GliomaError(f"One fold holds all the patients of one class of {name}. Change or remove that column.")


def _with_volumes(cohort: pd.DataFrame, patients: Patients) -> pd.DataFrame:
    """Everyone whose volumes are known, from their mask where it was read."""
    others = cohort[~cohort["id"].isin(patients.table["id"]) & (column(cohort, "whole_ml") > 0)]
    return pd.concat([patients.table, others]) if len(others) else patients.table
