"""Each kind of fitted model as a function of its arrays, in NumPy alone."""

from collections.abc import Callable, Mapping

import numpy as np

from gliomakit.stats.logistic import expit

Arrays = Mapping[str, np.ndarray]
CONVOLUTIONS = 3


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


def _cnn(a: Arrays, x: np.ndarray) -> np.ndarray:
    x = x[:, None, :]
    for layer in range(CONVOLUTIONS):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((0, 0), (0, 0), (1, 1))), 3, axis=2)
        x = np.einsum("nclk,ock->nol", windows, a[f"kernel{layer}"], optimize=True) + a[f"bias{layer}"][:, None]
        x = np.maximum(np.maximum.reduceat(x, np.arange(0, x.shape[2], 2), axis=2), 0)
    return expit(_linear(a, np.maximum(_hidden(a, x.reshape(len(x), -1)), 0)))


def _lstm(a: Arrays, x: np.ndarray) -> np.ndarray:
    """`layout` gives the column at each map, step and input. One past the last column is padding."""
    series = np.pad(x, ((0, 0), (0, 1)))[:, a["layout"]].transpose(2, 1, 0, 3)
    units = a["recurrent"].shape[1]
    state = cell = np.zeros((len(a["layout"]), len(x), units))
    states = []
    for step in series:
        sums = step @ a["entry"] + a["gate_bias"] + state @ a["recurrent"]
        admit, keep, show = np.split(np.clip(sums[..., units:] / 6 + 0.5, 0, 1), 3, axis=-1)
        cell = keep * cell + admit * np.tanh(sums[..., :units])
        state = show * np.tanh(cell)
        states.append(state)
    return expit(_linear(a, expit(_hidden(a, np.stack(states).transpose(2, 0, 1, 3).reshape(len(x), -1)))))


FORWARD: dict[str, Callable[[Arrays, np.ndarray], np.ndarray]] = {
    "linear": _linear,
    "logistic": lambda a, x: expit(_linear(a, x)),
    "brnn": lambda a, x: _linear(a, np.tanh(_hidden(a, x))),
    "mlp": lambda a, x: expit(_linear(a, expit(_hidden(a, x)))),
    "trees": _trees,
    "cnn": _cnn,
    "lstm": _lstm,
}
