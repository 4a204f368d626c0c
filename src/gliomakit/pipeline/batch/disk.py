"""Telling a full disk from a bad case, and clearing what a kill leaves behind."""

import errno
import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import PARTIAL_PREFIX

_FULL = {errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC)}
_PROBE_BYTES = 1_000_000


def full_disk_message(out: Path) -> str:
    return f"The disk that holds {out} is full, or a quota was reached. Free some space."


def is_full_disk(error: BaseException, out: Path) -> bool:
    """ITK does not say why a write failed, so after any error we see whether one still works."""
    if not isinstance(error, OSError) or error.errno not in _FULL:
        try:
            with tempfile.TemporaryFile(dir=out) as probe:
                probe.write(bytes(_PROBE_BYTES))
        except OSError as refusal:
            return refusal.errno in _FULL
        return False
    return True


@contextmanager
def explain_full_disk(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _FULL:
            raise
        raise GliomaError(f"{full_disk_message(out)} Finished cases are kept.") from None


def sweep(folder: Path, name: str | None = None) -> None:
    """Remove unfinished copies of the file `name`, or of any. The caller holds the lock that their writers take."""
    for partial in folder.glob(f"{PARTIAL_PREFIX}????????-{glob.escape(name) if name else '*'}"):
        partial.unlink(missing_ok=True)
