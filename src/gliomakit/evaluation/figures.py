"""The parts that the figures of markers, survival and masks share."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gliomakit.stats.bootstrap import percentile_interval, wilson_interval
from gliomakit.stats.estimate import Estimate

Figures = dict[str, Any]

NO_SITE = "not stated"
# Fewer patients of a class, or deaths, than this show nothing about a model.
FEWEST_CASES = 10
# Nor does a single site give a figure with fewer than this.
FEWEST_AT_SITE = 3


def rounded(value: float) -> float | None:
    return round(float(value), 4) if np.isfinite(value) else None


def figure(value: float, interval: tuple[float, float]) -> Figures:
    """A value with its 95% interval."""
    return {"value": rounded(value), "low": rounded(interval[0]), "high": rounded(interval[1])}


def proportion(count: int, total: int) -> Figures | None:
    return figure(count / total, wilson_interval(count, total)) if total else None


def column(table: pd.DataFrame, name: str) -> np.ndarray:
    """As numbers, all unknown where the table lacks it."""
    return table[name].to_numpy(float, na_value=np.nan) if name in table else np.full(len(table), np.nan)


def sites(table: pd.DataFrame) -> np.ndarray:
    return (table["site"].fillna(NO_SITE) if "site" in table else pd.Series([NO_SITE] * len(table))).to_numpy(str)


def pooled_and_by_site(table: pd.DataFrame, describe: Callable[[pd.DataFrame], Figures]) -> Figures:
    site, pooled = sites(table), describe(table)
    names = np.unique(site).tolist()
    return {"pooled": pooled, "sites": {s: pooled if len(names) == 1 else describe(table[site == s]) for s in names}}


def verdict(estimate: Estimate | None, patients: int) -> Figures:
    """Only pairs from one site count, so that telling the sites apart earns nothing."""
    if estimate is None:
        return {"within_sites": None, "beats_chance": False}
    within = figure(estimate.value, estimate.interval()) | {"se": rounded(estimate.se), "patients": patients}
    return {"within_sites": within, "beats_chance": estimate.interval()[0] > 0.5}


# Given a score and the patients to use: the statistic, and its value in each resample of those patients.
Statistic = Callable[[np.ndarray, np.ndarray], tuple[Estimate, np.ndarray] | None]


def compared(name: str, statistic: Statistic, score: np.ndarray, rivals: Mapping[str, np.ndarray]) -> Figures:
    """The statistic under `name`; under each rival's name, its own and the model's lead on the same resamples."""
    own = statistic(score, np.ones(len(score), bool))
    figures: Figures = {name: own and figure(own[0].value, percentile_interval(own[1]))}
    for rival, rival_score in rivals.items():
        both = ~np.isnan(rival_score)
        model, other = own if both.all() else statistic(score, both), statistic(rival_score, both)
        if model and other:
            lead = model[0] - other[0]
            figures[rival] = {
                "patients": int(both.sum()),
                name: figure(other[0].value, percentile_interval(other[1])),
                "lead": figure(lead.value, percentile_interval(model[1] - other[1])),
                "p_value": float(f"{lead.p_value:.3g}"),
            }
    return figures
