"""What a model says about itself: the content of `model.json`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from gliomakit.core.errors import GliomaError


@dataclass(frozen=True)
class Card:
    """Every value is plain JSON. The keys of the mappings belong to the recipe."""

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
