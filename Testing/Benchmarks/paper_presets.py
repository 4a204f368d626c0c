"""A learner with `preset=paper`, from start to end, on a small real table, and then on a separate test cohort.

    python Testing/Benchmarks/paper_presets.py DATA OUT (fusion | forest | physio) [PRESET]

It learns IDH from 30 mutant and 30 wildtype UTSW patients, with two-fold cross-validation. `fusion` and `forest` read
46 features. `physio`, whose search grows quickly with their number, reads the 16 of T1c. The test cohort is every other
patient of the table: the rest of UTSW's, and UCSF's and UPENN's.
"""

import sys
import time
from pathlib import Path

import pandas as pd

import gliomakit
from gliomakit.evaluation.wording import number

EACH_CLASS = 30


def main(data, out, recipe, preset="paper"):
    table = pd.read_csv(Path(data, "features/flair_t1c.csv")).dropna(subset="idh").drop(columns=["fold", "scanner"])
    training = table[table["site"] == "UTSW"].groupby("idh").sample(EACH_CLASS, random_state=0)
    settings = {"preset": preset, "markers": "idh", "folds": 2, "images": "t1c" if recipe == "physio" else "t1c,flair"}

    started = time.process_time()
    model = gliomakit.train(recipe, training, Path(out, "model"), settings=settings)
    print(f"{recipe}, preset={preset}: {time.process_time() - started:.0f} s of CPU time to train")
    print("Cross-validation:", number(model.card.validation["markers"]["idh"]["pooled"]["auc"]))

    metrics = gliomakit.evaluate(model, table.drop(index=training.index), Path(out, "test"))
    outcome = metrics["markers"]["idh"]
    for site, found in ({"All": outcome["pooled"]} | outcome["sites"]).items():
        print(f"{site}, {found['patients']}: {number(found['auc'])}; age alone {number(found['age_alone']['auc'])}")
    for name, found in metrics.get("comparison", {}).get("idh", {}).items():
        print(f"{name}: {number(found['auc'])}")


if __name__ == "__main__":
    main(*sys.argv[1:])
