import os
import time
from pathlib import Path


def until(condition, step=lambda: None, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
        step()


def alive(pid):
    """An orphan that nothing reaps, as in a container, is dead all the same."""
    try:
        os.kill(int(pid), 0)
        return not (Path("/proc/self").exists() and ") Z " in Path(f"/proc/{pid}/stat").read_text())
    except (ProcessLookupError, FileNotFoundError):
        return False
