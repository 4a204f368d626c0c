"""How the measures agree with automatic VASARI features, and how the mismatch share ranks IDH.

    python Testing/Benchmarks/measures.py COHORT [VOLUMES]

COHORT is a table of studies with masks. VOLUMES, with `id`, `side` and `foci`, adds the agreement.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.core.measures import measure_columns
from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.masks import read_mask
from gliomakit.measures import measure
from gliomakit.stats.roc import auc


def main(cohort, volumes=None):
    rows = []
    for case in pd.read_csv(cohort).to_dict("records"):
        study = read_study({name: Path(cohort).parent / case[name] for name in SEQUENCES})
        mask = read_mask(Path(cohort).parent / case["mask"], case["labels"])
        found = measure(mask, study)
        rows.append(case | measure_columns(found) | {"left_out": "; ".join(found["left_out"].values())})
    table = pd.DataFrame(rows)
    print(table["left_out"].value_counts())
    if volumes:
        both = table.merge(pd.read_csv(volumes)[["id", "side", "foci"]], on="id", suffixes=("", "_vasari"))
        print(pd.crosstab(both["side"], both["side_vasari"]))
        for name in ("foci", "enhancing_foci"):
            print(pd.crosstab(both[name] > 1, both["foci_vasari"]))
    known = table.dropna(subset=["idh", "mismatch_share"])
    mutant = (known["idh"] == "mutant").to_numpy()
    for name, score in (("mismatch", known["mismatch_share"]), ("age", -known["age"])):
        area = auc(mutant, score.to_numpy())
        print(
            f"IDH by {name}, {mutant.sum()} mutant of {len(known)}: AUC {area.value:.2f}", np.round(area.interval(), 2)
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
