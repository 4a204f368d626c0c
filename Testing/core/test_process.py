"""A short run ends early, but loses nothing by it."""

import subprocess
import sys

import pytest

PROGRAM = """
import atexit, sys
from gliomakit.core.process import short_run
with short_run():
    atexit.register(print, "cleaned up")
    print("result")
    {ending}
"""


@pytest.mark.parametrize(("ending", "status"), [("pass", 0), ("sys.exit(0)", 0), ("sys.exit(2)", 2), ("1 / 0", 1)])
def test_a_short_run_keeps_its_status_its_output_and_the_libraries_clean_up(monkeypatch, ending, status):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    done = subprocess.run([sys.executable, "-c", PROGRAM.format(ending=ending)], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, "result\ncleaned up\n")
