"""What Slicer and its worker process say to each other.

A message is one line: a mark, then JSON. A line without the mark is someone's stray print. Voxels travel beside the
line, in a file of a private folder, which the receiver deletes as it reads it.
"""

import json
import math
import os
import re
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gliomakit.core.errors import GliomaError

MARK = b"\x1egliomakit-1 "

# The fields of each kind of message. Slicer sends requests, and the worker sends the rest.
FIELDS: dict[str, dict[str, type]] = {
    "request": {"job": str, "arguments": dict},
    "ready": {"pid": int},
    "progress": {"text": str, "done": float},
    "done": {"answer": dict},
    "failed": {"text": str, "details": str},
    "more": {},
}
# The id of a message that is about no single request.
GENERAL = 0

_VOXELS = "$voxels"


class ProtocolError(GliomaError):
    """A line that has the mark, but is no message."""


class MoreNeeded(Exception):
    """Raised by a job that needs the bulky arguments that Slicer leaves out at first. It is then asked again."""


@dataclass(frozen=True)
class Message:
    id: int
    kind: str
    body: dict[str, Any]


@dataclass(frozen=True)
class Voxels:
    """`data` is a C-ordered buffer of NumPy's `dtype`. `affine` takes an x, y, z index to LPS mm, row by row."""

    data: Any
    dtype: str
    shape: list[int]
    affine: list[list[float]]


def encode(message: Message, folder: Path, write: Callable[[Path, Any], object] = Path.write_bytes) -> bytes:
    """`write` may put off writing a file of voxels, until just before the line is sent."""

    def store(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return str(Path(value).absolute())
        if not isinstance(value, Voxels):
            raise TypeError(f"A {type(value).__name__} cannot be sent to or from the worker.")
        name = uuid.uuid4().hex
        write(folder / name, value.data)
        return {_VOXELS: name, "dtype": value.dtype, "shape": value.shape, "affine": value.affine}

    text = json.dumps({"id": message.id, "kind": message.kind, "body": message.body}, default=store)
    return MARK + text.encode("ascii") + b"\n"


def decode(line: bytes, folder: Path) -> Message | None:
    """The message in a line, after any stray text, or None if it has no mark."""
    _, mark, text = line.partition(MARK)
    if not mark:
        return None
    try:
        message = Message(**json.loads(text, object_hook=lambda value: _load(value, folder)))
        types = {name: type(value) for name, value in message.body.items()}
        if type(message.id) is not int or types != FIELDS[message.kind]:
            raise ValueError(f"wrong fields for {message.kind}")
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OSError) as error:
        raise ProtocolError(f"A message between Slicer and its worker process was damaged ({error!r}).") from error
    return message


def _load(value: dict[str, Any], folder: Path) -> Any:
    if _VOXELS not in value:
        return value
    shape, affine = value["shape"], value["affine"]
    dtype = re.fullmatch(r"[<>|][biuf]([1248])", value["dtype"])
    if not (
        dtype
        and re.fullmatch(r"[0-9a-f]{32}", value[_VOXELS])
        and [type(n) is int and n > 0 for n in shape] == [True] * 3
        and [[type(x) for x in row] for row in affine] == [[float] * 4] * 4
    ):
        raise ValueError("wrong description of voxels")
    path = folder / value[_VOXELS]
    data = bytearray(path.stat().st_size)
    with path.open("rb") as file:
        count = file.readinto(data)
    path.unlink()
    if count != math.prod(shape) * int(dtype[1]):
        raise ValueError("wrong number of voxels")
    return Voxels(data, dtype[0], shape, affine)


def end_worker(pid: int) -> None:
    """Kill a worker and all that it started. On POSIX, a worker leads its own process group."""
    if sys.platform == "win32":
        command = ["taskkill", "/F", "/T", "/PID", str(pid)]
        subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
    else:
        # macOS refuses a group whose members have all exited.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
