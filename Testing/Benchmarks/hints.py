"""How much clicks mend automatic masks, with a simulated reader who knows the true mask.

python Testing/Benchmarks/hints.py [--cohort TABLE] [--lower-grade FOLDER] [--model SEGMENTER]

Patients whom the segmenter or the click network learnt from are left out. The reader clicks on the deepest point of
the deepest error, and never undoes.
"""

import argparse

import numpy as np
from scipy import ndimage
from segmenter_clinical import add_arguments, described, foci, labelled_studies

from gliomakit.core.hints import Hint
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.study import TumourMask
from gliomakit.models.folder import load_model
from gliomakit.pipeline.loaded import segmenter_for
from gliomakit.segmentation.hints import MODEL, apply_hint
from gliomakit.stats.distance import dice

CLICKS = 3
# A focus is found when the click draws it this well. The clicked voxel alone would pass a test of mere overlap.
FOUND_DICE = 0.5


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
    for focus in foci(truth)[1:]:
        if not (focus & prepared.brain.array).any():
            continue
        # All that the segmenter drew around this focus goes, but not what it drew on the others.
        around = ndimage.binary_dilation(focus, iterations=4) & ~(truth & ~focus)
        without = TumourMask(Image(mask.image.array * ~around, mask.image.grid), mask.regions)
        hint = hint_at(deepest(focus & prepared.brain.array)[1], mask.image.grid, True)
        added = apply_hint(without, prepared, hint).region("whole") & ~without.region("whole")
        yield not mask.region("whole")[focus].any(), dice(added & ~(truth & ~focus), focus)


def report(cases):
    """`cases` yields the automatic mask, the true whole tumour on the same grid, and the prepared study."""
    scores, further = [], []
    for case in cases:
        scores.append(dice_after_each_click(*case))
        further += further_foci(*case)
    scores = np.array(sorted(scores))
    for title, rows in (("All", scores), ("The worst tenth", scores[: max(round(len(scores) / 10), 1)])):
        gains = rows[:, -1] - rows[:, 0]
        print(f"{title}, {len(rows)} patients: Dice after 0 to {CLICKS} clicks {rows.mean(0).round(3)}")
        print(f"  Gain {described(gains)}; worse by over 0.01 in {np.sum(gains < -0.01)}")
    missed = [score for is_missed, score in further if is_missed]
    for title, chosen in (("missed", missed), ("further", [score for _, score in further])):
        print(f"One click finds {sum(score >= FOUND_DICE for score in chosen)} of {len(chosen)} {title} foci")
    return scores, further


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    arguments = parser.parse_args()
    segmenter = segmenter_for([arguments.model], "auto")
    trained = {
        name for model in (segmenter.model, load_model(MODEL)) for name in model.training_table("patients")["id"]
    }
    studies = labelled_studies(arguments, trained)
    report((segmenter.segment(prepared), truth, prepared) for prepared, truth, _ in studies)


if __name__ == "__main__":
    main()
