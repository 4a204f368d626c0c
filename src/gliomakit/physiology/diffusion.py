"""The ADC, the isotropic image and the tensor's measures.

The tensor is fitted as DIPY's default does it.
"""

import numpy as np

from gliomakit.physiology.space import by_chunks, solve_symmetric

UNWEIGHTED_B = 50.0
# Beyond this the decay is no longer one exponential.
MAX_B = 1500.0
# A shell's mean is not trusted in a voxel where more of its volumes are empty.
MAX_EMPTY_SHARE = 0.2
# The tensor, as places among its six distinct elements.
_TENSOR = np.array([[0, 1, 3], [1, 2, 4], [3, 4, 5]])


def shells_of(b_values: np.ndarray) -> list[np.ndarray]:
    """The volumes of each b-value, from the lowest. Scanners report a few per cent of scatter within one."""
    order = np.argsort(b_values, kind="stable")
    ordered = b_values[order]
    gaps = (ordered[1:] > 1.1 * ordered[:-1]) & (ordered[1:] > UNWEIGHTED_B)
    return [np.sort(shell) for shell in np.split(order, np.flatnonzero(gaps) + 1)]


def usable(b_values: np.ndarray) -> np.ndarray:
    """The volumes up to `MAX_B`, or those of the two lowest shells if there is no other."""
    shells = shells_of(b_values)
    return np.sort(np.concatenate([s for n, s in enumerate(shells) if n < 2 or b_values[s].mean() <= 1.05 * MAX_B]))


def log_signal(signal: np.ndarray, b_values: np.ndarray) -> np.ndarray:
    """With its shell's mean in place of an empty voxel, or NaN where there are too many."""
    seen = signal > 0
    logs = np.log(np.where(seen, signal, 1))
    for shell in shells_of(b_values):
        count = seen[shell].sum(axis=0)
        enough = count >= (1 - MAX_EMPTY_SHARE) * len(shell)
        mean = np.where(enough, logs[shell].sum(axis=0) / np.maximum(count, 1), np.nan)
        logs[shell] = np.where(seen[shell], logs[shell], mean)
    return logs


def adc(logs: np.ndarray, b_values: np.ndarray) -> np.ndarray:
    """The slope of the log signal, which averages geometrically over directions. For two volumes, ln(S0/S)/b."""
    centred = b_values - b_values.mean()
    return (-centred / (centred @ centred)).astype(logs.dtype) @ logs


def isotropic(logs: np.ndarray, b_values: np.ndarray) -> np.ndarray:
    """The geometric mean of the signal over the directions of the highest b-value, as a multiple of its median.

    The scanner's own units are arbitrary, so they are divided out.
    """
    mean = logs[shells_of(b_values)[-1]].mean(axis=0)
    known = mean[np.isfinite(mean)]
    return np.exp(mean - np.median(known)) if known.size else mean


def fixes_tensor(b_values: np.ndarray, directions: np.ndarray) -> bool:
    weighted = directions[b_values > UNWEIGHTED_B]
    products = (weighted[:, :, None] * weighted[:, None]).reshape(-1, 9)
    return len(weighted) >= 6 and np.linalg.matrix_rank(products, tol=0.02) == 6


def tensor_maps(logs: np.ndarray, b_values: np.ndarray, directions: np.ndarray) -> dict[str, np.ndarray]:
    """Least squares, weighted by the signal that a plain fit predicts. NaN where a diffusivity is not positive."""
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    pointed = (lengths[:, 0] > 0.1) | (b_values <= UNWEIGHTED_B)  # A scanner's own trace image has no direction.
    x, y, z = np.divide(directions, lengths, out=np.zeros_like(directions), where=lengths > 0.1).T
    decays = -b_values * np.array([x * x, 2 * x * y, y * y, 2 * x * z, 2 * y * z, z * z])
    design = np.column_stack([*decays, np.ones(len(b_values))])[pointed]
    fitted, products = design @ np.linalg.pinv(design), (design[:, :, None] * design[:, None]).reshape(-1, 49).T

    def work(logs: np.ndarray) -> np.ndarray:
        weights = np.exp(2 * fitted @ logs)
        elements = solve_symmetric((products @ weights).reshape(7, 7, -1), design.T @ (weights * logs))[:6]
        known = np.isfinite(elements).all(axis=0)
        values = np.linalg.eigvalsh(np.where(known, elements, 0).T[:, _TENSOR]).T
        return np.where(values[0] > 0, values, np.nan)

    rising = by_chunks(work, logs[pointed])
    return {
        "md": rising.mean(axis=0),
        "ad": rising[2],
        "rd": rising[:2].mean(axis=0),
        "fa": np.sqrt(1.5 * rising.var(axis=0) / np.square(rising).mean(axis=0)),
    }
