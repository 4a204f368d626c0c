"""The one form of a fitted model: a kind, plain arrays, and the models that it is built on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gliomakit.learners.estimators.forward import FORWARD, Arrays


@dataclass(frozen=True, eq=False)
class Fitted:
    """Its inputs are the outputs of its `parts`, and then the `columns` of the whole table."""

    kind: str
    columns: np.ndarray
    arrays: Arrays
    parts: tuple["Fitted", ...] = ()

    def predict(self, x: np.ndarray) -> np.ndarray:
        inputs = np.column_stack([*(part.predict(x) for part in self.parts), x[:, self.columns]])
        return FORWARD[self.kind](self.arrays, inputs)

    def used(self) -> np.ndarray:
        """Every column that it or a part reads."""
        return np.unique(np.concatenate([self.columns, *(part.used() for part in self.parts)]))

    def pack(self, prefix: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Its outline as JSON, and its arrays by name."""
        arrays = {f"{prefix}.{name}": array for name, array in {"columns": self.columns, **self.arrays}.items()}
        packed = [part.pack(f"{prefix}.{n}") for n, part in enumerate(self.parts)]
        for _, more in packed:
            arrays |= more
        return {"kind": self.kind, "arrays": list(self.arrays), "parts": [outline for outline, _ in packed]}, arrays

    @classmethod
    def unpack(cls, prefix: str, outline: Mapping[str, Any], arrays: Arrays) -> Self:
        own = {name: arrays[f"{prefix}.{name}"] for name in outline["arrays"]}
        parts = tuple(cls.unpack(f"{prefix}.{n}", part, arrays) for n, part in enumerate(outline["parts"]))
        return cls(outline["kind"], arrays[f"{prefix}.columns"], own, parts)


def regression(
    kind: str, coefficients: np.ndarray, columns: Iterable[int] = (), parts: Iterable[Fitted] = ()
) -> Fitted:
    """`linear` or `logistic`. The intercept comes first."""
    arrays = {"bias": coefficients[:1], "weight": coefficients[1:]}
    return Fitted(kind, np.fromiter(columns, int), arrays, tuple(parts))


def constant(value: float) -> Fitted:
    return regression("linear", np.array([value]))
