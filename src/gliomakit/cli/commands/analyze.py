from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli import study_options as given
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import LABEL_CONVENTIONS


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the masks, result.json and report.html.")],
    folder: given.Folder = None,
    t1: given.T1 = None,
    t1c: given.T1c = None,
    t2: given.T2 = None,
    flair: given.Flair = None,
    image: given.Images = None,
    mask: Annotated[Path | None, typer.Option(metavar="FILE", help="Use this mask instead of segmenting.")] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"The mask's convention: {', '.join(LABEL_CONVENTIONS)}.")
    ] = None,
    age: Annotated[float | None, typer.Option(metavar="YEARS", help="By default, that in the DICOM headers.")] = None,
    known: Annotated[
        list[str] | None, typer.Option(metavar="MARKER=RESULT", help="A pathology result: idh=mutant.")
    ] = None,
    model: given.Models = None,
    device: given.Device = "auto",
    n4: given.N4 = False,
    deformable: given.Deformable = False,
    trust_order: given.TrustOrder = False,
    show_name: given.ShowName = False,
    dicom_seg: Annotated[
        bool, typer.Option("--dicom-seg", help="Also write segmentation.dcm, which names the patient.")
    ] = False,
) -> None:
    """Segment one patient's tumour, and predict genotype, WHO type and survival."""
    from gliomakit.cli import console
    from gliomakit.cli.printing import print_result
    from gliomakit.core.files import REPORT
    from gliomakit.pipeline.case import analyze
    from gliomakit.pipeline.outputs import DICOM_SEG, dicom_source
    from gliomakit.preprocess.prepare import PrepareOptions

    if labels and not mask:
        raise GliomaError("--labels names the convention of a mask, and no --mask was given.")
    study = given.load_study(folder, image, t1=t1, t1c=t1c, t2=t2, flair=flair)
    source = dicom_source(study) if dicom_seg else None
    with console.progress_bar() as progress:
        analysis = analyze(
            study,
            mask=mask,
            labels=labels,
            age=age,
            known=given.pairs("known", known),
            models=model or (),
            device=device,
            options=PrepareOptions(n4=n4, deformable=deformable, check_order=not trust_order),
            out=out,
            show_name=show_name,
            progress=progress,
        )
    if source and analysis.result.volumes_ml.whole:
        from gliomakit.imaging.dicom_seg import write_dicom_seg

        write_dicom_seg(analysis.mask, source, out / DICOM_SEG, drawn="manual" if mask else "automatic")
    print_result(analysis.result)
    console.out.print(f"\nReport: {out / REPORT}")
