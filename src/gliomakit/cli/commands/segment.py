from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gliomakit.cli import study_options as given
from gliomakit.cli.options import Device, option
from gliomakit.core.errors import GliomaError
from gliomakit.core.process import import_torch_ahead

if TYPE_CHECKING:
    from gliomakit.preprocess.prepare import PrepareOptions


@given.takes_scans
@given.takes_preparation
def command(
    *,
    out: Annotated[Path, option("FILE", "The mask to write, as .nii.gz, .nrrd, .mha or .seg.nrrd.")],
    scans: given.Scans,
    model: given.Models = None,
    device: Device = "auto",
    options: "PrepareOptions",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE even if it differs.")] = False,
) -> None:
    """Segment one patient's tumour."""
    from gliomakit.cli import console
    from gliomakit.cli.printing import print_result
    from gliomakit.imaging.formats import WRITABLE_ENDINGS, has_ending
    from gliomakit.pipeline.case import segment
    from gliomakit.pipeline.outputs import save_mask

    if not has_ending(out, WRITABLE_ENDINGS):
        raise GliomaError(f"--out names the mask's file, and must end in {', '.join(WRITABLE_ENDINGS)}.")
    study = scans(import_torch_ahead)
    with console.progress_bar() as progress:
        found = segment(study, models=model or (), device=device, options=options, progress=progress)
    save_mask(found.mask, out, overwrite=overwrite)
    print_result(found.result)
    console.out.print(f"\nMask: {out}")
