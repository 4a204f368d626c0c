"""Slicer's end of the worker process.

Python threads starve while Qt is idle, so there are none here: the owner calls `poll`, which never blocks.
"""

import functools
import io
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import gliomakit
from gliomakit.core.errors import GliomaError
from gliomakit.core.machine import NO_WINDOW
from gliomakit.core.messages import Answer, Install, Request
from gliomakit.core.protocol import GENERAL, Message, ProtocolError, decode, encode, end_worker
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.scheduler import Scheduler, Steps, take_step

PACKAGE_ROOT = Path(gliomakit.__file__).resolve().parents[1]

# The worker runs this very copy of the package, whichever other its Python has, and nothing from the working folder.
BOOTSTRAP = """\
import sys
if sys.version_info < (3, 11): sys.exit("Python 3.11 or later is needed, and this is " + sys.version)
sys.path = sys.argv[3:] + [entry for entry in sys.path if entry]
__import__(sys.argv[2], fromlist=["main"]).main()
"""
LAUNCHER_GRACE_S = 0.5
# Images of this size are written one at each poll, since a study's together would stall the window.
LARGE_BYTES = 4_000_000
LOG_TAIL = 1000

logger = logging.getLogger(__name__)


class Cancelled(GliomaError):
    """The job was given up before its answer came."""


@dataclass(frozen=True)
class Interpreter:
    """A Python, its whole environment (None for this process's), and further folders of packages."""

    program: str
    environment: Mapping[str, str] | None = None
    paths: tuple[Path, ...] = ()
    entry: str = "gliomakit.worker.server"


@dataclass(eq=False)
class Job:
    """`then` turns the worker's answer into `value`. If that is long work, it is a generator of steps.

    `in_full` gives the request again if the worker asks for more.
    """

    request: Request[Any] = field(repr=False)
    then: Callable[[Any], object] | None = None
    in_full: Callable[[], Request[Any]] | None = None
    text: str = ""
    done: float = 0.0
    finished: bool = False
    value: Any = None
    error: Exception | None = None

    @property
    def installs(self) -> bool:
        return isinstance(self.request, Install)


class Worker:
    """One process, started on demand, and again after it has died or been stopped."""

    def __init__(self, interpreter: Callable[[], Interpreter], scheduler: Scheduler | None = None) -> None:
        self.interpreter, self.scheduler = interpreter, scheduler or Scheduler()
        self.on_change: Callable[[Job], None] = lambda job: None
        self.pid: int | None = None
        self.folder: Path | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes] = io.BytesIO()
        self._jobs: dict[int, Job] = {}
        self._answered: list[Job] = []
        self._unsent: list[Callable[[], object]] = []
        self._count = GENERAL
        self._unread = b""
        self._is_installer = False

    @property
    def running(self) -> bool:
        return self._process is not None

    def submit(
        self,
        request: Request[Answer],
        then: Callable[[Answer], object] | None = None,
        in_full: Callable[[], Request[Answer]] | None = None,
    ) -> Job:
        self.poll()  # Notices a worker that died while idle.
        # Installing is done by Slicer's own Python, so that nothing runs from the folder that is being replaced.
        installs = isinstance(request, Install)
        if self._is_installer and self._jobs:
            raise GliomaError(_("The packages are being installed. Wait for that, or cancel it."))
        if installs or self._is_installer:
            self.stop()
        if self._process is None:
            self._start(Interpreter(sys.executable) if installs else self.interpreter())
            self._is_installer = installs
        self._count += 1
        self._send(self._count, request)
        job = self._jobs[self._count] = Job(request, then, in_full)
        return job

    def _send(self, number: int, request: Request[Any]) -> None:
        assert self.folder

        def write(path: Path, data: Any) -> None:
            if memoryview(data).nbytes < LARGE_BYTES:
                path.write_bytes(data)
            else:
                later.append(functools.partial(path.write_bytes, data))

        later: list[Callable[[], object]] = []
        body = {"job": type(request).__name__, "arguments": vars(request)}
        line = encode(Message(number, "request", body), self.folder, write)
        if later or self._unsent:  # Requests keep their order.
            self._unsent += [*later, functools.partial(self._send_line, line)]
        else:
            self._send_line(line)

    def _send_line(self, line: bytes) -> None:
        assert self._process and self._process.stdin
        with suppress(OSError):  # The next poll says how it died.
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def poll(self) -> None:
        process, folder = self._process, self.folder
        if not (process and process.stdout and folder):
            return
        if self._unsent:
            try:
                self._unsent.pop(0)()
            except OSError as error:
                self.stop(GliomaError(_("The scans could not be passed to the worker: {reason}").format(reason=error)))
            return
        if self._answered:  # Answers are used in their order.
            return
        status = process.poll()
        self._unread += process.stdout.read() or b""
        # A job's callback may poll, or stop the worker, so this state is read anew for each line.
        while process is self._process and b"\n" in self._unread:
            line, self._unread = self._unread.split(b"\n", 1)
            try:
                message = decode(line, folder)
            except ProtocolError as error:
                return self.stop(error)
            if message:
                self._receive(message)
        if status is not None and process is self._process:
            self.stop(GliomaError(self._obituary(status)))

    def stop(self, error: GliomaError | None = None) -> None:
        """End the process at once, and with it every unanswered job."""
        process, pid, folder, jobs = self._process, self.pid, self.folder, self._jobs
        if not (process and process.stdin and process.stdout and folder):
            return
        self._process, self.pid, self.folder, self._jobs, self._unsent = None, None, None, {}, []
        # Slicer's Python is a launcher's child, which killing the launcher would leave running.
        if pid:
            end_worker(pid)
        with suppress(OSError):  # One that has not said its pid yet ends itself on finding this closed.
            process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(LAUNCHER_GRACE_S)
        process.kill()
        process.wait()
        process.stdout.close()
        self._log.close()
        shutil.rmtree(folder, ignore_errors=True)
        for job in (*self._answered, *jobs.values()):
            self.scheduler.drop(job)
            self._finish(job, error or Cancelled(_("Cancelled.")))

    def _start(self, python: Interpreter) -> None:
        folder = Path(tempfile.mkdtemp(prefix="gliomakit-"))  # Only its owner can enter it.
        paths = [str(path) for path in (PACKAGE_ROOT, *python.paths)]
        # A pipe that nobody reads would stall the worker. This file vanishes with the last process that has it open.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            process = subprocess.Popen(
                [python.program, "-c", BOOTSTRAP, str(folder), python.entry, *paths],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=python.environment,
                creationflags=NO_WINDOW,
            )
        except OSError as error:
            self._log.close()
            shutil.rmtree(folder)
            text = _("The worker's Python, {program}, could not be started: {reason}.")
            raise GliomaError(text.format(program=python.program, reason=error.strerror)) from error
        assert process.stdout
        os.set_blocking(process.stdout.fileno(), False)
        self._process, self.folder, self._unread = process, folder, b""

    def _receive(self, message: Message) -> None:
        body, job = message.body, self._jobs.get(message.id)
        if message.kind == "ready":
            self.pid = body["pid"]
        elif message.kind == "failed" and message.id == GENERAL:
            self.stop(body["error"])
        elif job and message.kind == "progress":
            job.text, job.done = body["text"], body["done"]
            self.on_change(job)
        elif job and message.kind == "failed":
            if body["details"]:
                logger.error("The worker's job %s failed:\n%s", type(job.request).__name__, body["details"])
            self._finish(self._jobs.pop(message.id), body["error"])
        elif job and message.kind == "more":
            self._send_in_full(message.id, job)
        elif job and message.kind == "done":
            del self._jobs[message.id]
            if take_step(steps := self._use(job, body["answer"])):
                self._answered.append(job)
                self.scheduler.start(job, steps, urgent=True)

    def _use(self, job: Job, answer: object) -> Steps:
        try:
            value = job.then(answer) if job.then else answer
            job.value = (yield from value) if isinstance(value, Generator) else value
        except Exception as error:
            # It belongs to whoever waits for this job, not to whoever happens to poll.
            if not isinstance(error, GliomaError):
                logger.exception("The answer to %s could not be used.", type(job.request).__name__)
            self._finish(job, error)
        else:
            self._finish(job, None)

    def _send_in_full(self, number: int, job: Job) -> None:
        in_full, job.in_full = job.in_full, None
        try:
            if in_full is None:
                raise ProtocolError(_("The worker asked for more than there is to send."))
            self._send(number, in_full())
        except (GliomaError, OSError) as error:
            self._finish(self._jobs.pop(number), error)

    def _finish(self, job: Job, error: Exception | None) -> None:
        if job in self._answered:
            self._answered.remove(job)
        job.finished, job.error = True, error
        self.on_change(job)

    def _obituary(self, status: int) -> str:
        self._log.seek(0)
        printed = self._log.read().decode(errors="replace")[-LOG_TAIL:].strip()
        if self.pid is None:
            return _("The worker process did not start (exit status {status}). {printed}").format(
                status=status, printed=printed
            )
        logger.debug("The worker's last output:\n%s", printed)
        return _(
            "The worker process was killed or crashed (exit status {status}), most often for lack of memory. "
            "Your segmentation is intact. Close other programs, and run again."
        ).format(status=status)
