from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gliomakit.cli import study_options as given
from gliomakit.cli.options import Device, option, pairs
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import LABEL_CONVENTIONS

if TYPE_CHECKING:
    from gliomakit.preprocess.prepare import PrepareOptions


@given.takes_scans
@given.takes_preparation
def command(
    *,
    out: Annotated[Path, option("DIR", "The folder for the masks, summary.pdf, report.html and result.json.")],
    scans: given.Scans,
    mask: Annotated[Path | None, option("FILE", "Use this mask instead of segmenting.")] = None,
    labels: Annotated[str | None, option("NAME", f"The mask's convention: {', '.join(LABEL_CONVENTIONS)}.")] = None,
    age: Annotated[float | None, option("YEARS", "By default, that in the DICOM headers.")] = None,
    known: Annotated[
        list[str] | None, option("NAME=RESULT", "A known result: idh=mutant, grade=3, kps=80, resection=GTR.")
    ] = None,
    treated: Annotated[
        bool | None,
        typer.Option(
            "--treated/--untreated",
            help="A treated tumour gets its mask and measures only. By default, a name such as postop decides.",
            show_default=False,
        ),
    ] = None,
    atlas: Annotated[
        list[Path] | None, option("LABELS", "Add the tumour's share in this parcellation or tract map. Repeatable.")
    ] = None,
    template: Annotated[Path | None, option("T1", "The T1 that the atlas was drawn on.")] = None,
    model: given.Models = None,
    device: Device = "auto",
    options: "PrepareOptions",
    study_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="What the summary and the report are headed with.")
    ] = None,
    note: Annotated[str | None, option("TEXT", "Your own remark, which they print.")] = None,
    show_name: given.ShowName = False,
    save_prepared: given.SavePrepared = False,
    dicom_seg: Annotated[
        bool, typer.Option("--dicom-seg", help="Also write segmentation.dcm, which names the patient.")
    ] = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="Print the details after the summary.")] = False,
) -> None:
    """Segment one patient's tumour, and predict genotype, WHO type and survival."""
    from gliomakit.cli import console
    from gliomakit.cli.printing import print_outputs, print_result
    from gliomakit.pipeline.case import analyze
    from gliomakit.pipeline.outputs import DICOM_SEG, dicom_source

    if labels and not mask:
        raise GliomaError("--labels names the convention of a mask, and no --mask was given.")
    study = scans()
    if dicom_seg:
        # Whether it can be written is found out before the long part.
        dicom_source(study)
    with console.progress_bar() as progress:
        analysis = analyze(
            study,
            mask=mask,
            labels=labels,
            age=age,
            known=pairs("known", known),
            treated=treated,
            atlas=atlas or (),
            template=template,
            models=model or (),
            device=device,
            options=options,
            out=out,
            study_id=study_id,
            note=note,
            show_name=show_name,
            save_prepared=save_prepared,
            progress=progress,
        )
    if dicom_seg and analysis.mask.image.array.any():
        from gliomakit.imaging.dicom_seg import write_dicom_seg

        # The checks may have made another scan the reference.
        write_dicom_seg(
            analysis.mask, dicom_source(analysis.study), out / DICOM_SEG, drawn="manual" if mask else "automatic"
        )
    print_result(analysis.result, analysis.study_id, analysis.note, verbose)
    print_outputs(out)
