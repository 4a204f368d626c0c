"""The Laplacian of Gaussian of one box of an image, as ITK's recursive filter gives it for the whole image.

Deriche's recursive Gaussian has the impulse response sum((a cos(w t) + b sin(w t)) exp(l t)), t = |n| / sigma, over two
damped waves. Each pass here keeps only the lines that the box needs, and rounds to single precision where ITK does.
"""

import math
from functools import lru_cache

import numpy as np

from gliomakit.imaging.image import Box
from gliomakit.radiomics.jit import kernel
from gliomakit.radiomics.region import relative, widened
from gliomakit.radiomics.source import Source

# l + iw of the two waves, then a - ib of each for the Gaussian and for its second derivative, as ITK has them.
_EXPONENTS = np.array([-1.3932 + 0.6681j, -1.3732 + 2.0787j])
_GAUSSIAN = np.array([1.3530 - 1.8151j, -0.3531 - 0.0902j])
_CURVATURE = np.array([-1.3563 - 5.2318j, 0.3446 + 2.2355j])
# In sigmas. Beyond this the response is under 1e-9 of its peak, which single precision does not hold.
_REACH = 16
_LANES = 64
MIN_LENGTH = 4


def fits(source: Source, sigma: float) -> bool:
    """Whether PyRadiomics would filter an image of this size."""
    return all(source.shape[a] >= max(MIN_LENGTH, math.ceil(sigma / source.spacing[a]) + 1) for a in source.axes)


def laplacian(source: Source, box: Box, sigma: float) -> np.ndarray:
    """Multiplied by sigma squared, in single precision."""
    window = widened(box, np.ceil(_REACH * sigma / source.spacing).tolist(), source.shape)
    inner, data = relative(box, window), source.window(window)
    data = np.ascontiguousarray(data, np.float64)
    total = np.zeros([part.stop - part.start for part in box], np.float32)
    for curved in source.axes:
        term = data
        for axis in (curved, *(other for other in source.axes if other != curved)):
            taps = _taps(sigma / source.spacing[axis], sigma**2 if axis == curved else None)
            shape = list(term.shape)
            shape[axis] = total.shape[axis]
            out = np.empty(shape, np.float32)
            order = ((1, 0, 2), (0, 1, 2), (0, 2, 1))[axis]
            _filter_lines(
                term.ravel(), _geometry(term, order), taps, inner[axis].start, out.ravel(), _geometry(out, order)
            )
            term = out
        total = (total + term * (1 / source.spacing[curved] ** 2)).astype(np.float32)
    return total


def _geometry(array: np.ndarray, order: tuple[int, ...]) -> np.ndarray:
    """Lengths and strides of the outer axis, the filtered axis, and the axis whose lines are filtered side by side."""
    _, height, width = array.shape
    return np.array([array.shape, (height * width, width, 1)]).take(order, axis=1)


@lru_cache(maxsize=64)
def _taps(sigma: float, curvature_scale: float | None) -> np.ndarray:
    """Rows: the weights of the input going forwards, of the input going backwards, and of the earlier outputs."""
    poles = np.exp(_EXPONENTS / sigma)

    def total(waves: np.ndarray) -> float:
        return (waves * (1 + poles) / (1 - poles)).real.sum()

    if curvature_scale is None:
        waves = _GAUSSIAN / total(_GAUSSIAN)
    else:
        # No response to a constant, and the right one to a parabola.
        waves = _CURVATURE - _GAUSSIAN * total(_CURVATURE) / total(_GAUSSIAN)
        waves *= curvature_scale / (waves * poles * (1 + poles) / (1 - poles) ** 3).real.sum()
    feedback = np.poly([*poles, *poles.conj()]).real
    response = (waves * poles ** np.arange(5)[:, None]).real.sum(axis=1)
    forwards, backwards = np.convolve(response, feedback)[:4], np.convolve(response[1:], feedback)[:4]
    # Going backwards leaves out the voxel itself, which the forward half has counted.
    return np.array([[*forwards, 0], [0, *backwards], feedback])


@kernel
def _filter_lines(
    source: np.ndarray, geometry: np.ndarray, taps: np.ndarray, first: int, out: np.ndarray, out_geometry: np.ndarray
) -> None:
    """Filter along the middle axis and keep the part from `first`. Beyond its ends a line keeps its last value."""
    length, kept = geometry[0, 1], out_geometry[0, 1]
    lane_step, out_lane_step = np.uint64(geometry[1, 2]), np.uint64(out_geometry[1, 2])
    # Row n + 4 holds voxel n of the lines that are filtered side by side. `mirrored` counts from their other end.
    lines = np.zeros((length + 8) * _LANES)
    mirrored, forwards, backwards = np.zeros(len(lines)), np.zeros(len(lines)), np.zeros(len(lines))
    for outer in range(geometry[0, 0]):
        for lane in range(0, geometry[0, 2], _LANES):
            lanes = np.uint64(min(_LANES, geometry[0, 2] - lane))
            start = outer * geometry[1, 0] + lane * geometry[1, 2]
            for n in range(length + 8):
                at = np.uint64(start + min(max(n - 4, 0), length - 1) * geometry[1, 1])
                row, opposite = np.uint64(n * _LANES), np.uint64((length + 7 - n) * _LANES)
                for c in range(lanes):
                    lines[row + c] = mirrored[opposite + c] = source[at + c * lane_step]
            _recurse(lines, taps[0], taps[2], first + kept, forwards)
            _recurse(mirrored, taps[1], taps[2], length - first, backwards)
            start = outer * out_geometry[1, 0] + lane * out_geometry[1, 2]
            for n in range(first, first + kept):
                at = np.uint64(start + (n - first) * out_geometry[1, 1])
                row, opposite = np.uint64((n + 4) * _LANES), np.uint64((length + 3 - n) * _LANES)
                for c in range(lanes):
                    out[at + c * out_lane_step] = forwards[row + c] + backwards[opposite + c]


@kernel(reorder=True)
def _recurse(x: np.ndarray, weights: np.ndarray, feedback: np.ndarray, rows: int, y: np.ndarray) -> None:
    """Starts in the steady state. One loop over all the rows vectorises, as each depends only on whole earlier rows."""
    w0, w1, w2, w3, w4 = weights[0], weights[1], weights[2], weights[3], weights[4]
    d1, d2, d3, d4 = feedback[1], feedback[2], feedback[3], feedback[4]
    r1, r2, r3, r4 = np.uint64(_LANES), np.uint64(2 * _LANES), np.uint64(3 * _LANES), np.uint64(4 * _LANES)
    gain = (w0 + w1 + w2 + w3 + w4) / (1 + d1 + d2 + d3 + d4)
    for c in range(r4):
        y[c] = x[c] * gain
    for c in range(np.uint64(rows * _LANES)):
        fed = d1 * y[c + r3] + d2 * y[c + r2] + d3 * y[c + r1] + d4 * y[c]
        y[c + r4] = w0 * x[c + r4] + w1 * x[c + r3] + w2 * x[c + r2] + w3 * x[c + r1] + w4 * x[c] - fed
