"""R's survival and pROC on 1,041 TCGA patients, whose times and ages hold many ties."""

import numpy as np
import pandas as pd
import pytest

from gliomakit.stats.bootstrap import percentile_interval, resample_weights
from gliomakit.stats.concordance import concordance, resampled_concordance
from gliomakit.stats.cox import fit_cox
from gliomakit.stats.kaplan_meier import survival_at
from gliomakit.stats.roc import auc, resampled_auc

COVARIATES = ["age", "grade", "idh", "codel"]


def close(value):
    return pytest.approx(value, abs=1e-6)


@pytest.fixture(scope="module")
def r(data):
    return pd.read_csv(data / "reference/tcga_survival_R.csv", index_col="quantity")["value"]


@pytest.fixture(scope="module")
def tcga(data):
    table = pd.read_csv(data / "reference/tcga_survival_input.csv", index_col="id")
    return {name: table[name].to_numpy(float) for name in table} | {"x": table[COVARIATES].to_numpy(float)}


def test_cox(tcga, r):
    fit = fit_cox(tcga["x"], tcga["months"], tcga["dead"])
    assert fit.coefficients == close([r[f"cox_efron_coef_{name}"] for name in COVARIATES])
    assert fit.se == close([r[f"cox_efron_se_{name}"] for name in COVARIATES])
    assert fit.log_likelihood == close(r["cox_efron_loglik"])


def test_harrells_c(tcga, r):
    outcome = tcga["months"], tcga["dead"]
    risk = tcga["x"] @ fit_cox(tcga["x"], *outcome).coefficients
    assert concordance(*outcome, risk).value == close(r["cox_efron_cindex"])
    assert concordance(*outcome, risk).se == close(r["cox_efron_cindex_se"])
    assert concordance(*outcome, tcga["age"]).value == close(r["cindex_age"])
    replicates = resampled_concordance(*outcome, risk, resample_weights(np.zeros(len(risk))))
    assert replicates.std() == pytest.approx(r["cox_efron_cindex_se"], rel=0.1)


def test_auc_and_delong(tcga, r):
    by_age, by_grade = auc(tcga["idh"], -tcga["age"]), auc(tcga["idh"], -tcga["grade"])
    assert (by_age.value, by_grade.value) == close((r["auc_idh_by_minus_age"], r["auc_idh_by_minus_grade"]))
    assert by_age.interval() == close((r["auc_delong_lo"], r["auc_delong_hi"]))
    assert (by_age - by_grade).z == close(r["delong_z_age_vs_grade"])
    replicates = resampled_auc(tcga["idh"], -tcga["age"], resample_weights(tcga["idh"]))
    assert percentile_interval(replicates) == pytest.approx((r["auc_delong_lo"], r["auc_delong_hi"]), abs=0.004)


@pytest.mark.parametrize("idh", [0, 1])
def test_kaplan_meier(tcga, r, idh):
    group, months = tcga["idh"] == idh, np.array([12, 36, 60])
    alive, se = survival_at(tcga["months"][group], tcga["dead"][group], months)
    assert alive == close([r[f"km_idh{idh}_S{m}"] for m in months])
    assert se == close([r[f"km_idh{idh}_se{m}"] for m in months])
