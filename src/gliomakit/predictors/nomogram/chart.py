"""A nomogram's axes and points, and one patient's place on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gliomakit.core.names import MARKERS
from gliomakit.core.results import Axis, Chart, CurvePoint, Landmark
from gliomakit.core.summary import percent
from gliomakit.predictors.nomogram.terms import Nomogram, Possibilities, positions
from gliomakit.survival.hazard import months_until
from gliomakit.survival.time import ENDPOINTS, LANDMARK_MONTHS

_SHARES = (0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.01)


@dataclass(frozen=True, eq=False)
class _Scale:
    """As in R's `rms`: each term's lowest risk scores 0, and the term with the widest range reaches 100."""

    effects: list[np.ndarray]
    per_log_hazard: float
    risk_at_zero: float

    @classmethod
    def of(cls, nomogram: Nomogram) -> Self:
        beta, terms = nomogram.hazard.coefficients, nomogram.terms
        effects = [
            term.design(np.array(term.levels or term.ticks)) @ beta[columns]
            for term, columns in zip(terms, positions(terms), strict=True)
        ]
        lowest = sum(effect.min() for effect in effects) - nomogram.hazard.centre @ beta
        return cls(effects, 100 / max(np.ptp(effect) for effect in effects), float(lowest))

    def points(self, term: int, effect: float) -> float:
        return round(float((effect - self.effects[term].min()) * self.per_log_hazard), 4)

    def total(self, risk: float) -> float:
        return round(float((risk - self.risk_at_zero) * self.per_log_hazard), 4)

    def total_at(self, share: float, baseline: float) -> float:
        """The total at which this share has had no event, where the cumulative baseline hazard is `baseline`."""
        return self.total(math.log(-math.log(min(max(share, 1e-6), 1 - 1e-6)) / baseline))


def blank_chart(nomogram: Nomogram, endpoint: str, is_mutant: bool = False) -> Chart:
    """Where IDH-mutant tumours have outcome scales of their own, `is_mutant` chooses them."""
    scale, baseline = _Scale.of(nomogram), nomogram.hazard_for(is_mutant).baseline
    axes: list[Axis] = []
    for index, (term, effects) in enumerate(zip(nomogram.terms, scale.effects, strict=True)):
        labels = term.levels or [f"{tick:g}" for tick in term.ticks]
        ticks: list[list[Any]] = [
            [label, scale.points(index, effect)] for label, effect in zip(labels, effects, strict=True)
        ]
        axes.append({"title": term.title, "category": bool(term.levels), "ticks": ticks})
    reach = sum(max(points for _, points in axis["ticks"]) for axis in axes)
    most = 50 * math.ceil(reach / 50) if reach > 240 else 20 * math.ceil(reach / 20)
    outcomes: list[Landmark] = []
    for months in (months for months in LANDMARK_MONTHS if months < len(baseline) and baseline[months] > 0):
        totals = {percent(share): scale.total_at(share, baseline[months]) for share in _SHARES}
        outcomes.append({"months": months, "ticks": [[text, at] for text, at in totals.items() if 0 <= at <= most]})
    names = ENDPOINTS[endpoint]
    chart = Chart(title=names.title, state=names.state, most_points=most, axes=axes, outcomes=outcomes)
    if nomogram.by_idh:
        chart["stratum"] = f"IDH-{MARKERS['idh'].call(is_mutant)}"
    return chart


def level_shares(covariates: np.ndarray) -> np.ndarray:
    """The probability of each level of a category, from the mean of its covariates."""
    return np.r_[1 - covariates.sum(), covariates].clip(0, 1).round(6)


def marked_chart(
    nomogram: Nomogram, endpoint: str, found: Possibilities, texts: Sequence[str], curve: list[CurvePoint]
) -> Chart:
    """With one patient's points, the text beside each axis, and the outcomes that are read from `curve`."""
    (mean,), (shares,) = found.mean, found.shares
    is_mutant = bool(shares @ found.is_mutant > 0.5)
    chart, scale, hazard = (
        blank_chart(nomogram, endpoint, is_mutant),
        _Scale.of(nomogram),
        nomogram.hazard_for(is_mutant),
    )
    for index, (at, axis, text) in enumerate(zip(positions(nomogram.terms), chart["axes"], texts, strict=True)):
        axis["points"], axis["text"] = scale.points(index, mean[at] @ hazard.coefficients[at]), text
        if axis["category"]:
            axis["shares"] = level_shares(mean[at]).tolist()
    for outcome in chart["outcomes"]:
        point = curve[outcome["months"]]
        place = scale.total_at(point.survival, hazard.baseline[outcome["months"]])
        outcome |= {"value": point.survival, "low": point.low, "high": point.high, "points": place}
    return chart | {
        "total_points": scale.total(float(hazard.risk(mean))),
        "averaged": bool(shares.max() < 1 - 1e-6),
        "median_months": months_until(curve, 0.5),
        "longest_months": len(curve) - 1,
    }
