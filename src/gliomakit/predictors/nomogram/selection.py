"""The fusion paper's selection: univariate Cox regression, then multivariate, then a fit on what stayed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS
from gliomakit.evaluation.records import chi_square, hazard_ratio, p_value
from gliomakit.evaluation.scores import FEWEST_AT_SITE, FEWEST_CASES
from gliomakit.genotype.groups import DEFINITIONS, GROUP_MARKERS
from gliomakit.genotype.who import classify
from gliomakit.predictors.base import Json
from gliomakit.predictors.nomogram.terms import (
    GROUP,
    PERCENTILES,
    Nomogram,
    Term,
    class_of,
    design,
    markers_of,
    positions,
    possibilities,
    values_of,
)
from gliomakit.predictors.table import CODEL, Table
from gliomakit.stats.cox import fit_cox, proportional_hazards, wald_test
from gliomakit.stats.cutpoint import max_rank_cut
from gliomakit.stats.newton import Fit
from gliomakit.survival.hazard import Hazard

_FEWEST_IN_LEVEL = 5
_MOST_LEVELS = 12
_UNITS = {"age": 10.0, "kps": 10.0}
# A prior with a standard deviation of 2 on each log hazard ratio, for where the likelihood alone has no peak.
_RIDGE = 0.25
_WIDEST_SE = 10
_FEWEST_TO_RANK = 20
# Events, in each IDH group.
_FEWEST_FOR_A_BASELINE = 50
# A year adds more risk late in life than early, so the age may be squared. One unit is then from 50 to 60 years.
_SQUARED_AGE_UNIT = 60**2 - 50**2


@dataclass(frozen=True)
class Rules:
    # A term stays with a Wald P under this.
    alpha: float = 0.05
    # The share of patients for whom a candidate must be known, since a fit drops everyone who lacks one of its terms.
    coverage: float = 0.75
    # The paper drops all weak terms at once, and so can lose both of two that overlap, as IDH and grade do.
    stepwise: bool = True
    # Average over an unknown value, in place of leaving its patient out. The risk groups are then parted where their
    # survival differs most, as in the multi-task paper, and not at the median.
    assume_unknown: bool = False


@dataclass(frozen=True, eq=False)
class _Regression:
    """On the patients who have every term."""

    terms: Sequence[Term]
    x: np.ndarray
    days: np.ndarray
    died: np.ndarray
    fit: Fit
    ridge: float

    def p_values(self) -> list[float]:
        return [p_value(wald_test(self.fit, columns)) for columns in positions(self.terms)]

    def describe(self) -> Json:
        terms = {}
        for term, columns, p in zip(self.terms, positions(self.terms), self.p_values(), strict=True):
            step = f"per {term.unit:g} years" if term.name == "age" else f"per {term.unit:g}"
            step = "60 years against 50" if term.unit == _SQUARED_AGE_UNIT else step
            labels = [f"{level} against {term.levels[0]}" for level in term.levels[1:]] or [step]
            ratios = {label: hazard_ratio(self.fit, c) for label, c in zip(labels, columns, strict=True)}
            terms[term.name] = {"p_value": p, "hazard_ratios": ratios}
        return {"patients": len(self.x), "events": int(self.died.sum()), "penalised": self.ridge > 0, "terms": terms}


def fit_nomogram(
    columns: Table, days: np.ndarray, died: np.ndarray, candidates: Sequence[str], rules: Rules
) -> tuple[Nomogram, Json]:
    """The nomogram, and the regressions behind it. Where no term passes a step, the strongest goes on alone."""
    terms, left_out = _terms(columns, died, candidates, rules)
    if not terms:
        raise GliomaError("no candidate can be used: " + "; ".join(f"{name}, {why}" for name, why in left_out.items()))

    x = design(terms, columns)
    if rules.assume_unknown:
        # Each patient is fitted at the mean of their possible covariates.
        x = possibilities(terms, columns).mean
    parts = {term.name: x[:, at] for term, at in zip(terms, positions(terms), strict=True)}

    def covariates(chosen: Sequence[Term]) -> np.ndarray:
        return np.hstack([parts[term.name] for term in chosen])

    def complete(chosen: Sequence[Term]) -> np.ndarray:
        return ~np.isnan(covariates(chosen)).any(axis=1)

    def regress(chosen: Sequence[Term]) -> _Regression:
        used = complete(chosen)
        return _regress(chosen, covariates(chosen)[used], days[used], died[used])

    def passing(chosen: Sequence[Term], p_values: Sequence[float]) -> list[Term]:
        significant = [term for term, p in zip(chosen, p_values, strict=True) if p < rules.alpha]
        return significant or [chosen[int(np.argmin(p_values))]]

    alone = [regress([term]) for term in terms]
    entered = passing(terms, [regression.p_values()[0] for regression in alone])
    while died[complete(entered)].sum() < FEWEST_CASES:
        sparsest = min(entered, key=lambda term: complete([term]).sum())
        entered.remove(sparsest)
        left_out[sparsest.name] = "too few patients have it together with the other terms"
    together = regress(entered)
    final = together if rules.stepwise else regress(passing(entered, together.p_values()))
    while rules.stepwise and len(final.terms) > 1 and max(p_values := final.p_values()) >= rules.alpha:
        final = regress([term for index, term in enumerate(final.terms) if index != np.argmax(p_values)])

    hazard = Hazard.fit(final.x, final.days, final.died, final.ridge)
    *drifts, overall = proportional_hazards(
        final.x, final.days, final.died, hazard.coefficients, [*positions(final.terms), range(final.x.shape[1])]
    )
    tables: Json = {
        "univariate": [regression.describe() for regression in alone],
        "multivariate": together.describe(),
        "final": final.describe(),
        "proportional_hazards": {
            "terms": {term.name: chi_square(test) for term, test in zip(final.terms, drifts, strict=True)},
            "global": chi_square(overall),
        },
        "left_out": left_out,
    }
    risk = hazard.risk(final.x).round(9)
    if not rules.assume_unknown:
        return Nomogram(final.terms, hazard, _median_cut(risk)), tables
    cut, _ = max_rank_cut(risk, final.days, final.died)
    patients = columns.rows(complete(final.terms))
    strata = [patients["idh"] == state for state in (0, 1)]
    by_idh = []
    if all(final.died[members].sum() >= _FEWEST_FOR_A_BASELINE for members in strata):
        by_idh = [hazard.of_stratum(final.x[members], final.days[members], final.died[members]) for members in strata]
    return Nomogram(final.terms, hazard, cut, _type_risks(patients, risk), by_idh), tables


def _type_risks(patients: Table, risk: np.ndarray) -> dict[str, np.ndarray]:
    """By IDH, 1p/19q and the histological grade, which most patients have."""
    states = {marker: (patients[marker] == 1) & (marker in ("idh", CODEL, "grade4")) for marker in MARKERS}
    needs_codeletion = states["idh"] & ~states["grade4"]
    is_typed = ~np.isnan(patients["idh"] + patients["grade4"] + np.where(needs_codeletion, patients[CODEL], 0))
    risks = {name: risk[members & is_typed] for name, members in classify(states).items()}
    return {name: np.percentile(found, PERCENTILES) for name, found in risks.items() if len(found) >= _FEWEST_TO_RANK}


def _median_cut(risk: np.ndarray) -> float:
    """Midway between two training risks, so that a nomogram with few distinct totals still has both groups."""
    values, counts = np.unique(risk, return_counts=True)
    if len(values) == 1:
        return float(values[0])
    below = int(np.abs(np.cumsum(counts)[:-1] - len(risk) / 2).argmin())
    return float(values[below : below + 2].mean())


def _regress(terms: Sequence[Term], x: np.ndarray, days: np.ndarray, died: np.ndarray) -> _Regression:
    try:
        fit = fit_cox(x, days, died)
        if (np.diag(fit.covariance) > 0).all() and fit.se.max() < _WIDEST_SE:
            return _Regression(terms, x, days, died, fit, 0.0)
    except GliomaError:
        pass
    return _Regression(terms, x, days, died, fit_cox(x, days, died, ridge=_RIDGE), _RIDGE)


def _terms(
    columns: Table, died: np.ndarray, candidates: Sequence[str], rules: Rules
) -> tuple[list[Term], dict[str, str]]:
    """The candidates that these patients can test, and why not the others."""
    found = {name: _term(name, values_of(name, columns), died, rules) for name in candidates}
    if isinstance(found.get(GROUP), Term):
        found |= {marker: "the molecular group holds it" for marker in GROUP_MARKERS if marker in found}
    terms = [term for term in found.values() if isinstance(term, Term)]
    if rules.assume_unknown:
        terms = [term if markers_of(term.name) else _assuming(term, columns) for term in terms]
    return terms, {name: why for name, why in found.items() if isinstance(why, str)}


def _assuming(term: Term, columns: Table) -> Term:
    """With what stands in for an unknown value. Each class gains one average patient, in case it has none."""
    known = term.is_known(columns)
    values, classes = values_of(term.name, columns)[known, None], class_of(columns)[known]
    values = values == np.array(term.levels) if term.levels else values
    assumed = [np.vstack([values[classes == one], values.mean(axis=0)]).mean(axis=0).tolist() for one in range(4)]
    if term.name == "age":
        term = replace(term, unit=_SQUARED_AGE_UNIT, power=2)
    return replace(term, assumed=assumed)


def _term(name: str, values: np.ndarray, died: np.ndarray, rules: Rules) -> Term | str:
    category = values.dtype.kind == "U"
    known = values != "" if category else ~np.isnan(values)
    if known.mean() < rules.coverage or not known.any():
        return f"known for only {known.sum()} of {len(known)} patients"
    term = _category(name, values[known]) if category else _number(name, values[known])
    if isinstance(term, Term) and died[~np.isnan(term.design(values)[:, 0])].sum() < FEWEST_CASES:
        return f"fewer than {FEWEST_CASES} events among the patients who have it"
    return term


def _category(name: str, values: np.ndarray) -> Term | str:
    labels, counts = np.unique(values, return_counts=True)
    levels = [str(labels[index]) for index in np.argsort(-counts, kind="stable") if counts[index] >= _FEWEST_IN_LEVEL]
    if name == GROUP:
        if not set(DEFINITIONS) <= set(levels):
            return f"one of the five groups has fewer than {_FEWEST_IN_LEVEL} patients"
        levels = list(DEFINITIONS)
    if len(levels) < 2:
        return f"fewer than two of its values have {_FEWEST_IN_LEVEL} patients"
    if len(levels) > _MOST_LEVELS:
        return f"it has more than {_MOST_LEVELS} categories"
    if name in MARKERS:
        levels = [MARKERS[name].unaltered, MARKERS[name].altered]
    return Term(name, sorted(levels) if name == "grade" else levels)


def _number(name: str, values: np.ndarray) -> Term | str:
    if (values != np.median(values)).sum() < FEWEST_AT_SITE:
        return "it hardly varies"
    power = 10.0 ** math.floor(math.log10(np.ptp(values) / 8))
    step = power * next(multiple for multiple in (1, 2, 5, 10) if np.ptp(values) / (power * multiple) <= 10)
    ticks = np.arange(math.floor(values.min() / step), math.ceil(values.max() / step) + 1) * step
    unit = _UNITS.get(name, 10.0 ** round(math.log10(values.std())))
    return Term(name, unit=unit, ticks=[float(f"{tick:.12g}") for tick in ticks])
