"""The `multitask` and `pdnet` recipes: a cohort in, a validated model folder out."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.cohort.patients import among, first_studies
from gliomakit.cohort.rows import rows_of
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation.figures import column
from gliomakit.evaluation.wording import title_of
from gliomakit.learners.labels import FEWEST_TO_TEACH
from gliomakit.learners.splits import in_holdout
from gliomakit.models.folder import Model, check_destination, load_model, save_model
from gliomakit.models.lineage import descended, lists_patients
from gliomakit.networks.card import describe
from gliomakit.networks.ensemble import Ensemble
from gliomakit.networks.fitting import Trainer, untaught
from gliomakit.networks.patients import Patients, fingerprint, load_patients
from gliomakit.networks.settings import Settings, choose_settings
from gliomakit.networks.stored import unpack
from gliomakit.networks.validation import assign_folds, cross_validate, fitted, scored, voting
from gliomakit.survival.hazard import FEWEST_AT_RISK
from gliomakit.survival.time import DAYS_PER_MONTH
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
    if settings.age and not parent and np.isfinite(column(cohort, "age")).sum() < FEWEST_TO_TEACH:
        # Its weights for the age would stay as they were drawn.
        settings = replace(settings, age=False)
    # Known from the table, before minutes are spent on the images.
    _tasks(cohort, settings, {})

    with workspace(out) as work:
        wanted = cohort[_labelled(cohort, settings)] if not settings.distil else cohort
        patients, unread = load_patients(wanted, settings, work, portion(progress, 0, 0.08))
        tested, _ = load_patients(held_out, settings, work, portion(progress, 0.08, 0.1))
        if options.holdout_fold is not None and not tested:
            raise GliomaError(f"No patient of fold {options.holdout_fold} has what this network reads.")
        tasks, skipped = _tasks(patients.table, settings, unread)
        volumes = _with_volumes(cohort, patients)
        schedule = Schedule(sizes["steps"], options.seed, settings.learning_rate)
        prints = [fingerprint(row, settings) for row in rows_of(patients.table)]
        run = repr(
            [settings, sizes, schedule, parent and parent.checksum, prints, volumes.filter(_LEARNT_FROM).to_csv()]
        )
        stem = work / f"checkpoint-{hashlib.sha256(run.encode()).hexdigest()[:16]}"
        start = unpack(parent, device) if parent else None
        trainer = Trainer(settings, tasks, schedule, sizes["batch_size"], device, stem, volumes, start)

        fresh, unproven = _fresh(pd.concat([patients.table, tested.table]), parent, settings)
        part = portion(progress, 0.1, 1)
        ensemble, predictions = _fit(trainer, recipe == "pdnet", patients, tested, bool(fresh), part)
        method = f"fold {options.holdout_fold}, kept out of training" if tested else f"{settings.folds} left-out folds"

        used = volumes if settings.distil else patients.table
        listed = [used.filter(["id", "patient"]), parent and parent.training_table("patients")]
        tables = {"patients": pd.concat(listed).drop_duplicates("id"), "losses": pd.concat(trainer.losses)}
        if predictions is not None and (kept := predictions["id"].isin(fresh)).any():
            tables["predictions"] = predictions[kept]
        facts = {**sizes, **asdict(schedule), "skipped": skipped, "unproven": unproven}
        card, weights = describe(recipe, out, ensemble, patients.table, used, tables.get("predictions"), method, facts)
        notes = _left_out({name: unread[name] for name in sorted(unread.keys() - set(used["id"]))})
        card = replace(card, training=card.training | {"notes": notes}, terms=options.terms)
        return save_model(out, descended(card, parent), weights, tables)


def _fit(
    trainer: Trainer, separate: bool, patients: Patients, tested: Patients, validate: bool, progress: Progress
) -> tuple[Ensemble, pd.DataFrame | None]:
    """With `separate` networks for each task, the folds' networks are the model. Otherwise they only validate it."""
    count, predictions = trainer.settings.folds, None
    folded = count > 1 and (separate or (validate and not tested))
    middle = 1.0 if separate and folded else 1 - 1 / (1 + count * folded)
    if folded:
        folds = assign_folds(patients, trainer.tasks, count, trainer.schedule.seed)
        _require_taught(patients, trainer.tasks, folds)
        ensembles, predictions = cross_validate(trainer, separate, patients, folds, portion(progress, 0, middle))
    teacher = trainer.teacher(None)
    if folded and separate:
        ensemble = voting(ensembles, patients)
    else:
        ensemble = fitted(trainer, "All patients", separate, patients, teacher, portion(progress, middle, 1))
    return ensemble, scored(ensemble, tested, teacher) if tested else predictions


def _fresh(patients: pd.DataFrame, parent: Model | None, settings: Settings) -> tuple[set[str], str]:
    """The patients who can validate a model that starts from `parent`, and the reason if it goes unvalidated."""
    met = parent.training_table("patients") if parent else None
    if parent and not lists_patients(parent) and not settings.new_patients:
        return set(), (
            f"it has not been validated: {parent.card.name} does not list its training patients "
            "(if none of yours is among them, train with --set new_patients=yes)"
        )
    fresh = set(patients["id"] if met is None else patients["id"][~among(patients, met)])
    return fresh, "it has not been validated" + (
        "" if fresh else ": the model that it started from met all these patients"
    )


def _left_out(unread: dict[str, str]) -> list[str]:
    return [f"Left out, because {why}: {count} patients." for why, count in Counter(unread.values()).items()]


def _split(cohort: pd.DataFrame, fold: int | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    # A patient counts once, and the order of the rows changes nothing.
    cohort = cohort[first_studies(cohort)].sort_values("id")
    held = in_holdout(column(cohort, "fold"), fold)
    if "mask" not in cohort:
        raise GliomaError("This recipe needs a mask column. `glioma batch` makes masks, for you to check.")
    return cohort[~held], cohort[held]


def _labelled(cohort: pd.DataFrame, settings: Settings) -> np.ndarray:
    labels = np.array([column(cohort, "os_event" if task == SURVIVAL else task) for task in settings.tasks])
    return np.isfinite(labels).sum(axis=0) > 0


def _tasks(table: pd.DataFrame, settings: Settings, unread: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    skipped = untaught(table, settings.tasks)
    if len(skipped) == len(settings.tasks):
        causes = [f"{title_of(t)}: {why}." for t, why in skipped.items()]
        causes += _left_out(unread)
        raise GliomaError(f"There is nothing to learn from this cohort. {' '.join(causes)}")
    return [task for task in settings.tasks if task not in skipped], skipped


def _require_taught(patients: Patients, tasks: Sequence[str], folds: np.ndarray) -> None:
    followed = patients.column("os_days") + 0 * patients.column("os_event") >= DAYS_PER_MONTH
    if SURVIVAL in tasks and min(followed[folds != fold].sum() for fold in np.unique(folds)) < FEWEST_AT_RISK:
        raise GliomaError(
            f"With a fold left out, fewer than {FEWEST_AT_RISK} patients with a month of follow-up remain to train on. "
            "Use more folds, or --set folds=1 to go without validation."
        )
    for fold, name in ((f, "os_event" if t == SURVIVAL else t) for f in np.unique(folds) for t in tasks):
        if not {1, *[0] * (name != "os_event")} <= set(patients.column(name)[folds != fold]):
            raise GliomaError(f"One fold holds all the patients of one class of {name}. Change or remove that column.")


def _with_volumes(cohort: pd.DataFrame, patients: Patients) -> pd.DataFrame:
    """Everyone whose volumes are known, from their mask where it was read."""
    others = cohort[~cohort["id"].isin(patients.table["id"]) & (column(cohort, "whole_ml") > 0)]
    return pd.concat([patients.table, others]) if len(others) else patients.table
