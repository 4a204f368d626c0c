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
    return np.array([np.convolve(response, feedback)[:4], np.convolve(response[1:], feedback)[:4], feedback[1:]])


@kernel
def _filter_lines(
    source: np.ndarray, geometry: np.ndarray, taps: np.ndarray, first: int, out: np.ndarray, out_geometry: np.ndarray
) -> None:
    """Filter along the middle axis and keep the part from `first`. Beyond its ends a line keeps its last value."""
    length, kept = geometry[0, 1], out_geometry[0, 1]
    step, lane_step = geometry[1, 1], np.uint64(geometry[1, 2])
    out_step, out_lane_step = out_geometry[1, 1], np.uint64(out_geometry[1, 2])
    lines, results = np.zeros((length + 8, _LANES)), np.zeros((2, length + 8, _LANES))
    for outer in range(geometry[0, 0]):
        for lane in range(0, geometry[0, 2], _LANES):
            lanes = np.uint64(min(_LANES, geometry[0, 2] - lane))
            for n in range(length + 8):
                row = source[outer * geometry[1, 0] + lane * geometry[1, 2] + min(max(n - 4, 0), length - 1) * step :]
                line = lines[n]
                if lane_step == 1:
                    for c in range(lanes):
                        line[c] = row[c]
                else:
                    for c in range(lanes):
                        line[c] = row[c * lane_step]
            _recurse(lines, taps, 0, 4, first + kept, results[0])
            _recurse(lines, taps, 1, length + 3, length - first, results[1])
            for n in range(kept):
                target = out[outer * out_geometry[1, 0] + lane * out_geometry[1, 2] + n * out_step :]
                forwards, backwards = results[0, first + n + 4], results[1, first + n + 4]
                if out_lane_step == 1:
                    for c in range(lanes):
                        target[c] = forwards[c] + backwards[c]
                else:
                    for c in range(lanes):
                        target[c * out_lane_step] = forwards[c] + backwards[c]


@kernel
def _recurse(lines: np.ndarray, taps: np.ndarray, backwards: int, start: int, count: int, results: np.ndarray) -> None:
    """Going backwards leaves out the voxel itself, which the forward half has counted."""
    back = 2 * backwards - 1
    n0, n1, n2, n3 = taps[backwards, 0], taps[backwards, 1], taps[backwards, 2], taps[backwards, 3]
    d1, d2, d3, d4 = taps[2, 0], taps[2, 1], taps[2, 2], taps[2, 3]
    gain, width = (n0 + n1 + n2 + n3) / (1 + d1 + d2 + d3 + d4), lines.shape[1]
    for k in range(1, 5):
        for c in range(width):
            results[start + k * back, c] = gain * lines[start, c]
    for k in range(count):
        n = start - k * back
        m = n + backwards
        x0, x1, x2, x3 = lines[m], lines[m + back], lines[m + 2 * back], lines[m + 3 * back]
        y1, y2, y3, y4 = results[n + back], results[n + 2 * back], results[n + 3 * back], results[n + 4 * back]
        y = results[n]
        for c in range(width):
            fed = d1 * y1[c] + d2 * y2[c] + d3 * y3[c] + d4 * y4[c]
            y[c] = n0 * x0[c] + n1 * x1[c] + n2 * x2[c] + n3 * x3[c] - fed
