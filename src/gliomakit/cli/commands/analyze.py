from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gliomakit.cli import study_options as given
from gliomakit.cli.options import Device, option, pairs
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import LABEL_CONVENTIONS
from gliomakit.core.process import import_torch_ahead

if TYPE_CHECKING:
    from gliomakit.preprocess.prepare import PrepareOptions

NOTES = """
Sequences are recognised by their names, in any case, or by their DICOM timing. If a file's name says nothing, its
subfolder's name is used. The patient's id is ignored, so POST-07_t1.nii.gz is a plain T1.

\b
Sequence  Names                                    DICOM timing, in ms
T1        t1, t1n, MPRAGE, BRAVO, SPGR, T1 FLAIR   TR to 900, TE to 25 (gradient echo: 10); or TI 300 to 1300
T1c       t1c, t1ce, T1GD, or a T1 with contrast   A T1 with a contrast agent, unless it is named pre
T2        t2, T2w                                  TR from 1800, TE from 60
FLAIR     flair, fla, t2f, dark fluid, tirm        TI from 1500, TE from 60

A T1 has contrast if its name has post, after, +C, ce- or a word for the agent, such as gad, KM or mdc. It has none
if its name has pre, native, -C, or a word for "without" or "before" in front of the agent, as in "vor KM".

Masks, localisers, diffusion and perfusion series, hidden files and a derivatives folder are skipped. An original DICOM
series is preferred to a derived one, and a plain file to a copy whose name ends in `_bias` or `_unstripped`. Maps that
`glioma maps` wrote are taken from the folder. Give any other image as --image.

A tumour counts as treated if a name says postop, after surgery, post RT, recurrent or treated, or if a UPENN-GBM id
ends in `_21`. This applies to the names of files, DICOM series and studies, the study's folders and the mask, and to
a segment such as "Resection cavity". The names preop and post biopsy do not count.

The segments of a mask are recognised by the tag `GliomaKit.Compartment` (oedema, necrotic, enhancing, core or whole),
by their DICOM codes, or by names such as Edema, Necrosis, ET, Tumor core and Whole tumour. Other segments are left out
with a flag, but a single unnamed segment is the whole tumour. Where segments overlap, enhancing tumour comes first and
oedema last. A fractional DICOM segment counts where it is over one half.

A label map cannot hold an empty segment, so its labels say what was drawn. With oedema, it has all regions. With
enhancing tumour and no oedema, it lacks the whole tumour. With label 1 alone, it is the whole tumour. A label map in an
output folder keeps its regions, and gains or loses one whose label you paint or erase. If it holds only the whole
tumour, draw the parts in the .seg.nrrd. Without a T1c, a mask without enhancing tumour has an unknown enhancing volume.

An atlas of whole numbers is a parcellation. Any other atlas holds one region's probabilities, so divide a map in whole
percent by 100 first. The template may lie in any space. For one frame of a 4-D atlas, write `tracts.nii.gz#3`.
"""


@given.takes_scans
@given.takes_preparation
def command(
    *,
    out: Annotated[Path, option("DIR", "The folder for the mask, summary.pdf, report.html and result.json.")],
    scans: given.Scans,
    mask: Annotated[Path | None, option("FILE", "Use this mask instead of segmenting.")] = None,
    labels: Annotated[str | None, option("NAME", f"The mask's convention: {', '.join(LABEL_CONVENTIONS)}.")] = None,
    age: Annotated[float | None, option("YEARS", "The patient's age. By default, it is read from DICOM.")] = None,
    known: Annotated[
        list[str] | None, option("NAME=RESULT", "A known result, as in idh=mutant, grade=3, kps=80 or resection=GTR.")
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
        list[Path] | None, option("LABELS", "Also give the tumour's share in this parcellation or tract map.")
    ] = None,
    template: Annotated[Path | None, option("T1", "The T1 that the atlas was drawn on.")] = None,
    model: given.Models = None,
    device: Device = "auto",
    options: "PrepareOptions",
    study_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="The study id, which heads the summary and the report.")
    ] = None,
    note: Annotated[str | None, option("TEXT", "Your own note, for the summary and the report.")] = None,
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
    # A model of the user's own may import scikit-learn.
    study = scans(None if model else import_torch_ahead)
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
