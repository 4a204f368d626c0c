"""Features of co-occurrence matrices. Row and column i are grey level i + 1."""

import math

import numpy as np

from gliomakit.radiomics.jit import kernel

# PyRadiomics adds this inside logarithms and denominators. With rare levels it shows in the sixth digit.
EPSILON = 2.0**-52
MAX_LANCZOS_STEPS = 256


@kernel
def glcm_features(matrices: np.ndarray, with_mcc: bool, rows: np.ndarray) -> None:
    """Fill a row for each matrix, in the order of `names.GLCM`. They hold floats, not all 0, and are overwritten."""
    size = matrices.shape[1]
    for n in range(len(matrices)):
        margins, spans = np.zeros((4, 2 * size)), np.zeros((size, 2), np.int64)
        values = _joint(matrices[n], margins, spans) + _sums_and_differences(margins[2], margins[3, :size])
        for k in range(len(values)):
            rows[n, k] = values[k]
        rows[n, -1] = 1.0
        if with_mcc and size > 1:
            basis = np.zeros((min(size, MAX_LANCZOS_STEPS) + 2, size))
            tridiagonal = np.zeros((2, len(basis)))
            rows[n, -1] = math.sqrt(_second_eigenvalue(matrices[n], margins, spans, basis, tridiagonal))


@kernel
def _entropy(shares: np.ndarray) -> float:
    total = 0.0
    for share in shares:
        if share > 0:
            total -= share * math.log2(share)
    return total


@kernel(reorder=True)
def _moments(shares: np.ndarray) -> tuple[float, float, float, float]:
    """The mean of a distribution over 0, 1, 2 and so on, and its second to fourth moments about that."""
    mean = second = third = fourth = 0.0
    for k in range(len(shares)):
        mean += shares[k] * k
    for k in range(len(shares)):
        square = (k - mean) * (k - mean)
        second += shares[k] * square
        third += shares[k] * square * (k - mean)
        fourth += shares[k] * square * square
    return mean, second, third, fourth


@kernel
def _joint(p: np.ndarray, margins: np.ndarray, spans: np.ndarray) -> tuple[float, ...]:
    """Also turns `p` into shares, and fills in their sums by row, column, i + j and |i - j|, and each row's span."""
    size, total = len(p), 0.0
    rows, columns, sums, differences = margins[0], margins[1], margins[2], margins[3]
    for i in range(size):
        for j in range(size):
            count = p[i, j]
            if count:
                if not rows[i]:
                    spans[i, 0] = j
                spans[i, 1] = j + 1
                rows[i] += count
                columns[j] += count
                sums[i + j] += count
                differences[abs(i - j)] += count
        total += rows[i]
    for m in range(4):
        for k in range(2 * size):
            margins[m, k] /= total
    mean_i, variance_i, _, _ = _moments(rows)
    mean_j, variance_j, _, _ = _moments(columns)
    covariance = energy = information = largest = 0.0
    for i in range(size):
        for j in range(spans[i, 0], spans[i, 1]):
            if p[i, j]:
                share = p[i, j] = p[i, j] / total
                covariance += share * (i - mean_i) * (j - mean_j)
                energy += share * share
                largest = max(largest, share)
                information += share * math.log2((share + EPSILON) / (rows[i] * columns[j] + EPSILON))
    spread = math.sqrt(variance_i * variance_j)
    entropy_i, entropy_j = _entropy(rows), _entropy(columns)
    most = max(entropy_i, entropy_j)
    # What is left of the mutual information of independent levels is rounding.
    information = information if information > 1e-14 else 0.0
    return (
        covariance + (mean_i + 1) * (mean_j + 1), mean_i + 1, variance_i, covariance / spread if spread else 1.0,
        energy, entropy_i + entropy_j - information, largest,
        -information / most if information else 0.0, math.sqrt(-math.expm1(-2 * information)),
    )  # fmt: skip


@kernel
def _sums_and_differences(sums: np.ndarray, differences: np.ndarray) -> tuple[float, ...]:
    size = len(differences)
    centre, tendency, shade, prominence = _moments(sums)
    gap, variance, _, _ = _moments(differences)
    inverse = inverse_scaled = moment = moment_scaled = inverse_variance = 0.0
    for k in range(size):
        share = differences[k]
        inverse += share / (1 + k)
        inverse_scaled += share / (1 + k / size)
        moment += share / (1 + k * k)
        moment_scaled += share / (1 + k * k / (size * size))
        inverse_variance += share / (k * k) if k else 0.0
    return (
        centre + 2, _entropy(sums), tendency, shade, prominence,
        gap, _entropy(differences), variance, variance + gap * gap,
        inverse, inverse_scaled, moment, moment_scaled, inverse_variance,
    )  # fmt: skip


@kernel(reorder=True)
def _add_projections(rows: np.ndarray, spans: np.ndarray, vector: np.ndarray, sign: float, out: np.ndarray) -> float:
    """Add `sign` times (row . vector) times the row to `out`, for each row and within its span.

    Returns the sum of those dot products' squares.
    """
    squares = 0.0
    for i in range(len(spans)):
        dot, start, stop = 0.0, np.uint64(spans[i, 0]), np.uint64(spans[i, 1])
        for k in range(start, stop):
            dot += rows[i, k] * vector[k]
        for k in range(start, stop):
            out[k] += sign * dot * rows[i, k]
        squares += dot * dot
    return squares


@kernel
def _second_eigenvalue(
    p: np.ndarray, margins: np.ndarray, spans: np.ndarray, basis: np.ndarray, tridiagonal: np.ndarray
) -> float:
    """Of A'A, where A is `p` over the roots of its margins, by Lanczos' method: some twenty products, not a full solve.

    The first eigenvector is the root of the column sums, so the search stays at right angles to it.
    """
    size, rows, columns = len(p), margins[0], margins[1]
    for i in range(size):
        basis[0, i] = math.sqrt(columns[i])
        basis[1, i] = math.sin(1.0 + i * i) + 0.3 * (i / size)
        for j in range(spans[i, 0], spans[i, 1]):
            p[i, j] /= math.sqrt(rows[i] * columns[j] + EPSILON)
        # Whole vectors cost less than a span's ragged ends.
        spans[i, 0], spans[i, 1] = spans[i, 0] & -16, min((spans[i, 1] + 15) & -16, size)
    best, steps, whole = 0.0, 0, np.zeros((len(basis), 2), np.int64)
    while steps + 2 < len(basis):
        vector, product, square = basis[steps + 1], basis[steps + 2], 0.0
        whole[steps, 1] = size
        for _ in range(2):
            _add_projections(basis, whole[: steps + 1], vector, -1.0, vector)
        for j in range(size):
            square += vector[j] * vector[j]
        if square < 1e-26:
            break
        for j in range(size):
            vector[j] /= math.sqrt(square)
        tridiagonal[0, steps] = _add_projections(p, spans, vector, 1.0, product)
        tridiagonal[1, steps] = square
        steps += 1
        if steps >= 12 and steps % 4 == 0:
            if not _has_eigenvalue_from(tridiagonal, steps, best * (1 + 1e-12)):
                return best
            best = _largest_eigenvalue(tridiagonal, steps, best)
    return _largest_eigenvalue(tridiagonal, steps, best)


@kernel
def _largest_eigenvalue(tridiagonal: np.ndarray, size: int, low: float) -> float:
    """Between `low` and 1, by bisection."""
    high = 1.0
    while high - low > 1e-13 * low + 1e-24:
        middle = (low + high) / 2
        low, high = (middle, high) if _has_eigenvalue_from(tridiagonal, size, middle) else (low, middle)
    return low


@kernel
def _has_eigenvalue_from(tridiagonal: np.ndarray, size: int, bound: float) -> bool:
    """By the signs of the pivots. Rows: the diagonal, and the squares of the values beside it."""
    pivot = -math.inf
    for k in range(size):
        pivot = tridiagonal[0, k] - bound - tridiagonal[1, k] / pivot
        if pivot >= 0:
            return True
    return False
