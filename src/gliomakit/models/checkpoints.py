"""Reading the weights in others' PyTorch checkpoints and MONAI bundles, without running code from them."""

import hashlib
import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from gliomakit.core.errors import GliomaError

# mmFormer's checkpoint, with its optimiser's state, has about 0.6 GB.
MAX_BYTES = 2_000_000_000
_WEIGHTS, _METADATA = "models/model.pt", "configs/metadata.json"
_WRAPPERS = ("state_dict", "model_state_dict", "model", "network", "net")
_PREFIXES = re.compile(r"^(module\.|_orig_mod\.)+")


@dataclass(frozen=True)
class Checkpoint:
    """`channels` are the input channels that a bundle states, in order; none for a bare file."""

    tensors: Mapping[str, torch.Tensor]
    sha256: str
    channels: tuple[str, ...] = ()


class _Ignored:
    """Stands in for NumPy's numbers, such as the learning rate in mmFormer's files, so that NumPy builds nothing."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def read_checkpoint(path: Path) -> Checkpoint:
    """From a bundle's folder or zip, or from a file that `torch.save` wrote."""
    try:
        content, metadata = _contents(path)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise GliomaError(f"{path} cannot be read: {error}") from error
    return Checkpoint(_tensors(_load(content, path), path), hashlib.sha256(content).hexdigest(), _channels(metadata))


def _contents(path: Path) -> tuple[bytes, bytes]:
    if path.is_dir():
        found = [path / _WEIGHTS] if (path / _WEIGHTS).is_file() else sorted(path.glob(f"*/{_WEIGHTS}"))
        if len(found) != 1:
            raise GliomaError(f"{path} is not one MONAI bundle: it holds {_WEIGHTS} {len(found)} times.")
        path = found[0]
    if path.as_posix().endswith(f"/{_WEIGHTS}") and (beside := path.parents[1] / _METADATA).is_file():
        return _read(path), _read(beside)
    content = _read(path)
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content, b""
    archive = _archive(content, path)
    names = archive.namelist()
    # PyTorch's own files are zips too.
    if any(name.endswith("/data.pkl") for name in names):
        return content, b""
    inside = [name for name in names if f"/{name}".endswith(f"/{_WEIGHTS}")]
    if len(inside) != 1:
        raise GliomaError(f"{path} is not one MONAI bundle: it holds {_WEIGHTS} {len(inside)} times.")
    metadata = inside[0].removesuffix(_WEIGHTS) + _METADATA
    return archive.read(inside[0]), archive.read(metadata) if metadata in names else b""


def _read(path: Path) -> bytes:
    _require_small(path.stat().st_size, path)
    return path.read_bytes()


def _archive(content: bytes, path: Path) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    _require_small(sum(member.file_size for member in archive.infolist()), path)
    return archive


def _require_small(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise GliomaError(f"{path} holds more than {MAX_BYTES / 1e9:g} GB, far more than a segmenter's weights.")


def _load(content: bytes, path: Path) -> Any:
    if content.startswith(b"version https://git-lfs"):
        raise GliomaError(f"{path} holds a Git LFS pointer in place of the weights. Download the file itself.")
    numbers = ("numpy.dtype", "numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar")
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            _archive(content, path)
        with torch.serialization.safe_globals([(_Ignored, name) for name in numbers]), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except GliomaError:
        raise
    # A damaged pickle can raise nearly anything. PyTorch's own message advises turning the protection off.
    except Exception as error:
        if asked := re.search(r"GLOBAL ([\w.]+)", str(error)):
            raise GliomaError(
                f"{path} is refused: it holds more than weights, and loading it would run {asked[1]}."
            ) from error
        raise GliomaError(
            f"{path} is not a PyTorch file of plain weights. It may be cut short, or be TorchScript, which is code."
        ) from error


def _tensors(loaded: Any, path: Path) -> dict[str, torch.Tensor]:
    if isinstance(loaded, dict):
        loaded = next((loaded[key] for key in _WRAPPERS if isinstance(loaded.get(key), dict)), loaded)
        named = {name: value for name, value in loaded.items() if isinstance(name, str) and torch.is_tensor(value)}
        if named:
            return {_PREFIXES.sub("", name): value.detach() for name, value in named.items()}
    raise GliomaError(f"{path} holds no weights by name, neither directly nor under {', '.join(_WRAPPERS)}.")


def _channels(metadata: bytes) -> tuple[str, ...]:
    if not metadata:
        return ()
    try:
        channels = json.loads(metadata)["network_data_format"]["inputs"]["image"]["channel_def"]
        return tuple(str(channels[str(index)]) for index in range(len(channels)))
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise GliomaError(f"The bundle's {_METADATA} does not say which images it takes.") from error
