"""Reading a 4-D series from image files, with their BIDS sidecars and bval and bvec files."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.imaging import itk_files, nifti
from gliomakit.imaging.dicom_frames import read_dicom_frames
from gliomakit.imaging.formats import IMAGE_ENDINGS, NIFTI_ENDINGS, has_ending, stem
from gliomakit.imaging.frames import Acquisition, Frames
from gliomakit.imaging.image import Grid
from gliomakit.imaging.read import require_content

MAX_TEXT_BYTES = 5_000_000
# How BIDS and dcm2niix number the files of a multi-echo series.
_ECHO = re.compile(r"(?<=_echo-)\d+|(?<=_e)\d+(?=[._])")


def read_frames(paths: Sequence[Path], *, phase: bool = False, all_echoes: bool = True) -> Frames:
    """One series, from DICOM or from files in the order of its volumes. One echo's file brings in the others."""
    for path in paths:
        require_content(path)
    if not all(has_ending(path, IMAGE_ENDINGS) and path.is_file() for path in paths):
        return read_dicom_frames(paths, phase=phase)
    files = _all_echoes(paths[0]) if all_echoes and len(paths) == 1 else list(paths)
    parts = [(nifti.read_volumes if has_ending(f, NIFTI_ENDINGS) else itk_files.read_frames)(f) for f in files]
    stated = [_sidecar(file) for file in files]
    echoes = stated[0].echo_times
    if len(files) > 1:
        each = [one.echo_times * (len(part) if len(one.echo_times) == 1 else 1) for one, part in zip(stated, parts)]  # noqa: B905
        echoes = sum(each, ()) if all(each) else ()
    return Frames.of([volume for part in parts for volume in part], replace(stated[0], echo_times=echoes), files[0])


def _all_echoes(path: Path) -> list[Path]:
    if not _ECHO.search(path.name):
        return [path]
    pattern = _ECHO.sub("#", path.name)
    siblings = [
        (m, f) for f in path.parent.iterdir() if (m := _ECHO.search(f.name)) and _ECHO.sub("#", f.name) == pattern
    ]
    return [file for _, file in sorted((int(match[0]), file) for match, file in siblings)]


def beside(path: Path, ending: str) -> Path | None:
    """The file of the same name with another ending, if there is one."""
    file = path.with_name(stem(path) + ending)
    return file if file.is_file() else None


def _text(path: Path) -> str:
    require_content(path)
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise GliomaError(f"{path} is over {MAX_TEXT_BYTES // 10**6} MB, which is the limit for a list of values.")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _sidecar(image: Path) -> Acquisition:
    if not (path := beside(image, ".json")):
        return Acquisition()
    try:
        fields: Any = json.loads(_text(path))

        def numbers(key: str) -> tuple[float, ...]:
            return () if fields.get(key) in (None, "n/a") else tuple(map(float, np.atleast_1d(fields[key]).tolist()))

        repetition, field, thickness = (
            next(iter(numbers(key)), None) for key in ("RepetitionTime", "MagneticFieldStrength", "SliceThickness")
        )
        return Acquisition(numbers("EchoTime"), repetition, field, slice_thickness=thickness)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise GliomaError(f"The sidecar {path} is not JSON, or holds a time that is no number ({error}).") from None


def read_numbers(path: Path) -> np.ndarray:
    """A text file's rows of numbers, after any lines of headings. Beside semicolons or tabs, commas are decimal."""
    rows: list[list[float]] = []
    for number, line in enumerate(_text(path).replace("\N{MINUS SIGN}", "-").splitlines(), 1):
        if re.search(r"[;\t]|\d,\d+ +-?\d", line):
            line = re.sub(r"(?<=\d),(?=\d)", ".", line)
        try:
            if cells := re.findall(r"""[^\s,;"']+""", line.partition("#")[0]):
                rows.append([float(cell) for cell in cells])
        except ValueError:
            if rows:
                raise GliomaError(f"{path}, line {number}, holds something other than numbers.") from None
        if rows and len(rows[-1]) != len(rows[0]):
            raise GliomaError(f"{path}, line {number}, has {len(rows[-1])} numbers, and the first row {len(rows[0])}.")
    if not rows:
        raise GliomaError(f"{path} has no row that holds numbers alone.")
    return np.array(rows)


def read_directions(path: Path, grid: Grid) -> tuple[tuple[float, ...], ...]:
    """FSL's b-vectors, in LPS. They are along the image's axes, with x reversed in a right-handed image."""
    vectors = np.nan_to_num(read_numbers(path))
    if 3 not in vectors.shape:
        raise GliomaError(f"{path} must hold three rows, x, y and z, with a number for each volume.")
    axes = np.reshape(grid.direction, (3, 3))
    along = (vectors.T if len(vectors) == 3 else vectors) * [-np.sign(np.linalg.det(axes)), 1, 1]
    return tuple(map(tuple, (along @ axes.T).tolist()))
