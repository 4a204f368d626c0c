"""A model's figures, on its stored validation or on a cohort, as `metrics.json`, `report.html` and SVG files."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd
from jinja2 import UndefinedError

from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.patients import among, first_studies, patient_keys
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import METRICS, REPORT, RESULT, write_json, write_text
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.evaluation.comparison import compare
from gliomakit.evaluation.details import details, not_evaluated
from gliomakit.evaluation.figures import Figures
from gliomakit.evaluation.metrics import in_order, summarise, with_truth
from gliomakit.evaluation.pictures import loss_pictures, mask_pictures
from gliomakit.evaluation.tables import outcomes, overview, sections
from gliomakit.evaluation.wording import Picture, Section, Table, title_of
from gliomakit.models.folder import CARD, Model
from gliomakit.models.lineage import lists_patients
from gliomakit.pipeline.recipes import RECIPES, recipe_named, require_features_taken, takes_features
from gliomakit.report.page import render

METRICS_FORMAT = 1
FIGURES = "figures"

_SCORES = r"^(pred_|type_|dice_|(pfs_)?risk$)"
_NAMES = ("baseline_name", "rival_names")
# What reading a card that was edited by hand can raise.
_UNREADABLE = (KeyError, TypeError, ValueError, AttributeError, UndefinedError)


def evaluate(
    model: Model,
    cohort: pd.DataFrame | None,
    out: Path,
    device: str = "auto",
    progress: Progress = silent,
    *,
    features: Sequence[Path] = (),
    reading: ReadOptions | None = None,
    against: Model | None = None,
) -> Figures:
    """Write the files into `out`, and return the content of `metrics.json`.

    `features` are a learner's tables, read with `reading`. `against` is a second model, for a paired comparison.
    """
    if out.exists() and not out.is_dir():
        raise GliomaError(f"{out} is a file. --out names a folder for metrics.json and report.html.")
    if (out / RESULT).exists():
        raise GliomaError(f"{out} holds a patient's results, whose report would be replaced. Choose another folder.")
    if (out / CARD).exists():
        raise GliomaError(f"{out} is a model's folder, which holds nothing else. Choose another.")
    if (out / FIGURES).exists() and not (out / FIGURES).is_dir():
        raise GliomaError(f"{out / FIGURES} is a file, where the folder of figures belongs. Choose another folder.")
    metrics, scored = _measure(model, cohort, device, portion(progress, 0, 0.9), features, reading, against)
    progress("Drawing", 0.9)
    try:
        parts = [*sections(metrics, [] if scored is None else mask_pictures(scored)), *_of_training(model)]
        variants = [(variant, list(sections(variant))) for variant in metrics.get("variants", {}).values()]
        page = render(
            "evaluation.html", metrics=metrics, card=model.card, overview=overview, sections=parts, variants=variants
        )
    except _UNREADABLE as error:
        if cohort is not None:
            raise
        raise _damaged(model) from error

    drawn = {f"{FIGURES}/{picture.stem}.svg": picture.svg for part in parts for picture in part.pictures}
    stale = _listed_figures(out) - drawn.keys()
    for file, picture in drawn.items():
        write_text(out / file, picture)
    metrics["figures"] = list(drawn)
    write_json(out / METRICS, metrics)
    write_text(out / REPORT, page)
    for file in stale:
        (out / file).unlink(missing_ok=True)
    return metrics


def metrics_of(
    model: Model,
    cohort: pd.DataFrame | None,
    device: str = "auto",
    progress: Progress = silent,
    *,
    features: Sequence[Path] = (),
    reading: ReadOptions | None = None,
    against: Model | None = None,
) -> Figures:
    """The content of `metrics.json`, with nothing drawn or written."""
    return _measure(model, cohort, device, progress, features, reading, against)[0]


def _measure(
    model: Model,
    cohort: pd.DataFrame | None,
    device: str,
    progress: Progress,
    features: Sequence[Path],
    reading: ReadOptions | None,
    against: Model | None,
) -> tuple[Figures, pd.DataFrame | None]:
    """The metrics, and the scores behind them where the model has those."""
    models = [model, against] if against else [model]
    if features and cohort is None:
        raise GliomaError("--features needs a cohort, which holds the results to check against.")
    if features:
        require_features_taken(models)

    def scores(of: Model, patients: pd.DataFrame, bar: Progress) -> pd.DataFrame:
        tables = {"features": tuple(features), "reading": reading} if features and takes_features(of) else {}
        try:
            scored = with_truth(recipe_named(of.card.recipe).score(of, patients, device, bar, **tables), patients)
        except GliomaError as error:
            if tables and cohort is not None and (gone := len(cohort) - len(patients)):
                raise GliomaError(
                    f"{error} Training patients and later studies, {gone} rows, were left out."
                ) from error
            raise
        return scored[scored.filter(regex=_SCORES).notna().any(axis=1)]

    if cohort is None:
        scored, rival = model.training_table("predictions"), against and against.training_table("predictions")
        if against and (scored is None or rival is None):
            lacking = model if scored is None else against
            raise GliomaError(
                f"{lacking.card.name} came without its patients' predictions. Give a cohort to compare on."
            )
        figures = _stored(model, scored)
        if not model.card.training.get("started_from", {}).get("listed", True):
            figures["warnings"] = [*figures.get("warnings", []), _unlisted("The model that this one started from")]
    else:
        new, figures = _new_patients(model, cohort)
        scored, rival = scores(model, new, portion(progress, 0, 1 / len(models))), None
        if against:
            unseen = _new_patients(against, cohort)[0]
            rival = scores(against, unseen, portion(progress, 0.5, 1))
            if not lists_patients(against):
                figures["warnings"].append(_unlisted(against.card.name))
        figures = _on_cohort(model, len(cohort), len(new), scored, figures)

    identity = _identity(model)
    metrics = {"format": METRICS_FORMAT, "model": identity, "warnings": [], **figures}
    try:
        reasons = metrics["not_evaluated"] = not_evaluated(metrics)
        stated = [f"{title_of(name)} is not evaluated: {why}." for name, why in reasons.items()]
        nothing = not metrics["dice"] and reasons.keys() >= outcomes(metrics).keys()
    except _UNREADABLE as error:
        raise _damaged(model) from error
    if nothing:
        raise GliomaError(" ".join([f"These {metrics['patients']} patients cannot judge {model.card.name}.", *stated]))
    metrics["warnings"] = [*metrics["warnings"], *stated]
    if scored is not None:
        if against and rival is not None:
            metrics["against"] = _against(model, scored, against, rival)
        metrics |= details(scored)
    return metrics, scored


def _stored(model: Model, predictions: pd.DataFrame | None) -> Figures:
    stored = model.card.validation
    if predictions is not None:
        stored = stored | summarise(predictions, stored.get("method", "kept out of training"))
    if not _has_figures(stored):
        raise GliomaError(f"{model.card.name} holds no validation figures. Give a cohort that it was not trained on.")
    return {"source": "card" if predictions is None else "stored predictions", **stored}


def _new_patients(model: Model, cohort: pd.DataFrame) -> tuple[pd.DataFrame, Figures]:
    """The first study of each patient that the model was not trained on, and who was left out."""
    trained = model.training_table("patients")
    met = among(cohort, cohort[:0] if trained is None else trained)
    if met.all():
        raise GliomaError(
            f"{model.card.name} was trained on all {len(cohort)} patients of this cohort. Give other patients, "
            "or no cohort for the figures of its own validation."
        )
    later = ~met & ~first_studies(cohort)
    warnings = [_unlisted("This model")] if not lists_patients(model) else []
    if met.any():
        warnings.append(f"Left out, because the model was trained on them: {met.sum()} of {len(cohort)} patients.")
    if later.any():
        warnings.append(
            f"Left out, as later studies of a patient who counts once: {later.sum()} of {len(cohort)} rows."
        )
    return cohort[~met & ~later], {"training_patients_left_out": int(met.sum()), "warnings": warnings}


def _on_cohort(model: Model, given: int, new: int, scored: pd.DataFrame, left_out: Figures) -> Figures:
    summary = summarise(scored, "a cohort given for evaluation")
    if not _has_figures(summary):
        raise GliomaError(
            f"None of the {new} patients that {model.card.name} was not trained on has both a prediction and "
            f"a result to check it against. It predicts: {', '.join(model.card.outputs) or 'nothing'}."
        )
    if unscored := new - len(scored):
        left_out["warnings"].append(f"Left out, for want of a prediction: {unscored} of {given} patients.")
    names = {key: model.card.validation[key] for key in _NAMES if key in model.card.validation}
    return {"source": "cohort", **left_out, "without_prediction": unscored, **names, **summary}


def _against(model: Model, scored: pd.DataFrame, against: Model, rival: pd.DataFrame) -> Figures:
    # Two models may have been trained on tables that spell a patient's id in two ways.
    own, other = (in_order(table).pipe(lambda t: t.set_axis(patient_keys(t))) for table in (scored, rival))
    own, other = own[~own.index.duplicated()], other[~other.index.duplicated()]
    own = own[own.index.isin(other.index)]
    outputs = compare(own, other.loc[own.index])
    if not outputs:
        raise GliomaError(
            f"{model.card.name} and {against.card.name} cannot be compared: they have predictions for {len(own)} "
            "of the same patients, and no output in common with enough results to check it against."
        )
    return {**_identity(against), "patients": len(own), "outputs": outputs}


def _of_training(model: Model) -> list[Section]:
    """The recipe's own tables and pictures, and the losses. A model from a later release may have an unknown recipe."""
    recipe = recipe_named(model.card.recipe) if model.card.recipe in RECIPES else None

    def own(name: str) -> Figures:
        return getattr(recipe, name)(model) if hasattr(recipe, name) else {}

    tables = []
    for text, rows in own("tables").items():
        if rows:
            title, _, caption = text.partition(". ")
            tables.append(Table([{name: str(cell) for name, cell in row.items()} for row in rows], caption, title))
    pictures = [
        Picture("model_" + re.sub(r"\W", "_", stem), title.rstrip("."), svg, wide=_is_wide(svg))
        for stem, (title, svg) in own("figures").items()
    ]
    if (losses := model.training_table("losses")) is not None:
        pictures += loss_pictures(losses)
    return [Section("From its training", "", tables, pictures)] if tables or pictures else []


def _is_wide(svg: str) -> bool:
    width = re.search(r'viewBox="0 0 ([\d.]+)', svg)
    return width is None or float(width[1]) > 400


def _listed_figures(out: Path) -> set[str]:
    """Those of an earlier evaluation in this folder, which must not pass for this one's."""
    with suppress(OSError, *_UNREADABLE):
        listed = json.loads((out / METRICS).read_bytes())["figures"]
        return {file for file in listed if re.fullmatch(rf"{FIGURES}/\w+\.svg", file)}
    return set()


def _has_figures(summary: Figures) -> bool:
    return any(summary.get(part) for part in ("dice", "markers", "survival", "pfs"))


def _identity(model: Model) -> Figures:
    return {"name": model.card.name, "recipe": model.card.recipe, "checksum": model.checksum}


def _unlisted(name: str) -> str:
    return f"{name} does not list its training patients, or not all. Any in the cohort make its figures too good."


def _damaged(model: Model) -> GliomaError:
    return GliomaError(f"The model in {model.path} is damaged: its validation figures cannot be read.")
