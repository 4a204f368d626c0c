"""How well masks matched: Dice, and the 95% Hausdorff distance in mm."""

from functools import partial

import numpy as np
import pandas as pd

from gliomakit.core.names import REGIONS
from gliomakit.evaluation.figures import Figures, by_subgroup, column, figure, pooled_and_by_site, rounded
from gliomakit.stats.bootstrap import mean_interval

MEASURES = ("dice", "hd95")


def mask_figures(scored: pd.DataFrame, measure: str) -> Figures:
    """For each region that was measured."""
    return {
        region: pooled_and_by_site(table, partial(_describe, measure, region))
        for region, table in _measured(scored, measure).items()
    }


def mask_subgroups(scored: pd.DataFrame) -> Figures:
    """By measure, then region, then grade or IDH."""
    return {
        measure: {
            region: by_subgroup(table, partial(_describe, measure, region))
            for region, table in _measured(scored, measure).items()
        }
        for measure in MEASURES
    }


def mean_figure(values: np.ndarray) -> Figures:
    interval = mean_interval(values) if len(values) > 1 else (np.nan, np.nan)
    return figure(values.mean() if len(values) else np.nan, interval)


def _measured(scored: pd.DataFrame, measure: str) -> dict[str, pd.DataFrame]:
    """A patient with a Dice of 0 and no distance was measured too: one of the two masks was empty."""
    tables = {}
    for region in (region for region in REGIONS if f"{measure}_{region}" in scored):
        chosen = ~np.isnan(column(scored, f"{measure}_{region}")) | (column(scored, f"dice_{region}") == 0)
        if chosen.any():
            tables[region] = scored[chosen]
    return tables


def _describe(measure: str, region: str, table: pd.DataFrame) -> Figures:
    values = column(table, f"{measure}_{region}")
    values = values[np.isfinite(values)]
    lowest, median, highest = map(rounded, np.percentile(values, [0, 50, 100]) if len(values) else [np.nan] * 3)
    worst = {"lowest": lowest} if measure == "dice" else {"highest": highest, "one_empty": len(table) - len(values)}
    return {"patients": len(values), "mean": mean_figure(values), "median": median, **worst}
