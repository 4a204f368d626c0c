"""The one door to optional packages."""

from importlib import import_module
from types import ModuleType

from gliomakit.core.errors import GliomaError


def optional(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise GliomaError(f'This needs {package}. Install it with: pip install "gliomakit[{extra}]"') from error
