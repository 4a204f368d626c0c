"""Small cohorts with a planted signal, for the networks."""

import numpy as np
import pandas as pd
import torch

from gliomakit.core.names import WHOLE_ONLY
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.imaging.write import write_image
from gliomakit.predictors.base import Evidence
from gliomakit.predictors.table import Table, objects
from gliomakit.preprocess.prepare import PreparedStudy
from gliomakit.preprocess.scans import Scans

TINY = {"sequences": "", "mask": "yes", "size": "16,16,16", "spacing": 3, "width": 4, "strides": "1,1,1,1"}
TINY |= {"learning_rate": 0.02, "stop_share": 0}


def as_options(settings):
    return [part for name, value in settings.items() for part in ("--set", f"{name}={value}")]


def planted_mask(enhancing, seed=0, side=None):
    """A ball of oedema. The cue is a small enhancing ball towards one `side` of it."""
    random = np.random.default_rng(seed)
    points = np.indices((24, 24, 24)).transpose(1, 2, 3, 0) - 11.5
    labels = 2 * (np.linalg.norm(points, axis=-1) < random.uniform(8.5, 10.5)).astype(np.uint8)
    side = random.normal(size=3) if side is None else np.array(side)
    if enhancing:
        labels[np.linalg.norm(points - 5 * side / np.linalg.norm(side), axis=-1) < 3.5] = 3
    return TumourMask(Image(labels, Grid((24, 24, 24), (2.0, 2.0, 2.0), (-10.0, 20.0, 5.0))))


def planted_scans(enhancing, seed=0, sequences=("t1", "t1c", "flair")):
    """A prepared study, whose mask shows only the whole tumour. The cue is bright on the T1c, and is returned too."""
    random, grid = np.random.default_rng(seed), Grid((64, 64, 64), (1.0, 1.0, 1.0), (-10.0, 20.0, 5.0))
    labels = planted_mask(enhancing, seed).image.array
    labels = np.pad(labels.repeat(2, 0).repeat(2, 1).repeat(2, 2), 8)
    cue = labels == 3
    contrast = {"t1": -10 * (labels > 0), "t1c": 60 * cue, "flair": 30 * (labels > 0)}
    arrays = {name: (random.normal(100, 10, grid.shape) + contrast[name]).astype(np.float32) for name in sequences}
    images = {name: Image(array, grid) for name, array in arrays.items()}
    prepared = PreparedStudy(Study(images), images, Image(np.ones(grid.shape, bool), grid), grid)
    mask = TumourMask(Image(2 * (labels > 0).astype(np.uint8), grid), WHOLE_ONLY)
    return Evidence(mask, mask.volumes(), 50, Scans(prepared.study, prepared)), cue


def planted_cohort(folder, count=48):
    """Tumours with the cue are IDH-wildtype, and their patients die sooner. Grade is noise; three are codeleted."""
    random, rows = np.random.default_rng(0), []
    for i in range(count):
        cue = i % 2
        image = planted_mask(cue, i).image
        # Balls of nearly one radius are the same mask, and training would take them for one patient.
        image.array.flat[np.flatnonzero(image.array)[: i if i > 3 else 0]] = 0
        write_image(image, folder / f"{i}.nii")
        rows.append(
            {
                "id": f"p{i:02}",
                "fold": i // 2 % 2,
                "age": random.integers(30, 70),
                "idh": "" if i == 5 else 1 - cue,
                "codel_1p19q": int(i in (0, 2, 4)),
                "grade": random.choice([2, 4]),
                "os_days": 30 * round(random.uniform(4, 14) if cue else random.uniform(20, 60)),
                "os_event": int(random.random() < 0.8),
                "mask": f"{i}.nii",
                "labels": "brats2023",
            }
        )
    pd.DataFrame(rows).to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


def planted_volumes(count, channels, seed):
    """Noise, with a bright cube in the first channel of every IDH-mutant patient."""
    random, mutant = np.random.default_rng(seed), np.arange(count) % 3 == 0
    volumes = random.normal(0, 0.5, (count, channels, 16, 16, 16))
    for volume in (volumes[row] for row in np.flatnonzero(mutant)):
        volume[0, *(slice(start, start + 6) for start in random.integers(2, 9, 3))] += 3
    measures = {"whole_ml": np.full(count, 20.0), "spacing": np.full(count, 3.0)}
    return Table(idh=mutant * 1.0, volume=objects(torch.tensor(volumes).half()), **measures)
