"""`glioma cohort`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli.cohort_options import load_cohort, takes_cohort_options
from gliomakit.cohort.options import ReadOptions


@takes_cohort_options
def command(
    table: Annotated[Path, typer.Argument(help="A CSV, TSV or XLSX table, a folder of studies, or a batch.")],
    reading: ReadOptions,
) -> None:
    """Print a cohort as it was understood, as CSV."""
    from gliomakit.cli import console
    from gliomakit.cohort.patients import link_copies
    from gliomakit.cohort.write import in_words, table_text

    cohort = load_cohort(table, reading)
    with console.progress_bar() as progress:
        linked, copies = link_copies(cohort, progress=progress)
    for note in copies:
        console.err.print(note)
    if copies:
        cohort = cohort.assign(patient=linked["patient"])
    # As bytes, so that a redirected table is UTF-8 whatever the console's encoding.
    sys.stdout.buffer.write(table_text(in_words(cohort)).encode())
    sys.stdout.flush()
