from pathlib import Path
from typing import Annotated

import typer


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the phantom and its results.")] = Path(
        "glioma-demo"
    ),
) -> None:
    """Analyse a synthetic phantom. Needs no data and no network."""
    from gliomakit.cli import console
    from gliomakit.cli.printing import print_result
    from gliomakit.core.files import REPORT
    from gliomakit.pipeline.demo import run_demo

    with console.progress_bar() as progress:
        analysis = run_demo(out, progress)
    print_result(analysis.result)
    console.out.print(f"\nReport: {out / REPORT}")
