"""Fine-tune a segmenter on lower-grade tumours, small foci and brains without a tumour, and fit its expected Dice.

python tools/tune_segmenter.py COHORT --lower-grade FOLDER --sclerosis FOLDER --parent MODEL

This is the second stage of the bundled segmenter, after build_segmenter.py. A CPU is enough, and the same command goes
on after an interruption. Testing/Benchmarks/segmenter_clinical.py measures the result.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from labelled_scans import SCLEROSIS, Labelled

from gliomakit.core.progress import Progress
from gliomakit.models.folder import Model
from gliomakit.segmentation.architecture import Network
from gliomakit.segmentation.fitting import fit_network
from gliomakit.segmentation.inference import Segmenter, load_network, load_settings
from gliomakit.segmentation.samples import TrainingCase

SEED = 2
TUNING = {"steps": 800, "batch_size": 4, "patch_size": 64, "learning_rate": 4e-4, "echoes": 2, "fixed_norms": True}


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
