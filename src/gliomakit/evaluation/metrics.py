"""The summary of a scored cohort, as plain JSON: a card's `validation`, and the body of `metrics.json`."""

from collections.abc import Sequence

import pandas as pd

from gliomakit.core.targets import BINARY
from gliomakit.evaluation.description import NUMBERS
from gliomakit.evaluation.markers import marker_summary, non_enhancing_summary
from gliomakit.evaluation.masks import mask_metrics
from gliomakit.evaluation.records import Summary
from gliomakit.evaluation.scores import pooled_and_by_site, with_withheld
from gliomakit.evaluation.survival import as_endpoint, survival_summary


def summarise(scored: pd.DataFrame, method: str = "") -> Summary:
    """The AUCs, C-indices, calls and Dice of your predictions, with 95% intervals, pooled and by site.

    Args:
        scored: One row for each patient, with any of the columns below.
        method: How these patients were kept out of training, for the report.

    The columns are:

    - the truth: `site`, `age`, `enhancing_ml`, the markers, `os_days`, `os_event`, `pfs_days` and `pfs_event`;
    - for a marker, `pred_<marker>`, `call_<marker>` (1, 0, or NaN for indeterminate) and `baseline_<marker>`;
    - `risk`, `high_risk` (1 or 0), `alive_12`, `alive_36`, `alive_60` and `baseline_risk`;
    - the same after `pfs_`, where progression has a model of its own;
    - `dice_<region>` and `hd95_<region>`.

    >>> scored = pd.DataFrame({"idh": [1, 1, 1, 0, 0, 0], "pred_idh": [0.9, 0.8, 0.7, 0.3, 0.2, 0.1]})
    >>> summarise(scored)["markers"]["idh"]["pooled"]["auc"]
    {'value': 1.0, 'low': 0.43850297, 'high': 1.0}
    """
    scored = in_order(scored)
    summary = Summary(
        method=method,
        patients=len(scored),
        dice=mask_metrics(scored, "dice", pooled_and_by_site),
        markers={marker: found for marker in BINARY if (found := marker_summary(scored, marker))},
        non_enhancing=non_enhancing_summary(scored),
        survival=survival_summary(scored),
    )
    if distances := mask_metrics(scored, "hd95", pooled_and_by_site):
        summary["hd95"] = distances
    if progression := survival_summary(as_endpoint(scored, "pfs")):
        summary["pfs"] = progression
    return summary


def in_order(scored: pd.DataFrame) -> pd.DataFrame:
    """The resamples, and so the intervals, must not depend on the order of the rows."""
    return scored.sort_values("id") if "id" in scored else scored


def with_truth(scores: pd.DataFrame, cohort: pd.DataFrame, covariates: Sequence[str] = ()) -> pd.DataFrame:
    """A model's scores, joined to what the cohort knows. None of the cohort's other columns can pass for a score."""
    scores = with_withheld(scores)
    truth = dict.fromkeys(
        ["site", "sex", *NUMBERS, *BINARY, "os_days", "os_event", "pfs_days", "pfs_event", *covariates]
    )
    return cohort[["id", *(name for name in truth if name in cohort and name not in scores)]].merge(scores, on="id")
