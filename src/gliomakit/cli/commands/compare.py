"""`glioma compare`."""

from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli.cohort_options import takes_cohort_options
from gliomakit.cli.options import Many, option
from gliomakit.cohort.options import ReadOptions
from gliomakit.core.names import LABEL_CONVENTIONS

_PRINTED = ("Region", "Patients", "Mean Dice", "Median HD95, mm")


@takes_cohort_options
def command(
    masks: Annotated[Path, typer.Argument(metavar="MASKS", help="A batch, a folder of masks, or a table of them.")],
    reference: Annotated[Path, typer.Argument(metavar="REFERENCE", help="The masks that count as true.")],
    out: Annotated[Path, option("DIR", "The folder for the report, patients.csv, the tables and the plots.")],
    labels: Annotated[
        Many, option("NAME", f"The convention of both sets, or of each in turn: {', '.join(LABEL_CONVENTIONS)}.")
    ] = None,
    radiomics: Annotated[
        str | None, option("PRESET", "The features whose ICC is given, or none. By default a batch's, or standard.")
    ] = None,
    scans: Annotated[Path | None, option("COHORT", "The scans for those features, if neither set names them.")] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Compare two sets of masks: Dice, HD95, lesions, volumes and each radiomic feature's ICC."""
    from gliomakit.cli import console
    from gliomakit.pipeline.compare import compare

    with console.progress_bar() as progress:
        done = compare(
            masks,
            reference,
            out,
            labels=labels or (),
            radiomics=radiomics,
            scans=scans,
            reading=reading,
            progress=progress,
        )
    for note in done.notes:
        console.err.print(note)
    overlap = done.sections[0].tables[0]
    console.print_table([[row[heading] for heading in _PRINTED] for row in overlap.rows], _PRINTED)
    console.out.print(f"Report: {done.report}")
