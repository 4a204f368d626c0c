"""`glioma models`."""

from pathlib import Path
from typing import Annotated

import typer

command = typer.Typer(help="List the bundled models, or import a published one.", rich_markup_mode=None)

_IMPORT_NOTES = """
The network is recognised from its parameters, and nothing is downloaded. For mmFormer, take the file that the
repository YaoZhang93/mmFormer links to.

\b
Weights         Input order         Missing sequences  Windows             Fine-tuning
MONAI's bundle  T1c, T1, T2, FLAIR  Refused            240 x 240 x 160 mm  No
mmFormer        FLAIR, T1c, T1, T2  Accepted           128 mm cubes        By the mmformer recipe

Each network gets the prepared study, normalised as its authors do. Labels follow GliomaKit's rules, so small or
uncertain foci are dropped. Both were trained on BraTS 2018, which includes TCGA patients. An evaluation cannot leave
those out, so its metrics on them are too good.

A file that holds anything but plain data is refused, as are TorchScript and a file of over 2 GB when unpacked. So is a
bundle whose metadata states other inputs. A missing, extra, misshapen or non-finite parameter is named. The weights may
lie under state_dict, model_state_dict, model, network or net, and their names may start with "module.".
"""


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


@command.command("import", epilog=_IMPORT_NOTES)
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
