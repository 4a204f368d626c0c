"""The ADC and the tensor's measures."""

from types import ModuleType

import numpy as np

from gliomakit.core.extras import optional
from gliomakit.physiology.space import by_chunks, solve_symmetric

UNWEIGHTED_B = 50.0
# Beyond this the decay is no longer one exponential.
MAX_B = 1500.0
# A shell's mean is not trusted in a voxel where more of its volumes are empty.
MAX_EMPTY_SHARE = 0.2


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


def fixes_tensor(b_values: np.ndarray, directions: np.ndarray) -> bool:
    weighted = directions[b_values > UNWEIGHTED_B]
    products = (weighted[:, :, None] * weighted[:, None]).reshape(-1, 9)
    return len(weighted) >= 6 and np.linalg.matrix_rank(products, tol=0.02) == 6


def dipy() -> tuple[ModuleType, ModuleType]:
    return optional("dipy.reconst.dti", "tensors"), optional("dipy.core.gradients", "tensors")


def tensor_maps(logs: np.ndarray, b_values: np.ndarray, directions: np.ndarray) -> dict[str, np.ndarray]:
    """DIPY's weighted least squares, solved for many voxels at once. NaN where a diffusivity is not positive."""
    dti, gradients = dipy()
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    pointed = (lengths[:, 0] > 0.1) | (b_values <= UNWEIGHTED_B)  # A scanner's own trace image has no direction.
    units = np.divide(directions, lengths, out=np.zeros_like(directions), where=lengths > 0.1)
    design = dti.design_matrix(gradients.gradient_table(b_values[pointed], bvecs=units[pointed]))
    fitted, products = design @ np.linalg.pinv(design), (design[:, :, None] * design[:, None]).reshape(-1, 49).T

    def work(logs: np.ndarray) -> np.ndarray:
        weights = np.exp(2 * fitted @ logs)
        elements = solve_symmetric((products @ weights).reshape(7, 7, -1), design.T @ (weights * logs))[:6]
        known = np.isfinite(elements).all(axis=0)
        values = np.linalg.eigvalsh(dti.from_lower_triangular(np.where(known, elements, 0).T))[:, ::-1]
        return np.where(values[:, 2] > 0, values.T, np.nan)

    values = by_chunks(work, logs[pointed]).T
    return {
        "md": dti.mean_diffusivity(values),
        "ad": dti.axial_diffusivity(values),
        "rd": dti.radial_diffusivity(values),
        "fa": dti.fractional_anisotropy(values),
    }
