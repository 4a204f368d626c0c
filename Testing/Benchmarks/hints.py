"""How much clicks mend automatic masks, with a simulated reader who knows the true mask.

python Testing/Benchmarks/hints.py [COHORT] [--lower-grade FOLDER] [--model SEGMENTER]

Give patients whom neither the segmenter nor the click network was trained on: a COHORT with scans and masks, or the
lower-grade set's `kaggle_3m` folder. The reader clicks on the deepest point of the deepest error, and never undoes.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage

from gliomakit.core.hints import Hint
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.study import TumourMask
from gliomakit.segmentation.hints import apply_hint

CLICKS = 3
SMALLEST_FOCUS_ML = 0.5
# A focus is found when the click draws it this well. The clicked voxel alone would pass a test of mere overlap.
FOUND_DICE = 0.5


def dice(one, other):
    return 2 * np.count_nonzero(one & other) / max(np.count_nonzero(one) + np.count_nonzero(other), 1)


def deepest(region):
    """The depth and the z, y, x index of the voxel furthest inside."""
    if not region.any():
        return 0, None
    box = bounding_box(region, margin=1)
    depth = ndimage.distance_transform_edt(region[box])
    return depth.max(), np.add(np.unravel_index(depth.argmax(), depth.shape), [part.start for part in box])


def hint_at(index, grid, tumour):
    left, posterior, superior, _ = grid.affine @ [*index[::-1], 1]
    return Hint((-left, -posterior, superior), tumour)


def dice_after_each_click(mask, truth, prepared):
    scores = [dice(mask.region("whole"), truth)]
    for _ in range(CLICKS):
        whole = mask.region("whole")
        missed, extra = deepest(truth & ~whole & prepared.brain.array), deepest(whole & ~truth)
        tumour = bool(missed[0] >= extra[0])
        if (index := (missed if tumour else extra)[1]) is not None:
            mask = apply_hint(mask, prepared, hint_at(index, mask.image.grid, tumour))
        scores.append(dice(mask.region("whole"), truth))
    return scores


def further_foci(mask, truth, prepared):
    """For each further focus: whether the segmenter missed it, and its Dice after one click on a mask without it."""
    numbers, _ = ndimage.label(truth, np.ones((3, 3, 3)))
    sizes = np.bincount(numbers[truth])
    for number in np.flatnonzero(sizes * mask.image.grid.voxel_ml >= SMALLEST_FOCUS_ML):
        focus = numbers == number
        if number == sizes.argmax() or not (focus & prepared.brain.array).any():
            continue
        # All that the segmenter drew around this focus goes, but not what it drew on the others.
        around = ndimage.binary_dilation(focus, iterations=4) & ~(truth & ~focus)
        without = TumourMask(Image(mask.image.array * ~around, mask.image.grid), mask.regions)
        hint = hint_at(deepest(focus & prepared.brain.array)[1], mask.image.grid, True)
        added = apply_hint(without, prepared, hint).region("whole") & ~without.region("whole")
        yield not mask.region("whole")[focus].any(), dice(added & ~(truth & ~focus), focus)


def mean_with_interval(values):
    means = np.random.default_rng(0).choice(values, (2000, len(values))).mean(1)
    return f"{np.mean(values):+.3f} ({np.percentile(means, 2.5):+.3f} to {np.percentile(means, 97.5):+.3f})"


def report(cases):
    """`cases` yields the automatic mask, the true whole tumour on the same grid, and the prepared study."""
    scores, foci = [], []
    for case in cases:
        scores.append(dice_after_each_click(*case))
        foci += further_foci(*case)
    scores = np.array(sorted(scores))
    for title, rows in (("All", scores), ("The worst tenth", scores[: max(round(len(scores) / 10), 1)])):
        gains = rows[:, -1] - rows[:, 0]
        print(f"{title}, {len(rows)} patients: Dice after 0 to {CLICKS} clicks {rows.mean(0).round(3)}")
        print(f"  Gain {mean_with_interval(gains)}; worse by over 0.01 in {np.sum(gains < -0.01)}")
    for title, chosen in (("missed", [score for missed, score in foci if missed]), ("further", [s for _, s in foci])):
        print(f"One click finds {sum(score >= FOUND_DICE for score in chosen)} of {len(chosen)} {title} foci")
    return scores, foci


def _studies(arguments):
    from segmenter_lower_grade import read

    from gliomakit.cohort.read import read_cohort
    from gliomakit.imaging.resample import moved, resample, resample_mask
    from gliomakit.preprocess.prepare import PrepareOptions, prepare
    from gliomakit.segmentation.dataset import labelled_rows, read_labelled

    for row in labelled_rows(read_cohort(arguments.cohort)) if arguments.cohort else ():
        prepared, mask = read_labelled(row)
        yield prepared, resample_mask(mask, prepared.brain.grid).region("whole")
    for folder in sorted(arguments.lower_grade.glob("TCGA_*")) if arguments.lower_grade else ():
        study, truth = read(folder)
        prepared = prepare(study, PrepareOptions(check_order=False, check_match=False))
        drawn = moved(Image(truth.astype(np.uint8), study.images["flair"].grid), prepared.transforms["flair"])
        yield prepared, resample(drawn, prepared.brain.grid, nearest=True).array > 0


def main():
    from gliomakit.pipeline.loaded import segmenter_for

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cohort", type=Path, nargs="?")
    parser.add_argument("--lower-grade", type=Path)
    parser.add_argument("--model", default="segmenter")
    arguments = parser.parse_args()
    segmenter = segmenter_for([arguments.model], "auto")
    report((segmenter.segment(prepared), truth, prepared) for prepared, truth in _studies(arguments))


if __name__ == "__main__":
    main()
