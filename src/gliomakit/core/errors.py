"""Errors whose message is written for the user."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class GliomaError(Exception):
    """Bad input or a refused request. Interfaces show the message alone, without a traceback."""


@contextmanager
def naming(patient: object) -> Iterator[None]:
    """Put the patient's id before any refusal."""
    try:
        yield
    except GliomaError as error:
        raise GliomaError(f"Patient {patient}: {error}") from error


def require_choice(what: str, value: str, choices: Iterable[str]) -> str:
    """Return `value`, or refuse it and list what is allowed."""
    allowed = list(choices)
    if value not in allowed:
        raise GliomaError(f"Unknown {what} {value!r}. Choose from: {', '.join(allowed)}.")
    return value
