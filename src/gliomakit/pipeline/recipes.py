"""Training a recipe, and scoring a cohort with its model: the predictors and the segmenters alike."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.radiomics import FeatureRow
from gliomakit.core.training import TrainOptions
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.models.folder import Card, Model, lists_patients, load_model, save_model
from gliomakit.predictors.base import Sources
from gliomakit.predictors.registry import PREDICTORS
from gliomakit.predictors.splits import in_holdout
from gliomakit.predictors.trained import predict_cohort
from gliomakit.preprocess.prepare import PrepareOptions
from gliomakit.training import distributed

if TYPE_CHECKING:
    from pandas import DataFrame

    from gliomakit.cohort.options import ReadOptions

SEGMENTERS = ("segmenter", "mmformer", "cascade", "segresnet")
ANATOMY, DEFAULT, NOMOGRAM = "anatomy", "default", "nomogram"
RECIPES = (*PREDICTORS, *SEGMENTERS, ANATOMY)
_UNLISTED = "the model that it started from does not list its training patients, and may have met these"


def train(
    recipe: str, cohort: "DataFrame", out: str | Path, options: TrainOptions | None = None, progress: Progress = silent
) -> Model:
    """Fit a recipe to a cohort, validate it on patients that it was not fitted on, and write a model folder.

    Args:
        recipe: One of `RECIPES`.
        cohort: A table as `gliomakit.cohort.read.read_cohort` gives it.
        out: The model folder. It must be new, empty or a model.
        options: The seed, a held-out fold, the recipe's settings and the like.
        progress: Called with a message and the share of the work that is done.

    Example:
        >>> import pandas as pd, tempfile
        >>> cohort = pd.DataFrame({"id": [f"P{n}" for n in range(60)], "whole_ml": range(10, 70)})
        >>> cohort["idh"] = (cohort["whole_ml"] > 45) * 1.0
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     train("volumetric", cohort, f"{folder}/model").card.outputs
        ('idh',)
    """
    require_choice("recipe", recipe, (*PREDICTORS, *SEGMENTERS, ANATOMY))
    options, progress = options or TrainOptions(), silent if distributed.rank() else progress
    given, (cohort, notes) = cohort, untreated_patients(cohort, progress=portion(progress, 0, 0.05))
    progress = portion(progress, 0.05, 1)
    with distributed.destination(Path(out)) as folder:
        if recipe not in PREDICTORS:
            options.refuse(recipe, "target", "positive", "time", "time_unit", "covariates")
            if recipe == ANATOMY:
                from gliomakit.segmentation.anatomy.recipe import train as train_anatomy

                held = _held_out(cohort, options.holdout_fold)
                model = train_anatomy(cohort[~held], cohort[held], folder, options, progress)
            else:
                model = train_segmenter(recipe, cohort, folder, options, progress)
            return save_model(folder, _noted(model, *notes), model.weights(), _tables(model)) if notes else model
        from gliomakit.cohort.patients import is_treated
        from gliomakit.evaluation import flow
        from gliomakit.predictors import train as driver

        features = sources(options.features, options.reading)
        treated = flow.exclusions(given, {flow.TREATED: is_treated(given)})
        return driver.train(recipe, cohort, folder, options, features, notes, progress, treated)


def untreated_patients(
    cohort: "DataFrame", trained_on: "DataFrame | None" = None, progress: Progress = silent
) -> tuple["DataFrame", list[str]]:
    """The untreated rows, with one `patient` for those that hold the same images; and what to tell the user of that."""
    from gliomakit.cohort.patients import is_treated, link_copies

    treated = is_treated(cohort)
    if treated.all() and len(cohort):
        raise GliomaError("Every study of this cohort was made after treatment, and the models are for untreated ones.")
    cohort, notes = link_copies(cohort[~treated], trained_on, progress)
    if treated.any():
        notes.append(f"Left out, as made after treatment: {treated.sum()} of {len(treated)} rows.")
    return cohort, notes


def score(
    model: Model,
    cohort: "DataFrame",
    device: str = "auto",
    progress: Progress = silent,
    features: Sequence[Path] = (),
    reading: "ReadOptions | None" = None,
) -> "DataFrame":
    """Each patient's `id`, and the scores that `evaluation.metrics.summarise` reads. A segmenter's are its Dice."""
    if model.card.recipe == ANATOMY:
        raise GliomaError(f"{model.card.name} is an anatomy model, which labels the brain. Use `glioma batch`.")
    if is_segmenter(model):
        from gliomakit.segmentation import scoring

        return scoring.score(model, cohort, device, progress)
    scores = predict_cohort(model, cohort, sources(features, reading), device, progress)
    if model.card.recipe == DEFAULT and model == load_model(DEFAULT) and "risk" in scores:
        return _with_survival_of_an_analysis(scores, cohort)
    return scores


def _with_survival_of_an_analysis(scores: "DataFrame", cohort: "DataFrame") -> "DataFrame":
    """The bundled default model's table, with the survival that the bundled nomogram makes of its predictions."""
    from gliomakit.evaluation.scores import column

    inputs = scores.drop(columns="note").assign(age=column(cohort, "age"))
    survival = predict_cohort(load_model(NOMOGRAM), inputs, sources()).filter(regex=r"^(risk|high_risk|alive_\d+)$")
    # What the default model withholds from a patient stays withheld.
    return scores.assign(**{name: values.where(scores[name].notna()) for name, values in survival.items()})


def is_segmenter(model: Model) -> bool:
    return require_choice("recipe", model.card.recipe, (*PREDICTORS, *SEGMENTERS, ANATOMY)) in SEGMENTERS


def takes_features(model: Model) -> bool:
    return model.card.recipe in PREDICTORS and PREDICTORS[model.card.recipe].reads_feature_tables


def require_features_taken(models: Sequence[Model]) -> None:
    """Refuse feature tables that none of these models would read."""
    if not any(map(takes_features, models)):
        raise GliomaError(f"--features is for learners. The {models[0].card.recipe} recipe has no use for it.")


def sources(tables: Sequence[Path] = (), reading: "ReadOptions | None" = None) -> Sources:
    return Sources(_radiomics, tables, reading)


def _radiomics(
    study: Study, mask: TumourMask, preset: str, images: Sequence[str], options: PrepareOptions
) -> FeatureRow:
    from gliomakit.pipeline.features import study_features

    return study_features(study, mask, preset=preset, only=images, options=options)


def _held_out(cohort: "DataFrame", fold: int | None) -> np.ndarray:
    """A patient with one study in the fold is held out whole."""
    from gliomakit.cohort.patients import among
    from gliomakit.evaluation.scores import column

    if fold is None:
        return np.zeros(len(cohort), bool)
    in_fold = among(cohort, cohort[column(cohort, "fold") == fold])
    return in_holdout(np.where(in_fold, fold, np.nan), fold)


def train_segmenter(recipe: str, cohort: "DataFrame", out: Path, options: TrainOptions, progress: Progress) -> Model:
    from gliomakit.cohort.batch_folder import has_automatic_mask
    from gliomakit.segmentation.dataset import labelled_rows
    from gliomakit.segmentation.recipe import train as fit

    if recipe == "segresnet":
        raise GliomaError(
            "A segresnet model comes from `glioma models import`. To train one, use segmenter, mmformer or cascade."
        )
    fold = options.holdout_fold
    if fold is None:
        return fit(recipe, cohort, out, options, progress)
    held = _held_out(cohort, fold)
    # A segmenter would be compared with its own work.
    validating = held & ~has_automatic_mask(cohort)
    if not validating.any():
        raise GliomaError(f"The masks of fold {fold} are automatic, so they cannot judge a segmenter.")
    labelled_rows(cohort[validating])
    model = fit(recipe, cohort[~held], out, options, portion(progress, 0, 0.95))
    return validate_segmenter(
        model, cohort[validating], f"fold {fold}, kept out of training", options.device, portion(progress, 0.95, 1)
    )


def validate_segmenter(model: Model, held: "DataFrame", method: str, device: str, progress: Progress) -> Model:
    """Score patients that the model was not trained on, and store the metrics with it."""
    from gliomakit.cohort.patients import among, first_studies
    from gliomakit.evaluation.metrics import summarise

    tables = {name: table for name, table in _tables(model).items() if name != "predictions"}
    # A model that was fine-tuned may have met these patients before.
    held = held[first_studies(held) & ~among(held, tables["patients"])]
    if held.empty:
        card = _noted(model, "It has not been validated: the model that it started from met every held-out patient.")
        return save_model(model.path, card, model.weights(), tables)
    card = model.card
    if not lists_patients(model):
        card = _noted(model, f"Its metrics may be too high: {_UNLISTED}.")
        method = f"{method}, though {_UNLISTED}"
    scored = held.filter(["id", "site"]).merge(score(model, held, device, progress), on="id")
    card = replace(card, validation={**summarise(scored, method)})
    return save_model(model.path, card, model.weights(), tables | {"predictions": scored})


def _noted(model: Model, *notes: str) -> Card:
    training = model.card.training
    return replace(model.card, training=training | {"notes": [*training.get("notes", ()), *notes]})


def _tables(model: Model) -> dict[str, "DataFrame"]:
    names = ("patients", "losses", "predictions")
    return {name: table for name in names if (table := model.training_table(name)) is not None}
