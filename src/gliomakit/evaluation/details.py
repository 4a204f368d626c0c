"""What `glioma evaluate` adds to a summary. It is too bulky for a model's card."""

from typing import Any

import numpy as np
import pandas as pd

from gliomakit.core.targets import BINARY
from gliomakit.evaluation.comparison import compare_within
from gliomakit.evaluation.description import describe_patients
from gliomakit.evaluation.markers import marker_details
from gliomakit.evaluation.masks import MEASURES, mask_metrics
from gliomakit.evaluation.metrics import in_order
from gliomakit.evaluation.records import Details, Metrics, coordinate
from gliomakit.evaluation.scores import FEWEST_AT_SITE, by_subgroup, pooled_and_by_site
from gliomakit.evaluation.subtypes import group_metrics, type_metrics
from gliomakit.evaluation.survival import SUMMARY_KEYS, as_endpoint, survival_details
from gliomakit.evaluation.wording import marker_of


def details(scored: pd.DataFrame) -> Details:
    """The table of patients, the measures of the calls, the curves and the subgroups.

    Args:
        scored: As for `summarise`. It may also hold the probabilities `type_A` to `type_E`, and other models' scores as
            `rival_<name>_<marker>` and `rival_<name>_risk`.

    >>> scored = pd.DataFrame({"idh": [1, 1, 1, 0, 0, 0], "pred_idh": [0.9, 0.8, 0.4, 0.3, 0.2, 0.1]})
    >>> details(scored)["classification"]["idh"]["pooled"]["truly_altered"]
    {'altered': 2, 'indeterminate': 0, 'unaltered': 1}
    """
    scored = in_order(scored)
    return Details(
        cohort=pooled_and_by_site(scored, describe_patients),
        mask_subgroups={measure: mask_metrics(scored, measure, by_subgroup) for measure in MEASURES},
        classification={marker: found for marker in BINARY if (found := marker_details(scored, marker))},
        types=type_metrics(scored),
        molecular_groups=group_metrics(scored),
        prognosis={name: curves for name in SUMMARY_KEYS if (curves := survival_details(as_endpoint(scored, name)))},
        rivals=compare_within(scored),
    )


def coarse(metrics: Any, points: int = 50) -> Any:
    """The details with few points to a curve and no patient's time of censoring, for a card that has to keep them."""
    if isinstance(metrics, dict):
        return {name: [] if name == "censored_months" else coarse(part, points) for name, part in metrics.items()}
    if isinstance(metrics, list) and len(metrics) > points:
        return coordinate(np.array(metrics), points, digits=4)
    return [coarse(part, points) for part in metrics] if isinstance(metrics, list) else metrics


def not_evaluated(summary: Metrics) -> dict[str, str]:
    """Why each output that has predictions and results still has no AUC or C-index."""
    reasons = {}
    for name, metrics in summary["markers"].items():
        pooled, marker = metrics["pooled"], marker_of(summary, name)
        if pooled["auc"] is None:
            altered, unaltered = pooled["altered"], pooled["patients"] - pooled["altered"]
            cause = "too few patients of one class" if altered and unaltered else "only one class"
            reasons[name] = (
                f"{cause} ({altered} {marker.altered}, {unaltered} {marker.unaltered}); "
                f"an AUC needs {FEWEST_AT_SITE} of each"
            )
    for key in SUMMARY_KEYS.values():
        endpoint = summary.get(key)
        if endpoint and endpoint["pooled"]["c_index"] is None:
            reasons[key] = (
                f"too few events ({endpoint['pooled']['deaths']} among {endpoint['pooled']['patients']} patients); "
                f"a C-index needs {FEWEST_AT_SITE}, and a patient who outlived one"
            )
    return reasons
