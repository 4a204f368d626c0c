from pathlib import Path
from typing import Annotated

import typer


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the phantom and its results.")] = Path(
        "glioma-demo"
    ),
    verbose: Annotated[bool, typer.Option("--verbose", help="Print the details after the summary.")] = False,
) -> None:
    """Analyse a synthetic phantom. It needs no data and no network."""
    from gliomakit.cli import console
    from gliomakit.cli.printing import print_outputs, print_result
    from gliomakit.pipeline.demo import run_demo

    with console.progress_bar() as progress:
        analysis = run_demo(out, progress)
    print_result(analysis.result, verbose=verbose)
    print_outputs(out)
