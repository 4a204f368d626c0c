"""The scripts in tools/, which are no package."""

import sys
from importlib import import_module
from pathlib import Path

TOOLS = Path(__file__).parents[2] / "tools"


def tool(name):
    """They import each other as they do when run, from their own folder."""
    script = TOOLS / name
    if str(script.parent) not in sys.path:
        sys.path.append(str(script.parent))
    return import_module(script.name)
