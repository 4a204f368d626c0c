"""How well markers were predicted."""

import numpy as np
import pandas as pd

from gliomakit.evaluation.figures import (
    FEWEST_AT_SITE,
    FEWEST_CASES,
    Figures,
    Ranking,
    column,
    figure,
    pooled_and_by_site,
    proportion,
    rounded,
    sites,
    verdict,
)
from gliomakit.genotype.calls import NON_ENHANCING_ML
from gliomakit.stats.calibration import brier_score, calibration_line
from gliomakit.stats.estimate import combine
from gliomakit.stats.roc import auc, resampled_auc

# Fixed beforehand, so that age alone is not given the better of two directions on the patients that judge it.
_COMMONER_IN_THE_YOUNG = {"idh", "codel_1p19q", "mgmt", "atrx", "tp53"}
# Every other marker follows IDH, so a score that only knows IDH would seem to predict it.
JUDGED_ACROSS_IDH = ("idh", "grade4")


def marker_figures(scored: pd.DataFrame, marker: str) -> Figures | None:
    """None where no patient has both a label and a prediction."""
    table = labelled(scored, marker)
    if table.empty:
        return None
    return {
        **marker_verdict(table, marker),
        "within_idh": marker not in JUDGED_ACROSS_IDH,
        **pooled_and_by_site(table, lambda group: _describe(group, marker)),
    }


def marker_verdict(scored: pd.DataFrame, marker: str) -> Figures:
    """Whether the marker beats chance among patients of one site and, where it follows IDH, one IDH group."""
    table = labelled(scored, marker)
    truth, score, site = column(table, marker) == 1, column(table, f"pred_{marker}"), sites(table)
    idh = np.zeros(len(table)) if marker in JUDGED_ACROSS_IDH else column(table, "idh")
    strata = [(site == name) & (idh == group) for name in np.unique(site) for group in (0, 1)]
    strata = [members for members in strata if smaller_class(truth[members]) >= FEWEST_AT_SITE]
    counts = np.reshape([(truth[members].sum(), (~truth[members]).sum()) for members in strata], (-1, 2))
    if counts.sum(axis=0).min() < FEWEST_CASES:
        return verdict(None, 0)
    van_elteren = (counts.prod(axis=1) / (counts.sum(axis=1) + 1)).tolist()
    return verdict(combine([auc(truth[m], score[m]) for m in strata], van_elteren), int(counts.sum()))


def non_enhancing_figures(scored: pd.DataFrame) -> Figures | None:
    """Calling a non-enhancing IDH-wildtype tumour mutant is the most harmful mistake. Mutant ones show the price."""
    table = labelled(scored, "idh")
    table = table[column(table, "enhancing_ml") < NON_ENHANCING_ML]
    if table.empty:
        return None
    figures: Figures = {"enhancing_under_ml": NON_ENHANCING_ML}
    for name, state in (("wildtype", 0), ("mutant", 1)):
        group = table[column(table, "idh") == state]
        figures[name] = {"patients": len(group), "over_half": int((column(group, "pred_idh") > 0.5).sum())}
        if "baseline_idh" in group:
            figures[name]["baseline_over_half"] = int((column(group, "baseline_idh") > 0.5).sum())
        if "call_idh" in group:
            counts = call_counts(column(group, "call_idh"))
            figures[name] |= {"calls": counts, "called_mutant": proportion(counts["altered"], len(group))}
    return figures


def labelled(scored: pd.DataFrame, marker: str) -> pd.DataFrame:
    return scored[~np.isnan(column(scored, marker) + column(scored, f"pred_{marker}"))]


def smaller_class(truth: np.ndarray) -> int:
    return int(min(truth.sum(), (~truth).sum()))


def ranking(table: pd.DataFrame, marker: str) -> Ranking:
    outcome = (column(table, marker) == 1,)
    return Ranking("auc", outcome, lambda truth: smaller_class(truth) >= FEWEST_AT_SITE, auc, resampled_auc)


def rival_scores(table: pd.DataFrame, marker: str) -> dict[str, np.ndarray]:
    return {
        "age_alone": column(table, "age") * (-1 if marker in _COMMONER_IN_THE_YOUNG else 1),
        "baseline": column(table, f"baseline_{marker}"),
    }


def decided(table: pd.DataFrame, marker: str) -> np.ndarray:
    """The model's call or, where it made none, the likelier state. NaN without a prediction."""
    call, probability = column(table, f"call_{marker}"), column(table, f"pred_{marker}")
    return np.where(np.isnan(call) & ~np.isnan(probability), probability >= 0.5, call)


def _describe(table: pd.DataFrame, marker: str) -> Figures:
    truth, probability = column(table, marker) == 1, column(table, f"pred_{marker}")
    return {
        "patients": len(table),
        "altered": int(truth.sum()),
        **ranking(table, marker).compare(probability, rival_scores(table, marker)),
        "calibration": _calibration(truth, probability),
        "calls": _calls(truth, column(table, f"call_{marker}")) if f"call_{marker}" in table else None,
    }


def _calibration(truth: np.ndarray, probability: np.ndarray) -> Figures:
    slope = None
    if smaller_class(truth) >= FEWEST_CASES and np.ptp(probability) > 1e-6:
        value, low, high = calibration_line(truth.astype(float), probability).with_interval(1)
        slope = figure(value, (low, high))
    return {
        "predicted": rounded(probability.mean()),
        "observed": proportion(int(truth.sum()), len(truth)),
        "slope": slope,
        "brier": rounded(brier_score(truth, probability)),
    }


def call_counts(calls: np.ndarray) -> dict[str, int]:
    found = {"altered": calls == 1, "indeterminate": np.isnan(calls), "unaltered": calls == 0}
    return {name: int(where.sum()) for name, where in found.items()}


def _calls(truth: np.ndarray, calls: np.ndarray) -> Figures:
    """Sensitivity and specificity are among the patients who got a call."""
    ones, zeros = call_counts(calls[truth]), call_counts(calls[~truth])
    return {
        "sensitivity": proportion(ones["altered"], ones["altered"] + ones["unaltered"]),
        "specificity": proportion(zeros["unaltered"], zeros["altered"] + zeros["unaltered"]),
        "indeterminate": proportion(int(np.isnan(calls).sum()), len(calls)),
        "truly_altered": ones,
        "truly_unaltered": zeros,
    }
