"""The segmenter on scans as hospitals send them: thick slices, further foci, no tumour, and its own expected Dice.

python Testing/Benchmarks/segmenter_clinical.py [--cohort TABLE] [--lower-grade FOLDER] [--tumour-free TABLE]
    [--model SEGMENTER] [--include-training]

Patients whom the model learnt from are left out, unless --include-training is given. The tumour-free table has scans
and no masks.
"""

import argparse
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from segmenter_lower_grade import read_prepared

from gliomakit.cohort.read import read_cohort
from gliomakit.cohort.rows import rows_of
from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.image import Image
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import Study
from gliomakit.pipeline.loaded import segmenter_for
from gliomakit.predictors.inputs import read_row_study
from gliomakit.preprocess.prepare import prepare
from gliomakit.preprocess.scans import options_for
from gliomakit.segmentation.dataset import labelled_rows, read_labelled
from gliomakit.segmentation.quality import LOW_DICE
from gliomakit.stats.bootstrap import mean_interval
from gliomakit.stats.distance import dice

SMALLEST_FOCUS_ML = 0.5
# A relative change means little for a volume that is next to nothing.
SMALLEST_ENHANCING_ML = 0.5


def described(values):
    return "{:.3f} ({:.3f} to {:.3f}) in {}".format(np.mean(values), *mean_interval(np.array(values)), len(values))


def in_thick_slices(prepared):
    """Each 5 mm slice is the mean of five."""
    images = {name: Image.from_sitk(sitk.BinShrink(i.to_sitk(), (1, 1, 5))) for name, i in prepared.images.items()}
    return prepare(Study(images), options_for(trusted=True))


def foci(whole):
    """Each connected part of a 1 mm mask that is large enough to count, the largest first."""
    numbers, _ = ndimage.label(whole, np.ones((3, 3, 3)))
    sizes = np.bincount(numbers[whole], minlength=1)
    return [numbers == number for number in np.argsort(-sizes) if sizes[number] >= 1000 * SMALLEST_FOCUS_ML]


def report_outlines(outlines):
    """`outlines` holds pairs of an `Outline` and the true whole tumour."""
    scores = np.array([dice(outline.mask.region("whole"), truth) for outline, truth in outlines])
    print("Whole-tumour Dice:", described(scores))
    found = [outline.mask.region("whole")[focus].any() for outline, truth in outlines for focus in foci(truth)[1:]]
    false = [not truth[focus].any() for outline, truth in outlines for focus in foci(outline.mask.region("whole"))]
    print(f"Further foci found: {sum(found)} of {len(found)}. False foci a patient: {sum(false) / len(outlines):.2f}")
    expected = np.array([outline.quality or 0 for outline, _ in outlines])
    poor, lowest_fifth = scores < LOW_DICE, np.argsort(expected)[: round(len(expected) / 5)]
    print(f"The fifth with the lowest expected Dice holds {poor[lowest_fifth].sum()} of the {poor.sum()} poor masks.")
    flagged = expected < LOW_DICE
    print(f"Flagged: {flagged.sum()}, of which {(flagged & poor).sum()} are poor.")
    print("Error of the expected Dice:", described(abs(expected - scores)))


def report_thick_slices(pairs):
    """`pairs` holds the volumes of each study in thin and in thick slices."""
    print("Change of the whole volume:", described([abs(thick.whole / thin.whole - 1) for thin, thick in pairs]))
    enhancing = [(thin, thick) for thin, thick in pairs if (thin.enhancing or 0) >= SMALLEST_ENHANCING_ML]
    changes = [abs(thick.enhancing / thin.enhancing - 1) for thin, thick in enhancing]
    print("Change of the enhancing volume:", described(changes), f"; median {np.median(changes):.3f}")


def labelled_studies(arguments, trained):
    """Each prepared study, its true whole tumour, and whether it came in thin slices."""
    for row in labelled_rows(read_cohort(arguments.cohort)) if arguments.cohort else ():
        if row["id"] not in trained:
            prepared, mask = read_labelled(row)
            yield prepared, resample_mask(mask, prepared.brain.grid).region("whole"), True
    for folder in sorted(arguments.lower_grade.glob("TCGA_*")) if arguments.lower_grade else ():
        if "-".join(folder.name.split("_")[:3]) not in trained:
            prepared, mask = read_prepared(folder)
            yield prepared, mask.region("whole"), False


def add_arguments(parser):
    parser.add_argument("--cohort", type=Path, help="a table of 1 mm studies with masks")
    parser.add_argument("--lower-grade", type=Path, help="the LGG Segmentation Dataset's folder kaggle_3m")
    parser.add_argument("--model", default="segmenter")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--tumour-free", type=Path)
    parser.add_argument("--include-training", action="store_true")
    arguments = parser.parse_args()
    segmenter = segmenter_for([arguments.model], "auto")
    trained = () if arguments.include_training else set(segmenter.model.training_table("patients")["id"])

    outlines, pairs = [], []
    for prepared, truth, is_thin in labelled_studies(arguments, trained):
        outline = segmenter.outline(prepared)
        outlines.append((outline, truth))
        if is_thin and outline.mask.volumes().whole:
            pairs.append((outline.mask.volumes(), segmenter.segment(in_thick_slices(prepared)).volumes()))
    if outlines:
        report_outlines(outlines)
    if pairs:
        report_thick_slices(pairs)
    for row in rows_of(read_cohort(arguments.tumour_free)) if arguments.tumour_free else ():
        prepared = prepare(read_row_study(row, SEQUENCES), options_for(trusted=True))
        print(f"{row['id']}, without a tumour: {segmenter.segment(prepared).volumes().whole:.1f} mL drawn")


if __name__ == "__main__":
    main()
