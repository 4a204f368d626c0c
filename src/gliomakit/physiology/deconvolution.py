"""Blood volume and flow from tissue curves and an arterial one."""

import numpy as np

# Frequencies at which the artery holds less than this share of its first pass are damped.
DAMPING = 0.07
# Tissue may fill this long before or after the chosen artery.
DELAYS_S = (-4.0, 12.0)
FADE_S = 15.0


def volume_and_flow(curves: np.ndarray, artery: np.ndarray, interval: float, arrival: int) -> np.ndarray:
    """The rows CBV in mL/100 mL and CBF in mL/100 mL/min. Time is on the first axis.

    The deconvolution is circular, with Tikhonov damping, and so is blind to delay. It is one matrix for all voxels.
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
    flow = (to_residue.astype(curves.dtype) @ curves).max(axis=0) / interval
    return np.array([100 * curves[arrival:].sum(axis=0) / float(artery[arrival:].sum()), 6000 * flow])
