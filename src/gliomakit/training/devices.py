"""Where networks run, and in which precision."""

import re

import torch

from gliomakit.core.errors import GliomaError
from gliomakit.training import ranks


def choose_device(name: str = "auto") -> torch.device:
    if name in ("auto", "cuda") and ranks.count() > 1 and torch.cuda.is_available():
        return torch.device("cuda", ranks.local_rank() % torch.cuda.device_count())
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise GliomaError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise GliomaError(f"Device {name!r} was asked for, but torch sees {torch.cuda.device_count()} CUDA devices.")
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
