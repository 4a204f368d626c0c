"""Two models on the same patients: DeLong's test, paired C-indices and paired differences of masks."""

import re

import numpy as np
import pandas as pd

from gliomakit.core.names import REGIONS
from gliomakit.core.targets import BINARY
from gliomakit.evaluation import markers, survival
from gliomakit.evaluation.masks import MEASURES, mean_with_interval
from gliomakit.evaluation.records import Comparison
from gliomakit.evaluation.scores import column, known


def compare(scored: pd.DataFrame, other: pd.DataFrame) -> dict[str, Comparison]:
    """For each output that both have. `other` holds the comparator's scores, row for row."""
    found: dict[str, Comparison | None] = {}
    for marker in BINARY:
        tested = known(scored, marker)
        own, theirs = (column(table, f"pred_{marker}")[tested] for table in (scored, other))
        found[marker] = markers.ranking(scored[tested], marker).paired(own, theirs)
    for endpoint, key in survival.SUMMARY_KEYS.items():
        patients, comparator = survival.as_endpoint(scored, endpoint), survival.as_endpoint(other, endpoint)
        followed = known(patients, "os_days", "os_event")
        own, theirs = (column(table, "risk")[followed] for table in (patients, comparator))
        found[key] = survival.ranking(patients[followed]).paired(own, theirs)
    for name in (f"{measure}_{region}" for measure in MEASURES for region in REGIONS):
        found[name] = _paired_means(column(scored, name), column(other, name))
    return {name: comparison for name, comparison in found.items() if comparison}


def compare_within(scored: pd.DataFrame) -> dict[str, dict[str, Comparison]]:
    """With each comparator whose scores the table holds as `rival_<name>_<marker>` or `rival_<name>_risk`."""
    comparators: dict[str, dict[str, pd.Series]] = {}
    for heading in scored:
        if match := re.fullmatch(rf"rival_(\w+?)_({'|'.join(BINARY)}|risk)", heading):
            name, output = match.groups()
            comparators.setdefault(name, {})["risk" if output == "risk" else f"pred_{output}"] = scored[heading]
    return {name: found for name, scores in comparators.items() if (found := compare(scored, pd.DataFrame(scores)))}


def _paired_means(own: np.ndarray, other: np.ndarray) -> Comparison | None:
    """Wilcoxon's signed-rank test, because a few failed masks make the differences far from normal."""
    both = np.isfinite(own) & np.isfinite(other)
    if both.sum() < 2:
        return None
    from scipy.stats import wilcoxon

    own, other = own[both], other[both]
    return {
        "model": mean_with_interval(own),
        "rival": mean_with_interval(other),
        "patients": len(own),
        "lead": mean_with_interval(own - other),
        "p_value": float(f"{wilcoxon(own, other).pvalue:.8g}") if (own != other).any() else 1.0,
    }
