"""A table of scores and truths: its columns, sites and subgroups, and how well a score ranks its patients."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from gliomakit.core.names import MARKERS
from gliomakit.evaluation.records import (
    WITHHELD,
    BySite,
    Comparison,
    Curve,
    Discrimination,
    Group,
    Interval,
    Statistic,
    Subgroups,
    Verdict,
    coordinate,
    p_value,
    rounded,
    with_interval,
)
from gliomakit.stats.bootstrap import bootstrap_interval, resample_weights
from gliomakit.stats.inference import Estimate
from gliomakit.stats.roc import roc_curve

NO_SITE = "not stated"
# Fewer patients of a class, or deaths, than this show nothing about a model.
FEWEST_CASES = 10
# Nor does a single site give a metric with fewer than this.
FEWEST_AT_SITE = 3

Comparators = Mapping[Literal["age_alone", "baseline", "actual"], np.ndarray]


def column(table: pd.DataFrame, name: str) -> np.ndarray:
    """As numbers, all unknown where the table lacks it."""
    return table[name].to_numpy(float, na_value=np.nan) if name in table else np.full(len(table), np.nan)


def known(table: pd.DataFrame, *names: str) -> np.ndarray:
    """Which rows have a value in all of these columns."""
    return ~np.isnan(np.sum([column(table, name) for name in names], axis=0))


def with_withheld(scores: pd.DataFrame) -> pd.DataFrame:
    """The withheld scores under the usual names, so that a test cohort can judge them too."""
    names = {name: name.removeprefix(WITHHELD) for name in scores if name.startswith(WITHHELD)}
    return scores.drop(columns=[name for name in names if names[name] in scores]).rename(columns=names)


def sites(table: pd.DataFrame) -> np.ndarray:
    return (table["site"].fillna(NO_SITE) if "site" in table else pd.Series([NO_SITE] * len(table))).to_numpy(str)


def pooled_and_by_site(table: pd.DataFrame, describe: Callable[[pd.DataFrame], Group]) -> BySite[Group]:
    site, pooled = sites(table), describe(table)
    names = np.unique(site).tolist()
    return {"pooled": pooled, "sites": {s: pooled if len(names) == 1 else describe(table[site == s]) for s in names}}


def by_subgroup(table: pd.DataFrame, describe: Callable[[pd.DataFrame], Group], without: str = "") -> Subgroups[Group]:
    """For each grade and each IDH status that the table holds, except by the marker `without`."""
    found: Subgroups[Group] = {}
    for marker, name, prefix in (("grade4", "grade", ""), ("idh", "idh", "IDH-")):
        for altered in (False, True):
            chosen = column(table, marker) == altered
            if chosen.any() and marker != without:
                title = prefix + MARKERS[marker].call(altered)
                found.setdefault(name, {})[title[0].upper() + title[1:]] = describe(table[chosen])
    return found


def verdict(estimate: Estimate | None, patients: int = 0) -> Verdict:
    """`estimate` counts only pairs from one site, so that telling the sites apart does not help a model."""
    if estimate is None:
        return Verdict(within_sites=None, beats_chance=False)
    low, high = estimate.interval()
    within: Interval = {**with_interval(estimate.value, (low, high)), "se": rounded(estimate.se), "patients": patients}
    return Verdict(within_sites=within, beats_chance=bool(low > 0.5))


def roc_points(truth: np.ndarray, score: np.ndarray, weights: np.ndarray | None = None) -> Curve:
    false, true = roc_curve(truth, score, weights)
    return {"false_positive": coordinate(false), "true_positive": coordinate(true)}


@dataclass(frozen=True, eq=False)
class Ranking:
    """An AUC or a C-index. Both functions take the `outcome` arrays and then a score, and `resampled` also weights.

    The bootstrap is stratified by the last of `outcome`.
    """

    name: Statistic
    outcome: tuple[np.ndarray, ...]
    enough: Callable[..., bool]
    estimate: Callable[..., Estimate]
    resampled: Callable[..., np.ndarray]
    # The resamples of each set of patients, and the result of each score on them, are computed once.
    _weights: dict[bytes, np.ndarray] = field(default_factory=dict)
    _results: dict[bytes, tuple[Estimate, np.ndarray]] = field(default_factory=dict)

    def describe(self, score: np.ndarray, comparators: Comparators) -> Discrimination:
        found = Discrimination(patients=len(score))
        found[self.name] = _bootstrapped(*self._measure(score)) if self.enough(*self.outcome) else None
        for name, other in comparators.items():
            if paired := self.paired(score, other):
                del paired["model"]
                paired[self.name] = paired.pop("rival")
                found[name] = paired
        return found

    def paired(self, score: np.ndarray, other: np.ndarray) -> Comparison | None:
        """On the same resamples of the patients who have both scores. None where those are too few."""
        both = ~np.isnan(score) & ~np.isnan(other)
        if not self.enough(*(array[both] for array in self.outcome)):
            return None
        own, own_resamples = self._measure(np.where(both, score, np.nan))
        theirs, their_resamples = self._measure(np.where(both, other, np.nan))
        return Comparison(
            model=_bootstrapped(own, own_resamples),
            rival=_bootstrapped(theirs, their_resamples),
            patients=int(both.sum()),
            lead=_bootstrapped(own - theirs, own_resamples - their_resamples, lowest=-1),
            p_value=p_value(own - theirs),
        )

    def _measure(self, score: np.ndarray) -> tuple[Estimate, np.ndarray]:
        used = ~np.isnan(score)
        outcome = [array[used] for array in self.outcome]
        if used.tobytes() not in self._weights:
            # Counts are exact in single precision, which halves the memory to pass through.
            self._weights[used.tobytes()] = resample_weights(outcome[-1], dtype=np.float32)
        if score.tobytes() not in self._results:
            resamples = self.resampled(*outcome, score[used], self._weights[used.tobytes()])
            self._results[score.tobytes()] = self.estimate(*outcome, score[used]), resamples
        return self._results[score.tobytes()]


def _bootstrapped(estimate: Estimate, resamples: np.ndarray, lowest: float = 0.0) -> Interval:
    return with_interval(estimate.value, bootstrap_interval(estimate.value, resamples, estimate.pairs, lowest))
