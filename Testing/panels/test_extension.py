"""What can be checked of the extension without starting Slicer."""

import ast
import shutil
import subprocess
import sys

import pytest
from support.application import FOLDERS, ROOT, shipped_files

BUNDLED = {
    "ctk",
    "numpy",
    "packaging",
    "pydicom",
    "qt",
    "scipy",
    "slicer",
    "vtk",
    "SampleData",
    "qSlicerSegmentationsModuleWidgetsPythonQt",
}


@pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")
@pytest.mark.parametrize("folder", FOLDERS)
def test_cmake_lists_every_file(folder, tmp_path):
    assert f"add_subdirectory({folder})" in (ROOT / "CMakeLists.txt").read_text()
    script, listing = tmp_path / "list.cmake", tmp_path / "listed.txt"
    script.write_text(
        f'include("{(ROOT / "CMake/GliomaKitFiles.cmake").as_posix()}")\n'
        f'gliomakit_list_files("{(ROOT / folder).as_posix()}" scripts resources)\n'
        f'file(WRITE "{listing.as_posix()}" "${{scripts}};${{resources}}")\n'
    )
    subprocess.run(["cmake", "-P", script], check=True)
    assert set(listing.read_text().split(";")) == shipped_files(ROOT / folder)


@pytest.mark.parametrize(
    ("files", "ours", "outside"),
    [
        ("src/gliomakit/scene/*.py", {"core", "scene"}, BUNDLED - {"qt", "ctk"}),
        ("src/gliomakit/panels/*.py", {"core", "scene", "panels"}, BUNDLED),
        ("Glioma*/*.py", {"core", "scene", "panels"}, BUNDLED),
        ("src/gliomakit/core/*.py", {"core"}, set()),
    ],
)
def test_code_that_slicer_loads_imports_only_what_slicer_bundles(files, ours, outside):
    imported = set()
    for path in ROOT.glob(files):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported |= {f"{node.module}.{alias.name}" for alias in node.names}
    parts = [name.split(".") for name in imported]
    assert {part[0] for part in parts} - sys.stdlib_module_names - {"gliomakit"} <= outside
    assert {part[1] for part in parts if part[0] == "gliomakit" and part[1:]} <= ours


def test_the_worker_starts_on_the_standard_library_alone():
    code = f"import sys; sys.path.insert(0, {str(ROOT / 'src')!r}); import gliomakit.worker.server"
    assert subprocess.run([sys.executable, "-S", "-c", code]).returncode == 0
