"""Ridge logistic regression, with the penalty chosen by approximate leave-one-out."""

from dataclasses import dataclass

import numpy as np

from gliomakit.learners.estimators.fitted import regression
from gliomakit.learners.estimators.interface import Fit, Sample, uninformed
from gliomakit.stats.logistic import expit, fit_logistic

PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0, 10_000.0)
# The penalty leaves next to nothing of later components, and each costs time.
MOST_COMPONENTS = 300


@dataclass(frozen=True)
class Ridge:
    """On the columns of `sources`, or on all."""

    sources: tuple[str, ...] = ()

    def fit(self, sample: Sample) -> Fit:
        if not len(columns := sample.columns(*self.sources)):
            return uninformed(sample)
        x, y = sample.x[:, columns], sample.y
        # A rotation changes neither the fit nor the penalty, and leaves no more columns than patients.
        axes = np.linalg.svd(x, full_matrices=False)[2][:MOST_COMPONENTS].T
        design, tried = np.c_[np.ones(len(y)), x @ axes], []
        for penalty in reversed(PENALTIES):
            fit = fit_logistic(design, y, np.r_[0, np.full(axes.shape[1], penalty)])
            linear, leverage = design @ fit.coefficients, np.einsum("ij,ij->i", design @ fit.covariance, design)
            p = expit(linear)
            # One Newton step towards the fit without each patient.
            without = linear - leverage * (y - p) / (1 - leverage * p * (1 - p))
            tried.append((np.logaddexp(0, without).sum() - y @ without, penalty, fit.coefficients, without))
            if len(tried) > 2 and tried[-1][0] > tried[-2][0] > tried[-3][0]:
                break
        _, penalty, beta, without = min(tried, key=lambda one: one[0])
        model = regression("logistic", np.r_[beta[0], axes @ beta[1:]], columns)
        return Fit(model, expit(without), notes={"penalty": penalty})
