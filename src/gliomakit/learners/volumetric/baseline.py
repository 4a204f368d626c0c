"""The plain regression that the model has to match: one for each outcome, on all the training patients."""

from collections.abc import Collection

import numpy as np

from gliomakit.core.names import SURVIVAL
from gliomakit.learners.columns import Columns
from gliomakit.learners.labels import followed
from gliomakit.learners.volumetric.fitting import RIDGE, spread
from gliomakit.stats.cox import fit_cox
from gliomakit.stats.logistic import expit, ridge_logistic


def baseline_scores(
    training: Columns, tested: Columns, inputs: Collection[str], outputs: Collection[str]
) -> dict[str, np.ndarray]:
    raw = _features(training, inputs)
    x, new = ((values - raw.mean(axis=0)) / spread(raw) for values in (raw, _features(tested, inputs)))
    scores = {}
    for output in outputs:
        if output == SURVIVAL:
            used = followed(training)
            fit = fit_cox(x[used], training["os_days"][used], training["os_event"][used], ridge=RIDGE)
            scores["baseline_risk"] = new @ fit.coefficients
        else:
            used = ~np.isnan(training[output])
            beta = ridge_logistic(x[used], training[output][used], RIDGE).coefficients
            scores[f"baseline_{output}"] = expit(beta[0] + new @ beta[1:])
    return scores


def _features(columns: Columns, inputs: Collection[str]) -> np.ndarray:
    whole, enhancing = columns["whole_ml"], columns["enhancing_ml"]
    by_input = {
        "whole_ml": [np.log1p(whole)],
        "enhancing_ml": [np.log1p(enhancing), np.sqrt(enhancing / whole)],
        "age": [columns["age"]],
    }
    return np.column_stack([values for name in inputs for values in by_input[name]])
