"""The `segmenter` recipe: a cohort with masks in, a model folder out."""

import hashlib
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCES
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.training import TrainOptions
from gliomakit.models.folder import Card, Model, check_destination, load_model, save_model
from gliomakit.segmentation.dataset import Row, fingerprint, labelled_rows, load_cases
from gliomakit.segmentation.inference import load_network
from gliomakit.segmentation.labelling import Thresholds
from gliomakit.segmentation.learning import learn
from gliomakit.segmentation.network import OUTPUTS, FoldedUNet
from gliomakit.segmentation.samples import T1C, Case
from gliomakit.training.devices import choose_device
from gliomakit.training.loop import Schedule
from gliomakit.training.weights import stored_weights
from gliomakit.training.workspace import workspace

DEFAULTS = {
    "cuda": {"steps": 16_000, "batch_size": 8, "patch_size": 128},
    "cpu": {"steps": 3_000, "batch_size": 4, "patch_size": 64},
}
# Narrower on a CPU, so that it sees more patches in the time that one can wait.
WIDTHS = {"cuda": [64, 96, 128, 160], "cpu": [32, 48, 64, 96]}
# Smaller patches shrink to two voxels inside the network, where bfloat16 gradients on the CPU are not reliable.
LIMITS = {"steps": (1, 10_000_000), "batch_size": (1, 256), "patch_size": (64, 256)}
_FINE_TUNING_RATE = 3e-4


def train(cohort: pd.DataFrame, out: Path, options: TrainOptions, progress: Progress = silent) -> Model:
    """Train on every patient given. The same call after an interruption goes on from the last checkpoint."""
    options.refuse("segmenter", "features", "settings")
    check_destination(out)
    rows, device = labelled_rows(cohort), choose_device(options.device)
    parent = None if options.start_from is None else load_model(options.start_from)
    if parent and parent.card.recipe != "segmenter":
        raise GliomaError(f"--from needs a segmenter, and {parent.card.name} is a {parent.card.recipe} model.")
    torch.manual_seed(options.seed)
    network = load_network(parent) if parent else FoldedUNet(WIDTHS[device.type])
    sizes = _sizes(options, device, network.stride)
    schedule = Schedule(sizes["steps"], options.seed)
    if parent:
        schedule = replace(schedule, learning_rate=_FINE_TUNING_RATE)
    settings = {
        "widths": parent.card.settings["widths"] if parent else WIDTHS[device.type],
        **sizes,
        **asdict(schedule),
    }
    with workspace(out) as work:
        cases = load_cases(rows, work, device, portion(progress, 0, 0.05))
        if not any(len(case.tumour_voxels) for case in cases):
            raise GliomaError("Every mask in this cohort is empty, so there is nothing to learn.")
        run = repr([settings, parent and parent.checksum, *map(fingerprint, rows)])
        losses = learn(
            network,
            cases,
            schedule,
            batch_size=sizes["batch_size"],
            patch_size=sizes["patch_size"],
            device=device,
            checkpoint=work / f"checkpoint-{hashlib.sha256(run.encode()).hexdigest()[:16]}.safetensors",
            progress=portion(progress, 0.05, 1),
        )

        card = _card(out, rows, cases, settings, options.terms, parent)
        patients = [pd.DataFrame(rows).filter(["id", "patient"]), parent and parent.training_table("patients")]
        tables = {
            "patients": pd.concat(patients).drop_duplicates("id"),
            "losses": pd.DataFrame({"loss": losses.astype(float).round(4)}),
        }
        return save_model(out, card, stored_weights(network), tables)


def _card(
    out: Path, rows: list[Row], cases: list[Case], settings: dict[str, Any], terms: str, parent: Model | None
) -> Card:
    """A model claims only the inputs and outputs that some patient taught it."""
    compartments = any(case.compartments and case.present[T1C] for case in cases)
    collections = Counter(row.get("collection", "not stated") for row in rows)
    started = {"started_from": {"name": parent.card.name, **parent.card.training}} if parent else {}
    return Card(
        name=out.resolve().name,
        recipe="segmenter",
        description="A residual 3D U-Net that outlines a glioma and its compartments.",
        inputs=[name for index, name in enumerate(SEQUENCES) if any(case.present[index] for case in cases)],
        outputs=OUTPUTS if compartments else OUTPUTS[:1],
        geometry={"spacing_mm": [1, 1, 1], "orientation": "LPS", "skull_stripped": True, "registered": True},
        normalisation="Z-score of each sequence over its non-zero voxels; background and missing sequences are 0.",
        thresholds=asdict(Thresholds()),
        settings=settings,
        training={"patients": len(rows), "collections": dict(collections.most_common()), **started},
        terms=f"{terms} {parent.card.terms}".strip() if parent else terms,
    )


def _sizes(options: TrainOptions, device: torch.device, stride: int) -> dict[str, int]:
    given = {name: value for name in LIMITS if (value := getattr(options, name)) is not None}
    for name, value in given.items():
        low, high = LIMITS[name]
        if not low <= value <= high:
            raise GliomaError(f"--{name.replace('_', '-')} must lie between {low} and {high:,}, and is {value}.")
    if given.get("patch_size", stride) % stride:
        raise GliomaError(f"--patch-size must be a multiple of {stride}.")
    return DEFAULTS[device.type] | given
