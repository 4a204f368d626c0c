"""The `segmenter` recipe, and what the recipes of the other segmentation networks share with it."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gliomakit.core.errors import GliomaError
from gliomakit.core.progress import Progress, portion
from gliomakit.core.training import TrainOptions
from gliomakit.models.folder import Card, Model, save_model
from gliomakit.models.lineage import lists_patients

if TYPE_CHECKING:
    from pandas import DataFrame

ROLE = "segmenter"
_UNLISTED = "the model that it started from does not list its training patients, and may have met these"


def train_network(recipe: str, cohort: "DataFrame", out: Path, options: TrainOptions, progress: Progress) -> Model:
    from gliomakit.cohort.patients import among
    from gliomakit.segmentation.dataset import labelled_rows
    from gliomakit.segmentation.recipe import train

    fold = options.holdout_fold
    if fold is None:
        return train(recipe, cohort, out, options, progress)
    # A patient with one study in the fold is held out whole.
    if "fold" not in cohort or not (held := among(cohort, cohort[cohort["fold"].isin([fold])])).any() or held.all():
        raise GliomaError(f"--holdout-fold {fold} needs a fold column, with some patients in that fold and some not.")
    labelled_rows(cohort[held])
    model = train(recipe, cohort[~held], out, options, portion(progress, 0, 0.95))
    return validate_segmenter(
        model, cohort[held], f"fold {fold}, kept out of training", options.device, portion(progress, 0.95, 1)
    )


train = partial(train_network, "segmenter")


def validate_segmenter(model: Model, held: "DataFrame", method: str, device: str, progress: Progress) -> Model:
    """Score patients that the model was not trained on, and store the figures with it."""
    from gliomakit.cohort.patients import among, first_studies
    from gliomakit.evaluation.metrics import summarise

    tables = {name: table for name in ("patients", "losses") if (table := model.training_table(name)) is not None}
    # A model that was fine-tuned may have met these patients before.
    held = held[first_studies(held) & ~among(held, tables["patients"])]
    if held.empty:
        card = _noted(model, "It has not been validated: the model that it started from met every held-out patient.")
        return save_model(model.path, card, model.weights(), tables)
    card = model.card
    if not lists_patients(model):
        card = _noted(model, f"Its figures may be too high: {_UNLISTED}.")
        method = f"{method}, though {_UNLISTED}"
    scored = held.filter(["id", "site"]).merge(score(model, held, device, progress), on="id")
    card = replace(card, validation=summarise(scored, method))
    return save_model(model.path, card, model.weights(), tables | {"predictions": scored})


def _noted(model: Model, note: str) -> Card:
    return replace(model.card, training=model.card.training | {"notes": [note]})


def score(model: Model, cohort: "DataFrame", device: str, progress: Progress) -> "DataFrame":
    from gliomakit.segmentation.scoring import score

    return score(model, cohort, device, progress)
