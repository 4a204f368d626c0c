"""Train the bundled segmenter's first stage, and give its card the Dice of a five-fold cross-validation.

python tools/build_segmenter.py COHORT [--out FOLDER] [--device cuda]

COHORT is a table of the 94 public studies at 1 mm, with their masks and a `fold` column. This trains six networks, so
it needs a GPU. The same command goes on after an interruption. tune_segmenter.py takes the result as its parent.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gliomakit.cli.console import progress_bar
from gliomakit.cohort.read import read_cohort
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation.metrics import summarise
from gliomakit.models.folder import Model, load_model, save_model
from gliomakit.pipeline.recipes import train

STEPS = 5_200
METHOD = "five folds, each segmented by a model trained in the same way on the other four"
TERMS = (
    "For research only. Trained on public, de-identified scans of BraTS-Africa, UPENN-GBM, TCGA-GBM, TCGA-LGG and one "
    "further BraTS 2021 collection, with the masks that those collections' experts and the BraTS annotators drew or "
    "approved. Third parties state CC BY for BraTS 2021, UPENN-GBM and BraTS-Africa on The Cancer Imaging Archive; "
    "copies from the BraTS 2018 and 2023 challenges fall under the challenge's citation terms. These terms are not "
    "confirmed with the publishers. Cite the collections and the challenge."
)


def trained(cohort: pd.DataFrame, folder: Path, options: TrainOptions) -> Model:
    """The model in this folder, which is trained unless an earlier run finished it."""
    if folder.exists():
        return load_model(folder)
    with progress_bar() as progress:
        return train("segmenter", cohort, folder, options, progress)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--out", type=Path, default=Path("build/first-stage"))
    parser.add_argument("--work", type=Path, default=Path("build/segmenter"), help="the folder for the six networks")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, default=STEPS)
    arguments = parser.parse_args()
    cohort = read_cohort(arguments.cohort)
    options = TrainOptions(terms=TERMS, steps=arguments.steps, device=arguments.device)

    held_out = []
    for fold in sorted(cohort["fold"].unique()):
        model = trained(cohort, arguments.work / f"fold-{fold}", replace(options, holdout_fold=int(fold)))
        held_out.append(model.training_table("predictions"))
    scores = pd.concat(held_out).sort_values("id")

    final = trained(cohort, arguments.work / "segmenter", options)
    card = replace(final.card, validation={**summarise(scores, METHOD)})
    tables = {name: final.training_table(name) for name in ("patients", "losses")}
    save_model(arguments.out, card, final.weights(), tables | {"predictions": scores})


if __name__ == "__main__":
    main()
