"""How well markers were predicted: AUCs, calls, calibration and decision curves."""

from collections.abc import Iterable
from typing import Literal, get_args

import numpy as np
import pandas as pd

from gliomakit.core.names import NON_ENHANCING_ML
from gliomakit.core.targets import BINARY
from gliomakit.evaluation import records
from gliomakit.evaluation.records import Calls, MarkerGroup, coordinate, proportion, rounded, with_interval
from gliomakit.evaluation.scores import (
    FEWEST_AT_SITE,
    FEWEST_CASES,
    Comparators,
    Ranking,
    by_subgroup,
    column,
    known,
    pooled_and_by_site,
    roc_points,
    sites,
    verdict,
)
from gliomakit.stats.calibration import calibration_line, hosmer_lemeshow, quantile_groups
from gliomakit.stats.classification import measure_interval, measures, net_benefit
from gliomakit.stats.inference import combine, wilson_interval
from gliomakit.stats.roc import auc, resampled_auc

Measure = Literal["accuracy", "sensitivity", "specificity", "ppv", "npv", "f1", "mcc"]
_DECISION_THRESHOLDS = np.arange(1, 100) / 100
_MOST_BANDS = 10


def labelled(scored: pd.DataFrame, marker: str) -> pd.DataFrame:
    """The patients who have both a result and a prediction."""
    return scored[known(scored, marker, f"pred_{marker}")]


def smaller_class(truth: np.ndarray) -> int:
    return int(min(truth.sum(), (~truth).sum()))


def ranking(table: pd.DataFrame, marker: str) -> Ranking:
    outcome = (column(table, marker) == 1,)
    return Ranking("auc", outcome, lambda truth: smaller_class(truth) >= FEWEST_AT_SITE, auc, resampled_auc)


def comparator_scores(table: pd.DataFrame, marker: str) -> Comparators:
    return {
        "age_alone": column(table, "age") * (-1 if BINARY[marker].commoner_in_the_young else 1),
        "baseline": column(table, f"baseline_{marker}"),
    }


def decided(table: pd.DataFrame, marker: str) -> np.ndarray:
    """The model's call or, where it made none, the likelier state. NaN without a prediction."""
    call, probability = column(table, f"call_{marker}"), column(table, f"pred_{marker}")
    return np.where(np.isnan(call) & ~np.isnan(probability), probability >= 0.5, call)


def marker_verdict(scored: pd.DataFrame, marker: str) -> records.Verdict:
    """Whether the marker beats chance among patients of one site and, where it follows IDH, one IDH group."""
    table = labelled(scored, marker)
    truth, score, site = column(table, marker) == 1, column(table, f"pred_{marker}"), sites(table)
    idh = column(table, "idh") if BINARY[marker].follows_idh else np.zeros(len(table))
    strata = [(site == name) & (idh == group) for name in np.unique(site) for group in (0, 1)]
    strata = [members for members in strata if smaller_class(truth[members]) >= FEWEST_AT_SITE]
    counts = np.reshape([(truth[members].sum(), (~truth[members]).sum()) for members in strata], (-1, 2))
    if counts.sum(axis=0).min() < FEWEST_CASES:
        return verdict(None)
    van_elteren = (counts.prod(axis=1) / (counts.sum(axis=1) + 1)).tolist()
    return verdict(combine([auc(truth[m], score[m]) for m in strata], van_elteren), int(counts.sum()))


def marker_summary(scored: pd.DataFrame, marker: str) -> records.Outcome[MarkerGroup] | None:
    """None where no patient has both a result and a prediction."""

    def describe(group: pd.DataFrame) -> MarkerGroup:
        truth, call = column(group, marker) == 1, column(group, f"call_{marker}")
        calls = _calls(truth, call, ("sensitivity", "specificity"))
        calls["indeterminate"] = proportion(int(np.isnan(call).sum()), len(call))
        return {
            **_discrimination(group, marker),
            "calibration": _mean_calibration(truth, column(group, f"pred_{marker}")),
            "calls": calls if f"call_{marker}" in group else None,
        }

    table = labelled(scored, marker)
    if table.empty:
        return None
    within_idh = BINARY[marker].follows_idh
    return {**marker_verdict(table, marker), "within_idh": within_idh, **pooled_and_by_site(table, describe)}


def marker_details(scored: pd.DataFrame, marker: str) -> records.MarkerDetails | None:
    """None without enough patients of both classes."""
    table = labelled(scored, marker)
    truth, probability = column(table, marker) == 1, column(table, f"pred_{marker}")
    if smaller_class(truth) < FEWEST_AT_SITE:
        return None
    own_calls = bool(known(table, f"call_{marker}").any())

    def called(group: pd.DataFrame) -> Calls:
        calls = column(group, f"call_{marker}") if own_calls else column(group, f"pred_{marker}") >= 0.5
        return _calls(column(group, marker) == 1, calls)

    def subgroup(group: pd.DataFrame) -> MarkerGroup:
        return {**_discrimination(group, marker), **called(group)}

    curves = {}
    for name, score in [("model", probability), *comparator_scores(table, marker).items()]:
        used = ~np.isnan(score)
        if smaller_class(truth[used]) >= FEWEST_AT_SITE:
            curves[name] = roc_points(truth[used], score[used])
    strategies = {"model": probability, "all": np.ones(len(truth))}
    if known(table, f"baseline_{marker}").all():
        strategies["baseline"] = column(table, f"baseline_{marker}")
    benefits = {name: coordinate(net_benefit(truth, p, _DECISION_THRESHOLDS)) for name, p in strategies.items()}
    area = auc(truth, probability)
    return {
        "auc_delong": with_interval(area.value, area.interval()),
        "own_calls": own_calls,
        **pooled_and_by_site(table, called),
        "at_half": _calls(truth, probability >= 0.5),
        "subgroups": by_subgroup(table, subgroup, without=marker),
        "roc": curves,
        "calibration": _calibration_curve(truth, probability),
        "decision_curve": {"threshold": coordinate(_DECISION_THRESHOLDS), **benefits},
    }


def non_enhancing_summary(scored: pd.DataFrame) -> records.NonEnhancing | None:
    """Calling a non-enhancing IDH-wildtype tumour mutant is the most harmful mistake. Mutant ones show the price."""

    def describe(group: pd.DataFrame) -> records.NonEnhancingGroup:
        found = records.NonEnhancingGroup(patients=len(group), over_half=int((column(group, "pred_idh") > 0.5).sum()))
        if "baseline_idh" in group:
            found["baseline_over_half"] = int((column(group, "baseline_idh") > 0.5).sum())
        if "call_idh" in group:
            found["calls"] = _call_counts(column(group, "call_idh"))
            found["called_mutant"] = proportion(found["calls"]["altered"], len(group))
        return found

    table = labelled(scored, "idh")
    table = table[column(table, "enhancing_ml") < NON_ENHANCING_ML]
    if table.empty:
        return None
    wildtype, mutant = (describe(table[column(table, "idh") == state]) for state in (0, 1))
    return records.NonEnhancing(enhancing_under_ml=NON_ENHANCING_ML, wildtype=wildtype, mutant=mutant)


def _discrimination(table: pd.DataFrame, marker: str) -> records.Discrimination:
    found = ranking(table, marker).describe(column(table, f"pred_{marker}"), comparator_scores(table, marker))
    return {**found, "altered": int(column(table, marker).sum())}


def _call_counts(calls: np.ndarray) -> dict[str, int]:
    found = {"altered": calls == 1, "indeterminate": np.isnan(calls), "unaltered": calls == 0}
    return {name: int(where.sum()) for name, where in found.items()}


def _calls(truth: np.ndarray, calls: np.ndarray, wanted: Iterable[Measure] = get_args(Measure)) -> Calls:
    ones, zeros = _call_counts(calls[truth]), _call_counts(calls[~truth])
    counts = ones["altered"], ones["unaltered"], zeros["altered"], zeros["unaltered"]
    found, values = Calls(truly_altered=ones, truly_unaltered=zeros), measures(*counts)
    for name in wanted:
        value = float(values[name])
        found[name] = None if np.isnan(value) else with_interval(value, measure_interval(name, *counts))
    return found


def _mean_calibration(truth: np.ndarray, probability: np.ndarray) -> records.MeanCalibration:
    slope = None
    if smaller_class(truth) >= FEWEST_CASES and np.ptp(probability) > 1e-6:
        value, low, high = calibration_line(truth.astype(float), probability).with_interval(1)
        slope = with_interval(value, (low, high))
    return {
        "predicted": rounded(probability.mean()),
        "observed": proportion(int(truth.sum()), len(truth)),
        "slope": slope,
        "brier": rounded(np.mean((probability - truth) ** 2)),
    }


def _calibration_curve(truth: np.ndarray, probability: np.ndarray) -> records.CalibrationCurve:
    groups = quantile_groups(probability, int(np.clip(len(truth) // FEWEST_CASES, 1, _MOST_BANDS)))
    bands = []
    for group in groups:
        observed = truth[group].mean()
        bands.append((probability[group].mean(), observed, *wilson_interval(observed, len(group)), len(group)))
    testable = len(groups) > 2 and smaller_class(truth) >= FEWEST_CASES
    return records.calibration_curve(bands, hosmer_lemeshow(truth, probability, groups) if testable else None)
