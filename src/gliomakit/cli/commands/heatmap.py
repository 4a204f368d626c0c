"""`glioma heatmap`."""

from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli.cohort_options import takes_cohort_options
from gliomakit.cli.options import option
from gliomakit.cohort.options import ReadOptions

NOTES = """
Each patient counts once, by the first study that has a location. Corrected masks are used as they are now.

--by takes a column of the --clinical sheet, or else of the batch's cohort.csv or results.csv. The column idh is the
pathology result, and predicted_idh is the predicted probability. Numbers are split at their median, unless they are at
most five whole numbers, such as grades. There may be up to 12 groups.
"""


@takes_cohort_options
def command(
    *,
    batch: Annotated[Path, typer.Argument(metavar="BATCH_DIR", help="The folder that `glioma batch` wrote.")],
    out: Annotated[Path, option("DIR", "The folder for the maps and the figure.")],
    by: Annotated[str | None, option("COLUMN", "Compare the groups of this column, such as idh or who_type.")] = None,
    clinical: Annotated[Path | None, option("SHEET", "A table with more columns, joined by id.")] = None,
    reading: ReadOptions,
) -> None:
    """Map how often a batch's tumours cover each place in standard space, and where groups differ."""
    from gliomakit.cli import console
    from gliomakit.pipeline.heatmap import ALPHA, FIGURE, heatmap

    with console.progress_bar() as progress:
        found = heatmap(batch, out, by=by, clinical=clinical, reading=reading, progress=progress)
    for note in found.notes:
        console.err.print(note)
    console.out.print(f"Patients: {len(found.ids)}")
    for name, ids in found.groups.items():
        console.out.print(f"  {by} {name}: {len(ids)}")
    if found.significant_ml == 0:
        console.out.print(f"No voxel differs at a corrected p of {ALPHA} or less.")
    elif found.significant_ml:
        console.out.print(f"The groups differ in {found.significant_ml:g} mL, at a corrected p of {ALPHA} or less.")
    console.out.print(f"Figure: {out / FIGURE}")
