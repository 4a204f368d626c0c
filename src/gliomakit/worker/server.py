"""The long-lived process that does Slicer's work, one job at a time.

It needs only the standard library until a job runs, so it can install the rest, or report what is broken.
"""

import os
import queue
import shutil
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.files import explain
from gliomakit.core.process import own_process
from gliomakit.core.protocol import (
    GENERAL,
    Message,
    MoreNeeded,
    ProtocolError,
    decode,
    encode,
    end_worker,
    lead_own_group,
)
from gliomakit.worker.jobs import JOBS

# Takes `progress` and a request's fields by name, and returns the answer.
Job = Callable[..., object]
# The modules of `worker.jobs`. Each is imported only if those before it lack the job.
TOPICS = ("setup", "files", "case", "hints", "maps", "cohorts", "worklist", "board")


def find_job(name: str) -> Job:
    for topic in TOPICS:
        import_module(f"gliomakit.worker.jobs.{topic}")
        if name in JOBS:
            break
    return JOBS[require_choice("job", name, JOBS)]


def main(find: Callable[[str], Job] = find_job) -> None:
    """Serve requests from standard input until it closes. The one argument is the folder that voxels pass through."""
    folder = Path(sys.argv[1])
    own_process()
    # Slicer draws on the same cores after each stroke, and threads that spin for a displaced one delay the answer.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    lead_own_group()
    requests, replies = _take_pipes()
    lock = threading.Lock()

    def send(number: int, kind: str, **body: Any) -> None:
        line = encode(Message(number, kind, body), folder)
        with lock, suppress(OSError):  # If Slicer has gone, the listener is about to end this process.
            replies.write(line)
            replies.flush()

    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, waiting, folder), daemon=True).start()
    send(GENERAL, "ready", pid=os.getpid())
    while True:
        _answer(waiting.get(), folder, find, send)


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Keep the pipes to ourselves: whatever libraries and their child processes print goes to standard error."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def _listen(requests: BinaryIO, waiting: "queue.SimpleQueue[bytes]", folder: Path) -> None:
    """The pipe closes however Slicer ends, and that ends the worker even in the middle of a job."""
    for line in requests:
        waiting.put(line)
    shutil.rmtree(folder, ignore_errors=True)
    end_worker(os.getpid())


def _answer(line: bytes, folder: Path, find: Callable[[str], Job], send: Callable[..., None]) -> None:
    number = GENERAL
    try:
        request = decode(line, folder)
        if request is None:
            return
        if request.kind != "request":
            raise ProtocolError(f"The worker takes requests, not {request.kind!r}.")
        number = request.id
        answer = find(request.body["job"])(
            progress=lambda text, done: send(number, "progress", text=text, done=float(done)),
            **request.body["arguments"],
        )
        send(number, "done", answer=answer)
    except MoreNeeded:
        send(number, "more")
    except GliomaError as error:
        send(number, "failed", text=str(error), details="", error=error)
    except (Exception, SystemExit) as error:
        text = _explain(error)
        send(number, "failed", text=text, details=traceback.format_exc(), error=GliomaError(text))


def _explain(error: BaseException) -> str:
    if isinstance(error, ImportError):
        return f"The worker's Python lacks a package, or has a broken one ({error}). See Settings in this module."
    if isinstance(error, MemoryError):
        return "The worker ran out of memory. Close other programs, and run again."
    if isinstance(error, OSError):
        return explain(error)
    return f"The worker met an unexpected error ({type(error).__name__}: {error}). The application log has details."
