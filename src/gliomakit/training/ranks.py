"""Several processes under torchrun. They all run the same recipe, and only the first one's model is kept."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "RANK" in os.environ else 1


def rank() -> int:
    return int(os.environ["RANK"]) if count() > 1 else 0


def local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", 0)) if count() > 1 else 0


@contextmanager
def destination(out: Path) -> Iterator[Path]:
    """Where this process saves its model."""
    if rank() == 0:
        yield out
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder) / out.resolve().name


def gathered(value: Any) -> list[Any]:
    """Each process's `value`, once all have got here."""
    values = [value] * count()
    if count() > 1:
        _group().all_gather_object(values, value)
    return values


def average(tensors: Iterable["Tensor"]) -> None:
    """In place, and in one message."""
    import torch

    if count() > 1 and (parts := list(tensors)):
        flat = torch.cat([part.flatten() for part in parts]) / count()
        _group().all_reduce(flat)
        for part, mean in zip(parts, flat.split([part.numel() for part in parts]), strict=True):
            part.copy_(mean.view(part.shape))


def follow_first(tensors: Iterable["Tensor"]) -> None:
    for tensor in tensors if count() > 1 else ():
        first = tensor.contiguous()
        _group().broadcast(first, 0)
        tensor.copy_(first)


def _group() -> Any:
    import torch
    from torch import distributed

    if not distributed.is_initialized():
        if torch.cuda.is_available() and distributed.is_nccl_available():
            torch.cuda.set_device(local_rank() % torch.cuda.device_count())
            distributed.init_process_group("cpu:gloo,cuda:nccl")
        else:
            distributed.init_process_group("gloo")
    return distributed
