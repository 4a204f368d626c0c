"""The predictors' safety net: what is measured, and the script that froze it.

    PYTHONPATH=RELEASE/src:Testing python -m support.released_predictors models      the folders and their numbers
    python -m support.released_predictors real DATA                                  each recipe on real patients

The folders under Testing/released/models were written by 0.3.0, and are never written again. They were fitted to
made-up patients, and their predictions mean nothing. `volumetric-by-age` is from `made_up_cohort(160)`.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from support.learners import QUICK, feature_cohort, medimage_tables, tcga_cohort
from support.networks import TINY, planted_cohort, planted_mask
from support.volumetric import made_up_cohort

from gliomakit.cohort.read import read_cohort
from gliomakit.core.training import TrainOptions
from gliomakit.models.folder import load_model
from gliomakit.pipeline.case import predict
from gliomakit.pipeline.evaluate import metrics_of
from gliomakit.pipeline.predictions import predict_table
from gliomakit.pipeline.recipes import train

RELEASED = Path(__file__).parents[1] / "released"
MODELS = RELEASED / "models"
TABULAR = ("radiomics", "fusion", "forest", "physio")
NETWORKS = ("multitask", "pdnet")
RECIPES = ("volumetric", "nomogram", *TABULAR, *NETWORKS)


def made_up_training(recipe, folder, patients=48):
    """The cohort and the options from which the stored model of this recipe was fitted. `patients` have masks."""
    if recipe in TABULAR:
        settings = QUICK[recipe] | {"folds": 2, "markers": "idh"}
        settings |= {"learners": "mlp,adaboost,cnn,lstm", "epochs": 10} if recipe == "physio" else {}
        return feature_cohort(70, width=4), TrainOptions(settings=settings)
    if recipe in NETWORKS:
        own = {"tasks": "idh,survival", "age": "yes", "width": 4} if recipe == "multitask" else {"tasks": "idh"}
        settings = TINY | {"folds": 2, "blocks": "1", "learning_rate": 0.01} | own
        return read_cohort(planted_cohort(folder, patients)), TrainOptions(steps=40, settings=settings)
    cohort = made_up_cohort(500, age_gap=2) if recipe in ("default", "volumetric") else made_up_cohort(160)
    cohort = cohort.drop(columns=["site", "codel_1p19q", "mgmt"])
    if recipe == "nomogram":
        cohort["kps"] = np.resize([60.0, 90.0], len(cohort))
        cohort["os_days"] *= (cohort["kps"] / 60) ** 3
    return cohort, TrainOptions()


def made_up_numbers(recipe, model, folder):
    """A model's table of a few new patients and, where it can run on a mask, what an analysis takes from it."""
    if recipe in TABULAR:
        return {"table": table_numbers(model, feature_cohort(4, width=4, seed=1))}
    if recipe in NETWORKS:
        cohort = read_cohort(planted_cohort(folder, 4))
    else:
        cohort = made_up_cohort(4, seed=1).assign(kps=[60, 90, np.nan, 70])
        cohort.loc[3, "age"] = np.nan
    # A nomogram reads the default model's probabilities, so that is the stored one too.
    result = predict(planted_mask(True, seed=99), age=61, models=list({MODELS / "volumetric", model.path}))
    return {"table": table_numbers(model, cohort), "analysis": analysis_numbers(result, recipe)}


def table_numbers(model, cohort):
    table = predict_table(model, cohort, device="cpu").select_dtypes("number").dropna(axis=1, how="all")
    return {name: [None if np.isnan(value) else round(value, 6) for value in table[name]] for name in table}


def analysis_numbers(result, recipe):
    if recipe == "nomogram":
        chart = result.nomogram["endpoints"]["os"]
        return {"points": [axis["points"] for axis in chart["axes"]], "most_points": chart["most_points"]}
    source = result if recipe == "volumetric" else next(o for o in result.opinions if o.recipe == recipe)
    markers = {name: marker for name, marker in source.markers.items() if marker.probability is not None}
    numbers = {name: [round(m.probability, 6), m.call, m.threshold] for name, m in markers.items()}
    if recipe == "volumetric":
        return numbers | {"survival": result.survival and [result.survival.risk, result.survival.median_months]}
    return numbers | {"dps": source.score and [source.score.value, source.score.cut_off, source.score.percentile]}


def headline(metrics):
    """Of each output: the patients, the AUC or C-index with its interval, and the share left without a call."""
    found = {"method": metrics["method"]}
    outputs = metrics["markers"] | {key: metrics[key] for key in ("survival", "pfs") if metrics.get(key)}
    for output, figures in outputs.items():
        pooled = figures["pooled"]
        statistic = pooled.get("auc") or pooled.get("c_index") or {}
        found[output] = {"patients": pooled["patients"]} | {name: round(v, 5) for name, v in statistic.items()}
        if pooled.get("calls"):
            found[output]["indeterminate"] = round(pooled["calls"]["indeterminate"]["value"], 5)
    return found


def real_numbers(recipe, data, folder):
    """The metrics and first predictions of a recipe that is trained on real patients.

    A network's training differs between processors, so the networks are represented by the bundled weights.
    """
    if recipe == "multitask":
        model, masks = load_model(recipe), read_cohort(data / "masks.csv")[::40]
        return {"metrics": headline(metrics_of(model, None)), "predictions": table_numbers(model, masks)}
    if recipe in TABULAR:
        settings = QUICK[recipe] | {"markers": "idh"}
        cohort, options = tcga_cohort(data), TrainOptions(features=medimage_tables(data)[:1], settings=settings)
    else:
        cohort, options = read_cohort(data / "volumes.csv"), TrainOptions()
    model = train(recipe, cohort, folder / recipe, options)
    scores = model.training_table("predictions").filter(["pred_idh", "risk"]).dropna()[:5]
    return {"metrics": headline(model.card.validation), "predictions": scores.round(6).to_dict("list")}


def write(path, numbers):
    lines = [f" {json.dumps(recipe)}: {json.dumps(found)}" for recipe, found in numbers.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def main(what, scratch, data=None):
    if what == "real":
        numbers = {recipe: real_numbers(recipe, Path(data), scratch) for recipe in RECIPES if recipe != "pdnet"}
        write(RELEASED / "predictors_real.json", numbers)
        return
    numbers = {}
    for recipe in RECIPES:
        cohort, options = made_up_training(recipe, scratch)
        numbers[recipe] = made_up_numbers(recipe, train(recipe, cohort, MODELS / recipe, options), scratch)
    write(RELEASED / "predictors_models.json", numbers)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary), *sys.argv[2:])
