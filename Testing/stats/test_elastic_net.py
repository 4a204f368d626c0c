"""The penalised Cox regression, against R's glmnet. `regression_reference.R` wrote the patients and R's answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gliomakit.stats.cox import RiskSets, fit_cox
from gliomakit.stats.elastic_net import cox_path, cross_validate, penalties_for

PATIENTS = pd.read_csv(Path(__file__).with_name("regression_input.csv"))
R = json.loads(Path(__file__).with_name("regression_values.json").read_bytes())["glmnet"]
X = PATIENTS.filter(regex=r"^f\d").to_numpy()
DAYS, DIED = PATIENTS["days"].to_numpy(), PATIENTS["dead"].to_numpy() == 1


@pytest.mark.parametrize("l1_ratio", R)
def test_the_path_and_the_chosen_penalty_are_glmnets(l1_ratio):
    expected, ratio = R[l1_ratio], float(l1_ratio)
    penalties = penalties_for(X, DAYS, DIED, ratio)
    assert penalties[0] == pytest.approx(expected["strongest"], rel=1e-6)
    path = np.array(list(cox_path(X, DAYS, DIED, penalties[:26], ratio)))
    assert not path[0].any()
    assert path[[5, 15, 25]] == pytest.approx(np.array(expected["coefficients"]), abs=1e-4)
    assert np.array_equal(path[[5, 15, 25]] != 0, np.array(expected["coefficients"]) != 0)
    assert cross_validate(X, DAYS, DIED, PATIENTS["fold"].to_numpy(), penalties, ratio)[0] == expected["best"]


def test_without_a_penalty_tied_times_give_efrons_fit():
    months = PATIENTS["months"].to_numpy()
    (beta,) = cox_path(X[:, :5], months, DIED, [1e-9], 1.0)
    assert beta == pytest.approx(fit_cox(X[:, :5], months, DIED).coefficients, abs=1e-5)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(0.05, 1))
def test_a_fit_is_optimal_with_more_columns_than_patients_and_twin_columns(seed, l1_ratio):
    random = np.random.default_rng(seed)
    x, time, died = random.normal(size=(25, 60)), random.integers(1, 9, 25), random.random(25) < 0.7
    x[:, 1], x[:, 2] = x[:, 0], 0
    penalties = penalties_for(x, time, died, l1_ratio)[:14]
    *_, beta = cox_path(x, time, died, penalties, l1_ratio)
    slope = RiskSets(x, time, died).likelihood(beta)[1] / 25 - penalties[-1] * (1 - l1_ratio) * beta
    limit, kept = penalties[-1] * l1_ratio, beta != 0
    assert slope[kept] == pytest.approx(limit * np.sign(beta[kept]), abs=1e-4)
    assert (np.abs(slope[~kept]) <= limit + 1e-4).all()
