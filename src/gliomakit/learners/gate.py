"""What a model must have shown, on patients that it was not fitted on, before it may make a call."""

from typing import Any

import numpy as np
import pandas as pd

from gliomakit.core.names import SURVIVAL
from gliomakit.core.results import Performance
from gliomakit.evaluation.figures import Figures, column, sites
from gliomakit.evaluation.markers import JUDGED_ACROSS_IDH, marker_verdict
from gliomakit.evaluation.survival import survival_verdict
from gliomakit.learners.splits import BY_SITE
from gliomakit.stats.calibration import calibration_line

# A marker can rank patients better than chance and still give each a number that means nothing.
FLATTEST_SLOPE = 0.5
# Many outputs are tested, and out-of-fold figures vary more than their standard errors say.
MARGIN_SE = 3


def failure(scored: pd.DataFrame, output: str, method: str) -> str | None:
    verdict = survival_verdict(scored) if output == SURVIVAL else marker_verdict(scored, output)
    within = "" if output in (*JUDGED_ACROSS_IDH, SURVIVAL) else " within IDH groups"
    if verdict["within_sites"] is None:
        labelled = sites(scored)[~np.isnan(column(scored, "os_event" if output == SURVIVAL else output))]
        if method == BY_SITE and len(set(labelled)) == 1:
            return "only one site has results, so it cannot be tested on another"
        return f"too few patients have a result to test it{within} on {method}"
    value, low, high = interval(verdict)
    evidence = f"{within} on {method} ({'C-index' if output == SURVIVAL else 'AUC'} {value:.2f}, {low:.2f}-{high:.2f})"
    if not verdict["beats_chance"]:
        return f"it did not beat chance{evidence}"
    if output != SURVIVAL:
        slope = calibration_line(*scored[[output, f"pred_{output}"]].dropna().to_numpy().T).coefficients[1]
        if slope < FLATTEST_SLOPE:
            return f"its probabilities did not hold on {method} (calibration slope {slope:.2f})"
    if value - 0.5 < MARGIN_SE * verdict["within_sites"]["se"]:
        return f"it beat chance too narrowly{evidence}"
    return None


def interval(verdict: Figures) -> tuple[float, ...]:
    return tuple(verdict["within_sites"][name] for name in ("value", "low", "high"))


def performance_of(figures: Figures, method: str) -> Performance:
    calls: dict[str, Any] = figures["pooled"]["calls"]
    # A class of which no patient was called has none called rightly.
    shares = {name: calls[name]["value"] if calls[name] else 0.0 for name in ("sensitivity", "specificity")}
    value, low, high = interval(figures)
    return Performance(
        value,
        low,
        high,
        **shares,
        patients=figures["pooled"]["patients"],
        method=method + ", within IDH groups" * figures["within_idh"],
        indeterminate=calls["indeterminate"]["value"],
    )
