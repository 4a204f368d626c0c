from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli.cohort_options import load_cohort, takes_cohort_options
from gliomakit.cli.options import Covariates, Device, FeatureTables, names_in, option, pairs
from gliomakit.cohort.options import ReadOptions
from gliomakit.core.names import SURVIVAL
from gliomakit.core.targets import OWN_TARGET
from gliomakit.core.training import TrainOptions


@takes_cohort_options
def command(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="The kind of model, such as fusion or segmenter.")],
    cohort: Annotated[Path, typer.Argument(metavar="COHORT", help="A cohort table or folder, or a batch folder.")],
    out: Annotated[Path, option("MODEL", "The model folder to write.")],
    target: Annotated[
        str | None, option("COLUMN", "For learners: a column of two values to predict. With --time, the event.")
    ] = None,
    positive: Annotated[str | None, option("VALUE", "The target's value to predict, or that means an event.")] = None,
    time: Annotated[str | None, option("COLUMN", "For cox: the time to the event, or to the last follow-up.")] = None,
    time_unit: Annotated[str | None, option("UNIT", "The unit of --time: days, weeks, months or years.")] = None,
    covariates: Covariates = None,
    holdout_fold: Annotated[
        int | None, typer.Option(metavar="N", help="Keep this fold out, and validate on it.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="The seed of all random choices.")] = 0,
    terms: Annotated[
        str, typer.Option(metavar="TEXT", help="The data's terms of use and credit, for the model's card.")
    ] = "",
    steps: Annotated[int | None, typer.Option(metavar="N", help="For networks: the number of batches.")] = None,
    batch_size: Annotated[int | None, typer.Option(metavar="N", help="For networks: the patches in a batch.")] = None,
    patch_size: Annotated[int | None, typer.Option(metavar="N", help="For networks: a patch's side, in mm.")] = None,
    start_from: Annotated[str | None, typer.Option("--from", metavar="MODEL", help="A network to fine-tune.")] = None,
    device: Device = "auto",
    features: FeatureTables = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting of the recipe.")
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Train a model on a cohort. After an interruption, the same command continues where it stopped."""
    from gliomakit.cli import console
    from gliomakit.core.errors import require_choice
    from gliomakit.pipeline.recipes import RECIPES, train
    from gliomakit.training import distributed

    require_choice("recipe", recipe, RECIPES)
    options = TrainOptions(
        seed=seed,
        holdout_fold=holdout_fold,
        terms=terms,
        steps=steps,
        batch_size=batch_size,
        patch_size=patch_size,
        device=device,
        start_from=start_from,
        features=tuple(features or ()),
        target=target,
        positive=positive,
        time=time,
        time_unit=time_unit,
        covariates=names_in(covariates),
        settings=pairs("set", settings),
        reading=reading,
    )
    table = load_cohort(cohort, reading)
    with console.progress_bar() as progress:
        model = train(recipe, table, out, options, progress)
    if distributed.rank():
        return
    console.out.print(f"Trained on {model.card.training['patients']} of the cohort's {len(table)} rows: {out}")
    if holdout_fold is not None:
        console.out.print(f"Kept out of training: fold {holdout_fold}.")
    for note in model.card.training.get("notes", ()):
        console.out.print(note)
    best_variant = next(iter(model.card.settings.get("variants", {}).values()), model.card.settings)
    reasons = best_variant.get("not_predictable", {})
    # A network can give a number that failed validation. With variants, another one may have passed.
    unvalidated = [] if "variants" in model.card.settings else [name for name in model.card.outputs if name in reasons]
    own = model.card.settings.get("target")
    named = {OWN_TARGET: own["column"], SURVIVAL: f"the time to {own['column']}"} if own else {}
    predicted = [named.get(output, output) for output in model.card.outputs if output not in unvalidated]
    console.out.print(f"It predicts: {', '.join(predicted) or 'nothing'}.")
    for output, reason in reasons.items():
        start = (
            f"It gives {output} a number and no call" if output in unvalidated else f"Not {named.get(output, output)}"
        )
        console.out.print(f"{start}: {reason}.")
    if model.card.validation:
        console.out.print(
            f"For its metrics, and whether it beats the clinical baseline, run: glioma evaluate {out} --out DIR"
        )
