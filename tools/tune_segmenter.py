"""Fine-tune a segmenter on lower-grade tumours, small foci and brains without a tumour, and fit its expected Dice.

python tools/tune_segmenter.py COHORT --lower-grade FOLDER --sclerosis FOLDER --parent MODEL

This is the second stage of the bundled segmenter, after build_segmenter.py. A CPU is enough, and the same command goes
on after an interruption. Testing/Benchmarks/segmenter_clinical.py measures the result.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from labelled_scans import (
    LOWER_GRADE,
    SCLEROSIS,
    TERMS,
    UNCONFIRMED,
    Labelled,
    add_arguments,
    gliomas,
    patient_table,
    sclerosis,
)

from gliomakit.cli.console import progress_bar
from gliomakit.core.progress import Progress
from gliomakit.evaluation.metrics import summarise
from gliomakit.imaging.resample import resample_mask
from gliomakit.models.folder import BUNDLED, Model, load_model, save_model
from gliomakit.segmentation.architecture import Network
from gliomakit.segmentation.fitting import fit_network
from gliomakit.segmentation.inference import Segmenter, load_network, load_settings
from gliomakit.segmentation.labelling import Thresholds, label
from gliomakit.segmentation.quality import DiceModel, signs
from gliomakit.segmentation.samples import TrainingCase
from gliomakit.segmentation.thick_slices import ThickSliceCorrection
from gliomakit.stats.distance import dice
from gliomakit.training.workspace import stored_weights

SEED = 2
TUNING: dict[str, Any] = {
    "steps": 1_050,
    "batch_size": 4,
    "patch_size": 64,
    "learning_rate": 4e-4,
    "echoes": 2,
    "fixed_norms": True,
}
# Both were chosen on training patients: Testing/Benchmarks/README.md says how.
THRESHOLDS = Thresholds(probability=0.5, focus_probability=0.7, unsure_ml=0.5)
THICK_SLICES = ThickSliceCorrection(sharpening=2.5, narrowing=0.12)
SCLEROSIS_TERMS = "Its brains without a tumour include Ljubljana's multiple sclerosis scans (Lesjak et al., CC BY)."
# The parent has seen the cohort's studies thousands of times and draws nearly all well, so a sample of them will do.
COHORT_STEP = 8


def training_case(study: Labelled, parent: Segmenter, cache: Path) -> TrainingCase:
    case = study.case(cache)
    if study.collection != SCLEROSIS:
        return case
    # Patches are cut around `tumour_voxels`. In a brain without a tumour, those are what the parent took for one.
    suspected = np.argwhere(parent.probabilities(case.images.float().numpy())[0] > 0.2)
    return replace(case, tumour_voxels=suspected)


def tuned(parent: Model, studies: Sequence[Labelled], cache: Path, progress: Progress) -> tuple[Network, np.ndarray]:
    """The network, and its loss at each step."""
    segmenter, network = Segmenter(parent, "cpu"), load_network(parent)
    cases = [training_case(study, segmenter, cache) for study in studies]
    settings = replace(load_settings(parent), compiled=False, growing=False, **TUNING)
    checkpoint = cache / f"tuning-{parent.checksum[:12]}-{settings.steps}.safetensors"
    losses = fit_network(
        network, cases, settings, seed=SEED, device=torch.device("cpu"), checkpoint=checkpoint, progress=progress
    )
    return network, losses["loss"]


def save(parent: Model, network: Network, losses: np.ndarray, studies: Sequence[Labelled], out: Path) -> Model:
    """The parent's cross-validation stays in the card, since only a GPU could repeat it. Its method says so."""
    patients, method = patient_table(studies), parent.card.validation["method"]
    stage = {"second_stage": TUNING | {"seed": SEED}, "thick_slices": asdict(THICK_SLICES)}
    card = replace(
        parent.card,
        name="segmenter",
        thresholds=asdict(THRESHOLDS),
        settings=parent.card.settings | stage,
        training={"patients": len(patients), "collections": dict(Counter(patients["collection"]).most_common())},
        terms=f"{TERMS} {SCLEROSIS_TERMS} {UNCONFIRMED}",
        validation=parent.card.validation | {"method": f"{method}, before the second stage of training"},
    )
    all_losses = pd.concat([parent.training_table("losses"), pd.DataFrame({"loss": losses}).astype(float).round(4)])
    tables = {"patients": patients[["id"]], "losses": all_losses, "predictions": parent.training_table("predictions")}
    return save_model(out, card, stored_weights(network), tables)


def judged(study: Labelled, segmenter: Segmenter) -> tuple[float, dict[str, float] | None]:
    """The whole-tumour Dice of the automatic mask, and its signs, unless it is empty."""
    prepared, truth = study.read()
    images, regions = segmenter.read(prepared)
    whole = label(regions, segmenter.thresholds) > 0
    score = dice(whole, resample_mask(truth, prepared.brain.grid).region("whole"))
    return score, signs(whole, regions[0], images) if whole.any() else None


def with_measurements(model: Model, studies: Sequence[Labelled], out: Path) -> Model:
    """The model with a curve for its expected Dice, and with its Dice on the institutions that were kept back."""
    segmenter = Segmenter(model)
    lower_grade = [study for study in studies if study.collection == LOWER_GRADE and not study.is_test]
    cohort = [study for study in studies if study.collection not in (LOWER_GRADE, SCLEROSIS)]
    pairs = [judged(study, segmenter) for study in lower_grade + cohort[::COHORT_STEP]]
    curve = DiceModel.fit([found for _, found in pairs if found], np.array([score for score, found in pairs if found]))

    tests = [study for study in studies if study.is_test]
    scores = pd.DataFrame({"id": [study.patient for study in tests]})
    scores["site"] = scores["id"].str.split("-").str[1]
    scores["dice_whole"] = [judged(study, segmenter)[0] for study in tests]
    held_out = summarise(scores, "the institutions of the lower-grade set that were kept out of training")

    settings = model.card.settings | {"expected_dice": asdict(curve)}
    card = replace(model.card, settings=settings, validation=model.card.validation | {"held_out": held_out})
    tables = {name: model.training_table(name) for name in ("patients", "losses", "predictions")}
    return save_model(out, card, model.weights(), tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--sclerosis", type=Path, required=True, help="the folder of the multiple sclerosis scans")
    parser.add_argument("--parent", type=Path, required=True, help="the model that build_segmenter.py gave")
    parser.add_argument("--out", type=Path, default=BUNDLED / "segmenter")
    arguments = parser.parse_args()
    parent, cache = load_model(arguments.parent), arguments.cache
    studies = [*gliomas(arguments.cohort, arguments.lower_grade), *sclerosis(arguments.sclerosis)]
    training = [study for study in studies if not study.is_test]
    with progress_bar() as progress:
        network, losses = tuned(parent, training, cache, progress)
    with_measurements(save(parent, network, losses, training, cache / "segmenter"), studies, arguments.out)


if __name__ == "__main__":
    main()
