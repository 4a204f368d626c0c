"""Tiny cohorts with given masks, and batches run as real processes."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import psutil
from filelock import FileLock

from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.write import write_image

GRID = Grid((32, 36, 30), (5.0, 5.0, 5.0))


def ball(radius, centre=(15, 18, 16)):
    return sum((axis - c) ** 2 for axis, c in zip(np.indices(GRID.shape), centre, strict=True)) < radius**2


def write_tumour(path, radius):
    labels = np.select([ball(radius / 3), ball(radius / 1.5), ball(radius)], [1, 3, 2]).astype(np.uint8)
    write_image(Image(labels, GRID), path)
    return labels


def make_cohort(folder, ids=("007", "b", "c")):
    rows = []
    for n, patient in enumerate(ids):
        labels = write_tumour(folder / f"{n}/mask.nii.gz", 3 + n / 4)
        flair = ball(13) * (np.random.default_rng(n).integers(90, 110, GRID.shape) + 80 * (labels > 0))
        write_image(Image(flair.astype(np.int16), GRID), folder / f"{n}/flair.nii.gz")
        files = {name: f"{n}/{name}.nii.gz" for name in ("flair", "mask")}
        rows.append({"id": patient, "age": 70 - n, "idh": "mutant", **files, "labels": "brats2023"})
    pd.DataFrame(rows).to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


@contextmanager
def running(*arguments, stdout=subprocess.PIPE, **options):
    """A Python program, which is killed with its children afterwards."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=stdout, stderr=subprocess.STDOUT, text=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for one in [*children(process), process]:
                    one.kill()


def batch(table, out, *arguments, **options):
    return running("-m", "gliomakit", "batch", table, "--out", out, *arguments, **options)


def wait_for(process, text):
    for line in process.stdout:
        if text in line:
            return
    raise AssertionError(f"The program ended without saying {text!r}.")


def children(process):
    return psutil.Process(process.pid).children()


def finished(out):
    return len(list(out.glob(".batch/cases/[!.]*.json")))


def held(out, patient):
    """While this lock is held, the worker that takes the case waits in it."""
    (out / ".batch/cases").mkdir(parents=True, exist_ok=True)
    return FileLock(out / f".batch/cases/{patient}.lock")
