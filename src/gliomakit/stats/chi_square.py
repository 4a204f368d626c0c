"""The outcome of a chi-square test."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class ChiSquare:
    statistic: float
    df: int

    @classmethod
    def of(cls, deviations: np.ndarray, covariance: np.ndarray) -> Self:
        """Of jointly normal `deviations` from zero."""
        inverse = np.linalg.pinv(covariance, rtol=1e-12, hermitian=True)
        return cls(float(deviations @ inverse @ deviations), round(np.trace(inverse @ covariance)))

    @property
    def p_value(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.df, max(self.statistic, 0))) if self.df else 1.0
