"""Errors whose message is written for the user."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

GPU_FULL = "The GPU ran out of memory, so the work was done on the CPU."

# The codes of the refusals that a user who has checked the inputs may overrule.
SEQUENCE_ORDER = "sequence_order"
MISMATCH = "mismatch"
# The code of a refusal that naming a mask's label convention would mend.
LABELS_NEEDED = "labels_needed"
# The code of the refusal of a NIfTI file that Slicer and other programs would place differently.
TWO_POSITIONS = "two_positions"
TRUST_OPTIONS = {SEQUENCE_ORDER: "--trust-order", MISMATCH: "--trust-match"}
_AS_COLUMNS = {
    r"(?<= )--labels ": "a column `labels` that says ",
    r"(?<= )--(t1c?|t2|flair) ('[^']*')": r"\2 in the column `\1`",
    r"(?<= )--(t1c?|t2|flair)\b( FILE)?": r"the column `\1`",
}


class GliomaError(Exception):
    """Bad input or a refused request. Interfaces show the message alone, without a traceback.

    A refusal that the user can overrule or mend has a `code`, so that no program has to read its words.
    """

    def __init__(self, message: str = "", code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put the subject, such as a file's name, before any refusal."""
    try:
        yield
    except GliomaError as error:
        raise GliomaError(f"{subject}: {error}", error.code) from error


@contextmanager
def naming(patient: object) -> Iterator[None]:
    """Put a cohort's id before any refusal, and say how that row can overrule it."""
    try:
        yield
    except GliomaError as error:
        raise GliomaError(f"Patient {patient}: {for_a_cohort(error)}") from error


def for_a_cohort(error: GliomaError) -> str:
    """A cohort says in its columns what one study says in options."""
    text = str(error)
    for option, column in _AS_COLUMNS.items():
        text = re.sub(option, column, text)
    if error.code in TRUST_OPTIONS:
        return f"{text} If you have checked this row, put yes in its column `trusted`."
    return text


def for_the_terminal(error: GliomaError) -> str:
    if error.code in TRUST_OPTIONS:
        return f"{error} If you have checked the inputs, {TRUST_OPTIONS[error.code]} accepts them."
    return str(error)


def gpu_full(error: Exception) -> bool:
    """Told by its text, because TorchScript and the CUDA driver do not raise torch's own class for it."""
    return "CUDA" in str(error) and "out of memory" in str(error)


def require_choice(what: str, value: str, choices: Iterable[str]) -> str:
    """Return `value`, or refuse it and list what is allowed."""
    allowed = list(choices)
    if value not in allowed:
        raise GliomaError(f"Unknown {what} {value!r}. Choose from: {', '.join(allowed)}.")
    return value
