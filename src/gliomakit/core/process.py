"""Settings for a process that is ours alone. A program that imports us keeps its own."""

import atexit
import gc
import io
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

_in_short_run = threading.Event()


def own_process() -> None:
    """Call this before torch is imported."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Into a file or a pipe, Windows would write in a code page that lacks most characters.
            utf8 = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
            stream.reconfigure(encoding="utf-8" if utf8 else None, errors="backslashreplace")
    # Networks make and drop large tensors, and each is otherwise faulted in 4 kB at a time.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Importing torch makes half a million lasting objects. The collector would go through them again and again,
    # and take most of a second over them at exit.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


@contextmanager
def short_run() -> Iterator[None]:
    """For a process that analyses one study and ends. Imports are then half of its time."""
    # It makes hardly any garbage, and the collector would spend a fifth of a second in looking for some.
    gc.disable()
    _in_short_run.set()
    # While one thread imports torch, another would wait 5 ms for the interpreter after each call of NumPy.
    sys.setswitchinterval(1e-4)
    # The first to be registered runs last, so the libraries that the command imports still clean up.
    atexit.register(_end_at_once)
    try:
        yield
    except BaseException as ending:
        if not isinstance(ending, SystemExit) or ending.code:
            atexit.unregister(_end_at_once)
        raise


def _end_at_once() -> None:
    """Every file is closed by now. Unregistering torch's operators would take another tenth of a second."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def import_torch_ahead() -> None:
    """In a `short_run`, begin the import on another thread. It takes over a second, in which scans can be read.

    `scipy.stats` and scikit-learn look into torch, and fail to import while it is half there. So a program that calls
    us, and may import them next, is left alone.
    """
    if not _in_short_run.is_set():
        return
    pool = ThreadPoolExecutor(1)
    # A failure is left to the import that needs torch, which reports it.
    pool.submit(import_module, "torch")
    pool.shutdown(wait=False)
