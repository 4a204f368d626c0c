"""Batches, training, evaluation and the multi-omics analysis, as the command line runs them."""

import inspect
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from typing import cast

from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.read import understand
from gliomakit.core import messages
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.messages import Json
from gliomakit.core.progress import Progress
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation.records import Metrics
from gliomakit.evaluation.survival import SUMMARY_KEYS
from gliomakit.evaluation.tables import prognosis_rows
from gliomakit.models.folder import load_model
from gliomakit.pipeline import api, evaluate, recipes
from gliomakit.pipeline.batch import run_batch
from gliomakit.pipeline.compare import compare
from gliomakit.pipeline.loaded import chosen_models
from gliomakit.survival.time import ENDPOINTS
from gliomakit.worker.jobs import answers
from gliomakit.worker.jobs.case import prepare_options

NO_CURVES = "This model does not keep the curves of its validation. Give a cohort to see them."


def _checked(callee: Callable[..., object], given: Json, but: tuple[str, ...] = ()) -> Json:
    """The user's keyword arguments, with a misspelt one refused by name."""
    allowed = [name for name in inspect.signature(callee).parameters if name not in but]
    return {require_choice("option", name, allowed): value for name, value in given.items()}


def read_options(given: Json) -> ReadOptions:
    return ReadOptions(**_checked(ReadOptions, given))


@answers(messages.CheckModels)
def check_models(request: messages.CheckModels, progress: Progress) -> None:
    chosen_models(request.models)


@answers(messages.Batch)
def batch(request: messages.Batch, progress: Progress) -> Json:
    arguments = _checked(run_batch, request.arguments, but=("cohort", "out", "options", "progress", "notify"))
    arguments["reading"] = read_options(arguments.get("reading", {}))
    options = prepare_options(request.options, request.options)
    done = run_batch(request.cohort, request.out, options=options, progress=progress, **arguments)
    answer = {name: value for name, value in vars(done).items() if name != "table"}
    return {name: str(value) if isinstance(value, Path) else value for name, value in answer.items()}


@answers(messages.Train)
def train(request: messages.Train, progress: Progress) -> Json:
    require_choice("recipe", request.recipe, recipes.RECIPES)
    options = _checked(TrainOptions, request.options)
    options |= {"features": tuple(options["features"]), "reading": read_options(options.get("reading", {}))}
    progress("Reading the cohort", 0)
    table = understand(request.cohort, options["reading"])
    card = recipes.train(request.recipe, table.frame, request.out, TrainOptions(**options), progress).card
    return {
        "path": str(request.out),
        "patients": card.training["patients"],
        "outputs": list(card.outputs),
        "not_predictable": card.validation.get("not_predictable", {}),
        "notes": [*table.remarks(), *card.training.get("notes", ())],
    }


@answers(messages.Evaluate)
def evaluate_model(request: messages.Evaluate, progress: Progress) -> Json:
    arguments = _checked(api.evaluate, request.arguments, but=("model", "cohort", "out", "progress"))
    arguments["reading"] = read_options(arguments.get("reading", {}))
    return dict(api.evaluate(request.model, request.cohort, request.out, progress=progress, **arguments))


@answers(messages.Compare)
def compare_masks(request: messages.Compare, progress: Progress) -> Json:
    arguments = _checked(compare, request.arguments, but=("masks", "reference", "out", "progress"))
    arguments["reading"] = read_options(arguments.get("reading", {}))
    done = compare(request.masks, request.reference, request.out, progress=progress, **arguments)
    patients = done.patients.astype(object).where(done.patients.notna(), None).to_dict("records")
    return {"report": str(done.report), "patients": patients, "notes": done.notes}


@answers(messages.EvaluateSurvival)
def evaluate_survival(request: messages.EvaluateSurvival, progress: Progress) -> Json:
    endpoint = require_choice("endpoint", request.endpoint, ENDPOINTS)
    key, name = SUMMARY_KEYS[endpoint], ENDPOINTS[endpoint].title.lower()
    progress("Evaluating", 0)
    model, patients = load_model(request.model), request.cohort.name if request.cohort else "its own validation"
    table = understand(request.cohort, read_options(request.reading)) if request.cohort else None
    for column in (f"{endpoint}_days", f"{endpoint}_event"):
        if table and column not in table.frame:
            raise GliomaError(f"{patients} has no column {column}, so it gives no {name}.")
    metrics = evaluate.metrics_of(model, table.frame if table else None, request.device, progress)
    if not metrics.get(key):
        reason = metrics.get("not_evaluated", {}).get(key)
        raise GliomaError(reason or f"There is no prediction of {name} by {model.card.name} to check.")
    curves = metrics.get("prognosis", {}).get(endpoint)
    warnings = [*(table.notes if table else ()), *metrics["warnings"]]
    if not (curves or table):
        warnings.append(NO_CURVES)
    return (curves or {"kaplan_meier": None, "landmarks": []}) | {
        "title": f"{model.card.name} on {patients}: {name}",
        "endpoint": endpoint,
        "summary": metrics[key],
        "rows": prognosis_rows(cast(Metrics, metrics), endpoint),
        "warnings": warnings,
    }


@answers(messages.Biology)
def biology(request: messages.Biology, progress: Progress) -> Json:
    from gliomakit.biology.run import analyze_biology

    done = analyze_biology(request.scores, request.out, progress=progress, **request.arguments)
    return vars(done) | {
        "report": str(done.report),
        "tables": {name: str(path) for name, path in done.tables.items()},
        "findings": [list(astuple(finding)) for finding in done.findings],
    }
