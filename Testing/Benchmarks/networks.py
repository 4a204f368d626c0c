"""The networks: one patient's predictions with overlays, and training beside a plain MONAI loop.

python Testing/Benchmarks/networks.py STUDY_DIR MASK LABELS
"""

import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from monai.data import DataLoader, Dataset
from monai.networks.nets import resnet10
from monai.transforms import Rand3DElasticd

from gliomakit.imaging.folder import read_study
from gliomakit.imaging.masks import read_mask
from gliomakit.models.folder import save_model
from gliomakit.networks.card import describe
from gliomakit.networks.crops import cut
from gliomakit.networks.ensemble import Ensemble
from gliomakit.networks.fitting import calibrated
from gliomakit.networks.learning import Lesson, learn
from gliomakit.networks.network import Network
from gliomakit.networks.patients import Patients
from gliomakit.networks.settings import PRESETS
from gliomakit.pipeline.case import assess
from gliomakit.preprocess.evidence import Evidence
from gliomakit.preprocess.prepare import prepare
from gliomakit.training.loop import Schedule

BATCH, STEPS = 4, 4


def median_seconds(job, runs=5):
    job()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def rate(stamps):
    """Samples a second, without the first step."""
    return BATCH / statistics.median(np.diff(stamps))


def ours(network, patients, folder):
    stamps = []
    lesson = Lesson(patients, ["idh"], True, None, Schedule(STEPS + 1), BATCH, torch.device("cpu"))
    learn(network, lesson, folder / "run", lambda *_: stamps.append(time.perf_counter()))
    return rate(stamps)


def monai_loop(volume, augment):
    network = resnet10(n_input_channels=4, num_classes=3, conv1_t_stride=2)
    elastic = Rand3DElasticd("x", (5, 7), (50, 150), prob=0.8, rotate_range=(0.3,) * 3, scale_range=(0.1,) * 3)
    samples = Dataset([{"x": volume.float()}] * BATCH * (STEPS + 1), elastic if augment else None)
    optimiser, stamps = torch.optim.AdamW(network.parameters(), 1e-3), []
    for batch in DataLoader(samples, batch_size=BATCH):
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(network(batch["x"]), torch.ones(BATCH, 3)).backward()
        optimiser.step()
        stamps.append(time.perf_counter())
    return rate(stamps)


def main(folder, mask_file, labels):
    study, mask = read_study(folder), read_mask(mask_file, labels)
    prepared, settings = prepare(study), replace(PRESETS["multitask"]["default"], stop_share=0)
    facts = {"age": 60, "study": study, "prepared": prepared}
    print(f"Bundled models: every output and overlay, {median_seconds(lambda: assess(mask, **facts)):.2f} s")

    volume = torch.from_numpy(cut(Evidence(mask, 60, study, lambda: prepared), settings)[0]).half()
    table = pd.DataFrame({"os_days": np.arange(12) * 40.0 + 40, "os_event": 1, "whole_ml": 50, "spacing": 1})
    table = table.assign(idh=[0, 1] * 6, codel_1p19q=[0, 1] * 6, grade4=[0, 1] * 6)
    patients, network = Patients(table, [volume * (1 + i / 9) for i in range(12)]), Network(settings, settings.tasks)
    with tempfile.TemporaryDirectory() as work:
        print(f"Training the full-size ResNet-10: {ours(network, patients, Path(work)):.2f} samples a second")
        # These weights mean nothing, and take as long as any others.
        ensemble, out = calibrated(Ensemble(settings, settings.tasks, [network]), patients), Path(work) / "model"
        save_model(
            out, *describe("multitask", out, ensemble, table, table, None, "", {"skipped": {}, "unproven": "timing"})
        )
        seconds = median_seconds(lambda: assess(mask, models=[out], **facts))
        print(f"Full-size model: every output and overlay, {seconds:.2f} s")
    print(f"Plain MONAI loop: {monai_loop(volume, True):.2f}; without augmentation, {monai_loop(volume, False):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
