"""Whole-tumour Dice on the LGG Segmentation Dataset: TIFF slices with the skull, and masks of the FLAIR abnormality.

python Testing/Benchmarks/segmenter_lower_grade.py FOLDER [--models MODEL...] [--out CSV]

FOLDER holds a TCGA_<site>_<number>_<date> folder for each patient. Those that a model learnt from are left out.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import COMPARTMENTS, WHOLE_ONLY
from gliomakit.core.process import own_process
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.resample import moved, resample
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.models.folder import load_model
from gliomakit.preprocess.prepare import PrepareOptions, prepare
from gliomakit.stats.bootstrap import mean_interval

# The files have no geometry, so a usual field of view is assumed.
WIDTH_MM, HEIGHT_MM = 240, 160


def read(folder):
    masks = sorted(folder.glob("*_mask.tif"), key=lambda path: int(path.stem.split("_")[-2]))
    slices = np.stack([PIL.Image.open(path.with_name(path.name.replace("_mask", ""))) for path in masks])
    size = slices.shape[2::-1]
    grid = Grid(size, tuple(np.divide((WIDTH_MM, WIDTH_MM, HEIGHT_MM), size).tolist()))
    arrays = dict(zip(("t1", "flair", "t1c"), np.moveaxis(slices, 3, 0).astype(np.float32, order="C"), strict=True))
    # A missing sequence is filled with the FLAIR.
    real = [name for name, array in arrays.items() if name == "flair" or not np.array_equal(array, arrays["flair"])]
    truth = np.stack([PIL.Image.open(path) for path in masks]) > 0
    return Study({name: Image(arrays[name], grid) for name in real}), truth


def read_prepared(folder):
    """The prepared study, and the true mask on its grid."""
    study, truth = read(folder)
    prepared = prepare(study, PrepareOptions(check_order=False, check_match=False))
    # The truth was drawn on the FLAIR, which registration may move.
    drawn = moved(Image(truth.astype(np.float32), study.images["flair"].grid), prepared.transforms["flair"])
    labels = (resample(drawn, prepared.brain.grid).array > 0.5) * np.uint8(COMPARTMENTS["oedema"].label)
    return prepared, TumourMask(Image(labels, prepared.brain.grid), WHOLE_ONLY)


def main():
    own_process()
    from gliomakit.segmentation.inference import Segmenter
    from gliomakit.stats.distance import dice

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=["segmenter"])
    parser.add_argument("--out", type=Path, help="each patient's Dice")
    arguments = parser.parse_args()
    segmenters, rows = {name: Segmenter(load_model(name)) for name in arguments.models}, []
    trained = {name for found in segmenters.values() for name in found.model.training_table("patients")["id"]}
    for folder in sorted(arguments.folder.glob("TCGA_*")):
        if (patient := "-".join(folder.name.split("_")[:3])) in trained:
            continue
        study, truth = read(folder)
        try:
            # The assumed voxel size makes a few brains too large to be believed.
            prepared = prepare(study, PrepareOptions(check_match=False))
        except GliomaError as error:
            print(patient, "was refused, and counts as 0:", error)
            rows.append({"id": patient, **dict.fromkeys(segmenters, 0.0)})
            continue
        # The truth was drawn on the FLAIR, which registration may move.
        grid = moved(study.images["flair"], prepared.transforms["flair"]).grid
        masks = {name: resample(one.segment(prepared).image, grid, nearest=True) for name, one in segmenters.items()}
        rows.append({"id": patient, **{name: dice(mask.array > 0, truth) for name, mask in masks.items()}})
    table = pd.DataFrame(rows).set_index("id")
    if arguments.out:
        table.to_csv(arguments.out)
    for name, values in table.items():
        mean = "{:.3f} ({:.3f} to {:.3f})".format(values.mean(), *mean_interval(values.to_numpy()))
        print(f"{name}: mean {mean}, median {values.median():.3f}, {(values > 0.75).sum()} of {len(values)} above 0.75")


if __name__ == "__main__":
    main()
