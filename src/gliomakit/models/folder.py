"""A model folder: `model.json`, `weights.safetensors` and, optionally, `training/` and `plots.json`."""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as tensors

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import PARTIAL_PREFIX, write_json, write_text

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT = 1
BUNDLED = Path(__file__).parent / "bundled"
CARD = "model.json"
WEIGHTS = "weights.safetensors"
# The coordinates of the validation's plots, for a model that comes without the predictions that they are drawn from.
PLOTS = "plots.json"
TRAINING = "training"
MAX_CARD_BYTES = 50_000_000

_TABLE = re.compile(rf"{TRAINING}/[\w-]+\.csv")
# File managers leave these behind; they are nobody's work.
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class Card:
    """What a model says about itself, in `model.json`. Every value is plain JSON.

    The keys of the mappings belong to the recipe.
    """

    name: str
    recipe: str
    description: str = ""
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    geometry: dict[str, Any] = field(default_factory=dict)
    normalisation: str = ""
    thresholds: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    # Counts, sites and collections; never patients' ids, which lie in `training/`.
    training: dict[str, Any] = field(default_factory=dict)
    terms: str = ""
    # What `evaluation.metrics.summarise` returned for patients that the model was not fitted on.
    validation: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """Keys that this release does not know are ignored, so that a format can grow."""
        blank = cls("", "")
        values: dict[str, Any] = {}
        for name in (f.name for f in fields(cls)):
            if name not in data:
                raise GliomaError(f"it has no {name!r}")
            value, kind = data[name], type(getattr(blank, name))
            if kind is tuple and isinstance(value, list) and all(isinstance(item, str) for item in value):
                value = tuple(value)
            if not isinstance(value, kind):
                expected = {"str": "text", "tuple": "a list of names", "dict": "an object"}[kind.__name__]
                raise GliomaError(f"its {name!r} is not {expected}")
            values[name] = value
        return cls(**values)


@dataclass(frozen=True)
class Model:
    """`checksum` identifies the card and, through the card's `checksums`, every file. Models are compared by it."""

    path: Path = field(compare=False)
    card: Card = field(repr=False, compare=False)
    checksum: str
    checksums: Mapping[str, str] = field(repr=False, compare=False)
    _content: bytes = field(repr=False, compare=False)

    def weights(self) -> dict[str, np.ndarray]:
        """The arrays are shared between callers: copy one before changing it."""
        return dict(self._arrays)

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        try:
            return tensors.load(self._content)
        except (SafetensorError, KeyError) as error:
            raise _damaged(self.path, f"{WEIGHTS} cannot be read ({error})") from error

    def plots(self) -> dict[str, Any]:
        """The content of `plots.json`, which no checksum covers. Empty without one."""
        try:
            return dict(json.loads((self.path / PLOTS).read_bytes())) if (self.path / PLOTS).is_file() else {}
        except (ValueError, TypeError, RecursionError) as error:
            raise _damaged(self.path, f"{PLOTS} is not a JSON object ({error})") from error

    def training_table(self, name: str) -> "DataFrame | None":
        """`training/<name>.csv`, or None where the model came without it."""
        file = f"{TRAINING}/{name}.csv"
        if file not in self.checksums or not (self.path / file).is_file():
            return None
        import pandas as pd

        from gliomakit.cohort.write import unguard

        _verified(self.path, file, self.checksums)
        # From 3.1 on, pandas reads every digit unasked, and warns of this option.
        exact = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
        converters = dict.fromkeys(("id", "patient", "site", "fingerprint"), lambda text: unguard(text) or None)
        return pd.read_csv(self.path / file, converters=converters, keep_default_na=False, na_values=[""], **exact)


def bundled_names() -> list[str]:
    return sorted(card.parent.name for card in BUNDLED.glob(f"[!.]*/{CARD}"))


def load_model(name_or_path: str | Path) -> Model:
    """Read a model, and verify its weights.

    Args:
        name_or_path: A bundled model's name, or a folder. A `Path`, or `./volumetric`, always means the folder.

    Example:
        >>> load_model("volumetric").card.outputs
        ('idh', 'grade4', 'survival')
    """
    bundled = isinstance(name_or_path, str) and name_or_path in bundled_names()
    path = BUNDLED / name_or_path if bundled else Path(name_or_path).resolve()
    if path.name == CARD:
        path = path.parent
    if not path.is_dir():
        known = ", ".join(bundled_names()) or "none"
        raise GliomaError(f"'{name_or_path}' is neither a model folder nor a bundled model ({known}).")
    card, checksums, checksum = _read_card(path)
    return Model(path, card, checksum, checksums, _verified(path, WEIGHTS, checksums))


def save_model(
    path: Path,
    card: Card,
    weights: Mapping[str, np.ndarray],
    training: Mapping[str, "DataFrame"] | None = None,
    plots: Mapping[str, Any] | None = None,
) -> Model:
    """Write the folder whole, or not at all. `training` holds tables by name, such as `patients`."""
    path = Path(path).resolve()
    check_destination(path)
    partial, previous = (path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}-{path.name}") for _ in range(2))
    partial.mkdir(parents=True)
    try:
        _write(partial, card, weights, training or {})
        if plots:
            write_text(partial / PLOTS, json.dumps(plots, separators=(",", ":"), allow_nan=False) + "\n")
        load_model(partial)
        if path.exists():
            path.rename(previous)
        partial.rename(path)
    finally:
        if previous.exists() and not path.exists():
            previous.rename(path)
        shutil.rmtree(partial, ignore_errors=True)
    shutil.rmtree(previous, ignore_errors=True)
    return load_model(path)


def check_destination(path: Path) -> None:
    """Refuse a place where saving would destroy anything but a model. Recipes ask before they train."""
    if not path.exists():
        return
    if not path.is_dir():
        raise GliomaError(f"{path} is a file. A model is saved as a folder: choose another name.")
    if Path.cwd().is_relative_to(path.resolve()):
        raise GliomaError(f"Saving a model replaces its folder, and {path} is the working folder. Choose another.")
    files = {file.relative_to(path).as_posix() for file in path.rglob("*") if not file.is_dir()}
    files = {file for file in files if Path(file).name not in _LITTER}
    if CARD in files:
        try:
            files -= {CARD, PLOTS, *_read_card(path)[1]}
        except GliomaError as error:
            raise GliomaError(f"{path} is not replaced. {error}") from error
    if files:
        raise GliomaError(f"{path} holds {min(files)}, which is no part of a model. Choose a new or empty folder.")


def descended(card: Card, parent: Model | None) -> Card:
    """The card, with the parent's data and terms."""
    if parent is None:
        return card
    started = {"name": parent.card.name, **parent.card.training, "listed": lists_patients(parent)}
    terms = f"{card.terms} {parent.card.terms}".strip()
    return replace(card, training=card.training | {"started_from": started}, terms=terms)


def lists_patients(model: Model) -> bool:
    """Whether its `patients` table names all who shaped its weights, its ancestors' patients too."""
    inherited = model.card.training.get("started_from", {}).get("listed", True)
    return bool(inherited) and model.training_table("patients") is not None


def _write(path: Path, card: Card, weights: Mapping[str, np.ndarray], training: Mapping[str, "DataFrame"]) -> None:
    (path / WEIGHTS).write_bytes(tensors.save({name: np.asarray(a, order="C") for name, a in weights.items()}))
    files = [WEIGHTS]
    for name, table in training.items():
        from gliomakit.cohort.write import write_table

        files.append(f"{TRAINING}/{name}.csv")
        write_table(table, path / files[-1])
    checksums = {file: _digest(file, (path / file).read_bytes()) for file in files}
    write_json(path / CARD, {"format": FORMAT, **card.to_dict(), "checksums": checksums})


def _read_card(path: Path) -> tuple[Card, dict[str, str], str]:
    file = path / CARD
    if not file.is_file():
        raise GliomaError(f"{path} is not a model folder: it has no {CARD}.")
    if file.stat().st_size > MAX_CARD_BYTES:
        raise _damaged(path, f"{CARD} is larger than {MAX_CARD_BYTES // 10**6} MB")
    try:
        data: Any = json.loads(file.read_bytes())
        canonical = json.dumps(data, sort_keys=True, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise _damaged(path, f"{CARD} is not valid JSON ({error})") from error
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise _damaged(path, f"{CARD} states no format version")
    if version > FORMAT:
        raise GliomaError(f"The model in {path} has format {version}; this release reads {FORMAT}. Update GliomaKit.")
    checksums = data.get("checksums")
    if not isinstance(checksums, dict) or not all(name == WEIGHTS or _TABLE.fullmatch(name) for name in checksums):
        raise _damaged(path, f"{CARD} has no valid list of checksums")
    try:
        return Card.from_dict(data), checksums, hashlib.sha256(canonical.encode()).hexdigest()
    except GliomaError as error:
        raise _damaged(path, f"{CARD} is incomplete: {error}") from error


def _verified(path: Path, file: str, checksums: Mapping[str, str]) -> bytes:
    if not (path / file).is_file():
        raise _damaged(path, f"{file} is missing")
    content = (path / file).read_bytes()
    if _digest(file, content) != checksums.get(file):
        raise _damaged(path, f"{file} does not match its checksum")
    return content


def _digest(file: str, content: bytes) -> str:
    # Git on Windows changes the line endings of tables.
    return hashlib.sha256(content if file == WEIGHTS else content.replace(b"\r\n", b"\n")).hexdigest()


def _damaged(path: Path, cause: str) -> GliomaError:
    return GliomaError(f"The model in {path} is damaged: {cause}. Copy, install or train it again.")
