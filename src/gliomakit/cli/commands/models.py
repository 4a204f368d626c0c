"""`glioma models`."""

import typer

command = typer.Typer(help="List the bundled models.", rich_markup_mode=None)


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
