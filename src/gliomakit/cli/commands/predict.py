"""`glioma predict`."""

from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli.cohort_options import load_cohort, takes_cohort_options
from gliomakit.cli.options import Device, FeatureTables, option, require_csv
from gliomakit.cohort.options import ReadOptions
from gliomakit.core.errors import GliomaError

NOTES = """
The table needs id and the model's inputs. The volumetric model takes a mask, or whole_ml and enhancing_ml, and the age
where a row has one. It does not read the table's markers. A nomogram does: it takes a marker's result where there is
one, and otherwise a probability from a column such as pred_idh.

The output's note says why a row has no prediction, or is not to be relied on. --out replaces an earlier table of
predictions, and no other file.
"""


@takes_cohort_options
def command(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A bundled model's name, or a model folder.")],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A cohort that holds the model's inputs.")],
    out: Annotated[Path, option("FILE", "The CSV file to write.")],
    features: FeatureTables = None,
    device: Device = "auto",
    *,
    reading: ReadOptions,
) -> None:
    """Predict markers and risk for every patient of a table."""
    from gliomakit.cli import console
    from gliomakit.cohort.features import image_and_path
    from gliomakit.cohort.write import write_table
    from gliomakit.core.files import require_ours
    from gliomakit.core.names import MARKERS
    from gliomakit.core.summary import FOOTER
    from gliomakit.models.folder import load_model
    from gliomakit.pipeline.predictions import predict_table

    require_csv(out)
    loaded, cohort = load_model(model), load_cohort(table, reading)
    if out.is_dir():
        raise GliomaError(f"{out} is a folder. --out names the CSV file to write.")
    inputs = [table, *(image_and_path(given)[1] for given in features or ()), *loaded.path.rglob("*")]
    if same := [path for path in inputs if out.exists() and path.exists() and out.samefile(path)]:
        raise GliomaError(f"The predictions would replace {same[0]}. Choose another --out.")
    # Only an earlier table of predictions has these headings.
    require_ours(out, ",".join(["id", *MARKERS, "risk", "note"]))
    with console.progress_bar() as progress:
        predictions = predict_table(loaded, cohort, progress, device=device, features=features or (), reading=reading)
    write_table(predictions, out)

    predicted = predictions.filter([*MARKERS, "risk", "target"]).notna()
    console.out.print(f"Predicted {predicted.any(axis=1).sum()} of {len(predictions)} patients: {out}")
    if target := loaded.card.settings.get("target"):
        scores = "The column risk is the risk" if target["time"] else "The column target is the probability"
        console.out.print(f"{scores} that {target['column']} is {target['positive']}.")
    elif empty := [marker.title for name, marker in MARKERS.items() if name not in loaded.card.outputs]:
        console.out.print(f"This model does not predict these, so their columns are empty: {', '.join(empty)}.")
    if noted := (predictions["note"] != "").sum():
        console.out.print(f"Rows with a note: {noted}.")
    console.out.print(FOOTER)
