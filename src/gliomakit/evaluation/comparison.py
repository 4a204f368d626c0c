"""Two models on the same patients: DeLong's test, paired C-indices and paired differences of masks."""

import re

import numpy as np
import pandas as pd

from gliomakit.core.names import MARKERS, REGIONS
from gliomakit.evaluation import markers, survival
from gliomakit.evaluation.figures import Figures, Ranking, column
from gliomakit.evaluation.masks import MEASURES, mean_figure

_RIVAL = re.compile(rf"rival_(\w+?)_({'|'.join(MARKERS)}|risk)")


def rival_figures(scored: pd.DataFrame) -> Figures:
    """A comparison with each rival whose scores the table holds as `rival_<name>_<marker>` or `rival_<name>_risk`."""
    rivals: dict[str, dict[str, pd.Series]] = {}
    for match in filter(None, map(_RIVAL.fullmatch, scored.columns)):
        rivals.setdefault(match[1], {})["risk" if match[2] == "risk" else f"pred_{match[2]}"] = scored[match[0]]
    found = {name: compare(scored, pd.DataFrame(scores)) for name, scores in rivals.items()}
    return {name: figures for name, figures in found.items() if figures}


def compare(scored: pd.DataFrame, rival: pd.DataFrame) -> Figures:
    """For each output that both have. `rival` holds the other model's scores, row for row."""
    found: Figures = {}
    for marker in MARKERS:
        own, other = column(scored, f"pred_{marker}"), column(rival, f"pred_{marker}")
        if (both := ~np.isnan(column(scored, marker) + own + other)).any():
            found[marker] = _ranked(markers.ranking(scored[both], marker), own[both], other[both])
    for endpoint, key in survival.SUMMARY_KEYS.items():
        table = survival.as_endpoint(scored, endpoint)
        own, other = column(table, "risk"), column(survival.as_endpoint(rival, endpoint), "risk")
        if (both := ~np.isnan(column(table, "os_days") + column(table, "os_event") + own + other)).any():
            found[key] = _ranked(survival.ranking(table[both]), own[both], other[both])
    for name in (f"{measure}_{region}" for measure in MEASURES for region in REGIONS):
        own, other = column(scored, name), column(rival, name)
        if (both := np.isfinite(own + other)).sum() > 1:
            found[name] = _paired_means(own[both], other[both])
    return {name: figures for name, figures in found.items() if figures}


def _ranked(ranking: Ranking, own: np.ndarray, other: np.ndarray) -> Figures | None:
    found = ranking.compare(own, {"rival": other})
    if "rival" not in found:
        return None
    rival = found["rival"]
    return {"model": found[ranking.name], "rival": rival.pop(ranking.name), **rival}


def _paired_means(own: np.ndarray, other: np.ndarray) -> Figures:
    """Wilcoxon's signed-rank test, because a few failed masks make the differences far from normal."""
    from scipy.stats import wilcoxon

    return {
        "model": mean_figure(own),
        "rival": mean_figure(other),
        "patients": len(own),
        "lead": mean_figure(own - other),
        "p_value": float(f"{wilcoxon(own, other).pvalue:.8g}") if (own != other).any() else 1.0,
    }
