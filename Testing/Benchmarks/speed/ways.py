"""Runs a task through its interface or peer, and gives its figures."""

import compileall
import json
import os
import runpy
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cache
from pathlib import Path

from Benchmarks.speed.clock import Clock
from Benchmarks.speed.features import JOBS
from Benchmarks.speed.job import Missing
from Benchmarks.speed.watch import Watch

import gliomakit

TESTING = Path(__file__).resolve().parents[2]
PACKAGE = Path(gliomakit.__file__).parent


class Failed(Exception):
    pass


@cache
def find_peer(needs, pythons):
    """The Python that runs a peer, and the peer's version."""
    if needs.startswith("R:"):
        names = needs[2:].split(",")
        code = f"cat({', '.join(f'format(packageVersion({name!r}))' for name in names)}, sep=', ')"
        probes = {sys.executable: ["Rscript", "-e", code]} if shutil.which("Rscript") else {}
        lacking = f"R with {' and '.join(names)} is not installed"
    else:
        code = f"from importlib.metadata import version; print(version({needs!r}))"
        probes = {python: [python, "-c", code] for python in (sys.executable, *pythons)}
        lacking = f"{needs} is not installed, here or in a Python of --peers"
    for python, probe in probes.items():
        if not (done := subprocess.run(probe, capture_output=True, text=True)).returncode:
            return python, done.stdout.strip()
    raise Missing(lacking)


def version_in(source):
    return runpy.run_path(str(source / "gliomakit" / "core" / "version.py"))["__version__"]


def _process(command, folder, source):
    paths = [Path(entry).resolve() for entry in (source, *os.environ.get("PYTHONPATH", "").split(os.pathsep)) if entry]
    variables = {"PYTHONPATH": os.pathsep.join(map(str, [*paths, TESTING])), "GLIOMA_CACHE": str(Path(folder, "cache"))}
    done = subprocess.run([*map(str, command)], cwd=folder, env=os.environ | variables, capture_output=True)
    if done.returncode:
        raise Failed(done.stderr.decode(errors="replace") or f"It ended with status {done.returncode}.")


def _command(task, source):
    job = JOBS[task.job]
    clock = Clock(task.folder, max(job.repeats, job.commands))
    with Watch() as watch:
        used = []
        for out in clock.runs():
            before = os.times()
            _process([sys.executable, "-m", "gliomakit", *job.command(task.given, out)], out, source)
            used.append(sum(os.times()[2:4]) - sum(before[2:4]))
    return watch.figures([lap | {"cpu": cpu} for lap, cpu in zip(clock.laps, used, strict=True)], all_cold=True)


def _python(task, python, source):
    with Watch() as watch:
        _process([python, "-m", "Benchmarks.speed.task", json.dumps(asdict(task))], task.folder, source)
    return watch.figures(json.loads(task.answer.read_text())["laps"])


def compile_as_installed(release):
    """pip compiles what it installs, so a user's processes never pay for that."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    compileall.compile_dir(PACKAGE, quiet=2)
    if release:
        compileall.compile_dir(release / "src", quiet=2)


def _compiled_since(moment, folder):
    return any(index.stat().st_mtime > moment for index in folder.rglob("*.nbi"))


def in_a_process(task, python=sys.executable, source=None):
    """Measured again if Numba compiled meanwhile, which it does only once after installing.

    With a `source` folder, the package in it does the work.
    """
    for _ in range(2):
        shutil.rmtree(task.folder, ignore_errors=True)
        Path(task.folder).mkdir(parents=True)
        began = time.time()
        figures = _command(task, source) if task.way == "command" else _python(task, python, source)
        if not _compiled_since(began, source or PACKAGE):
            break
    shutil.rmtree(task.folder)
    return figures


def require_slicer():
    if not os.environ.get("SLICER_EXECUTABLE"):
        raise Missing("SLICER_EXECUTABLE does not name a Slicer application")


def in_slicer(tasks, work):
    """Yield each task's figures, or its `Failed`, as it ends. One launch does them all."""
    from support.application import launch

    for folder in (work / "no-modules", *(Path(task.folder) for task in tasks)):
        folder.mkdir(parents=True)
    (work / "tasks.json").write_text(json.dumps([asdict(task) for task in tasks]))
    with Watch() as watch, ThreadPoolExecutor(1) as pool:
        running = pool.submit(launch, Path(__file__).with_name("in_slicer.py"), work, modules=[work / "no-modules"])
        for task in tasks:
            while not (running.done() or task.answer.exists()):
                time.sleep(0.5)
            if not task.answer.exists():
                yield Failed("Slicer ended before this.")
            elif "error" in (answer := json.loads(task.answer.read_text())):
                yield Failed(answer["error"])
            else:
                yield watch.figures(answer.pop("laps")) | answer
    if not tasks[-1].answer.exists():
        print(running.exception() or running.result().output, file=sys.stderr)
