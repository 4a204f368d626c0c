"""Gamma-variate fits of the first pass, for thousands of voxels at once.

A curve is peak * (v exp(1 - v)) ** alpha, with v = 1 + (t - time) / (width sqrt(alpha)). Its parameters are the rows
peak, time, log width and log alpha: unlike the textbook's, they hardly depend on each other, so few steps suffice.
"""

import numpy as np

from gliomakit.physiology.space import by_chunks, solve_symmetric

STEPS = 7
USUAL_ALPHA = 4.0
# How far log width and log alpha are expected to lie from the whole brain's. A dozen noisy points cannot fix them.
SPREAD = (1.0, 0.7)
MIN_PEAK_TO_NOISE = 2.0
_LARGEST_STEP = np.array([np.inf, 2.0, 0.5, 1.0], np.float32)[:, None]


def evaluate(parameters: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The curves at `times`, which is a column, or has one for each curve."""
    return parameters[0] * _terms(parameters, times)[0]


def _terms(parameters: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, ...]:
    alpha, rise = np.exp(parameters[3]), np.exp(parameters[2] + parameters[3] / 2)
    v = np.maximum(1 + (times - parameters[1]) / rise, 1e-6)
    exponent = np.maximum(alpha * (np.log(v) + 1 - v), -25)  # Smaller numbers are slow, and as good as zero.
    return np.exp(exponent), exponent, v, alpha, rise


def fit_one(times: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """The parameters, as a column, of one first pass with little noise."""
    width = curve.clip(0).sum() * (times[1] - times[0]) / curve.max() / np.sqrt(2 * np.pi)
    start = np.array([[curve.max()], [times[curve.argmax()]], [np.log(width)], [np.log(USUAL_ALPHA)]])
    return _descend(start, times[:, None], curve[:, None], np.array([0.005 * curve.max()]), 4 * STEPS)


def fit(curves: np.ndarray, interval: float, first_pass: range, noise: np.ndarray) -> np.ndarray:
    """The parameters of each column, or NaN where no bolus shows. `first_pass` is that of their mean, in frames.

    Each curve is fitted over as many frames, moved with its own peak, so that recirculation stays out.
    """
    frames, mean = np.array(first_pass), curves.mean(axis=1)
    usual = fit_one(frames * interval, mean[frames]).astype(np.float32)
    top = int(frames[mean[frames].argmax()])
    shifts = np.arange(max(first_pass.start - top, -first_pass.start), min(top - frames[0] + 2, len(mean) - frames[-1]))
    # A row for each delay: its product with a curve is the size of the usual first pass that fits best there.
    shape = evaluate(usual, frames[:, None] * interval)[:, 0]
    filters = np.zeros((len(shifts), len(mean)), np.float32)
    filters[np.arange(len(shifts))[:, None], frames + shifts[:, None]] = shape / (shape @ shape)

    def work(curves: np.ndarray, noise: np.ndarray) -> np.ndarray:
        sizes = filters @ curves
        shift = shifts[sizes.argmax(axis=0)]
        window = frames[:, None] + shift
        start = np.repeat(usual, len(shift), axis=1)
        start[0] *= sizes.max(axis=0)
        start[1] += shift * interval
        times = (window * interval).astype(np.float32)
        noise = np.maximum(noise, 1e-3 * np.abs(start[0]))
        found = _descend(start, times, np.take_along_axis(curves, window, 0), noise, STEPS)
        good = (found[0] > MIN_PEAK_TO_NOISE * noise) & (times[0] < found[1]) & (found[1] < times[-1])
        return np.where(good, found, np.nan)

    return by_chunks(work, curves, noise)


def _descend(start: np.ndarray, times: np.ndarray, curves: np.ndarray, noise: np.ndarray, steps: int) -> np.ndarray:
    """Levenberg-Marquardt, with every curve in step."""
    pull = np.zeros_like(start)
    pull[2:] = (noise / np.array(SPREAD)[:, None]) ** 2
    diagonal = (np.arange(4),) * 2

    def state(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        unit, exponent, v, alpha, rise = _terms(parameters, times)
        model, u, away = parameters[0] * unit, v - 1, parameters - start
        residual, slope = curves - model, model * alpha * u / v
        wider = slope * u
        jacobian = np.stack([unit, slope / rise, wider, model * exponent + wider / 2])
        normal = np.einsum("itn,jtn->ijn", jacobian, jacobian)
        normal[diagonal] += pull
        cost = np.einsum("tn,tn->n", residual, residual) + (pull * away**2).sum(axis=0)
        return cost, normal, np.einsum("itn,tn->in", jacobian, residual) - pull * away

    best, damping = start, np.full_like(start[0], 0.01)
    cost, normal, gradient = state(best)
    for _ in range(steps):
        damped = normal.copy()
        damped[diagonal] *= 1 + damping
        trial = best + solve_symmetric(damped, gradient).clip(-_LARGEST_STEP, _LARGEST_STEP)
        tried = state(trial)
        better = tried[0] < cost
        pairs = zip((trial, *tried), (best, cost, normal, gradient), strict=True)
        best, cost, normal, gradient = (np.where(better, new, old) for new, old in pairs)
        damping = np.where(better, damping / 5, damping * 20)
    return best
