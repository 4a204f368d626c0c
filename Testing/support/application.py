"""Launching the real Slicer. A launch is slow, so one runs a whole script of steps, and each step is a test."""

import ast
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULES = ("GliomaGenotyper", "GliomaSurvival")
FOLDERS = (*MODULES, "src")
SCRIPTS = ROOT / "Testing" / "panels" / "in_slicer"


def shipped_files(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        path.as_posix()
        for path in files
        if path.name != "CMakeLists.txt" and not any(p.startswith(".") or p == "__pycache__" for p in path.parts)
    }


def executable():
    if not (program := os.environ.get("SLICER_EXECUTABLE")):
        pytest.skip("SLICER_EXECUTABLE does not name a Slicer application")
    return program


def steps_of(script):
    tree = ast.parse((SCRIPTS / script).read_text("utf-8"))
    functions = (node for node in tree.body if isinstance(node, ast.FunctionDef))
    return [node.name for node in functions if "step" in map(ast.unparse, node.decorator_list)]


@dataclass
class Launch:
    """`outcomes` has each step's failure, or None. `notes` is what the steps left for the test."""

    outcomes: dict
    notes: dict
    work: Path
    status: int
    output: str

    def require(self, step):
        assert step in self.outcomes, f"Slicer ended with {self.status} before this step:\n{self.output[-4000:]}"
        assert self.outcomes[step] is None, self.outcomes[step]


def launch(script, work, *options, modules=tuple(ROOT / name for name in MODULES), other_python=True):
    """Not in Slicer's testing mode, which would answer every question by itself."""
    command = [executable(), "--no-splash", "--ignore-slicerrc", *options, "--additional-module-paths", *modules]
    if shutil.which("xvfb-run"):  # A screen and a mouse of its own.
        command = ["xvfb-run", "-a", "-s", "-screen 0 1920x1200x24", *command]
    (work / "temp患者").mkdir()
    environment = os.environ | {
        "GLIOMA_PYTHON": sys.executable if other_python else "",
        "GLIOMA_TEST_PYTHON": sys.executable,
        "GLIOMA_TEST_WORK": str(work),
        "TMPDIR": str(work / "temp患者"),
        "XDG_CONFIG_HOME": str(work / "settings"),
        "XDG_DATA_HOME": str(work / "data"),
    }
    code = f"import sys; sys.path.append({str(ROOT / 'Testing')!r}); from support import steps; "
    code += f"steps.run({str(SCRIPTS / script)!r})"
    done = subprocess.run(
        [*command, "--python-code", code],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=1800,
    )
    report = work / "steps.json"
    found = json.loads(report.read_text()) if report.exists() else {"outcomes": {}, "notes": {}}
    return Launch(**found, work=work, status=done.returncode, output=done.stdout.decode(errors="replace"))
