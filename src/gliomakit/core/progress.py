"""How long work reports on itself."""

from collections.abc import Callable

# Called with what is being done now, and the finished share of the whole job from 0 to 1.
Progress = Callable[[str, float], None]


def silent(message: str, done: float) -> None:
    """The progress of callers who do not want any."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Progress for a step that spans `start` to `end` of a larger job."""
    return lambda message, done: progress(message, start + (end - start) * done)
