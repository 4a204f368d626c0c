"""`glioma batch`."""

from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli import study_options as given
from gliomakit.cli.cohort_options import takes_cohort_options
from gliomakit.cohort.options import ReadOptions

SOME_FAILED = 1


@takes_cohort_options
def command(
    cohort: Annotated[Path, typer.Argument(help="A CSV, TSV or XLSX table, or a folder of studies.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for results.csv and each case's results.")],
    reading: ReadOptions,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Cases at a time. By default, one a core.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler's address, or its scheduler file.")
    ] = None,
    masks: Annotated[
        bool | None,
        typer.Option(
            "--use-masks/--ignore-masks",
            help="Predict from the cohort's masks, or segment. By default, a table's are used and a folder's are not.",
            show_default=False,
        ),
    ] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="NAME", help="The masks' convention, if a row has none.")
    ] = None,
    known: Annotated[
        list[str] | None, typer.Option(metavar="MARKER", help="Take this column's results in place of predictions.")
    ] = None,
    model: given.Models = None,
    device: given.Device = "auto",
    n4: given.N4 = False,
    deformable: given.Deformable = False,
    trust_order: given.TrustOrder = False,
    show_name: given.ShowName = False,
) -> None:
    """Analyse a whole cohort. Run it again to resume, or to bring changed cases up to date."""
    from gliomakit.cli import console
    from gliomakit.pipeline.batch import run_batch
    from gliomakit.preprocess.prepare import PrepareOptions

    with console.progress_bar() as progress:
        batch = run_batch(
            cohort,
            out,
            jobs=jobs,
            scheduler=scheduler,
            models=model or (),
            device=device,
            options=PrepareOptions(n4=n4, deformable=deformable, check_order=not trust_order),
            use_masks=masks,
            labels=labels,
            known=known or (),
            show_name=show_name,
            reading=reading,
            progress=progress,
            notify=console.err.print,
        )
    console.out.print(f"{len(batch.computed)} computed, {len(batch.reused)} up to date, {len(batch.failed)} failed.")
    console.out.print(f"Results: {batch.results}\nContact sheet: {batch.contact_sheet}")
    if batch.failed:
        raise typer.Exit(SOME_FAILED)
