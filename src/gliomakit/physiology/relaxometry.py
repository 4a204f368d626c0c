"""R2* and R2 from multi-echo series.

Both fit a line to the log signal. Background gradients and stimulated echoes bend that line in known ways, and vary
slowly in space, so each is read from the bend of a neighbourhood and then taken out of the single voxel.

R2* is fitted from `SETTLING_S` on, if that leaves four echoes. The field gradient is best taken from the phase. From
the bend, a gradient that costs the last echo under 8% is left alone, because tissue bends the line as much. With a last
echo of 70 ms, that can leave R2* about 1.3 /s too high. A voxel whose last echo has lost over 84% is invalid.

R2 comes from extended phase graphs, with the refocusing angle of the neighbourhood. The slice profile is not modelled.
Echoes that are not one even train get one exponential.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.frames import Frames
from gliomakit.physiology.space import Space, by_chunks

MIN_ECHOES_FOR_BEND = 4
# Before about this time, at 3 T, the signal around vessels has not settled into its exponential decay.
SETTLING_S = 0.010
# Half the phase spread across a slice at the last echo, in radians. Under the first, tissue bends the line as much;
# at the second, too little signal is left.
LEAST_SPREAD, MOST_SPREAD = 0.7, 2.7
GRADIENT_SMOOTHING_MM, ANGLE_SMOOTHING_MM = 4.0, 8.0
ANGLES = np.arange(180.0, 79.0, -2.0)
RATES = np.geomspace(0.1, 150, 72)
# Stimulated echoes hardly depend on T1, so one value serves for all tissue.
T1_S = 1.2
RATE_CLASSES = np.array([2.0, 5, 8, 11, 14, 18, 24, 35])


@dataclass(frozen=True, eq=False)
class _Decay:
    """`slope` takes log signals to a rate, and `bend` to the weighted residuals of that line."""

    space: Space
    times: np.ndarray
    logs: np.ndarray
    brightness: np.ndarray
    slope: np.ndarray
    bend: np.ndarray

    @classmethod
    def of(cls, frames: Frames, space: Space, used: np.ndarray, title: str) -> Self:
        times, signal = np.array(frames.acquisition.echo_times)[used], space.take(frames.array)[used]
        known = (signal > 0).all(axis=0)
        typical = np.median(signal, axis=1)
        if not known.any() or typical[times.argmax()] >= typical[times.argmin()]:
            raise GliomaError(
                f"The {title} signal does not fall from echo to echo. Check the echo times and their order."
            )
        weights = typical.clip(0.02 * typical.max()) / typical.max()
        design = np.column_stack([np.ones(len(times)), -times]) * weights[:, None]
        solution = np.linalg.pinv(design)
        logs = np.log(np.where(known, signal, 1))
        brightness = np.where(known, signal.min(axis=0), 0)
        bend = (np.eye(len(times)) - design @ solution) * weights
        return cls(space, times, logs, brightness, solution[1] * weights, bend)

    @property
    def rate(self) -> np.ndarray:
        return np.where(self.brightness > 0, self.slope @ self.logs, np.nan)

    def local_bend(self, mm: float) -> np.ndarray:
        # Fluid stays bright, and must not speak for the tissue beside it.
        weights = (self.brightness / np.median(self.brightness[self.brightness > 0])).clip(max=1) ** 2
        return self.space.smooth(self.bend @ self.logs, mm, weights)


def _nearest(shapes: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """For each column of `bends`, the closest row of `shapes`."""
    shapes = shapes.astype(np.float32)
    return by_chunks(lambda part: (part.T @ shapes.T - (shapes**2).sum(axis=1) / 2).argmax(axis=1), bends)


def r2star(frames: Frames, space: Space, phase: Frames | None, correct: bool) -> tuple[np.ndarray, str]:
    """Each voxel's rate, and how it was found. A field gradient across the slice multiplies the signal by a sinc."""
    times = np.array(frames.acquisition.echo_times)
    settled = times >= SETTLING_S
    used = settled if len(set(times[settled])) >= MIN_ECHOES_FOR_BEND else np.ones(len(times), bool)
    decay = _Decay.of(frames, space, used, "multi-echo gradient-echo")
    spreads = np.linspace(0, MOST_SPREAD**2, 256) ** 0.5
    losses = np.log(np.sinc(np.outer(spreads, decay.times / times.max()) / np.pi))
    if correct and phase is not None:
        spread = np.abs(_spread_rate(frames, phase, space)) * times.max() / 2
        chosen, how = np.searchsorted(spreads, spread).clip(max=len(spreads) - 1), "corrected from the phase"
    elif correct and len(set(decay.times)) >= MIN_ECHOES_FOR_BEND:
        chosen = _nearest(losses @ decay.bend.T, decay.local_bend(GRADIENT_SMOOTHING_MM))
        chosen, how = np.where(spreads[chosen] < LEAST_SPREAD, 0, chosen), "corrected from the magnitude"
    else:
        return decay.rate, "R2* without background-field correction"
    rate = np.where(chosen < len(spreads) - 1, decay.rate - (losses @ decay.slope)[chosen], np.nan)
    return rate, f"R2* with the background field {how}"


def _spread_rate(frames: Frames, phase: Frames, space: Space) -> np.ndarray:
    """The spread of frequencies across each voxel's slice, in rad/s. Differences of phase need no unwrapping."""
    times = np.array(frames.acquisition.echo_times)
    if phase.array.shape != frames.array.shape or not phase.grid.matches(frames.grid) or frames.grid.size[2] < 2:
        raise GliomaError(
            "The phase images must have the gradient-echo series' echoes and slices, of which two or more."
        )
    # Scanners store one turn as the whole range of their integers.
    low, high = float(phase.array.min()), float(phase.array.max())
    per_unit = 1.0 if low > -3.2 and high < 6.3 else 2 * np.pi / (high - low + 1)
    first, last = np.argsort(times)[[0, min(2, len(times) - 1)]]
    turn = frames.array[first] * frames.array[last] * np.exp(1j * per_unit * (phase.array[last] - phase.array[first]))
    steps = np.pad(turn[1:] * turn[:-1].conj(), ((1, 1), (0, 0), (0, 0)))
    around = space.take(steps[1:] + steps[:-1])
    real, imaginary = space.smooth(
        np.array([around.real, around.imag]), GRADIENT_SMOOTHING_MM / 2, np.ones(len(around))
    )
    share = (frames.acquisition.slice_thickness or frames.grid.spacing[2]) / frames.grid.spacing[2]
    return np.arctan2(imaginary, real) / (times[last] - times[first]) * share


def r2(frames: Frames, space: Space, correct: bool) -> tuple[np.ndarray, str]:
    """Each voxel's rate, and how it was found. Only an evenly spaced train has stimulated echoes."""
    times = np.array(frames.acquisition.echo_times)
    decay = _Decay.of(frames, space, np.ones(len(times), bool), "multi-echo spin-echo")
    spacing = np.median(np.diff(np.sort(times)))
    numbers = np.rint(times / spacing).astype(int) if spacing > 0 else np.zeros(len(times), int)
    if not correct:
        return decay.rate, "R2 from one exponential"
    is_even = np.allclose(numbers * spacing, times, rtol=0.02) and np.ptp(numbers) + 1 == len(times)
    if not is_even or len(times) < 3 or numbers.min() > 3:
        return decay.rate, "R2 from one exponential, as the echoes are not one even train"
    logs = np.log(np.abs(echo_train(ANGLES, RATES, spacing, numbers.max())[..., numbers - 1]).clip(1e-12))
    # For each angle and true R2, the rate that one exponential would be fitted with.
    apparent, seen = np.maximum.accumulate(logs @ decay.slope, axis=1), decay.rate
    bends, angle = decay.local_bend(ANGLE_SMOOTHING_MM), np.zeros(len(seen), int)
    # The bend depends a little on R2, so it is read against that of the same neighbourhood.
    around = space.smooth(np.nan_to_num(seen)[None], ANGLE_SMOOTHING_MM, decay.brightness > 0)[0]
    classes = np.abs(around - RATE_CLASSES[:, None]).argmin(axis=0)
    for number in np.unique(classes):
        like = np.abs(apparent - np.median(around[classes == number])).argmin(axis=1)
        angle[classes == number] = _nearest(
            logs[np.arange(len(ANGLES)), like] @ decay.bend.T, bends[:, classes == number]
        )
    rate = np.empty_like(seen)
    for number in np.unique(angle):
        rate[angle == number] = np.interp(seen[angle == number], apparent[number], RATES, np.nan, np.nan)
    return rate, f"R2 corrected for stimulated echoes (median refocusing {np.median(ANGLES[angle]):.0f}°)"


def echo_train(angles: np.ndarray, rates: np.ndarray, spacing: float, count: int) -> np.ndarray:
    """The amplitudes of a CPMG train by refocusing angle (degrees), R2 and echo, from extended phase graphs."""
    angle = np.radians(angles)[:, None, None]
    keep, swap, tip, stay = np.cos(angle / 2) ** 2, np.sin(angle / 2) ** 2, np.sin(angle), np.cos(angle)
    half = np.exp(-rates * spacing / 2)[None, :, None]
    # At each pulse only odd orders of dephasing are filled. Entry k is order 2k + 1.
    dephasing, rephasing, stored = np.zeros((3, len(angles), len(rates), count + 1))
    dephasing[..., :1] = half
    echoes = []
    for _ in range(count):
        dephasing, rephasing, stored = (
            keep * dephasing + swap * rephasing + tip * stored,
            swap * dephasing + keep * rephasing - tip * stored,
            (tip / 2 * (rephasing - dephasing) + stay * stored) * np.exp(-spacing / T1_S),
        )
        echoes.append((rephasing * half)[..., 0])
        dephasing = np.concatenate([rephasing[..., :1], dephasing[..., :-1]], axis=-1) * half**2
        rephasing = np.concatenate([rephasing[..., 1:], np.zeros_like(rephasing[..., :1])], axis=-1) * half**2
    return np.stack(echoes, axis=-1)
