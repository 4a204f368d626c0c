"""The parts that the figures of markers, survival and masks share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gliomakit.core.names import MARKERS
from gliomakit.stats.bootstrap import percentile_interval, resample_weights, wilson_interval
from gliomakit.stats.chi_square import ChiSquare
from gliomakit.stats.estimate import Estimate
from gliomakit.stats.newton import Fit

Figures = dict[str, Any]

NO_SITE = "not stated"
# Fewer patients of a class, or deaths, than this show nothing about a model.
FEWEST_CASES = 10
# Nor does a single site give a figure with fewer than this.
FEWEST_AT_SITE = 3
# A curve with more points than this looks no different in print.
_MOST_POINTS = 300


def rounded(value: float) -> float | None:
    return round(float(value), 8) if np.isfinite(value) else None


def p_value(test: Estimate | ChiSquare) -> float:
    return float(f"{test.p_value:.8g}")


def chi_square(test: ChiSquare) -> Figures:
    return {"chi_square": rounded(test.statistic), "df": test.df, "p_value": p_value(test)}


def curve(**coordinates: np.ndarray) -> dict[str, list[float]]:
    """Arrays of one length as lists."""
    return {name: values[thinned(len(values), _MOST_POINTS)].round(8).tolist() for name, values in coordinates.items()}


def thinned(length: int, points: int) -> np.ndarray:
    """The indices of a curve's ends, and of points evenly spread between them."""
    return np.linspace(0, length - 1, min(length, points)).round().astype(int)


def figure(value: float, interval: tuple[float, float]) -> Figures:
    """A value with its 95% interval."""
    return {"value": rounded(value), "low": rounded(interval[0]), "high": rounded(interval[1])}


def hazard_ratio(fit: Fit, index: int) -> Figures:
    value, low, high = np.exp(fit.with_interval(index))
    return figure(value, (low, high))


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


def subgroups(table: pd.DataFrame, markers: tuple[str, ...] = ("grade4", "idh")) -> dict[str, dict[str, pd.DataFrame]]:
    """The patients of each grade and each IDH status that the table holds."""
    found: dict[str, dict[str, pd.DataFrame]] = {}
    for marker in markers:
        for altered in (False, True):
            if (chosen := column(table, marker) == altered).any():
                call = MARKERS[marker].call(altered)
                name, title = ("grade", call.capitalize()) if marker == "grade4" else (marker, f"IDH-{call}")
                found.setdefault(name, {})[title] = table[chosen]
    return found


def by_subgroup(
    table: pd.DataFrame, describe: Callable[[pd.DataFrame], Figures], markers: tuple[str, ...] = ("grade4", "idh")
) -> Figures:
    return {
        name: {title: describe(group) for title, group in groups.items()}
        for name, groups in subgroups(table, markers).items()
    }


def verdict(estimate: Estimate | None, patients: int) -> Figures:
    """Only pairs from one site count, so that telling the sites apart earns nothing."""
    if estimate is None:
        return {"within_sites": None, "beats_chance": False}
    within = figure(estimate.value, estimate.interval()) | {"se": rounded(estimate.se), "patients": patients}
    return {"within_sites": within, "beats_chance": estimate.interval()[0] > 0.5}


@dataclass(frozen=True, eq=False)
class Ranking:
    """An AUC or a C-index. Both functions take the `outcome` arrays and then a score, and `resampled` also weights.

    The bootstrap is stratified by the last of `outcome`.
    """

    name: str
    outcome: tuple[np.ndarray, ...]
    enough: Callable[..., bool]
    estimate: Callable[..., Estimate]
    resampled: Callable[..., np.ndarray]

    def compare(self, score: np.ndarray, rivals: Mapping[str, np.ndarray]) -> Figures:
        """The statistic under its name; under each rival's, its own and the model's lead on the same resamples."""
        drawn: dict[bytes, np.ndarray] = {}

        def statistic(values: np.ndarray, used: np.ndarray) -> tuple[Estimate, np.ndarray] | None:
            outcome = [array[used] for array in self.outcome]
            if not self.enough(*outcome):
                return None
            if used.tobytes() not in drawn:
                # Counts are exact in single precision, which halves the memory to pass through.
                drawn[used.tobytes()] = resample_weights(outcome[-1], dtype=np.float32)
            return self.estimate(*outcome, values[used]), self.resampled(*outcome, values[used], drawn[used.tobytes()])

        own = statistic(score, np.ones(len(score), bool))
        figures: Figures = {self.name: own and figure(own[0].value, percentile_interval(own[1]))}
        for rival, rival_score in rivals.items():
            both = ~np.isnan(rival_score)
            model, other = own if both.all() else statistic(score, both), statistic(rival_score, both)
            if model and other:
                lead = model[0] - other[0]
                figures[rival] = {
                    "patients": int(both.sum()),
                    self.name: figure(other[0].value, percentile_interval(other[1])),
                    "lead": figure(lead.value, percentile_interval(model[1] - other[1])),
                    "p_value": p_value(lead),
                }
        return figures
