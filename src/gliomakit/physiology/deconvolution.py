"""Blood volume and flow from tissue curves and an arterial one."""

import numpy as np

# Frequencies at which the artery holds less than this share of its first pass are damped.
DAMPING = 0.07
# Tissue may fill this long before or after the chosen artery.
DELAYS_S = (-4.0, 12.0)
FADE_S = 15.0
# The brain's usual curve and its main variations, and about how many voxels they are taken from.
SHAPES, SAMPLED = 3, 20_000
# A departure from those shapes is kept only as far as it has over this many times the energy of noise.
NOISE_MARGIN = 2.0


def volume_and_flow(
    curves: np.ndarray, artery: np.ndarray, interval: float, arrival: int, noise: np.ndarray | None = None
) -> np.ndarray:
    """The rows CBV in mL/100 mL and CBF in mL/100 mL/min. Time is on the first axis.

    The deconvolution is circular, with Tikhonov damping, and so is blind to delay. It is one matrix for all voxels.
    `noise` is that of each curve of a whole brain.
    """
    count = len(artery)
    # Recirculation keeps the curves up to the end. A step down to zero there would ring.
    padded = np.vstack([np.eye(count), np.zeros((2 * count, count))])
    padded[count:, -3:] = np.exp(-np.arange(1, 2 * count + 1) * interval / FADE_S)[:, None] / 3
    spectrum = np.fft.rfft(padded @ artery)
    first_pass = artery[artery > artery.max() / 3].sum()
    inverse = spectrum.conj() / (np.abs(spectrum) ** 2 + (DAMPING * first_pass) ** 2)
    delays = np.arange(np.floor(DELAYS_S[0] / interval), np.ceil(DELAYS_S[1] / interval) + 1).astype(int)
    to_residue = np.fft.irfft(inverse[:, None] * np.fft.rfft(padded, axis=0), len(padded), axis=0)[delays]
    to_residue = to_residue.astype(curves.dtype)
    flow = (to_residue @ curves if noise is None else _quiet_residues(to_residue, curves, noise)).max(axis=0) / interval
    return np.array([100 * curves[arrival:].sum(axis=0) / float(artery[arrival:].sum()), 6000 * flow])


def _quiet_residues(to_residue: np.ndarray, curves: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Noise raises a residue's peak most in white matter, and scaling to that would lower every other flow."""
    chosen = np.flatnonzero(np.isfinite(noise))[:: 1 + len(noise) // SAMPLED]
    if len(chosen) < len(curves):
        return to_residue @ curves
    sample = curves[:, chosen]
    sizes = np.linalg.norm(sample, axis=0)
    sample /= np.maximum(sizes, max(np.median(sizes), 1e-6))  # Or a few vessels would set the shapes.
    shapes = np.linalg.eigh(sample @ sample.T)[1][:, -SHAPES:]
    to_usual = to_residue @ shapes @ shapes.T
    rest = (to_residue - to_usual) @ curves
    expected = np.square(to_residue - to_usual).sum() * noise**2
    kept = 1 - NOISE_MARGIN * expected / np.maximum(np.square(rest).sum(axis=0), 1e-20)
    return to_usual @ curves + kept.clip(0) * rest
