"""What a training run stores: its prepared cases, its checkpoints and, at the end, its weights."""

import atexit
import gc
import re
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock, Timeout
from safetensors.torch import load, save_file

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import atomic
from gliomakit.training import distributed

Tensors = Mapping[str, torch.Tensor]
# The last is what safetensors leaves when it is killed while writing.
_OUR_FILES = re.compile(r".*\.safetensors|.*\.lock|\.tmp\w{6}")
_locks: dict[Path, threading.Lock] = {}


def lock_of(cached: Path) -> threading.Lock:
    """Rows with the same files share a prepared case. Windows cannot replace it once another thread has mapped it."""
    return _locks.setdefault(cached, threading.Lock())


@contextmanager
def workspace(out: Path) -> Iterator[Path]:
    """A folder beside the model for prepared cases and checkpoints, which stays until training succeeds."""
    work = out.resolve().with_name(f"{out.resolve().name}.unfinished")
    work = distributed.gathered(work)[0]
    if distributed.rank():
        work.mkdir(parents=True, exist_ok=True)
        yield work
        distributed.gathered("done")
        return
    if work.is_dir() and not all(_OUR_FILES.fullmatch(path.name) for path in work.iterdir()):
        raise GliomaError(
            f"Training needs the folder {work} for itself, and it holds other files. Choose another name."
        )
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(work / "training.lock", timeout=0):
            yield work
            distributed.gathered("done")
    except Timeout as error:
        raise GliomaError(f"Another run is training {out}. Wait for it, or choose another folder.") from error
    except torch.OutOfMemoryError as error:
        raise GliomaError("The GPU ran out of memory. Lower --batch-size or --patch-size.") from error
    shutil.rmtree(work, ignore_errors=True)
    if work.exists():  # Windows keeps the prepared cases for as long as the caller has them mapped into memory.
        atexit.register(_remove, work, list(work.iterdir()))


def _remove(work: Path, files: list[Path]) -> None:
    gc.collect()
    with suppress(OSError):
        for file in files:
            file.unlink(missing_ok=True)
        work.rmdir()


def save_checkpoint(path: Path, state: Tensors, optimiser: torch.optim.Optimizer) -> None:
    """All that a run needs to go on, in one file of plain tensors."""
    tensors = dict(state)
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
    with atomic(path) as partial:
        save_file({name: value.contiguous() for name, value in tensors.items()}, partial)


def restore_checkpoint(path: Path, state: Tensors, optimiser: torch.optim.Optimizer) -> None:
    """Fill the tensors of `state` in place."""
    # Read, not mapped: the optimiser keeps these tensors, and Windows cannot replace a file that is mapped.
    tensors, stored = load(path.read_bytes()), optimiser.state_dict()
    for name, tensor in state.items():
        tensor.copy_(tensors[name])
    for key, value in tensors.items():
        if key.startswith("optimiser/"):
            _, index, name = key.split("/")
            stored["state"].setdefault(int(index), {})[name] = value
    optimiser.load_state_dict(stored)
    # In another memory layout than their parameter's, the moments would be rounded differently on Windows.
    for parameter, moments in optimiser.state.items():
        moments |= {name: torch.empty_like(parameter).copy_(value) for name, value in moments.items() if value.ndim}


def stored_weights(network: torch.nn.Module) -> dict[str, np.ndarray]:
    """Half precision halves the file. Batch-norm statistics can exceed its range, and are few."""
    return {
        name: (w.half() if w.ndim > 1 else w).cpu().contiguous().numpy() for name, w in network.state_dict().items()
    }
