"""What `glioma evaluate` adds to a summary. It is too bulky for a model's card."""

from typing import Any

import pandas as pd

from gliomakit.core.names import MARKERS
from gliomakit.evaluation.classification import classification_figures
from gliomakit.evaluation.comparison import rival_figures
from gliomakit.evaluation.description import cohort_figures
from gliomakit.evaluation.figures import FEWEST_AT_SITE, Figures, thinned
from gliomakit.evaluation.masks import mask_subgroups
from gliomakit.evaluation.metrics import in_order
from gliomakit.evaluation.prognosis import prognosis_figures
from gliomakit.evaluation.subtypes import group_figures, type_figures
from gliomakit.evaluation.survival import SUMMARY_KEYS


def details(scored: pd.DataFrame) -> Figures:
    """`scored` is as for `summarise`. It may also hold `type_A` to `type_E`, and rivals' scores."""
    scored = in_order(scored)
    return {
        "cohort": cohort_figures(scored),
        "mask_subgroups": mask_subgroups(scored),
        "classification": classification_figures(scored),
        "types": type_figures(scored),
        "molecular_groups": group_figures(scored),
        "prognosis": prognosis_figures(scored),
        "rivals": rival_figures(scored),
    }


def coarse(figures: Any, points: int = 50) -> Any:
    """The details with few points to a curve and no patient's time of censoring, for a card that has to keep them."""
    if isinstance(figures, dict):
        return {name: [] if name == "censored_months" else coarse(part, points) for name, part in figures.items()}
    if isinstance(figures, list) and len(figures) > points:
        return [round(figures[index], 4) for index in thinned(len(figures), points)]
    return [coarse(part, points) for part in figures] if isinstance(figures, list) else figures


def not_evaluated(summary: Figures) -> dict[str, str]:
    """Why each output that has predictions and results still has no AUC or C-index."""
    reasons = {}
    for name, figures in summary["markers"].items():
        pooled, marker = figures["pooled"], MARKERS[name]
        if pooled["auc"] is None:
            altered, unaltered = pooled["altered"], pooled["patients"] - pooled["altered"]
            cause = "too few patients of one class" if altered and unaltered else "only one class"
            reasons[name] = (
                f"{cause} ({altered} {marker.altered}, {unaltered} {marker.unaltered}); "
                f"an AUC needs {FEWEST_AT_SITE} of each"
            )
    for key in SUMMARY_KEYS.values():
        if summary.get(key) and (pooled := summary[key]["pooled"])["c_index"] is None:
            reasons[key] = (
                f"too few events ({pooled['deaths']} among {pooled['patients']} patients); "
                f"a C-index needs {FEWEST_AT_SITE}, and a patient who outlived one"
            )
    return reasons
