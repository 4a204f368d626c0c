"""From DSC signals to blood volume and flow: the bolus's timing, leakage, the arterial input and deconvolution.

The concentration is -ln(S(t)/S0) / TE. Leading volumes above the steady state are left out of S0.

The artery is sought among the 2% of voxels with the highest peak. Of their earliest quarter, the `ARTERIAL_VOXELS`
tallest and narrowest are taken. Curves that sink into the noise are passed over.

Blood volume is the area of the corrected curve over that of the artery. The deconvolution underestimates high flows.
Tissue is taken as 1 g/mL.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gliomakit.core.errors import GliomaError

MIN_BASELINE, MIN_AFTER_PEAK, MIN_TAIL = 3, 4, 5
MIN_DROP = 0.015
# Arteries fill this long before the brain as a whole.
ARTERIAL_LEAD_S = 2.0
# The first pass is taken to end this far down from its peak to the level that recirculation keeps up.
FIRST_PASS_END = 0.3
MIN_SIGNAL_TO_NOISE = 5.0
ARTERIAL_VOXELS = 12
# Frequencies at which the artery holds less than this share of its first pass are damped.
DAMPING = 0.07
# Tissue may fill this long before or after the chosen artery.
DELAYS_S = (-4.0, 12.0)
FADE_S = 15.0
# The brain's usual curve and its main variations, and about how many voxels they are taken from.
SHAPES, SAMPLED = 3, 20_000
# A departure from those shapes is kept only as far as it has over this many times the energy of noise.
NOISE_MARGIN = 2.0


@dataclass(frozen=True)
class Timing:
    """In frames, which are `interval` seconds apart. `tail` is empty if the series ends too soon."""

    interval: float
    baseline: range
    first_pass: range
    tail: range

    @classmethod
    def of(cls, signal: np.ndarray, interval: float, title: str) -> Self:
        """From the mean signal. Leading frames that are brighter than the steady state are left out."""
        peak = int(signal.argmin())
        before = signal[:peak]
        level = np.median(before[before >= (np.median(before) + signal[peak]) / 2]) if peak else signal[0]
        drop = 1 - signal / level
        if drop[peak] < MIN_DROP:
            raise GliomaError(f"No bolus shows in the {title} series: the brain's signal falls by {drop[peak]:.1%}.")
        quiet = np.flatnonzero(drop[:peak] < 0.04 * drop[peak])
        arrival = max(int(quiet[-1]) + 1 - round(ARTERIAL_LEAD_S / interval), 0)
        first = next((n for n in range(arrival) if drop[n] > -0.005), arrival)
        if arrival - first < MIN_BASELINE:
            raise GliomaError(f"The {title} series has under {MIN_BASELINE} steady volumes before the bolus arrives.")
        if len(signal) - peak <= MIN_AFTER_PEAK:
            raise GliomaError(f"The {title} series ends before the bolus has passed.")
        if drop[peak] < MIN_SIGNAL_TO_NOISE * drop[first:arrival].std():
            raise GliomaError(f"No bolus shows in the {title} series: its signal wanders as much beforehand.")
        late = min(max(float(np.median(drop[peak + MIN_AFTER_PEAK :])), 0), drop[peak] / 2)
        fallen = np.flatnonzero(drop[peak:] < late + FIRST_PASS_END * (drop[peak] - late))
        end = peak + max(int(fallen[0]) if fallen.size else len(signal) - peak - 1, 2) + 1
        settled = max(end + (end - peak), len(signal) - (len(signal) - arrival) // 3)
        tail = range(settled, len(signal)) if len(signal) - settled >= MIN_TAIL else range(0)
        return cls(interval, range(first, arrival), range(arrival - 1, end), tail)

    @property
    def arrival(self) -> int:
        return self.baseline.stop


def concentration(signal: np.ndarray, echo_time: float, timing: Timing) -> tuple[np.ndarray, np.ndarray]:
    """The change in relaxation rate in 1/s, with time on the first axis, and its noise: infinite in dark voxels."""
    level = signal[timing.baseline].mean(axis=0)
    # A few frames say little about one voxel's noise, and the noise is much the same everywhere.
    noise = np.median(signal[timing.baseline].std(axis=0, ddof=1))
    bright = (level > MIN_SIGNAL_TO_NOISE * noise) & (signal[timing.baseline.start :].min(axis=0) > 0)
    level = np.where(bright, level, 1)
    curves = np.log(np.maximum(signal / level, 1e-3))
    curves *= bright * np.float32(-1 / echo_time)
    curves[: timing.baseline.start] = 0
    return curves, np.where(bright, noise / level / echo_time, np.inf).astype(np.float32)


def intact_reference(curves: np.ndarray, timing: Timing) -> np.ndarray:
    """The mean curve of the voxels that end as most do, and so do not leak."""
    peaks = curves[timing.first_pass].max(axis=0)
    ending = curves[timing.tail].mean(axis=0) / np.where(peaks > 0, peaks, np.nan)
    low, high = np.nanpercentile(ending, [15, 85])
    usual = (low <= ending) & (ending <= high)
    return curves @ (usual / usual.sum()).astype(curves.dtype)


def without_leakage(curves: np.ndarray, reference: np.ndarray, timing: Timing, spin_echo: bool) -> np.ndarray:
    """Boxerman's model, curve = K1 reference - K2 (its integral), for leakage of either sign.

    K1 and K2 come from each curve's area and final level. Least squares would take a slow transit for a leak.
    """
    # What leaks is the concentration, and a spin echo's rate follows only its power of 2/3.
    blood = reference.clip(0) ** 1.5 if spin_echo else reference
    leaked = np.cumsum(blood) - blood / 2
    moments = np.zeros((2, len(reference)))
    moments[0, timing.arrival :], moments[1, timing.tail] = 1, 1
    to_leak = np.linalg.solve(moments @ np.column_stack([reference, leaked]), moments)[1]
    return curves - np.outer(leaked.astype(curves.dtype), to_leak.astype(curves.dtype) @ curves)


def arterial_voxels(curves: np.ndarray, noise: np.ndarray, echo_time: float, timing: Timing) -> np.ndarray:
    """Of the voxels with the most contrast agent, the earliest; of those, the tallest and narrowest."""
    passing = curves[timing.first_pass].clip(0)
    area, peak = passing.sum(axis=0), passing.max(axis=0)
    # A signal that sinks into the noise has its peak cut off.
    usable = np.flatnonzero((np.exp(-peak * echo_time) > 3 * noise * echo_time) & (area > 0))
    if not usable.size:
        raise GliomaError("No voxel has a curve that could be an artery's. Give one with --aif.")
    chosen = usable[np.argsort(-peak[usable])[: max(len(usable) // 50, 4 * ARTERIAL_VOXELS)]]
    centre = np.arange(len(passing)) @ passing[:, chosen] / area[chosen]
    chosen = chosen[np.argsort(centre)[: max(len(chosen) // 4, ARTERIAL_VOXELS)]]
    chosen = chosen[np.argsort(-(peak[chosen] ** 2) / area[chosen])[:ARTERIAL_VOXELS]]
    return np.isin(np.arange(len(area)), chosen)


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
