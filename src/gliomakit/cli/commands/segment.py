from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli import study_options as given
from gliomakit.core.errors import GliomaError


def command(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .nii.gz, .nrrd or .mha label map, or a .seg.nrrd.")],
    folder: given.Folder = None,
    t1: given.T1 = None,
    t1c: given.T1c = None,
    t2: given.T2 = None,
    flair: given.Flair = None,
    image: given.Images = None,
    model: given.Models = None,
    device: given.Device = "auto",
    n4: given.N4 = False,
    deformable: given.Deformable = False,
    trust_order: given.TrustOrder = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it holds something else.")] = False,
) -> None:
    """Segment one patient's tumour."""
    from gliomakit.cli import console
    from gliomakit.cli.printing import print_result
    from gliomakit.imaging.formats import WRITABLE_ENDINGS, has_ending
    from gliomakit.pipeline.case import segment
    from gliomakit.pipeline.outputs import save_mask
    from gliomakit.preprocess.prepare import PrepareOptions

    if not has_ending(out, WRITABLE_ENDINGS):
        raise GliomaError(f"--out names the mask's file, and must end in {', '.join(WRITABLE_ENDINGS)}.")
    study = given.load_study(folder, image, t1=t1, t1c=t1c, t2=t2, flair=flair)
    options = PrepareOptions(n4=n4, deformable=deformable, check_order=not trust_order)
    with console.progress_bar() as progress:
        found = segment(study, models=model or (), device=device, options=options, progress=progress)
    save_mask(found.mask, out, overwrite=overwrite)
    print_result(found.result)
    console.out.print(f"\nMask: {out}")
