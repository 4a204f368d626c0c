"""The deletion test of a network's overlays, on the patients of a cohort whom it was not trained on.

python Testing/Benchmarks/overlay_deletion.py COHORT [--model MODEL] [--tissue tumour|brain]

For the public data, build the model with `tools/build_multitask.py DATA --holdout-fold 0 --out MODEL`.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.cohort.patients import among
from gliomakit.cohort.read import read_cohort
from gliomakit.cohort.rows import rows_of
from gliomakit.core.names import SEQUENCES
from gliomakit.models.folder import load_model
from gliomakit.predictors.inputs import read_evidence, read_row_study
from gliomakit.predictors.trained import load_trained

sys.path.append(str(Path(__file__).parents[1]))
from support.deletion import RANDOM_TENTHS, deletion

DRAWS = 2000


def report(patients):
    """From each patient's `deletion`: the ratio of the mean moves, with its 95% bootstrap interval."""
    draws = np.random.default_rng(0).integers(len(patients), size=(DRAWS, len(patients)))
    for output in patients[0]:
        moves = pd.DataFrame([patient[output] for patient in patients])
        strongest = moves["strongest"].to_numpy()
        print(f"{output}: the strongest tenth moves it by {strongest.mean():.2f}, in {len(moves)} patients")
        for name in RANDOM_TENTHS:
            chance = moves[name].to_numpy()
            low, high = np.percentile(strongest[draws].mean(1) / chance[draws].mean(1), [2.5, 97.5])
            ratio = f"{strongest.mean() / chance.mean():.1f} ({low:.1f} to {high:.1f})"
            print(f"  {ratio} times a random tenth ({name}); 3 times or more in {np.mean(strongest >= 3 * chance):.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path, help="with scans and masks")
    parser.add_argument("--model", default="multitask")
    parser.add_argument("--tissue", choices=["tumour", "brain"], default="tumour", help="whose median replaces a tenth")
    arguments = parser.parse_args()
    model, cohort, random = load_model(arguments.model), read_cohort(arguments.cohort), np.random.default_rng(0)
    unseen = cohort[~among(cohort, model.training_table("patients"))]
    if unseen.empty:
        parser.error("the model was trained on all these patients")
    patients = []
    for row in rows_of(unseen):
        evidence = replace(read_evidence(row, read_row_study(row, SEQUENCES)), age=row.get("age"))
        patients.append(deletion(load_trained(model).best, evidence, random, arguments.tissue))
    report(patients)


if __name__ == "__main__":
    main()
