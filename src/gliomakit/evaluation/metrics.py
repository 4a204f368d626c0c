"""Every figure of a scored cohort, as plain JSON: a card's `validation`, and the body of `metrics.json`."""

import pandas as pd

from gliomakit.core.names import MARKERS
from gliomakit.evaluation.figures import Figures
from gliomakit.evaluation.markers import marker_figures, non_enhancing_figures
from gliomakit.evaluation.masks import mask_figures
from gliomakit.evaluation.survival import as_endpoint, survival_figures

_TRUTH = (
    "site",
    "age",
    "sex",
    "kps",
    "whole_ml",
    "enhancing_ml",
    *MARKERS,
    "os_days",
    "os_event",
    "pfs_days",
    "pfs_event",
)


def summarise(scored: pd.DataFrame, method: str = "") -> Figures:
    """`scored` has one row a patient. `method` says how these patients were kept out of training.

    Each of its columns is optional:

    - the truth: `site`, `age`, `enhancing_ml`, the markers, `os_days`, `os_event`, `pfs_days` and `pfs_event`;
    - for a marker, `pred_<marker>`, `call_<marker>` (1, 0, or NaN for indeterminate) and `baseline_<marker>`;
    - `risk`, `high_risk` (1 or 0), `alive_12`, `alive_36`, `alive_60` and `baseline_risk`;
    - the same after `pfs_`, where progression has a model of its own;
    - `dice_<region>` and `hd95_<region>`.
    """
    scored = in_order(scored)
    further = {"hd95": mask_figures(scored, "hd95"), "pfs": survival_figures(as_endpoint(scored, "pfs"))}
    return {
        "method": method,
        "patients": len(scored),
        "dice": mask_figures(scored, "dice"),
        "markers": {marker: found for marker in MARKERS if (found := marker_figures(scored, marker))},
        "non_enhancing": non_enhancing_figures(scored),
        "survival": survival_figures(scored),
        **{name: found for name, found in further.items() if found},
    }


def in_order(scored: pd.DataFrame) -> pd.DataFrame:
    """The resamples, and so the intervals, must not depend on the order of the rows."""
    return scored.sort_values("id") if "id" in scored else scored


def with_truth(scores: pd.DataFrame, cohort: pd.DataFrame) -> pd.DataFrame:
    """A recipe's scores, joined to what the cohort knows. None of the cohort's other columns can pass for a score."""
    truth = [name for name in _TRUTH if name in cohort and name not in scores]
    return cohort[["id", *truth]].merge(scores, on="id")
