"""A rank statistic with each patient's influence on it, which gives intervals and paired tests in closed form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gliomakit.stats.bootstrap import Z_95


@dataclass(frozen=True, eq=False)
class Estimate:
    """The squares of `influence` sum to the variance. Subtracting pairs two estimates on the same patients."""

    value: float
    influence: np.ndarray

    @property
    def se(self) -> float:
        return float(np.linalg.norm(self.influence))

    @property
    def z(self) -> float:
        if self.se == 0:
            return math.copysign(math.inf, self.value) if self.value else 0.0
        return self.value / self.se

    @property
    def p_value(self) -> float:
        """Two-sided, against a value of zero."""
        return math.erfc(abs(self.z) / math.sqrt(2))

    def interval(self, lowest: float = 0.0, highest: float = 1.0) -> tuple[float, float]:
        return max(self.value - Z_95 * self.se, lowest), min(self.value + Z_95 * self.se, highest)

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.value - other.value, self.influence - other.influence)


def combine(estimates: Sequence[Estimate], weights: Sequence[float]) -> Estimate:
    """The weighted mean of estimates on separate patients."""
    shares = [weight / sum(weights) for weight in weights]
    return Estimate(
        sum(share * e.value for share, e in zip(shares, estimates, strict=True)),
        np.concatenate([share * e.influence for share, e in zip(shares, estimates, strict=True)]),
    )
