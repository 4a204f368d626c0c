"""`glioma batch`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gliomakit.cli import study_options as given
from gliomakit.cli.cohort_options import takes_cohort_options
from gliomakit.cli.options import Device, option
from gliomakit.cohort.options import ReadOptions
from gliomakit.core.radiomics import PRESETS

if TYPE_CHECKING:
    from gliomakit.preprocess.prepare import PrepareOptions

SOME_FAILED = 1
NOTES = """
The exit status is 0 if every case has a result, and 1 if some cases failed. It is 2 if the run was refused or had to
stop. Finished cases are always kept. A failed case keeps what an earlier run wrote, and is tried again next time.

\b
Event                            What happens
The run is killed                Its workers end too. Each file is complete or absent.
A worker runs out of memory      Its case is tried again at the end, alone.
results.csv is open in Excel     On Windows, the new table is saved as results-DATE-TIME.csv.
A table was changed by hand      It is not overwritten. Move it, and run the batch again.
The disk is full                 The run stops.
A second run uses the folder     It is refused, if the file system has working locks.
A Dask worker is lost            Other workers take its cases.
No Dask worker for ten minutes   The run stops.

A row with a mask and no scans gets predictions and a summary, but no report. An id that is not a safe name for a
folder, such as a/b, gets a cleaned name.

The contact sheet lists failed cases first, and then masks that deserve a look. Such a mask is empty, under 5 mL or over
250 mL, in four or more pieces, over 5% outside the FLAIR, or no brighter than the brain on FLAIR. Within each group,
the lowest expected Dice comes first. These rules only set the order, and change no result.
"""


@takes_cohort_options
@given.takes_preparation
def command(
    *,
    cohort: Annotated[Path, typer.Argument(help="A CSV, TSV or XLSX table, or a folder of studies.")],
    out: Annotated[Path, option("DIR", "The folder for results.csv and each case's results.")],
    clinical: Annotated[list[Path] | None, option("SHEET", "A clinical sheet, which is joined by id.")] = None,
    radiomics: Annotated[str | None, option("PRESET", f"Also write features.csv: {', '.join(PRESETS)}.")] = None,
    save_prepared: given.SavePrepared = False,
    jobs: Annotated[int | None, option("N", "Cases at a time. By default, one for each core.")] = None,
    scheduler: Annotated[str | None, option("ADDRESS", "A Dask scheduler's address, or its scheduler file.")] = None,
    masks: Annotated[
        bool | None,
        typer.Option(
            "--use-masks/--ignore-masks",
            help="Predict from the cohort's masks, or segment. By default, a table's are used and a folder's are not.",
            show_default=False,
        ),
    ] = None,
    labels: Annotated[str | None, option("NAME", "The masks' convention, for rows that state none.")] = None,
    known: Annotated[
        list[str] | None, option("COLUMN", "Take this column as known: a marker, grade, kps or resection.")
    ] = None,
    model: given.Models = None,
    device: Device = "auto",
    options: "PrepareOptions",
    show_name: given.ShowName = False,
    reading: ReadOptions,
) -> None:
    """Analyse a whole cohort. Run it again to resume, or to bring changed cases up to date."""
    from gliomakit.cli import console
    from gliomakit.pipeline.batch import run_batch

    with console.progress_bar() as progress:
        batch = run_batch(
            cohort,
            out,
            clinical=clinical or (),
            radiomics=radiomics,
            save_prepared=save_prepared,
            jobs=jobs,
            scheduler=scheduler,
            models=model or (),
            device=device,
            options=options,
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
    console.out.print(f"Other commands take {out} as their cohort.")
    if batch.failed:
        raise typer.Exit(SOME_FAILED)
