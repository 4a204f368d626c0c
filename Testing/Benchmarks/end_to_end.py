"""Predictions from automatic masks, beside those from expert masks and from age alone.

python Testing/Benchmarks/end_to_end.py COHORT MASKS_DIR [--volumes TABLE]

COHORT has expert masks, results and folds. MASKS_DIR/<id>.nii.gz (brats2023 labels) come from segmenters that did not
see the patient. `volumetric` is refitted to the table of volumes without each fold. The DPS is the bundled model's.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.cohort.patients import among
from gliomakit.cohort.read import read_cohort
from gliomakit.core.names import NON_ENHANCING_ML
from gliomakit.evaluation import markers, survival
from gliomakit.evaluation.metrics import with_truth
from gliomakit.evaluation.scores import column
from gliomakit.evaluation.wording import number, plain
from gliomakit.models.folder import load_model
from gliomakit.pipeline.recipes import score, train

OUTPUTS = {"pred_idh": "IDH AUC", "pred_grade4": "Grade 4 AUC", "risk": "Survival C-index", "dps": "DPS C-index*"}
CALLS = {
    "call_idh": ("IDH calls", "wildtype", "mutant"),
    "call_grade4": ("Grade calls", "grade 2-3", "grade 4"),
    "high_risk": ("Risk groups", "low", "high"),
    "high_dps": ("DPS groups", "low", "high"),
}
NUMBERS = {"whole_ml": "Whole tumour, mL", "enhancing_ml": "Enhancing, mL", "pred_idh": "IDH probability", "dps": "DPS"}


def refitted(cohort, volumes, folder):
    """By fold, a `volumetric` model that met nobody of that fold."""
    return {
        fold: train("volumetric", volumes[(volumes["fold"] != fold) & ~among(volumes, patients)], folder / str(fold))
        for fold, patients in cohort.groupby("fold")
    }


def scored(cohort, models, network):
    own = pd.concat(score(models[fold], patients, "cpu") for fold, patients in cohort.groupby("fold"))
    deep = score(network, cohort, "cpu")[["id", "dps", "high_risk"]].rename(columns={"high_risk": "high_dps"})
    return with_truth(own.merge(deep, on="id"), cohort).sort_values("id").reset_index(drop=True)


def ranked(output, automatic, expert):
    """On the patients who have a result and both predictions. None where they are too few."""
    marker = output.removeprefix("pred_") if output.startswith("pred_") else None
    truth = column(expert, marker) if marker else column(expert, "os_days") + column(expert, "os_event")
    used = ~np.isnan(truth + column(automatic, output) + column(expert, output))
    automatic, expert = automatic[used], expert[used]
    ranking = markers.ranking(expert, marker) if marker else survival.ranking(expert)
    age = markers.comparator_scores(expert, marker)["age_alone"] if marker else column(expert, "age")
    found = ranking.describe(column(automatic, output), {"baseline": column(expert, output), "age_alone": age})
    if not found[ranking.name]:
        return None
    by_age = found.get("age_alone", {})
    return {
        "Patients": f"{len(expert)} ({ranking.outcome[-1].sum()})",
        "Automatic": number(found[ranking.name]),
        "Expert": number(found["baseline"][ranking.name]),
        "Automatic - expert": number(found["baseline"]["lead"], "+.3f"),
        "Age alone": number(by_age.get(ranking.name)),
        "Automatic - age": number(by_age.get("lead"), "+.3f"),
        "With an age": by_age.get("patients", 0),
    }


def accuracy(automatic, expert):
    groups = {"All": expert.index, **expert.groupby("site").groups}
    return pd.DataFrame(
        {"Figure": title, "Site": site, **row}
        for output, title in OUTPUTS.items()
        for site, rows in groups.items()
        if (row := ranked(output, automatic.loc[rows], expert.loc[rows]))
    )


def changes(name, automatic, expert):
    title, *states = CALLS[name]
    before, after = (table[name].map(dict(enumerate(states))).fillna("no call") for table in (expert, automatic))
    moves = (before + " to " + after)[before != after].value_counts()
    listed = ", ".join(f"{count} {move}" for move, count in moves.items())
    return f"{title}: {moves.sum()} of {len(expert)} change" + (f" ({listed})." if listed else ".")


def agreement(name, automatic, expert):
    gap = (automatic[name] - expert[name]).dropna()
    style = "+.1f" if name.endswith("_ml") else "+.3f"
    return {
        "": NUMBERS[name],
        "Patients": len(gap),
        "Expert's median": plain(expert[name].median(), style[1:]),
        "Median difference": plain(gap.median(), style),
        "Median absolute": plain(gap.abs().median(), style[1:]),
        "Central 95%": " to ".join(plain(value, style) for value in gap.quantile([0.025, 0.975])),
        "Spearman": plain(automatic[name].corr(expert[name], "spearman")),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cohort")
    parser.add_argument("masks", type=Path)
    default = Path(os.environ.get("GLIOMA_TEST_DATA", ".")) / "volumes.csv"
    parser.add_argument("--volumes", default=default, help="by default, volumes.csv in GLIOMA_TEST_DATA")
    arguments = parser.parse_args()
    cohort = read_cohort(arguments.cohort).drop(columns=["whole_ml", "enhancing_ml"], errors="ignore")
    files = [arguments.masks / f"{name}.nii.gz" for name in cohort["id"]]
    if absent := [file for file in files if not file.is_file()]:
        parser.error(f"{len(absent)} masks are missing, such as {absent[0]}")
    if cohort["fold"].isna().any():
        parser.error("every patient needs a fold")

    network = load_model("multitask")
    with tempfile.TemporaryDirectory() as folder:
        models = refitted(cohort, read_cohort(arguments.volumes), Path(folder))
        expert = scored(cohort, models, network)
        automatic = scored(cohort.assign(mask=list(map(str, files)), labels="brats2023"), models, network)

    met = among(cohort, network.training_table("patients")).sum()
    print(f"{len(cohort)} patients, with 95% bootstrap intervals. In brackets after a count: altered, or deaths.")
    print(f"Empty automatic masks, which give no prediction and no figure: {(automatic['whole_ml'] == 0).sum()}.\n")
    print(accuracy(automatic, expert).to_string(index=False))
    print(f"* In-sample: the network was trained on the expert masks and outcomes of {met} of these patients.\n")
    print("From expert to automatic masks:")
    print("\n".join(changes(name, automatic, expert) for name in CALLS))
    dark, seems = (table["enhancing_ml"] < NON_ENHANCING_ML for table in (expert, automatic))
    print(
        f"Of {dark.sum()} tumours with under {NON_ENHANCING_ML} mL of enhancement, {(dark & ~seems).sum()} get more. "
        f"Of the other {(~dark).sum()}, {(~dark & seems).sum()} fall under it.\n"
    )
    print(pd.DataFrame(agreement(name, automatic, expert) for name in NUMBERS).to_string(index=False))


if __name__ == "__main__":
    main()
