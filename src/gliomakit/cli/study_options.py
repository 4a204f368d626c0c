"""The options that name one patient's scans and say how to process them."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gliomakit.cli.options import Many, group, option, pairs
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCE_TITLES

if TYPE_CHECKING:
    from gliomakit.imaging.study import Study
    from gliomakit.preprocess.prepare import PrepareOptions

T1 = Annotated[Path | None, option("FILE", "The T1 before contrast, as a file or a DICOM folder.")]
T1c = Annotated[Path | None, option("FILE", "The T1 after contrast.")]
T2 = Annotated[Path | None, option("FILE", "The T2.")]
Flair = Annotated[Path | None, option("FILE", "The FLAIR.")]
Images = Annotated[Many, option("NAME=FILE", "A further image, as in adc=adc.nii.gz. It is registered too.")]
Models = Annotated[
    Many,
    typer.Option("--model", metavar="MODEL", help="Use this model in place of the bundled one, or beside it."),
]
SavePrepared = Annotated[
    bool, typer.Option("--save-prepared", help="Also write the registered, skull-stripped images and transforms.")
]
ShowName = Annotated[bool, typer.Option("--show-name", help="Put the patient's name and the file names in the report.")]
TrustOrder = Annotated[bool, typer.Option("--trust-order", help="Accept sequences that look exchanged.")]
TrustMatch = Annotated[
    bool, typer.Option("--trust-match", help="Accept a sequence or a mask that does not seem to fit the other scans.")
]
# A call, so that a command can check its other options before the scans are read.
Scans = Callable[..., "Study"]


def _scans(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[STUDY_DIR]", help="A folder of one patient's scans.")
    ] = None,
    t1: T1 = None,
    t1c: T1c = None,
    t2: T2 = None,
    flair: Flair = None,
    image: Images = None,
) -> Scans:
    return partial(load_study, folder, image, t1=t1, t1c=t1c, t2=t2, flair=flair)


def _preparation(
    n4: Annotated[bool, typer.Option("--n4", help="Correct the bias field, by N4.")] = False,
    deformable: Annotated[
        bool, typer.Option("--deformable", help="Add deformable registration after the rigid one.")
    ] = False,
    trust_order: TrustOrder = False,
    trust_match: TrustMatch = False,
) -> "PrepareOptions":
    from gliomakit.preprocess.prepare import PrepareOptions

    return PrepareOptions(n4, deformable, check_order=not trust_order, check_match=not trust_match)


takes_scans = group("scans", _scans)
takes_preparation = group("options", _preparation)


def load_study(
    folder: Path | None,
    images: list[str] | None,
    before_voxels: Callable[[], None] | None = None,
    /,
    **sequences: Path | None,
) -> "Study":
    """Read the scans, and print which is which."""
    from gliomakit.cli.console import out
    from gliomakit.imaging.folder import read_study

    named = [f"{name}={path}" for name, path in sequences.items() if path]
    files = pairs("image", named + (images or []))
    choose = _ask if sys.stdin.isatty() else None
    try:
        study = read_study(folder or {}, overrides=files, choose=choose, before_voxels=before_voxels)
    except GliomaError as error:
        if folder and (count := _count_studies(folder)) > 1:
            advice = f"{folder} seems to hold {count} studies. Give one study's folder, or use `glioma batch` for all."
            raise GliomaError(f"{error}\n{advice}", error.code) from None
        raise
    for name, source in study.sources.items():
        # The images will decide what such a scan is, and a flag will say so.
        title = "?" if name in study.provisional else SEQUENCE_TITLES.get(name, name)
        out.print(f"{title:<6} {source}")
    return study


def _count_studies(folder: Path) -> int:
    from gliomakit.cohort.folders import find_studies

    try:
        return len(find_studies(folder, [])) if folder.is_dir() else 0
    except (GliomaError, OSError):
        return 0


def _ask(sequence: str, candidates: list[str]) -> str | None:
    from rich.prompt import Prompt

    from gliomakit.cli.console import err

    answers = {str(number): candidate for number, candidate in enumerate(candidates, 1)}
    err.print(f"Which scan is the {SEQUENCE_TITLES[sequence]}?")
    for number, candidate in (answers | {"0": "none of these"}).items():
        err.print(f"  {number}  {candidate}")
    return answers.get(Prompt.ask("Number", console=err, choices=[*answers, "0"], show_choices=False))
