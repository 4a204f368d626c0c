"""The table of subpackages, from the import contract and their docstrings."""

import ast
import tomllib

from markup import table
from pages import ROOT


def subpackages() -> str:
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]["contracts"]
    [layers] = [contract["layers"] for contract in contracts if contract["type"] == "layers"]
    return table(("Subpackage", "Job"), [(f"`{name}`", _job(name)) for name in reversed(layers)])


def _job(name: str) -> str:
    source = (ROOT / "src" / "gliomakit" / name / "__init__.py").read_text("utf-8")
    return (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
