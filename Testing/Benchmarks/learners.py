"""The recipes' metrics on the public TCGA tables, with each hospital left out in turn.

python Testing/Benchmarks/learners.py DATA (all | RUN ...)
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.learners import medimage_tables, tcga_cohort

from gliomakit.core.training import TrainOptions
from gliomakit.pipeline.recipes import train

IDH = {"markers": "idh"}
FOLDS = {"validation": "folds"}
RUNS = {
    "fusion": ("fusion", {}),
    "bakas": ("fusion", {}),
    "folds": ("fusion", IDH | FOLDS),
    "combat": ("fusion", IDH | {"combat": "site"}),
    "forest": ("forest", {}),
    "physio": ("physio", {}),
    **{f"shuffled-{recipe}": (recipe, IDH | FOLDS) for recipe in ("fusion", "forest", "physio", "radiomics")},
}


def run(name, data, cohort):
    recipe, settings = RUNS[name]
    tables = tuple(sorted((data / "features").glob("TCGA_*.csv"))) if name == "bakas" else medimage_tables(data)
    if name.startswith("shuffled"):
        cohort = cohort[cohort["id"].isin(pd.read_csv(tables[0]).iloc[:, 0])]
        # Within the folds, which stay balanced. Uneven ones put a model that has learnt nothing under 0.5.
        cohort, random = cohort[cohort["idh"].notna()], np.random.default_rng(3)
        shuffled = cohort.groupby(cohort["fold"].fillna(-1))["idh"].transform(
            lambda v: random.permutation(v.to_numpy())
        )
        cohort = cohort.assign(idh=shuffled)
    with tempfile.TemporaryDirectory() as folder:
        card = train(recipe, cohort, Path(folder, name), TrainOptions(features=tables, settings=settings)).card
    print(f"{name}: {card.training['patients']} patients")
    for marker, figures in card.validation["markers"].items():
        pooled = figures["pooled"]
        shown = {"AUC": pooled["auc"], "within": figures["within_sites"], "age": pooled["age_alone"]["auc"]}
        areas = [f"{k} {v['value']:.3f} ({v['low']:.3f} to {v['high']:.3f})" for k, v in shown.items() if v]
        areas += [f"{k} {v['auc']['value']:.3f}" for k, v in card.validation["comparison"][marker].items()]
        verdict = "predictable" if marker in card.outputs else "not predictable"
        print(f"  {marker}, {pooled['altered']} of {pooled['patients']}, {verdict}: {'; '.join(areas)}")


if __name__ == "__main__":
    data, names = Path(sys.argv[1]), sys.argv[2:]
    cohort = tcga_cohort(data)
    for name in RUNS if names == ["all"] else names:
        run(name, data, cohort)
