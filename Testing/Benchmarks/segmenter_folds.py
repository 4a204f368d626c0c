"""Dice of each patient under a segmenter that did not learn from them, also with sequences missing and thick slices.

python Testing/Benchmarks/segmenter_folds.py COHORT MODEL... --out DIR [--only "without t1c" ...]

Each MODEL comes from `glioma train segmenter COHORT --holdout-fold N`. DIR gets dice.csv, and the masks that
end_to_end.py reads. A rerun goes on where the last one stopped.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import pandas as pd
import SimpleITK as sitk

from gliomakit.cohort.read import read_cohort
from gliomakit.core.names import SEQUENCES
from gliomakit.core.process import own_process
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.write import write_image
from gliomakit.models.folder import load_model
from gliomakit.preprocess.prepare import prepare
from gliomakit.stats.bootstrap import mean_interval

FULL, THICK = "all four", "5 mm slices"
KEPT = {
    FULL: SEQUENCES,
    **{f"without {gone}": [name for name in SEQUENCES if name != gone] for gone in SEQUENCES},
    THICK: SEQUENCES,
    **{f"{name} alone": [name] for name in ("flair", "t1c")},
}
DICE = ["dice_whole", "dice_core", "dice_enhancing"]


def scores(row, segmenter, inputs, out):
    from gliomakit.segmentation.scoring import agreement, dice_by_region

    study, truth = read_study({name: row[name] for name in SEQUENCES}), read_mask(row["mask"], row["labels"])
    for name in inputs:
        images = {kept: study.images[kept] for kept in KEPT[name]}
        if name == THICK:
            images = {key: Image.from_sitk(sitk.BinShrink(image.to_sitk(), (1, 1, 5))) for key, image in images.items()}
        prepared = prepare(replace(study, images=images))
        drawn = segmenter.segment(prepared)
        mask = resample_mask(drawn, prepared.reference)
        yield {"id": row["id"], "input": name, **(agreement if name == FULL else dice_by_region)(mask, truth)}
        if name == FULL:
            write_image(mask.image, out / f"{row['id']}.nii.gz")
        if name == THICK:
            yield {"id": row["id"], "input": f"{name}, mask kept at 1 mm", **dice_by_region(drawn, truth)}
            perfect = resample_mask(truth, prepared.reference)
            yield {"id": row["id"], "input": f"{name}, the true mask", **dice_by_region(perfect, truth)}


def described(values):
    values = values.dropna().to_numpy()
    return "{:.3f} ({:.3f} to {:.3f})".format(values.mean(), *mean_interval(values)) if len(values) > 1 else ""


def report(table, cohort):
    full = table[table["input"] == FULL].set_index("id")
    lost = full[DICE].loc[table["id"]].set_axis(table.index) - table[DICE]
    print(table.groupby("input", sort=False)[DICE].agg(described).to_string())
    print("\nLost", lost.groupby(table["input"], sort=False).agg(described).to_string())
    print("\nMedians", full[DICE].median().round(3).to_dict())
    print("Whole tumour above 0.75:", (full["dice_whole"] > 0.75).sum(), "of", len(full))
    for by in cohort.columns.intersection(["site", "grade"]):
        groups = full.groupby(cohort.set_index("id")[by], dropna=False)
        print("", groups[DICE].agg(described).assign(patients=groups.size()).to_string(), sep="\n")


def main():
    own_process()
    from gliomakit.segmentation.inference import Segmenter

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", help="a table of 1 mm studies with masks")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=KEPT, default=list(KEPT), metavar="INPUT")
    arguments = parser.parse_args()
    cohort, path = read_cohort(arguments.cohort), arguments.out / "dice.csv"
    arguments.out.mkdir(parents=True, exist_ok=True)
    found = pd.read_csv(path, dtype={"id": str}).to_dict("records") if path.exists() else []
    for model in map(load_model, arguments.models):
        segmenter = Segmenter(model)
        for row in cohort[~cohort["id"].isin(model.training_table("patients")["id"])].to_dict("records"):
            done = [score["input"] for score in found if score["id"] == row["id"]]
            if inputs := [name for name in dict.fromkeys([FULL, *arguments.only]) if name not in done]:
                found += scores(row, segmenter, inputs, arguments.out)
                pd.DataFrame(found).to_csv(path, index=False)
    report(pd.DataFrame(found), cohort)


if __name__ == "__main__":
    main()
