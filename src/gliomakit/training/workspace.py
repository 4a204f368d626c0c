"""Where a run keeps its prepared cases and checkpoints."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from gliomakit.core.errors import GliomaError
from gliomakit.training import ranks


@contextmanager
def workspace(out: Path) -> Iterator[Path]:
    """A folder beside the model for prepared cases and checkpoints, which stays until training succeeds."""
    work = out.resolve().with_name(f"{out.resolve().name}.unfinished")
    work = ranks.gathered(work)[0]
    if ranks.rank():
        work.mkdir(parents=True, exist_ok=True)
        yield work
        ranks.gathered("done")
        return
    if work.is_dir() and any(path.suffix not in (".safetensors", ".lock") for path in work.iterdir()):
        raise GliomaError(
            f"Training needs the folder {work} for itself, and it holds other files. Choose another name."
        )
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(work / "training.lock", timeout=0):
            yield work
            ranks.gathered("done")
    except Timeout as error:
        raise GliomaError(f"Another run is training {out}. Wait for it, or choose another folder.") from error
    except torch.OutOfMemoryError as error:
        raise GliomaError("The GPU ran out of memory. Lower --batch-size or --patch-size.") from error
    shutil.rmtree(work, ignore_errors=True)
