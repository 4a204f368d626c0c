"""Writing files so that a reader sees the old content or the new, never a part."""

import hashlib
import json
import os
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gliomakit.core.errors import GliomaError

RESULT = "result.json"
REPORT = "report.html"
SUMMARY = "summary.pdf"
BOARD = "board.pdf"
# A folder that has it holds a worklist's masks and results, and no studies.
WORKLIST = "worklist.json"
METRICS = "metrics.json"
PARTIAL_PREFIX = ".partial-"
WINDOWS = sys.platform == "win32"
# Windows' limit on a path, unless an administrator has lifted it.
LONGEST_PATH = 259


def long_path(path: Path) -> Path:
    """The spelling in which Windows takes a path of any length."""
    text = os.path.abspath(path)  # noqa: PTH100, since that spelling has no `..`
    if not WINDOWS or text.startswith("\\\\?\\"):
        return path
    return Path("\\\\?\\UNC" + text[1:] if text.startswith("\\\\") else "\\\\?\\" + text)


def relative_path(path: Path, folder: Path) -> str:
    """Relative paths survive the move of a whole project. Windows has none from one drive to another."""
    target, start = path.parent.resolve() / path.name, folder.resolve()
    return Path(os.path.relpath(target, start) if target.anchor == start.anchor else target).as_posix()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write, with the same ending as `path`, which it replaces on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.name.startswith(PARTIAL_PREFIX):  # The caller's own partial file, which it will put in place.
        yield path
        return
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}-{path.name}")
    if len(str(partial.absolute())) > LONGEST_PATH:
        partial = long_path(partial)
    try:
        yield partial
        _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _replace(partial: Path, path: Path) -> None:
    """Windows replaces no file that is open. A virus scanner or a sync client lets go within a moment."""
    for pause in (0.05, 0.2, 0.75, None) if WINDOWS else (None,):
        try:
            partial.replace(path)
            return
        except PermissionError as error:
            if pause is None:
                raise PermissionError(f"{path} is open in another program, or is read-only.") from error
            time.sleep(pause)


def explain(error: OSError) -> str:
    """Windows reports a path that is too long as one that does not exist."""
    names = [name for name in (error.filename, error.filename2) if isinstance(name, str | Path)]
    # A folder's limit is 12 characters lower than a file's.
    if WINDOWS and any(len(str(Path(name).absolute())) > LONGEST_PATH - 12 for name in names):
        return f"{error}. Windows limits a path to {LONGEST_PATH} characters: choose a folder with a shorter one."
    return str(error)


def require_ours(path: Path, mark: str) -> None:
    """Refuse to replace a file of a common name, such as report.html, that lacks the `mark` of one that we wrote."""
    if path.exists() and not (path.is_file() and mark.encode() in path.read_bytes()):
        raise GliomaError(f"{path} was not written by this command, and is not overwritten. Choose another place.")


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
