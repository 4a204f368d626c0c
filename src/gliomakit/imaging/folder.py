"""Reading one patient's study."""

from collections.abc import Callable, Mapping
from pathlib import Path

from gliomakit.imaging.read import read_image
from gliomakit.imaging.study import Study


def read_study(source: Mapping[str, Path], *, choose: Callable[[str, list[str]], str | None] | None = None) -> Study:
    """Files by sequence name."""
    return Study({name: read_image(path) for name, path in source.items()}, {n: str(p) for n, p in source.items()})
