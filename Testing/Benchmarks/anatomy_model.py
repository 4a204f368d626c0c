"""The anatomy model's figures, as README.md in this folder gives them.

python Testing/Benchmarks/anatomy_model.py DATA COHORT OUT [--model MODEL]

DATA is the folder of test data, and COHORT the table of its 94 studies at 1 mm. OUT gets one row for each patient.
"""

import argparse
import ast
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.anatomy import location_shares, moved_head, thick_slices, with_images

from gliomakit.anatomy.model import anatomy_of, anatomy_of_brats_mask
from gliomakit.cohort.read import read_cohort
from gliomakit.cohort.rows import rows_of
from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.masks import read_mask
from gliomakit.models.folder import load_model
from gliomakit.segmentation.anatomy.cases import carry
from gliomakit.segmentation.anatomy.parcellation import read_atlas
from gliomakit.segmentation.anatomy.scoring import dice_by_structure
from gliomakit.segmentation.dataset import read_labelled
from gliomakit.stats.bootstrap import mean_interval, percentile_interval

LOBES = ["frontal", "temporal", "parietal", "occipital"]


def located(anatomy, mask):
    shares = location_shares(anatomy, mask.image)
    first, second = sorted(shares, key=shares.get, reverse=True)[:2]
    return {"main": first, "second": second} | {f"share {name}": share for name, share in shares.items()}


def robustness(prepared, mask, model, atlas, random):
    """Dice against the registered atlas as the scans get poorer, and what moving the head changes."""
    case, anatomy, row = carry(atlas, prepared, mask.image), anatomy_of(prepared, model), {}
    thick = thick_slices(prepared)
    for condition, study in ({"all": prepared} | {name: with_images(thick, name) for name in SEQUENCES}).items():
        found = anatomy_of(study, model)
        scores = dice_by_structure(found, case)
        scores["lobes"] = np.mean([scores[lobe] for lobe in LOBES])
        row |= {f"dice {condition}: {name}": score for name, score in scores.items()}
        row[f"shift change {condition}"] = abs(found.midline_shift_mm - anatomy.midline_shift_mm)
    moved, tumour = moved_head(prepared, mask.image, random)
    before, after = location_shares(anatomy, mask.image), location_shares(anatomy_of(moved, model), tumour)
    return row | {"moved": max(abs(before[name] - after[name]) for name in before)}


def measure(data, cohort, model, reference):
    atlas = read_atlas(data / "atlas/CerebrA.nii.gz", data / "atlas/icbm152_t1.nii.gz")
    trained_on, random = set(model.training_table("patients")["id"]), np.random.default_rng(0)
    for row in rows_of(read_cohort(cohort)):
        held = row["id"] not in trained_on
        if held or row["id"] in reference.index:
            prepared, mask = read_labelled(row)
            start = time.process_time()
            anatomy = anatomy_of(prepared, model)
            found = {"cpu": time.process_time() - start, "shift": anatomy.midline_shift_mm} | located(anatomy, mask)
            found |= robustness(prepared, mask, model, atlas, random) if held else {}
            yield {"id": row["id"], "group": "held out" if held else "trained on"} | found
    for row in rows_of(read_cohort(data / "masks.csv")):
        if row["id"] in reference.index:
            mask = read_mask(row["mask"], row["labels"])
            yield {"id": row["id"], "group": "mask alone"} | located(anatomy_of_brats_mask(mask, model), mask)


def mean_text(values):
    values = values.dropna().to_numpy(float)
    return "{:.3f} ({:.3f} to {:.3f})".format(values.mean(), *mean_interval(values))


def median_text(values):
    medians = np.median(np.random.default_rng(0).choice(values, (2000, len(values))), axis=1)
    return "{:.1f} ({:.1f} to {:.1f})".format(np.median(values), *percentile_interval(medians))


def report(table, reference):
    for column in table.filter(regex="^(dice all|dice .*(lobes|ventricles)|shift change t|shift change f)"):
        print(column, mean_text(table[column]))
    print(f"moved: median {table['moved'].median():.3f}, greatest {table['moved'].max():.3f}")
    print(f"CPU seconds: median {table['cpu'].median():.2f}")

    both = table.join(reference, on="id", how="inner")
    theirs = both["vasari_f1_tumour_location"].str.lower()
    runner_up = both["vasari_region_proportions"].fillna("[]").map(ast.literal_eval)
    runner_up = runner_up.map(lambda pairs: pairs[1][0].lower().removesuffix(" lobe") if len(pairs) > 1 else "")
    both["same"] = both["main"] == theirs
    both["or our second"] = both["same"] | (both["second"] == theirs)
    both["or their second"] = both["same"] | (both["main"] == runner_up)
    for group, part in [("all", both), *both.groupby("group")]:
        agreement = {name: mean_text(part[name]) for name in ("same", "or our second", "or their second")}
        print(group, len(part), agreement)
        scanned = part.dropna(subset="shift")
        if len(scanned):
            # That table counts a shift towards the right as positive, and gives its 95th percentile no sign.
            print("  from max", len(scanned), median_text((scanned["shift"] + scanned["max_midline_shift_mm"]).abs()))
            print("  from p95", median_text((scanned["shift"].abs() - scanned["p95_midline_shift_mm"]).abs()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("data", "cohort", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", default="anatomy")
    arguments = parser.parse_args()
    reference = pd.read_csv(arguments.data / "features/vasari.csv", index_col="id")
    table = pd.DataFrame(measure(arguments.data, arguments.cohort, load_model(arguments.model), reference))
    table.to_csv(arguments.out, index=False)
    report(table, reference)


if __name__ == "__main__":
    main()
