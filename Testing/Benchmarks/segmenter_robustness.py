"""Mean Dice of a segmenter on one fold, with sequences missing and with thick slices.

python Testing/Benchmarks/segmenter_robustness.py COHORT [--fold 0] [--model MODEL] [--only "without t1c" ...]
"""

import argparse
from dataclasses import replace

import pandas as pd
import SimpleITK as sitk

from gliomakit.cohort.read import read_cohort
from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import read_mask
from gliomakit.pipeline.case import segment
from gliomakit.segmentation.scoring import dice_by_region
from gliomakit.stats.bootstrap import mean_interval


def variants(images):
    for missing in SEQUENCES:
        yield f"without {missing}", {name: image for name, image in images.items() if name != missing}
    for alone in ("flair", "t1c"):
        yield f"{alone} alone", {alone: images[alone]}
    thick = {name: sitk.BinShrink(image.to_sitk(), (1, 1, 5)) for name, image in images.items()}
    yield "5 mm slices", {name: Image.from_sitk(image) for name, image in thick.items()}


def described(dice):
    dice = dice.dropna().to_numpy()
    return "{:.3f} ({:.2f}-{:.2f})".format(dice.mean(), *mean_interval(dice)) if len(dice) else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", help="a table of 1 mm studies with masks")
    parser.add_argument("--fold", type=int, default=0)
    parser.add_argument("--model", default="segmenter")
    parser.add_argument("--only", nargs="+", metavar="INPUT", help="rows of the table; by default all")
    arguments = parser.parse_args()
    cohort, scores = read_cohort(arguments.cohort), []
    for row in cohort[cohort["fold"] == arguments.fold].to_dict("records"):
        study, truth = read_study({name: row[name] for name in SEQUENCES}), read_mask(row["mask"], row["labels"])
        for name, images in variants(study.images):
            if arguments.only and name not in arguments.only:
                continue
            found = segment(replace(study, images=images), models=[arguments.model])
            scores.append({"input": name, **dice_by_region(found.mask, truth)})
    print(pd.DataFrame(scores).groupby("input", sort=False).agg(described).to_string())


if __name__ == "__main__":
    main()
