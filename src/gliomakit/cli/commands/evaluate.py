"""`glioma evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli.cohort_options import load_cohort, takes_cohort_options
from gliomakit.cli.options import Covariates, Device, FeatureTables, names_in, option
from gliomakit.cohort.options import ReadOptions


@takes_cohort_options
def command(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A bundled model's name, or a model folder.")],
    out: Annotated[Path, option("DIR", "The folder for the report, tables, plots and methods.")],
    cohort: Annotated[
        Path | None,
        typer.Argument(
            metavar="[COHORT]", help="A table or a batch folder. Without one, the model's own validation is reported."
        ),
    ] = None,
    against: Annotated[str | None, option("MODEL", "A second model, to compare on the same patients.")] = None,
    covariates: Covariates = None,
    include_training: Annotated[
        bool, typer.Option("--include-training", help="Keep the model's training patients. That is no validation.")
    ] = False,
    features: FeatureTables = None,
    device: Device = "auto",
    *,
    reading: ReadOptions,
) -> None:
    """Report a model's Dice, AUC or C-index, with a paper's tables and plots."""
    from gliomakit.cli import console
    from gliomakit.core.files import REPORT
    from gliomakit.evaluation.tables import comparison_table, overview
    from gliomakit.models.folder import load_model
    from gliomakit.pipeline.evaluate import evaluate

    loaded, comparator = load_model(model), None if against is None else load_model(against)
    table = None if cohort is None else load_cohort(cohort, reading)
    with console.progress_bar() as progress:
        metrics = evaluate(
            loaded,
            table,
            out,
            device,
            progress,
            features=features or (),
            reading=reading,
            against=comparator,
            include_training=include_training,
            covariates=names_in(covariates),
        )
    for warning in metrics["warnings"]:
        console.err.print(warning)
    console.out.print(f"{metrics['patients']} patients: {metrics['method']}.")
    console.print_table(overview(metrics).cells, overview(metrics).headings)
    if comparator:
        compared = comparison_table({comparator.card.name: metrics["against"]["outputs"]}, metrics)
        console.print_table(compared.cells, compared.headings)
    console.out.print(f"Report: {out / REPORT}")
