"""A nomogram's scales, and one patient's place on them, laid out as `core.nomogram` describes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gliomakit.core.names import MARKERS
from gliomakit.core.nomogram import Chart
from gliomakit.core.results import Result
from gliomakit.core.summary import percent
from gliomakit.learners.columns import Columns
from gliomakit.learners.doubts import ADULT_AGE
from gliomakit.learners.nomogram.model import FOR_A_CASE, FULL, Nomogram, unpack
from gliomakit.learners.nomogram.terms import OF_A_CASE, markers_of, positions
from gliomakit.models.folder import Model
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


def blank_chart(nomogram: Nomogram, endpoint: str) -> Chart:
    scale, baseline = _Scale.of(nomogram), nomogram.hazard.baseline
    axes: list[dict[str, Any]] = []
    for index, (term, effects) in enumerate(zip(nomogram.terms, scale.effects, strict=True)):
        labels = term.levels or [f"{tick:g}" for tick in term.ticks]
        ticks = [[label, scale.points(index, effect)] for label, effect in zip(labels, effects, strict=True)]
        axes.append({"title": term.title, "category": bool(term.levels), "ticks": ticks})
    reach = sum(max(points for _, points in axis["ticks"]) for axis in axes)
    most = 50 * math.ceil(reach / 50) if reach > 240 else 20 * math.ceil(reach / 20)
    outcomes = []
    for months in (months for months in LANDMARK_MONTHS if months < len(baseline) and baseline[months] > 0):
        totals = {percent(share): scale.total_at(share, baseline[months]) for share in _SHARES}
        outcomes.append({"months": months, "ticks": [[text, at] for text, at in totals.items() if 0 <= at <= most]})
    names = ENDPOINTS[endpoint]
    return {"title": names.title, "state": names.state, "most_points": most, "axes": axes, "outcomes": outcomes}


def read(model: Model, result: Result, age: float | None, known: Mapping[str, bool]) -> dict[str, Any] | None:
    """From the probabilities in `result`, and never its calls. None where an input is neither known nor predictable."""
    nomograms = unpack(model)
    if not result.markers or (age is not None and age < ADULT_AGE):
        return None
    told = {name: marker.probability for name, marker in result.markers.items()} | dict(known)
    columns = {name: np.array([told.get(name)], float) for name in MARKERS} | {"age": np.array([age], float)}
    usable = {
        endpoint: nomogram
        for endpoint, nomogram in nomograms.get(FOR_A_CASE, nomograms[FULL]).items()
        if not nomogram.refusal and all(term.name in OF_A_CASE for term in nomogram.terms)
    }
    charts = {endpoint: chart for endpoint, found in usable.items() if (chart := _marked(found, endpoint, columns))}
    if not charts:
        return None
    untold = {marker for endpoint in charts for marker in usable[endpoint].markers if told.get(marker) is None}
    return {"model": model.card.name, "note": _note(charts, untold), "endpoints": charts}


def _marked(nomogram: Nomogram, endpoint: str, columns: Columns) -> Chart | None:
    (x,), (shares,) = nomogram.possibilities(columns)
    numbers = [term for term in nomogram.terms if not term.levels]
    if np.isnan(shares).any() or not all(t.ticks[0] <= columns[t.name][0] <= t.ticks[-1] for t in numbers):
        return None
    chart, scale, hazard = blank_chart(nomogram, endpoint), _Scale.of(nomogram), nomogram.hazard
    for index, (term, at, axis) in enumerate(
        zip(nomogram.terms, positions(nomogram.terms), chart["axes"], strict=True)
    ):
        mean = shares @ x[:, at]
        axis["points"] = scale.points(index, mean @ hazard.coefficients[at])
        if term.levels:
            levels = np.r_[1 - mean.sum(), mean].clip(0, 1).round(6)
            axis["shares"], said = levels.tolist(), term.levels[int(levels.argmax())]
            if levels.max() < 1:
                rate = all(np.isnan(columns[marker][0]) for marker in markers_of(term.name))
                said = f"{'presumed ' * rate}{percent(levels.max())} {said}"
        else:
            said = f"{columns[term.name][0]:.3g}"
        axis["text"] = said
    curve = hazard.curve(x, shares)
    for outcome in chart["outcomes"]:
        point = curve[outcome["months"]]
        place = scale.total_at(point.survival, hazard.baseline[outcome["months"]])
        outcome |= {"value": point.survival, "low": point.low, "high": point.high, "points": place}
    return chart | {
        "total_points": scale.total(shares @ hazard.risk(x)),
        "averaged": bool(shares.max() < 1 - 1e-6),
        "median_months": months_until(curve, 0.5),
        "longest_months": len(curve) - 1,
        "c_index": list(nomogram.c_index),
    }


def _note(charts: Mapping[str, Chart], untold: set[str]) -> str:
    validated = "; ".join(
        "{} {:.2f} ({:.2f}-{:.2f})".format(chart["title"].lower(), *chart["c_index"]) for chart in charts.values()
    )
    notes = [f"Validated C-index within a site, from pathology results: {validated}."]
    if any(chart["averaged"] for chart in charts.values()):
        notes.append("Here, points and survival are averaged over the markers' probabilities.")
    if untold:
        titles = ", ".join(marker.title for name, marker in MARKERS.items() if name in untold)
        notes.append(f"Neither known nor predictable, and so presumed at their rates in TCGA: {titles}.")
    notes.append("The figures are averages over similar training patients, under the treatment of their time.")
    return " ".join(notes)
