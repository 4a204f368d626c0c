import numpy as np
import pytest

from gliomakit.core.errors import GliomaError
from gliomakit.survival.hazard import Hazard, mixed_curve, months_until
from gliomakit.survival.time import DAYS_PER_MONTH

RATE = 1 / 20
PATIENT, SHARES = np.array([[1.0], [-0.5]]), np.array([0.7, 0.3])


def fitted(patients, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(patients, 1))
    months, follow_up = random.exponential(np.exp(-x[:, 0]) / RATE), random.uniform(5, 60, patients)
    return Hazard.fit(x, np.minimum(months, follow_up) * DAYS_PER_MONTH, months < follow_up)


def true_survival(months):
    return SHARES @ np.exp(-RATE * months * np.exp(PATIENT[:, 0]))


def test_the_curve_is_the_mean_of_the_possible_curves():
    hazard = fitted(20_000, 0)
    curve = hazard.curve(PATIENT, SHARES)
    assert [p.survival for p in curve] == pytest.approx([true_survival(p.months) for p in curve], abs=0.01)
    assert true_survival(months_until(curve, 0.5)) == pytest.approx(0.5, abs=0.01)
    assert hazard.alive(PATIENT[None], SHARES, 12) == pytest.approx(curve[12].survival, abs=1e-5)


def test_the_interval_covers_the_truth_95_times_in_100():
    points = [fitted(150, seed).curve(PATIENT, SHARES)[12] for seed in range(400)]
    assert np.mean([p.low < true_survival(12) < p.high for p in points]) == pytest.approx(0.95, abs=0.025)


def test_each_stratum_keeps_its_own_shape():
    random = np.random.default_rng(0)
    x, is_late = random.normal(size=(20_000, 1)), np.arange(20_000) % 2 == 1
    # The cumulative hazard grows with the square of time in one stratum, and in step with it in the other.
    months = (random.exponential(np.exp(-0.3 * x[:, 0])) ** np.where(is_late, 0.5, 1)) * 20
    days, died = months * DAYS_PER_MONTH, np.ones(20_000, bool)
    pooled = Hazard.fit(x, days, died)
    early, late = (pooled.of_stratum(x[rows], days[rows], died[rows]) for rows in (~is_late, is_late))
    curve = mixed_curve([(early, np.zeros((1, 1)), np.array([0.2])), (late, np.zeros((1, 1)), np.array([0.8]))])
    expected = [0.2 * np.exp(-p.months / 20) + 0.8 * np.exp(-((p.months / 20) ** 2)) for p in curve]
    assert [p.survival for p in curve] == pytest.approx(expected, abs=0.015)


def test_nothing_is_said_beyond_follow_up():
    hazard, healthy = fitted(300, 0), np.array([[-4.0]])
    curve = hazard.curve(healthy, np.ones(1))
    assert curve[-1].months < 60
    assert months_until(curve, 0.5) is None
    assert np.isnan(hazard.alive(healthy[None], np.ones(1), 60)).all()


def test_times_too_short_to_be_days_are_refused():
    with pytest.raises(GliomaError, match="unit"):
        Hazard.fit(np.arange(20.0)[:, None] % 3, np.arange(20.0), np.ones(20))
