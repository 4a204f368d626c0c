"""Whether a case's stored results still stand.

A record is written after the results, and names the content of the inputs and of the results. So whatever a kill
leaves behind fails to match it. Sizes and times only spare us from reading files that nobody has touched.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import write_json
from gliomakit.imaging.dicom_series import list_files
from gliomakit.imaging.formats import IMAGE_ENDINGS, has_ending, split_frame
from gliomakit.pipeline.batch.cases import Case, Outcome
from gliomakit.pipeline.outputs import MASK_FILES, REPORT, RESULT

OUTPUTS = (*MASK_FILES, RESULT, REPORT)

_LITTER = re.compile(r"\..*|thumbs\.db|desktop\.ini", re.IGNORECASE)
_DATA_FILE = re.compile(rb"^(?:data ?file:|ElementDataFile *=) *(.+?)\r?$", re.MULTILINE)

# For each file or folder of a case: a digest of its sizes and times, and one of its content.
Prints = dict[str, tuple[str, str]]


def input_prints(case: Case) -> Prints:
    return {role: _prints(Path(path)) for role, path in case.inputs.items()}


def output_prints(case: Case) -> Prints:
    return {name: _prints(case.folder / name) for name in OUTPUTS}


def save(case: Case, prints: Prints, outcome: Outcome) -> None:
    record = {"request": _request(case, outcome), "files": prints, "outcome": asdict(replace(outcome, reused=False))}
    write_json(case.state_file(".json"), record)


def untouched(case: Case) -> Outcome | None:
    """The stored outcome, if no file has been touched. This reads no image, so a finished batch checks in moments."""
    paths = {role: Path(path) for role, path in case.inputs.items()} | {name: case.folder / name for name in OUTPUTS}
    try:
        return _stored(case, {role: _digest(path, _times) for role, path in paths.items()}, 0)
    except (OSError, GliomaError):
        return None


def unchanged(case: Case, prints: Prints) -> Outcome | None:
    """The stored outcome, if the files were at most touched, copied or moved."""
    return _stored(case, {role: content for role, (_, content) in prints.items()}, 1)


def _stored(case: Case, digests: dict[str, str], kind: int) -> Outcome | None:
    try:
        record = json.loads(case.state_file(".json").read_bytes())
        outcome, stored = Outcome(**record["outcome"]), {role: p[kind] for role, p in record["files"].items()}
        if record["request"] == _request(case, outcome) and digests == stored:
            return replace(outcome, reused=True)
    except (OSError, ValueError, TypeError, LookupError, AttributeError):
        pass  # Without a sound record, the case is computed.
    return None


def _request(case: Case, outcome: Outcome) -> dict[str, Any]:
    settings = dict(case.settings)
    if outcome.values["mask_source"] != "automatic":
        # Neither the segmenter nor the preparation had a part in this result.
        del settings["options"]
        settings["models"] = {role: checksum for role, checksum in settings["models"].items() if role != "segmenter"}
    frames = {role: split_frame(Path(path))[1] for role, path in case.inputs.items()}
    return {"id": case.id, "labels": case.labels, "age": case.age, "known": case.known, "frames": frames, **settings}


def _prints(path: Path) -> tuple[str, str]:
    return _digest(path, _times), _digest(path, _content)


def _times(file: Path) -> str:
    status = file.stat()
    return f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _content(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _digest(path: Path, describe: Callable[[Path], str]) -> str:
    path = split_frame(path)[0]
    if path.is_dir():
        # In a folder, names count too: they say which sequence is which.
        files = [file for file in list_files(path) if not _LITTER.fullmatch(file.name)]
        parts = [f"{file.relative_to(path).as_posix()} {describe(file)}" for file in files if file.is_file()]
    else:
        parts = [describe(file) for file in (path, *_companions(path)) if file.is_file()]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _companions(header: Path) -> list[Path]:
    """The rest of a DICOM file's folder, or the file that holds the voxels of a .nhdr or .mhd header."""
    if header.name in OUTPUTS or not header.is_file():
        return []
    if not has_ending(header, IMAGE_ENDINGS):
        return sorted(file for file in header.parent.iterdir() if not _LITTER.fullmatch(file.name))
    if not has_ending(header, (".nhdr", ".mhd")):
        return []
    with header.open("rb") as stream:
        return [header.parent / os.fsdecode(name) for name in _DATA_FILE.findall(stream.read(100_000))]
