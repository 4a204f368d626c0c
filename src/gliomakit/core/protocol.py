"""How the records of `core.messages` pass between Slicer and its worker process.

A message is one line: a mark, then JSON. A line without the mark is someone's stray print. Voxels travel beside the
line, in a file of a private folder, which the receiver deletes as it reads it.
"""

import json
import math
import os
import re
import signal
import struct
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Any

from gliomakit.core import messages
from gliomakit.core.errors import GliomaError
from gliomakit.core.messages import Voxels
from gliomakit.core.results import Result
from gliomakit.core.sequences import SequenceOrderError

MARK = b"\x1egliomakit-1 "

# The fields of each kind of message. Slicer sends requests, and the worker sends the rest.
FIELDS: dict[str, dict[str, type]] = {
    "request": {"job": str, "arguments": dict},
    "ready": {"pid": int},
    "progress": {"text": str, "done": float},
    "done": {"answer": object},
    "failed": {"text": str, "details": str, "error": GliomaError},
    "more": {},
}
# The id of a message that is about no single request.
GENERAL = 0

# The keys that mark a JSON object as a value of another type.
_VOXELS, _PATH, _ERROR, _RESULT, _RECORD = "$voxels", "$path", "$error", "$result", "$record"
# Windows' 64-bit JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with only the flag JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE.
_JOB_LIMITS = struct.pack("<16xI124x", 0x2000)
_EXTENDED_LIMIT_INFORMATION, _THIS_PROCESS = 9, -1


class ProtocolError(GliomaError):
    """A line that has the mark, but is no message."""


class MoreNeeded(Exception):
    """Raised by a job that needs the bulky arguments that Slicer leaves out at first. It is then asked again."""


@dataclass(frozen=True)
class Message:
    id: int
    kind: str
    body: dict[str, Any]


def encode(message: Message, folder: Path, write: Callable[[Path, Any], object] = Path.write_bytes) -> bytes:
    """`write` may put off writing a file of voxels, until just before the line is sent."""

    def store(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return {_PATH: str(Path(value).absolute())}
        if isinstance(value, GliomaError):
            order = value.order if isinstance(value, SequenceOrderError) else None
            return {_ERROR: str(value), "code": value.code, "order": order}
        if isinstance(value, Result):
            return {_RESULT: value.to_dict()}
        if isinstance(value, Voxels):
            name = uuid.uuid4().hex
            write(folder / name, value.data)
            return {_VOXELS: name, "dtype": value.dtype, "shape": value.shape, "affine": value.affine}
        if is_dataclass(value):
            return {_RECORD: type(value).__name__, "fields": vars(value)}
        raise TypeError(f"A {type(value).__name__} cannot be sent to or from the worker.")

    text = json.dumps({"id": message.id, "kind": message.kind, "body": message.body}, default=store)
    return MARK + text.encode("ascii") + b"\n"


def decode(line: bytes, folder: Path) -> Message | None:
    """The message in a line, after any stray text, or None if it has no mark."""
    _, mark, text = line.partition(MARK)
    if not mark:
        return None
    try:
        message = Message(**json.loads(text, object_hook=lambda value: _load(value, folder)))
        types, body = FIELDS[message.kind], message.body
        fits = body.keys() == types.keys() and all(isinstance(body[name], types[name]) for name in types)
        if type(message.id) is not int or not fits:
            raise ValueError(f"wrong fields for {message.kind}")
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OSError) as error:
        raise ProtocolError(f"A message between Slicer and its worker process was damaged ({error!r}).") from error
    return message


def _load(value: dict[str, Any], folder: Path) -> Any:
    if _PATH in value:
        return Path(value[_PATH])
    if _ERROR in value and value["order"] is not None:
        return SequenceOrderError(value[_ERROR], value["order"])
    if _ERROR in value:
        return GliomaError(value[_ERROR], value["code"])
    if _RESULT in value:
        return Result.from_dict(value[_RESULT])
    if _RECORD in value:
        record = getattr(messages, value[_RECORD])
        if not (isinstance(record, type) and is_dataclass(record)):
            raise ValueError("no such record")
        return record(**value["fields"])
    return _load_voxels(value, folder) if _VOXELS in value else value


def _load_voxels(value: dict[str, Any], folder: Path) -> Voxels:
    shape, affine = value["shape"], value["affine"]
    dtype = re.fullmatch(r"[<>|][biuf]([1248])", value["dtype"])
    is_our_name = re.fullmatch(r"[0-9a-f]{32}", value[_VOXELS])
    is_shape = len(shape) == 3 and all(type(length) is int and length > 0 for length in shape)
    is_matrix = [[type(number) for number in row] for row in affine] == [[float] * 4] * 4
    if not (dtype and is_our_name and is_shape and is_matrix):
        raise ValueError("wrong description of voxels")
    path = folder / value[_VOXELS]
    data = bytearray(path.stat().st_size)
    with path.open("rb") as file:
        count = file.readinto(data)
    path.unlink()
    if count != math.prod(shape) * int(dtype[1]):
        raise ValueError("wrong number of voxels")
    return Voxels(data, dtype[0], shape, affine)


def lead_own_group() -> None:
    """Make this process one that `end_worker` ends together with all that it starts."""
    if sys.platform == "win32":
        import ctypes
        from ctypes.wintypes import HANDLE

        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = HANDLE
        # The job's only handle closes when this process ends, however it does, and that kills the job's other members.
        job = HANDLE(kernel.CreateJobObjectW(None, None))
        limits = ctypes.create_string_buffer(_JOB_LIMITS)
        kernel.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, limits, len(_JOB_LIMITS))
        kernel.AssignProcessToJobObject(job, HANDLE(_THIS_PROCESS))
    else:
        with suppress(PermissionError):  # A session's leader leads a group already.
            os.setpgid(0, 0)


def end_worker(pid: int) -> None:
    """Kill a worker and all that it started."""
    if sys.platform == "win32":
        with suppress(OSError):
            os.kill(pid, signal.SIGTERM)
    else:
        # macOS refuses a group whose members have all exited.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
