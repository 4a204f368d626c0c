"""The model beside its rivals, on the same left-out patients."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gliomakit.evaluation.figures import Figures, column, figure, rounded
from gliomakit.evaluation.markers import labelled
from gliomakit.stats.classification import measures
from gliomakit.stats.roc import auc

KEPT = "The model"
BASELINE = "Ridge regression"


def compare(scored: pd.DataFrame, marker: str, titles: Mapping[str, str]) -> dict[str, Figures]:
    """Each one's AUC with DeLong's interval, and its class-weighted measures at a threshold of one half."""
    names = {f"rival_{name}": title for name, title in titles.items()} | {"baseline": BASELINE, "pred": KEPT}
    scored = labelled(scored, marker)
    found = {}
    for prefix, title in names.items():
        score = column(scored, f"{prefix}_{marker}")
        truth, score = column(scored, marker)[~np.isnan(score)] == 1, score[~np.isnan(score)]
        if truth.any() and not truth.all():
            area = auc(truth, score)
            found[title] = {"auc": figure(area.value, area.interval()), **class_weighted(truth, score >= 0.5)}
    return found


def class_weighted(truth: np.ndarray, called: np.ndarray) -> Figures:
    """Each class takes its turn as the positive one, and counts by its size. So sensitivity equals accuracy."""
    tp, fn, fp, tn = ((a & b).sum() for a in (truth, ~truth) for b in (called, ~called))
    both, shares = measures([tp, tn], [fn, fp], [fp, fn], [tn, tp]), [truth.mean(), 1 - truth.mean()]
    names = ("accuracy", "sensitivity", "specificity", "ppv", "f1")
    return {name: rounded(np.nan_to_num(both[name]) @ shares) for name in names} | {"errors": int(fn + fp)}
