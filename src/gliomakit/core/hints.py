"""A reader's click, which says that a point is tumour or that it is not."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gliomakit.core.errors import GliomaError


class Hint(NamedTuple):
    """`point` is in RAS mm, as Slicer's Data Probe shows it, and as a NIfTI file's affine gives it."""

    point: Sequence[float]
    tumour: bool


Hints = Iterable[tuple[Sequence[float], bool]]


def read_hints(given: Hints) -> list[Hint]:
    """Check what a user typed.

    >>> read_hints([((12, -30.5, 8), True)])
    [Hint(point=(12.0, -30.5, 8.0), tumour=True)]
    """
    try:
        pairs = [
            ((float(right), float(anterior), float(superior)), tumour) for (right, anterior, superior), tumour in given
        ]
    except (TypeError, ValueError):
        raise GliomaError(
            "Give each hint as a point in RAS mm and whether it is tumour, such as [((12, -30, 8), True)]."
        ) from None
    for point, tumour in pairs:
        if not all(map(math.isfinite, point)):
            raise GliomaError(f"The point {point} of a hint is not a position.")
        # Any text would count as true, "no" included.
        if tumour not in (True, False):
            raise GliomaError(f"Whether a hint is tumour must be True or False, not {tumour!r}.")
    return [Hint(point, bool(tumour)) for point, tumour in pairs]
