"""The one stored form of a fitted estimator: a kind, plain arrays, and the models that it is built on."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import expit

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class ArrayModel:
    """Its inputs are the outputs of its `parts`, and then the `columns` of the whole table."""

    kind: str
    columns: np.ndarray
    arrays: Arrays
    parts: tuple["ArrayModel", ...] = ()

    def predict(self, x: np.ndarray) -> np.ndarray:
        inputs = np.column_stack([*(part.predict(x) for part in self.parts), x[:, self.columns]])
        return FORWARD[self.kind](self.arrays, inputs)

    def used(self) -> np.ndarray:
        """Every column that it or a part reads."""
        return np.unique(np.concatenate([self.columns, *(part.used() for part in self.parts)]))

    def pack(
        self, prefix: str, stored: dict["ArrayModel", str] | None = None
    ) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Its outline as JSON, and its arrays by name.

        `stored` gains each model's prefix, so that one which is part of several is stored once.
        """
        stored = {} if stored is None else stored
        if self in stored:
            return {"same_as": stored[self]}, {}
        stored[self] = prefix
        arrays = {f"{prefix}.{name}": array for name, array in {"columns": self.columns, **self.arrays}.items()}
        packed = [part.pack(f"{prefix}.{n}", stored) for n, part in enumerate(self.parts)]
        for _, more in packed:
            arrays |= more
        return {"kind": self.kind, "arrays": list(self.arrays), "parts": [outline for outline, _ in packed]}, arrays

    @classmethod
    def unpack(
        cls, prefix: str, outline: Mapping[str, Any], arrays: Arrays, stored: dict[str, Self] | None = None
    ) -> Self:
        """In the order in which the models were packed, with one `stored` for all."""
        stored = {} if stored is None else stored
        if "same_as" in outline:
            return stored[outline["same_as"]]
        own = {name: arrays[f"{prefix}.{name}"] for name in outline["arrays"]}
        parts = tuple(cls.unpack(f"{prefix}.{n}", part, arrays, stored) for n, part in enumerate(outline["parts"]))
        stored[prefix] = cls(outline["kind"], arrays[f"{prefix}.columns"], own, parts)
        return stored[prefix]


def regression(
    kind: str, coefficients: np.ndarray, columns: Iterable[int] = (), parts: Iterable[ArrayModel] = ()
) -> ArrayModel:
    """`linear` or `logistic`. The intercept comes first."""
    arrays = {"bias": coefficients[:1], "weight": coefficients[1:]}
    return ArrayModel(kind, np.fromiter(columns, int), arrays, tuple(parts))


def constant(value: float) -> ArrayModel:
    return regression("linear", np.array([value]))


def _linear(a: Arrays, x: np.ndarray) -> np.ndarray:
    return x @ a["weight"] + a["bias"]


def _hidden(a: Arrays, x: np.ndarray) -> np.ndarray:
    return x @ a["hidden_weight"] + a["hidden_bias"]


def _trees(a: Arrays, x: np.ndarray) -> np.ndarray:
    """All patients descend all trees at once. A leaf is its own child."""
    # The trees were grown on 32-bit values, which decide the side of a value that lies on a threshold.
    x, rows = x.astype(np.float32), np.arange(len(x))[:, None]
    node = np.broadcast_to(a["roots"], (len(x), len(a["roots"])))
    for _ in range(int(a["depth"][0])):
        node = np.where(x[rows, a["feature"][node]] <= a["threshold"][node], a["left"][node], a["right"][node])
    return a["value"][node] @ a["share"]


def _network(kind: str, a: Arrays, x: np.ndarray) -> np.ndarray:
    from gliomakit.predictors.tabular.cnn_lstm import probabilities

    return probabilities(kind, a, x)


FORWARD: dict[str, Callable[[Arrays, np.ndarray], np.ndarray]] = {
    "linear": _linear,
    "logistic": lambda a, x: expit(_linear(a, x)),
    "brnn": lambda a, x: _linear(a, np.tanh(_hidden(a, x))),
    "mlp": lambda a, x: expit(_linear(a, expit(_hidden(a, x)))),
    "trees": _trees,
    "cnn": partial(_network, "cnn"),
    "lstm": partial(_network, "lstm"),
}
