"""The examples in the manual and in the source's docstrings run as they are written."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest
from support.examples import ROOT, blocks, commands, write_omics, write_scans, write_series

from gliomakit.pipeline.batch import run, work

SOURCE = ROOT / "src"
# The panels' examples need the Slicer application.
MODULES = [
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(SOURCE.rglob("*.py"))
    if path.parent.name != "panels" and b">>> " in path.read_bytes()
]
GUIDES = ("docs/analysis.md", "docs/features.md")
# The tests that run the examples of the other pages.
RUN_ELSEWHERE = {
    "tutorial-cohort.md": "test_tutorial_cohort.py",
    "slicer.md": "panels/in_slicer/console.py",
}
# Every other command reads scans.
INPUTS = {"maps": write_series, "biology": write_omics}


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(import_module(name), optionflags=doctest.ELLIPSIS).failed == 0


@pytest.mark.parametrize("page", GUIDES)
def test_a_guides_examples_run(page, glioma, tmp_path, monkeypatch):
    def enter_folder_of(write_inputs):
        folder = tmp_path / write_inputs.__name__
        if not folder.exists():
            folder.mkdir()
            write_inputs(folder)
        monkeypatch.chdir(folder)

    # In this process, where the models are loaded already.
    monkeypatch.setattr(run, "run_locally", lambda cases, *_: ((case, work.run_case(case, "cpu")) for case in cases))
    assert commands(page)
    for arguments in commands(page):
        enter_folder_of(INPUTS.get(arguments[0], write_scans))
        status, _, errors = glioma(*arguments)
        assert status == 0, (arguments, errors)
        assert "--out" not in arguments or Path(arguments[arguments.index("--out") + 1]).exists()
    for example in blocks(page, "python"):
        enter_folder_of(write_scans)
        exec(example, {})


def test_the_readme_shows_only_commands_that_a_guide_runs():
    assert commands("README.md")
    assert [command for command in commands("README.md") if command not in commands("docs/analysis.md")] == []


def test_no_python_example_is_left_unrun():
    with_examples = {page.name for page in (ROOT / "docs").glob("*.md") if blocks(page, "python")}
    assert with_examples <= {*RUN_ELSEWHERE, *(Path(page).name for page in GUIDES)}
    for page, test in RUN_ELSEWHERE.items():
        assert page in (ROOT / "Testing" / test).read_text("utf-8")
