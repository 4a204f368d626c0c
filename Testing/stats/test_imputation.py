import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from gliomakit.stats.imputation import Normal
from gliomakit.stats.logistic import expit, fit_logistic
from gliomakit.stats.newton import fit_by_blocks

COVARIANCE = np.array([[1, 0.7, 0.2], [0.7, 1, 0.4], [0.2, 0.4, 1]])


def sample(rows):
    return np.random.default_rng(0).multivariate_normal(np.zeros(3), COVARIANCE, rows)


def test_an_unknown_value_is_its_regression_on_the_known_ones():
    x = sample(200)
    expected = LinearRegression().fit(x[:, :2], x[:, 2]).predict(x[:5, :2])
    assert Normal.fit(x).completed(x[:5] * [1, 1, np.nan])[:, 2] == pytest.approx(expected)


def test_a_column_that_only_some_kind_of_patient_has_keeps_its_true_mean():
    x = sample(4000)
    x[x[:, 0] < -0.3, 1] = np.nan
    normal = Normal.fit(x, steps=60)
    assert np.nanmean(x[:, 1]) > 0.4
    assert normal.mean == pytest.approx(np.zeros(3), abs=0.06)
    assert normal.covariance == pytest.approx(COVARIANCE, abs=0.07)


def test_a_block_of_noise_is_shrunk_and_a_telling_one_is_not():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 42))
    y = (random.random(300) < expit(x[:, :2] @ [2, -2])) * 1.0
    blocks, ridge = np.repeat([0, 1], [2, 40]), np.full(42, 5.0)
    plain = fit_logistic(x, y, ridge).coefficients
    found = fit_by_blocks(lambda ridge: fit_logistic(x, y, ridge), ridge, blocks).coefficients
    assert found[:2] == pytest.approx([2, -2], abs=0.4)
    assert np.abs(found[2:]).mean() < 0.6 * np.abs(plain[2:]).mean()
