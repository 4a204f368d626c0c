"""The options that name one patient's scans and say how to process them."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCE_TITLES

if TYPE_CHECKING:
    from gliomakit.imaging.study import Study


def _option(*names: str, metavar: str | None = None, text: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


Folder = Annotated[Path | None, typer.Argument(metavar="[STUDY_DIR]", help="A folder of one patient's scans.")]
T1 = Annotated[Path | None, _option("--t1", metavar="FILE", text="T1 before contrast: a file or a DICOM folder.")]
T1c = Annotated[Path | None, _option("--t1c", metavar="FILE", text="T1 after contrast.")]
T2 = Annotated[Path | None, _option("--t2", metavar="FILE", text="T2.")]
Flair = Annotated[Path | None, _option("--flair", metavar="FILE", text="FLAIR.")]
Images = Annotated[list[str] | None, _option("--image", metavar="NAME=FILE", text="A further image: adc=adc.nii.gz.")]
Models = Annotated[
    list[str] | None, _option("--model", metavar="MODEL", text="A model folder that replaces the bundled model.")
]
Device = Annotated[str, typer.Option("--device", metavar="DEVICE", help="auto, cpu, cuda or cuda:N.")]
N4 = Annotated[bool, _option("--n4", text="Correct the bias field.")]
Deformable = Annotated[bool, _option("--deformable", text="Follow rigid registration by deformable registration.")]
TrustOrder = Annotated[bool, _option("--trust-order", text="Accept a FLAIR and a T1c that look swapped.")]
ShowName = Annotated[bool, _option("--show-name", text="Put the patient's name and the file names in the report.")]


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    """The values of an option that is repeated as NAME=VALUE."""
    found: dict[str, str] = {}
    for text in given or ():
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise GliomaError(f"--{option} takes a name, an equals sign and a value, not {text!r}.")
        if found.setdefault(name, value) != value:
            raise GliomaError(f"--{option} gives {name} twice, as {found[name]!r} and as {value!r}.")
    return found


def load_study(folder: Path | None, images: list[str] | None, **sequences: Path | None) -> "Study":
    """Read the scans, and print which is which."""
    from gliomakit.cli.console import out
    from gliomakit.imaging.folder import read_study

    named = [f"{name}={path}" for name, path in sequences.items() if path]
    files = pairs("image", named + (images or []))
    study = read_study(folder or {}, overrides=files, choose=_ask if sys.stdin.isatty() else None)
    for name, source in study.sources.items():
        out.print(f"{SEQUENCE_TITLES.get(name, name):<6} {source}")
    return study


def _ask(sequence: str, candidates: list[str]) -> str | None:
    from rich.prompt import Prompt

    from gliomakit.cli.console import err

    answers = {str(number): candidate for number, candidate in enumerate(candidates, 1)}
    err.print(f"Which scan is the {SEQUENCE_TITLES[sequence]}?")
    for number, candidate in (answers | {"0": "none of these"}).items():
        err.print(f"  {number}  {candidate}")
    return answers.get(Prompt.ask("Number", console=err, choices=[*answers, "0"], show_choices=False))
