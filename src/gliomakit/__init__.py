"""Brain MRI to tumour mask, genotype, WHO 2021 type and prognosis. For research, not diagnosis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gliomakit.core.version import __version__

if TYPE_CHECKING:
    from gliomakit.pipeline.case import analyze

__all__ = ["__version__", "analyze"]

# Lazy, because Slicer imports this package before any dependency is installed.
_HOMES = {"analyze": "gliomakit.pipeline.case"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gliomakit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
