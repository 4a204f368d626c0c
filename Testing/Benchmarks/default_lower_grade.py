"""The `default` recipe within the lower-grade set, each hospital left out in turn, beside the age and the volumes.

python Testing/Benchmarks/default_lower_grade.py DATA --studies TABLE --lower-grade FOLDER [--cache FOLDER]

Coefficients, ridges and thresholds are all fitted without the hospital. The network has no part.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd

sys.path.append(str(Path(__file__).parents[2] / "tools"))
from default_cohort import add_arguments, training_cohort

from gliomakit.core.progress import silent
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation.markers import marker_summary
from gliomakit.pipeline.recipes import sources
from gliomakit.predictors import train as driver
from gliomakit.predictors.base import Task
from gliomakit.predictors.default.predictor import Default
from gliomakit.predictors.table import CODEL, Table


def held_out(cohort, ids):
    """A patient without a T1c is scored by the variant for such patients."""
    predictor, scores = Default("default", TrainOptions(), sources()), []
    patients = driver._with_results(predictor.read(cohort, silent), cohort)
    for hospital in cohort["institution"][cohort["id"].isin(ids)].unique():
        is_tested = patients["institution"] == hospital
        waiting = patients.rows(is_tested & pd.Series(patients["id"]).isin(ids).to_numpy())
        variants = predictor.variants(patients.rows(~is_tested))
        for name in ("full", "no_scans", "no_enhancing"):
            task = Task(("grade4", "idh", CODEL) if name == "full" else ("grade4", "idh"), name)
            fit = predictor.fit(variants[name], task)
            if (has_inputs := fit.model.has_inputs(waiting)).any():
                tested, waiting = waiting.rows(has_inputs), waiting.rows(~has_inputs)
                variant = driver.Variant(fit.model, driver._bands(predictor, fit, variants[name], task))
                scores.append(pd.DataFrame(Table(variant.predict(tested) | fit.comparators(tested), id=tested["id"])))
    return pd.concat(scores).merge(cohort[["id", "age", "idh", CODEL]], on="id")


def report(title, scored, marker):
    def interval(found):
        return "{value:.3f} ({low:.3f} to {high:.3f})".format(**found)

    found = marker_summary(scored, marker)["pooled"]
    print(f"{title}: {found['patients']} patients, AUC {interval(found['auc'])}")
    print(f"  calibration slope {interval(found['calibration']['slope'])}")
    for name in ("age_alone", "baseline"):
        print(f"  {name}: {interval(found[name]['auc'])}, paired difference {interval(found[name]['lead'])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    add_arguments(parser)
    given = parser.parse_args()
    cohort = training_cohort(given.data, given.studies, given.lower_grade, given.cache)
    ids = ["-".join(folder.name.split("_")[:3]) for folder in given.lower_grade.glob("TCGA_*")]
    scored = held_out(cohort[~(cohort["age"] < 18)], ids)
    report("IDH", scored, "idh")
    print(pd.crosstab(scored["idh"], scored["call_idh"].map({0: "wildtype", 1: "mutant"}).fillna("indeterminate")))
    mutant = scored[scored["idh"] == 1].copy()
    report("1p/19q in mutant tumours, IDH not entered", mutant, CODEL)
    for source in ("pred", "baseline"):
        mutant[f"{source}_{CODEL}"] /= mutant[f"{source}_idh"]
    report("1p/19q in mutant tumours, as a share of the chance of a mutation", mutant, CODEL)


if __name__ == "__main__":
    main()
