"""`glioma evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli.cohort_options import load_cohort, takes_cohort_options
from gliomakit.cli.study_options import Device
from gliomakit.cohort.options import ReadOptions


@takes_cohort_options
def command(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A bundled model's name, or a model folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for metrics.json and report.html.")],
    reading: ReadOptions,
    cohort: Annotated[
        Path | None, typer.Argument(metavar="[COHORT]", help="Without one, the model's own validation is reported.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Report a model's Dice, AUC or C-index, with intervals, by site and beside age alone."""
    from gliomakit.cli import console
    from gliomakit.evaluation.tables import overview
    from gliomakit.models.folder import load_model
    from gliomakit.pipeline.evaluate import evaluate

    loaded = load_model(model)
    table = None if cohort is None else load_cohort(cohort, reading)
    with console.progress_bar() as progress:
        metrics = evaluate(loaded, table, out, device, progress)
    for warning in metrics["warnings"]:
        console.err.print(warning)
    console.out.print(f"{metrics['patients']} patients: {metrics['method']}.")
    console.print_table(overview(metrics).cells, overview(metrics).headings)
    console.out.print(f"Report: {out / 'report.html'}")
