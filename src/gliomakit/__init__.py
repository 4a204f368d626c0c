"""Brain MRI to tumour mask, genotype, WHO 2021 type and prognosis. For research, not diagnosis."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from gliomakit.core.version import __version__

if TYPE_CHECKING:
    from gliomakit.biology.run import analyze_biology
    from gliomakit.pipeline.api import evaluate, predict, train
    from gliomakit.pipeline.batch import run_batch as batch
    from gliomakit.pipeline.case import analyze, segment
    from gliomakit.pipeline.compare import compare
    from gliomakit.pipeline.heatmap import heatmap
    from gliomakit.pipeline.maps import compute_maps

__all__ = [
    "__version__",
    "analyze",
    "analyze_biology",
    "batch",
    "compare",
    "compute_maps",
    "evaluate",
    "heatmap",
    "predict",
    "segment",
    "train",
]

# Lazy, because Slicer imports this package before any dependency is installed.
_HOMES = {
    "analyze": "pipeline.case:analyze",
    "analyze_biology": "biology.run:analyze_biology",
    "batch": "pipeline.batch:run_batch",
    "compare": "pipeline.compare:compare",
    "compute_maps": "pipeline.maps:compute_maps",
    "evaluate": "pipeline.api:evaluate",
    "heatmap": "pipeline.heatmap:heatmap",
    "predict": "pipeline.api:predict",
    "segment": "pipeline.case:segment",
    "train": "pipeline.api:train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gliomakit' has no attribute {name!r}")
    return resolve_name(f"gliomakit.{_HOMES[name]}")


def __dir__() -> list[str]:
    """A notebook completes the functions' names before any is imported."""
    return sorted({*globals(), *_HOMES})
