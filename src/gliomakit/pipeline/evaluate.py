"""A model's figures, on its stored validation or on a cohort, as `metrics.json` and `report.html`."""

from pathlib import Path

import pandas as pd
from jinja2 import UndefinedError

from gliomakit.cohort.patients import among, first_studies
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import write_json, write_text
from gliomakit.core.progress import Progress, silent
from gliomakit.evaluation.figures import Figures
from gliomakit.evaluation.metrics import summarise, with_truth
from gliomakit.evaluation.tables import overview, sections
from gliomakit.models.folder import Model
from gliomakit.pipeline.outputs import METRICS, REPORT, RESULT
from gliomakit.pipeline.recipes import recipe_named
from gliomakit.report.page import render

METRICS_FORMAT = 1


def evaluate(
    model: Model, cohort: pd.DataFrame | None, out: Path, device: str = "auto", progress: Progress = silent
) -> Figures:
    """Write both files into `out`, and return the content of `metrics.json`."""
    if out.exists() and not out.is_dir():
        raise GliomaError(f"{out} is a file. --out names a folder for metrics.json and report.html.")
    if (out / RESULT).exists():
        raise GliomaError(f"{out} holds a patient's results, whose report would be replaced. Choose another folder.")
    figures = _stored(model) if cohort is None else _on_cohort(model, cohort, device, progress)
    identity = {"name": model.card.name, "recipe": model.card.recipe, "checksum": model.checksum}
    metrics = {"format": METRICS_FORMAT, "model": identity, "warnings": [], **figures}
    try:
        page = render("evaluation.html", metrics=metrics, card=model.card, overview=overview, sections=sections)
    except (KeyError, TypeError, ValueError, AttributeError, UndefinedError) as error:
        if cohort is not None:
            raise
        raise GliomaError(f"The model in {model.path} is damaged: its validation figures cannot be read.") from error
    write_json(out / METRICS, metrics)
    write_text(out / REPORT, page)
    return metrics


def _stored(model: Model) -> Figures:
    stored, predictions = model.card.validation, model.training_table("predictions")
    if predictions is not None:
        stored = stored | summarise(predictions, stored.get("method", "kept out of training"))
    if not _has_figures(stored):
        raise GliomaError(f"{model.card.name} holds no validation figures. Give a cohort that it was not trained on.")
    return {"source": "card" if predictions is None else "stored predictions", **stored}


def _on_cohort(model: Model, cohort: pd.DataFrame, device: str, progress: Progress) -> Figures:
    recipe = recipe_named(model.card.recipe)
    trained = model.training_table("patients")
    met = among(cohort, cohort[:0] if trained is None else trained)
    if met.all():
        raise GliomaError(
            f"{model.card.name} was trained on all {len(cohort)} patients of this cohort. Give other patients, "
            "or no cohort for the figures of its own validation."
        )
    later = ~met & ~first_studies(cohort)
    new = cohort[~met & ~later]
    scored = with_truth(recipe.score(model, new, device, progress), new)
    scored = scored[scored.filter(regex=r"^(pred_|dice_|risk$)").notna().any(axis=1)]
    summary = summarise(scored, "a cohort given for evaluation")
    if not _has_figures(summary):
        raise GliomaError(
            f"None of the {len(new)} patients that {model.card.name} was not trained on has both a prediction and "
            f"a result to check it against. It predicts: {', '.join(model.card.outputs) or 'nothing'}."
        )

    counts = {"training_patients_left_out": int(met.sum()), "without_prediction": len(new) - len(scored)}
    warnings = []
    if trained is None:
        warnings.append("This model does not list its training patients. Any in the cohort make its figures too good.")
    if met.any():
        warnings.append(f"Left out, because the model was trained on them: {met.sum()} of {len(cohort)} patients.")
    if later.any():
        warnings.append(
            f"Left out, as later studies of a patient who counts once: {later.sum()} of {len(cohort)} rows."
        )
    if counts["without_prediction"]:
        warnings.append(
            f"Left out, for want of a prediction: {counts['without_prediction']} of {len(cohort)} patients."
        )
    return {"source": "cohort", **counts, "warnings": warnings, **summary}


def _has_figures(summary: Figures) -> bool:
    return any(summary.get(part) for part in ("dice", "markers", "survival"))
