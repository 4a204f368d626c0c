"""The layers of docs/architecture.md, read from that page."""

import ast
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src/gliomakit"
LAYERS = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"), re.MULTILINE)


def imports(layer):
    found = set()
    for file in (PACKAGE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                found |= {node.module} if isinstance(node, ast.ImportFrom) else {name.name for name in node.names}
    ours = {name.split(".")[1] for name in found if name.startswith("gliomakit.")}
    return ours, {name.split(".")[0] for name in found} - {"gliomakit"} - sys.stdlib_module_names


def test_imports_point_up():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == {*LAYERS, "scene", "panels"}
    for depth, layer in enumerate(LAYERS):
        ours, theirs = imports(layer)
        assert ours <= set(LAYERS[: depth + 1]), layer
        assert not theirs & {"slicer", "vtk", "qt"}, layer


def test_what_runs_in_slicer_needs_nothing_installed():
    assert imports("core")[1] == set()
    assert imports("scene")[0] <= {"core", "scene"}
    assert imports("panels")[0] <= {"core", "scene", "panels"}
    assert "qt" not in imports("scene")[1]
    assert not (imports("scene")[1] | imports("panels")[1]) & {"torch", "pandas", "sklearn", "matplotlib", "psutil"}
