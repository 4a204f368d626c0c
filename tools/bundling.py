"""What the scripts that build the bundled predictors share."""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gliomakit.evaluation.details import coarse, details
from gliomakit.models.folder import BUNDLED, Model, save_model
from gliomakit.predictors.base import Json


def bundle(model: Model, out: Path, **tables: pd.DataFrame) -> Model:
    """The model with its training ids, and without its patients' labels and predictions.

    The curves that those would give are kept beside the card.
    """
    patients, predictions = model.training_table("patients"), model.training_table("predictions")
    assert patients is not None and predictions is not None
    card, tables = replace(model.card, name=out.name), {"patients": patients[["id"]], **tables}
    return save_model(out, card, model.weights(), tables, coarse(details(predictions)))


def with_further(model: Model, validation: Json) -> Model:
    """With what only the bundled model was validated on. The manual's tables read it from the card."""
    return replace(model, card=replace(model.card, validation=model.card.validation | {"further": validation}))


def parser(name: str, description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder of public data")
    arguments.add_argument("--out", type=Path, default=BUNDLED / name, help="by default, the bundled model's folder")
    return arguments


def run(build: Callable[..., Model], arguments: argparse.ArgumentParser) -> None:
    """Call `build` with the command line's arguments, and a `scratch` folder."""
    given = vars(arguments.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        model = build(scratch=Path(scratch), **given)
    print(f"{model.path} predicts: {', '.join(model.card.outputs) or 'nothing'}.")
