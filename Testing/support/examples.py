"""The manual's examples, and made-up files under the names that they use."""

import gzip
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from support import omics, physiology

from gliomakit.imaging.image import Image
from gliomakit.imaging.phantom import phantom_with_truth
from gliomakit.imaging.write import write_image

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    """The arguments of each `glioma` command in the page's shell examples."""
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("glioma ")]


def write_scans(folder):
    study, mask = phantom_with_truth()
    for name, image in study.images.items():
        write_image(image, folder / f"study/{name}.nii.gz")
    for copy in ("scans/P01", "studies/P01", "studies/P02"):
        shutil.copytree(folder / "study", folder / copy)
    shutil.copy(folder / "study/t1c.nii.gz", folder)
    brats2021 = np.array([0, 1, 2, 4], np.uint8)[mask.image.array]
    write_image(Image(brats2021, mask.image.grid), folder / "mask.nii.gz")
    shutil.copy(ROOT / "Resources/Parameters/standard.yaml", folder / "Params.yaml")
    (folder / "clinical.csv").write_text("Patient ID,Age,IDH\nP1,58,WT\nP2,34,mutant\n")
    (folder / "cohort.csv").write_text(blocks("docs/analysis.md", "text")[0])


def write_series(folder):
    head = physiology.Head()
    write_image(head.t1c(), folder / "study/t1c.nii.gz")
    dwi, gradient_echo = head.dwi(1), head.dsc("ge")
    physiology.save(dwi, folder / "dwi.nii.gz")
    physiology.save(gradient_echo, folder / "perfusion.nii.gz")
    both_echoes = np.concatenate([gradient_echo.array, head.dsc("se").array])
    physiology.save(replace(gradient_echo, array=both_echoes), folder / "dsc.nii.gz", sidecar=False)


def write_omics(folder):
    _, files = omics.write_cohort(folder)
    (folder / "counts.tsv").write_text(files["rna"].read_text().replace(",", "\t"))
    (folder / "cohort.maf.gz").write_bytes(gzip.compress(files["maf"].read_bytes()))
    files["gene_sets"].rename(folder / "hallmark.gmt")
    files["segments"].rename(folder / "cohort.seg")
