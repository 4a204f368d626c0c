import numpy as np
import pandas as pd
import pytest

from gliomakit.core.errors import GliomaError
from gliomakit.stats.cutpoint import max_rank_cut


def test_the_cut_and_statistic_are_those_of_maxstat(data):
    table = pd.read_csv(data / "reference/tcga_survival_input.csv")
    expected = pd.read_csv(data / "reference/tcga_survival_R.csv", index_col=0).iloc[:, 0]
    cut, statistic = max_rank_cut(*table[["age", "months", "dead"]].to_numpy(float).T)
    assert cut == float(expected["maxstat_age_cut_prop0.1_0.9"])
    assert statistic == pytest.approx(float(expected["maxstat_age_M"]), abs=1e-6)


def test_a_planted_step_is_found():
    score = np.arange(100.0)
    time = np.where(score > 29, 1, 50) + np.random.default_rng(0).random(100)
    assert max_rank_cut(score, time, np.ones(100))[0] == 29


def test_equal_scores_have_no_cut():
    with pytest.raises(GliomaError, match="alike"):
        max_rank_cut(np.zeros(20), np.arange(20.0), np.ones(20))
