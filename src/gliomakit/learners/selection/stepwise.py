"""Stepwise logistic regression in both directions, by BIC."""

from collections.abc import Collection

import numpy as np

from gliomakit.stats.logistic import ridge_logistic

# Too weak to change a choice, and enough for a solution where an input separates the classes.
_RIDGE = 0.01


def stepwise(x: np.ndarray, y: np.ndarray, rising: Collection[int] = ()) -> tuple[list[int], np.ndarray]:
    """The chosen columns, and the intercept and their coefficients. Those in `rising` may not count against."""

    def judged(columns: list[int]) -> tuple[float, list[int], np.ndarray]:
        fit = ridge_logistic(x[:, columns], y, _RIDGE)
        backwards = any(c in rising and b < 0 for c, b in zip(columns, fit.coefficients[1:], strict=True))
        bic = np.inf if backwards else np.log(len(y)) * (len(columns) + 1) - 2 * fit.log_likelihood
        return bic, columns, fit.coefficients

    best = judged([])
    while True:
        steps = (judged(sorted({*best[1]} ^ {column})) for column in range(x.shape[1]))
        step = min(steps, key=lambda one: one[0], default=best)
        if step[0] >= best[0]:
            return best[1], best[2]
        best = step
