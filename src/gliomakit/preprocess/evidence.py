"""What a model may be shown of one patient."""

from collections.abc import Callable
from dataclasses import dataclass

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.preprocess.prepare import PreparedStudy


def _no_scans() -> PreparedStudy:
    raise GliomaError("This model reads the scans, and only a mask was given.")


@dataclass(frozen=True)
class Evidence:
    """`prepared` is a call, because preparing takes seconds and most models read the mask alone."""

    mask: TumourMask
    age: float | None = None
    study: Study | None = None
    prepared: Callable[[], PreparedStudy] = _no_scans
