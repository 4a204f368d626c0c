"""`glioma models`."""

from pathlib import Path
from typing import Annotated

import typer

command = typer.Typer(help="List the bundled models, or import a published one.", rich_markup_mode=None)


@command.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_models()


@command.command("list")
def list_models() -> None:
    """List the bundled models."""
    from gliomakit.cli.console import print_table
    from gliomakit.models.folder import bundled_names, load_model

    cards = {name: load_model(name).card for name in bundled_names()}
    rows = [
        (name, card.recipe, ", ".join(card.inputs), ", ".join(card.outputs), str(card.training.get("patients", "")))
        for name, card in cards.items()
    ]
    print_table(rows, ("Name", "Recipe", "Inputs", "Outputs", "Trained on"))


@command.command("import")
def import_weights(
    source: Annotated[
        Path,
        typer.Argument(metavar="SOURCE", help="MONAI's BraTS bundle (folder, zip or model.pt), or mmFormer's .pth."),
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to write.")],
    terms: Annotated[
        str, typer.Option(metavar="TEXT", help="Further terms of use and credit, for the model's card.")
    ] = "",
) -> None:
    """Make a model folder from published segmentation weights. No code in them is run."""
    from gliomakit.cli import console
    from gliomakit.segmentation.importing import import_model

    model = import_model(source, out, terms)
    console.out.print(f"Imported {model.card.training['imported']['source']}: {out}")
    console.out.print(f"Its metrics are unknown here. To measure them, run: glioma evaluate {out} COHORT --out DIR")
