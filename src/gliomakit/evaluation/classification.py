"""A marker's calls, curves and subgroups: what a paper reports beyond the AUC."""

import numpy as np
import pandas as pd

from gliomakit.core.names import MARKERS
from gliomakit.evaluation.figures import (
    FEWEST_AT_SITE,
    FEWEST_CASES,
    Figures,
    by_subgroup,
    chi_square,
    column,
    curve,
    figure,
    pooled_and_by_site,
    proportion,
)
from gliomakit.evaluation.markers import call_counts, labelled, ranking, rival_scores, smaller_class
from gliomakit.stats.bootstrap import percentile_interval, wilson_interval
from gliomakit.stats.calibration import hosmer_lemeshow, quantile_groups
from gliomakit.stats.classification import measures, net_benefit, proportions, resampled_measures
from gliomakit.stats.roc import auc, roc_curve

_THRESHOLDS = np.arange(1, 100) / 100
_DECILES = 10


def classification_figures(scored: pd.DataFrame) -> Figures:
    """For each marker with enough patients of both classes."""
    tables = {marker: labelled(scored, marker) for marker in MARKERS}
    return {
        marker: _marker(table, marker)
        for marker, table in tables.items()
        if smaller_class(column(table, marker) == 1) >= FEWEST_AT_SITE
    }


def roc_points(truth: np.ndarray, score: np.ndarray, weights: np.ndarray | None = None) -> Figures:
    false, true = roc_curve(truth, score, weights)
    return curve(false_positive=false, true_positive=true)


def _marker(table: pd.DataFrame, marker: str) -> Figures:
    truth, probability = column(table, marker) == 1, column(table, f"pred_{marker}")
    own_calls = not np.isnan(column(table, f"call_{marker}")).all()

    def at_half(group: pd.DataFrame) -> Figures:
        return _calls(column(group, marker) == 1, column(group, f"pred_{marker}") >= 0.5)

    def called(group: pd.DataFrame) -> Figures:
        return _calls(column(group, marker) == 1, column(group, f"call_{marker}")) if own_calls else at_half(group)

    def subgroup(group: pd.DataFrame) -> Figures:
        rivals = rival_scores(group, marker)
        counts = {"patients": len(group), "altered": int(column(group, marker).sum())}
        return counts | ranking(group, marker).compare(column(group, f"pred_{marker}"), rivals) | called(group)

    scores = {"model": probability, **rival_scores(table, marker)}
    known = {name: ~np.isnan(score) for name, score in scores.items()}
    area = auc(truth, probability)
    return {
        "auc_delong": figure(area.value, area.interval()),
        "own_calls": own_calls,
        **pooled_and_by_site(table, called),
        "at_half": at_half(table),
        "subgroups": by_subgroup(table, subgroup, tuple(by for by in ("grade4", "idh") if by != marker)),
        "roc": {
            name: roc_points(truth[used], scores[name][used])
            for name, used in known.items()
            if smaller_class(truth[used]) >= FEWEST_AT_SITE
        },
        "calibration": _calibration(truth, probability),
        "decision_curve": curve(
            threshold=_THRESHOLDS,
            model=net_benefit(truth, probability, _THRESHOLDS),
            all=net_benefit(truth, np.ones(len(truth)), _THRESHOLDS),
            **({"baseline": net_benefit(truth, scores["baseline"], _THRESHOLDS)} if known["baseline"].all() else {}),
        ),
    }


def _calls(truth: np.ndarray, calls: np.ndarray) -> Figures:
    """The measures are among the patients who got a call."""
    ones, zeros = call_counts(calls[truth]), call_counts(calls[~truth])
    counts = ones["altered"], ones["unaltered"], zeros["altered"], zeros["unaltered"]
    resampled, shares = resampled_measures(*counts), proportions(*counts)

    def described(name: str, value: float) -> Figures | None:
        low, high = percentile_interval(resampled[name])
        if low < high:
            return figure(value, (low, high))
        # Where all or none were right, every resample is the same, and would claim certainty.
        if name in shares:
            return proportion(*map(int, shares[name]))
        return None if np.isnan(value) else figure(value, (np.nan, np.nan))

    found = {name: described(name, float(value)) for name, value in measures(*counts).items()}
    return {"truly_altered": ones, "truly_unaltered": zeros, **found}


def _calibration(truth: np.ndarray, probability: np.ndarray) -> Figures:
    groups = quantile_groups(probability, int(np.clip(len(truth) // FEWEST_CASES, 1, _DECILES)))
    size, altered = np.array([(len(group), truth[group].sum()) for group in groups]).T
    low, high = np.array([wilson_interval(*counts) for counts in zip(altered, size, strict=True)]).T
    predicted = np.array([probability[group].mean() for group in groups])
    testable = len(groups) > 2 and smaller_class(truth) >= FEWEST_CASES
    return {
        **curve(predicted=predicted, observed=altered / size, low=low, high=high, patients=size),
        "hosmer_lemeshow": chi_square(hosmer_lemeshow(truth, probability, groups)) if testable else None,
    }
