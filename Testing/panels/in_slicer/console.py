"""The manual's examples, with no window, in a folder that holds the files that they name."""

import os
import re
from pathlib import Path

import slicer
from support.steps import WORK, notes, step

import gliomakit


@step
def the_manuals_examples_run_without_a_window():
    assert slicer.util.mainWindow() is None
    os.chdir(WORK)
    manual, names = Path(__file__).parents[3] / "docs" / "slicer.md", {"slicer": slicer}
    examples = re.findall(r"```python\n(.*?)```", manual.read_text("utf-8"), re.DOTALL)
    assert len(examples) > 3
    for example in examples:
        exec(example, names)
    notes["package"] = gliomakit.__file__


@step
def the_requirements_are_found():
    from gliomakit.core.install import LOCK, PROJECT

    assert LOCK.exists() and (PROJECT / "pyproject.toml").exists()
