"""Every figure of a scored cohort, as plain JSON: a card's `validation`, and the body of `metrics.json`."""

import numpy as np
import pandas as pd

from gliomakit.core.names import MARKERS, REGIONS
from gliomakit.evaluation.figures import Figures, column, figure, pooled_and_by_site, rounded
from gliomakit.evaluation.markers import marker_figures, non_enhancing_figures
from gliomakit.evaluation.survival import survival_figures
from gliomakit.stats.bootstrap import mean_interval

_TRUTH = ("site", "age", "enhancing_ml", *MARKERS, "os_days", "os_event")


def summarise(scored: pd.DataFrame, method: str = "") -> Figures:
    """`scored` has one row a patient. `method` says how these patients were kept out of training.

    Each of its columns is optional:

    - the truth: `site`, `age`, `enhancing_ml`, the markers, `os_days` and `os_event`;
    - for a marker, `pred_<marker>`, `call_<marker>` (1, 0, or NaN for indeterminate) and `baseline_<marker>`;
    - `risk`, `high_risk` (1 or 0), `alive_12`, `alive_36`, `alive_60` and `baseline_risk`;
    - `dice_<region>`.
    """
    # The resamples, and so the intervals, do not depend on the order of the rows.
    scored = scored.sort_values("id") if "id" in scored else scored
    return {
        "method": method,
        "patients": len(scored),
        "dice": {region: found for region in REGIONS if (found := _dice_figures(scored, f"dice_{region}"))},
        "markers": {marker: found for marker in MARKERS if (found := marker_figures(scored, marker))},
        "non_enhancing": non_enhancing_figures(scored),
        "survival": survival_figures(scored),
    }


def with_truth(scores: pd.DataFrame, cohort: pd.DataFrame) -> pd.DataFrame:
    """A recipe's scores, joined to what the cohort knows. None of the cohort's other columns can pass for a score."""
    truth = [name for name in _TRUTH if name in cohort and name not in scores]
    return cohort[["id", *truth]].merge(scores, on="id")


def _dice_figures(scored: pd.DataFrame, name: str) -> Figures | None:
    def describe(table: pd.DataFrame) -> Figures:
        dice = column(table, name)
        interval = mean_interval(dice) if len(dice) > 1 else (np.nan, np.nan)
        return {
            "patients": len(dice),
            "mean": figure(dice.mean(), interval),
            "median": rounded(np.median(dice)),
            "lowest": rounded(dice.min()),
        }

    table = scored[~np.isnan(column(scored, name))]
    return None if table.empty else pooled_and_by_site(table, describe)
