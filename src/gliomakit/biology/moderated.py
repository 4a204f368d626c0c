"""The moderated t-test of Smyth (2004): a linear model for each feature, with variances shrunk to a common prior."""

import numpy as np
from scipy import optimize, special

from gliomakit.biology.compare import MIN_GROUP, Design

# Values fitted at a time: few enough to stay in the processor's cache.
_BLOCK = 100_000


def moderated_t(values: np.ndarray, design: Design) -> dict[str, np.ndarray]:
    """The effect is the difference in means. A feature is tested if each group has enough known values."""
    step = max(1, _BLOCK // values.shape[1])
    fits = [_fit(values[start : start + step], design) for start in range(0, len(values), step)]
    low, high, effect, unscaled, variance, free = np.concatenate(fits, axis=1)
    tested = np.isfinite(effect)
    prior_free, prior = _prior(variance[tested], free[tested])
    shrunk = prior if np.isinf(prior_free) else (prior_free * prior + free * variance) / (prior_free + free)
    error = np.sqrt(shrunk * unscaled)
    free = np.minimum(free + prior_free, free[tested].sum())
    distinct, which = np.unique(free, return_inverse=True)
    margin = special.stdtrit(distinct, 0.975)[which] * error
    with np.errstate(divide="ignore", invalid="ignore"):
        t = effect / error
    return {
        "low": low,
        "high": high,
        "effect": effect,
        "ci_low": effect - margin,
        "ci_high": effect + margin,
        "statistic": t,
        "p": 2 * special.stdtr(free, -abs(t)),
    }


def _fit(values: np.ndarray, design: Design) -> np.ndarray:
    """Least squares on each feature's known values. Features without a gap share one inverse."""
    x, known = design.matrix, np.isfinite(values)
    y, weights = np.where(known, values, 0).astype(float), known.astype(float)
    width = x.shape[1]
    inverse = np.tile(np.linalg.pinv(x.T @ x), (len(y), 1, 1))
    rank, estimable = np.full(len(y), float(width)), np.ones(len(y), bool)
    if (gaps := ~known.all(1)).any():
        gram = (weights[gaps] @ (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)).reshape(-1, width, width)
        inverse[gaps] = np.linalg.pinv(gram, rcond=1e-10, hermitian=True)
        projection = np.einsum("nij,nji->ni", inverse[gaps], gram)
        rank[gaps], estimable[gaps] = projection.sum(1).round(), projection[:, -1] > 1 - 1e-6
    coefficients = np.einsum("nij,nj->ni", inverse, y @ x)
    residuals = (y - coefficients @ x.T) * weights
    groups = np.column_stack([~design.high, design.high]).astype(float)
    counts = weights @ groups
    free = counts.sum(1) - rank
    tested = estimable & (counts.min(1) >= MIN_GROUP) & (free > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        means, variance = (y @ groups / counts).T, np.einsum("ij,ij->i", residuals, residuals) / free
    fitted = np.where(tested, [coefficients[:, -1], inverse[:, -1, -1], variance, free], np.nan)
    return np.concatenate([means, fitted])


def _prior(variance: np.ndarray, free: np.ndarray) -> tuple[float, float]:
    """The degrees of freedom and scale of the variances' prior, from the moments of their logarithms."""
    if len(variance) < 2:
        return 0.0, 0.0
    variance = np.maximum(variance, 1e-5 * (np.median(variance) or 1))
    logs = np.log(variance) - special.digamma(free / 2) + np.log(free / 2)
    spread = logs.var(ddof=1) - special.polygamma(1, free / 2).mean()
    if spread <= 1e-8:
        return np.inf, float(variance.mean())
    half = optimize.brentq(lambda half: special.polygamma(1, half) - spread, 1e-6, 1e9)
    return 2 * half, float(np.exp(logs.mean() + special.digamma(half) - np.log(half)))
