"""Survival's curves and subgroups: Kaplan-Meier, time-dependent ROC and calibration."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gliomakit.evaluation.classification import roc_points
from gliomakit.evaluation.figures import (
    FEWEST_AT_SITE,
    Figures,
    by_subgroup,
    chi_square,
    column,
    curve,
    figure,
    rounded,
    sites,
)
from gliomakit.evaluation.metrics import in_order
from gliomakit.evaluation.survival import SUMMARY_KEYS, as_endpoint, discrimination, followed, outcome, ranking
from gliomakit.stats.bootstrap import percentile_interval, resample_weights
from gliomakit.stats.calibration import censored_hosmer_lemeshow, quantile_groups
from gliomakit.stats.concordance import concordance
from gliomakit.stats.kaplan_meier import at_risk, kaplan_meier, log_rank
from gliomakit.stats.timed_roc import outcome_by, resampled_timed_auc, timed_auc
from gliomakit.survival.time import DAYS_PER_MONTH, LANDMARK_MONTHS

# Greenwood's error is no guide in a group with fewer deaths, or fewer survivors, than this.
_FEWEST_IN_GROUP = 5
_PATIENTS_A_GROUP = 50
_MOST_TICKS = 7


def prognosis_figures(scored: pd.DataFrame) -> Figures:
    """For `os` and `pfs`, where there are enough events for a C-index."""
    tables = {endpoint: followed(as_endpoint(in_order(scored), endpoint)) for endpoint in SUMMARY_KEYS}
    return {name: _endpoint(table) for name, table in tables.items() if ranking(table).enough(*outcome(table))}


def kaplan_meier_figures(
    days: np.ndarray, died: np.ndarray, groups: Mapping[str, np.ndarray], curves: bool = True
) -> Figures:
    """`groups` chooses each group's patients. An empty group is left out."""
    groups = {name: chosen for name, chosen in groups.items() if chosen.any()}
    months, used = days / DAYS_PER_MONTH, np.any(list(groups.values()), axis=0)
    ticks = _ticks(months[used].max())

    def describe(time: np.ndarray, event: np.ndarray) -> Figures:
        fitted = kaplan_meier(time, event)
        when = np.unique(np.r_[fitted.times, time.max()])
        steps = {name: getattr(fitted, name)[fitted.step(when)] for name in ("survival", "low", "high")}
        return {
            "patients": len(time),
            "events": int(event.sum()),
            "median_months": None if fitted.median is None else rounded(fitted.median),
            **(curve(months=when, **steps) | curve(censored_months=np.unique(time[~event])) if curves else {}),
            "at_risk": at_risk(time, ticks).tolist(),
        }

    testable = len(groups) > 1 and died[used].sum() >= FEWEST_AT_SITE
    group = np.argmax(list(groups.values()), axis=0)
    return {
        "groups": {name: describe(months[chosen], died[chosen]) for name, chosen in groups.items()},
        "at_risk_months": ticks.tolist(),
        "log_rank": chi_square(log_rank(days[used], died[used], group[used])) if testable else None,
    }


def _ticks(longest: float) -> np.ndarray:
    step = next((months for months in (1, 3, 6, 12, 24, 36, 60) if longest < months * _MOST_TICKS), 240)
    return np.arange(0, int(longest) + 1, step)


def _endpoint(table: pd.DataFrame) -> Figures:
    c_index = concordance(*outcome(table), column(table, "risk"))
    (landmarks, left_out), site = _landmarks(table), sites(table)
    return {
        "c_index_jackknife": figure(c_index.value, c_index.interval()) | {"se": rounded(c_index.se)},
        "kaplan_meier": _risk_groups(table),
        "landmarks": landmarks,
        "landmarks_left_out": left_out,
        "subgroups": by_subgroup(table, lambda group: discrimination(group) | {"kaplan_meier": _risk_groups(group)}),
        "sites": {
            name: {"kaplan_meier": _risk_groups(table[site == name], False)} for name in np.unique(site).tolist()
        },
    }


def _risk_groups(table: pd.DataFrame, curves: bool = True) -> Figures:
    """By the model's own cut-off. One chosen on these patients would flatter it."""
    high = column(table, "high_risk")
    groups = {"all": np.isnan(high)} if np.isnan(high).all() else {"low": high == 0, "high": high == 1}
    return kaplan_meier_figures(*outcome(table), groups, curves)


def _landmarks(table: pd.DataFrame) -> tuple[list[Figures], dict[str, str]]:
    (days, died), risk = outcome(table), column(table, "risk")
    own, by_age = _timed_aucs(days, died, risk), _timed_aucs(days, died, column(table, "age"))
    landmarks, left_out = [], {}
    for months in LANDMARK_MONTHS:
        when = months * DAYS_PER_MONTH
        events, beyond = _sides(days, died, when)
        if months not in own:
            left_out[str(months)] = f"{events} had an event by then and {beyond} were followed longer"
            continue
        case, weights = outcome_by(days, died, when)
        landmarks.append(
            {
                "months": months,
                "events": events,
                "followed_longer": beyond,
                "auc": own[months],
                "age_alone": by_age.get(months),
                "roc": roc_points(case, risk, weights),
                "calibration": _calibration(days, died, column(table, f"alive_{months}"), when),
            }
        )
    return landmarks, left_out


def _sides(days: np.ndarray, died: np.ndarray, when: float) -> tuple[int, int]:
    return int((died & (days <= when)).sum()), int((days > when).sum())


def _timed_aucs(days: np.ndarray, died: np.ndarray, score: np.ndarray) -> dict[int, Figures]:
    days, died, score = (array[~np.isnan(score)] for array in (days, died, score))
    when = {months: months * DAYS_PER_MONTH for months in LANDMARK_MONTHS}
    when = {months: day for months, day in when.items() if min(_sides(days, died, day)) >= FEWEST_AT_SITE}
    if not when:
        return {}
    resampled = resampled_timed_auc(days, died, score, list(when.values()), resample_weights(died, dtype=np.float32))
    return {
        months: figure(timed_auc(days, died, score, day), percentile_interval(replicates))
        for (months, day), replicates in zip(when.items(), resampled, strict=True)
    }


def _calibration(days: np.ndarray, died: np.ndarray, alive: np.ndarray, when: float) -> Figures | None:
    """Predicted against observed survival in bands of the prediction. A band with too little in it joins the next."""
    days, died, alive = (array[~np.isnan(alive)] for array in (days, died, alive))
    if min(_sides(days, died, when)) < _FEWEST_IN_GROUP:
        return None
    groups, waiting = [], np.zeros(0, int)
    for band in quantile_groups(alive, int(np.clip(len(alive) // _PATIENTS_A_GROUP, 3, 10))):
        waiting = np.r_[waiting, band]
        if min(_sides(days[waiting], died[waiting], when)) >= _FEWEST_IN_GROUP:
            groups.append(waiting)
            waiting = waiting[:0]
    groups[-1] = np.r_[groups[-1], waiting]
    fits = [kaplan_meier(days[group], died[group]) for group in groups]
    observed, low, high, se = (
        np.array([getattr(fit, part)[fit.step(np.array(when))] for fit in fits])
        for part in ("survival", "low", "high", "se")
    )
    predicted, patients = np.array([alive[group].mean() for group in groups]), np.array(list(map(len, groups)))
    return {
        **curve(predicted=predicted, observed=observed, low=low, high=high, patients=patients),
        "hosmer_lemeshow": chi_square(censored_hosmer_lemeshow(predicted, observed, se)) if len(groups) > 1 else None,
    }
