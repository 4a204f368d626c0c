"""The segmentation recipes: a cohort with masks in, a model folder out."""

import hashlib
import math
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from gliomakit.cohort.patients import among
from gliomakit.cohort.rows import Row
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCES
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.training import TrainOptions
from gliomakit.models.folder import Card, Model, check_destination, descended, load_model, save_model
from gliomakit.segmentation.architecture import OUTPUTS, architecture_of, choose_settings
from gliomakit.segmentation.cards import segmenter_card
from gliomakit.segmentation.dataset import fingerprint, labelled_rows, load_cases
from gliomakit.segmentation.fitting import fit_network
from gliomakit.segmentation.inference import load_network, load_settings
from gliomakit.segmentation.samples import T1C, TrainingCase
from gliomakit.training.devices import choose_device
from gliomakit.training.workspace import stored_weights, workspace


def train(recipe: str, cohort: pd.DataFrame, out: Path, options: TrainOptions, progress: Progress = silent) -> Model:
    """Train on every patient given. The same call after an interruption goes on from the last checkpoint."""
    options.refuse(recipe, "features")
    check_destination(out)
    architecture, rows, device = architecture_of(recipe), labelled_rows(cohort), choose_device(options.device)
    parent = None if options.start_from is None else load_model(options.start_from)
    if parent and parent.card.recipe != recipe:
        raise GliomaError(f"--from needs a {recipe} model, and {parent.card.name} is a {parent.card.recipe} model.")
    chosen = choose_settings(architecture, options, device.type, load_settings(parent) if parent else None)
    torch.manual_seed(options.seed)
    network = load_network(parent) if parent else architecture.build(chosen)
    if chosen.patch_size % network.stride:
        raise GliomaError(f"--patch-size must be a multiple of {network.stride}.")
    settings = asdict(chosen) | {"seed": options.seed}
    kept_aside = _validation_rows(rows, chosen.stop_share, options.seed)
    with workspace(out) as work:
        cases = load_cases(rows, work, device, portion(progress, 0, 0.05))
        training_cases = [cases[index] for index in np.flatnonzero(~kept_aside)]
        if not any(len(case.tumour_voxels) for case in training_cases):
            raise GliomaError("Every mask in this cohort is empty, so there is nothing to learn.")
        run = repr([recipe, settings, parent and parent.checksum, *map(fingerprint, rows)])
        losses = fit_network(
            network,
            training_cases,
            chosen,
            seed=options.seed,
            device=device,
            checkpoint=work / f"checkpoint-{hashlib.sha256(run.encode()).hexdigest()[:16]}.safetensors",
            progress=portion(progress, 0.05, 1),
            validation=[cases[index] for index in np.flatnonzero(kept_aside)],
        )

        card = _with_training(segmenter_card(out, recipe, settings), rows, training_cases, options.terms)
        card = descended(_read_like(parent.card, card) if parent else card, parent)
        patients = [
            pd.DataFrame(rows).filter(["id", "patient", "fingerprint"]),
            parent and parent.training_table("patients"),
        ]
        tables = {
            "patients": pd.concat(patients).drop_duplicates("id"),
            "losses": pd.DataFrame(losses).astype(float).round(4),
        }
        # Windows cannot remove the prepared cases while they are mapped into memory.
        del cases, training_cases
        return save_model(out, card, stored_weights(network), tables)


def _read_like(parent: Card, card: Card) -> Card:
    """Fine-tuning changes a network little, so the thresholds that were chosen for its parent still suit it."""
    correction = {name: value for name, value in parent.settings.items() if name == "thick_slices"}
    return replace(card, thresholds=parent.thresholds, settings=card.settings | correction)


def _validation_rows(rows: list[Row], share: float, seed: int) -> np.ndarray:
    """Which rows are kept aside to stop by. A patient's studies stay together."""
    table = pd.DataFrame(rows)
    kept_aside = among(table, table.sample(math.ceil(share * len(rows)), random_state=seed))
    if kept_aside.all():
        raise GliomaError("The setting stop_share keeps some patients aside, and so needs at least two.")
    return kept_aside


def _with_training(card: Card, rows: list[Row], cases: list[TrainingCase], terms: str) -> Card:
    """A model claims only the inputs and outputs that it was trained on."""
    compartments = any(case.compartments and case.present[T1C] for case in cases)
    collections = Counter(row.get("collection", "not stated") for row in rows)
    return replace(
        card,
        inputs=[name for index, name in enumerate(SEQUENCES) if any(case.present[index] for case in cases)],
        outputs=OUTPUTS if compartments else OUTPUTS[:1],
        training={"patients": len(rows), "collections": dict(collections.most_common())},
        terms=terms,
    )
