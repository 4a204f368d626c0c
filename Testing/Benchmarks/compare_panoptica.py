"""The scores of `glioma compare` beside panoptica's, on real masks. It needs `pip install panoptica`.

    python Testing/Benchmarks/compare_panoptica.py MASKS REFERENCE

Both must be 1 mm masks on one grid. panoptica matches lesions one to one, and neither joins near lesions nor ignores
tiny ones as BraTS 2023 does. So lesions are compared only where those rules change nothing.
"""

import sys
import time

import numpy as np
import pandas as pd
from panoptica import ConnectedComponentsInstanceApproximator, InputType, Panoptica_Evaluator
from panoptica.instance_matcher import MaxBipartiteMatching
from panoptica.metrics import Metric
from panoptica.metrics.assd import __surface_distances as surface_distances
from scipy import ndimage

from gliomakit.cohort.join import match_ids
from gliomakit.cohort.mask_sets import read_mask_set
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.rows import rows_of
from gliomakit.evaluation.agreement import COMPARED, score_masks
from gliomakit.evaluation.lesions import DILATIONS, IGNORED_MM3
from gliomakit.imaging.image import bounding_box
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.resample import resample_mask

EVALUATOR = Panoptica_Evaluator(
    InputType.SEMANTIC,
    ConnectedComponentsInstanceApproximator(),
    MaxBipartiteMatching(Metric.DSC, 1e-6),
    instance_metrics=[Metric.DSC],
    global_metrics=[Metric.DSC, Metric.HD95],
)
ALL_NEIGHBOURS = np.ones((3, 3, 3))


def by_panoptica(mask, reference):
    (result,) = EVALUATOR.evaluate(mask.astype(np.uint8), reference.astype(np.uint8), verbose=False).values()
    directed = (np.percentile(surface_distances(*pair), 95) for pair in ((mask, reference), (reference, mask)))
    return {
        "dice": result.global_bin_dsc,
        "hd95": max(directed),
        "pooled_hd95": result.global_bin_hd95,
        "lesion_dice": (result.sq_dsc * result.tp if result.tp else 0) / (result.tp + result.fp + result.fn),
        "lesions_found": result.tp,
        "lesions_missed": result.fn,
        "lesions_false": result.fp,
    }


def rules_agree(mask, reference):
    """Whether the lesions are large and far apart, and each is reached by at most one piece, which overlaps it."""
    lesions, count = ndimage.label(reference, ALL_NEIGHBOURS)
    dilated = ndimage.binary_dilation(reference, ndimage.generate_binary_structure(3, 2), DILATIONS)
    (around, joined), pieces = ndimage.label(dilated, ALL_NEIGHBOURS), ndimage.label(mask, ALL_NEIGHBOURS)[0]
    near, touching = (
        np.unique(np.column_stack([around[both], pieces[both]]), axis=0) for both in (dilated & mask, reference & mask)
    )
    one_to_one = len(touching) == len(near) == len(set(near[:, 0])) == len(set(near[:, 1]))
    return joined == count and np.bincount(lesions[reference])[1:].min() > IGNORED_MM3 and one_to_one


def main(masks, references):
    first, second = (read_mask_set(source, ReadOptions())[0] for source in (masks, references))
    rows, others, seconds = [], rows_of(second), {"ours": 0.0, "panoptica": 0.0}
    for row, position in zip(rows_of(first), match_ids(first, second), strict=True):
        mask, reference = (read_mask(one["mask"], one.get("labels")) for one in (row, others[position]))
        started = time.process_time()
        ours = score_masks(mask, reference)
        seconds["ours"] += time.process_time() - started
        for region in (name for name in COMPARED if f"dice_{name}" in ours):
            pair = resample_mask(mask, reference.image.grid).region(region), reference.region(region)
            if not (pair[0].any() and pair[1].any()):
                continue
            box = bounding_box(pair[0] | pair[1], margin=DILATIONS + 1)
            pair = pair[0][box], pair[1][box]
            started = time.process_time()
            theirs = by_panoptica(*pair)
            seconds["panoptica"] += time.process_time() - started
            names = [name for name in theirs if "lesion" not in name or rules_agree(*pair)]
            rows.append({name: abs(ours[f"{name.removeprefix('pooled_')}_{region}"] - theirs[name]) for name in names})
    print("Absolute differences:", pd.DataFrame(rows).agg(["count", "median", "max"]).T, seconds, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
