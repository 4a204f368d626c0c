"""A model against the clinical baseline: a regression on clinical covariates, with and without the model's score.

Both regressions are fitted on the patients who are evaluated. That favours the baseline over the model, whose scores
were made without those patients' results, so the verdict errs against the model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from gliomakit.core.errors import GliomaError
from gliomakit.core.targets import BINARY
from gliomakit.evaluation import markers, records, survival
from gliomakit.evaluation.scores import FEWEST_CASES, Ranking, column
from gliomakit.stats.cox import fit_cox, proportional_hazards, wald_test
from gliomakit.stats.inference import ChiSquare
from gliomakit.stats.logistic import ridge_logistic
from gliomakit.stats.newton import Fit

# Known before surgery. The later ones are the first to go where events are few.
USUAL_COVARIATES = ("age", "kps", "sex")
SCORE = "score"
# A usual covariate that more patients lack would cost the comparison those patients.
_LEAST_KNOWN = 0.8
_MOST_LEVELS = 12
# Fewer events than this for each coefficient make a regression unreliable (Vittinghoff and McCulloch 2007).
_CASES_A_COEFFICIENT = 5
_UNITS = {"age": (10.0, "per 10 years"), "kps": (10.0, "per 10 points")}
# A prior with a standard deviation of 2 on each log ratio, for where the likelihood alone has no peak.
_RIDGE = 0.25
_WIDEST_SE = 10
_CERTAIN = 1e-6


@dataclass(frozen=True, eq=False)
class _Term:
    """A covariate's columns of the design, each with the words for its ratio."""

    name: str
    labels: Sequence[str]
    x: np.ndarray


@dataclass(frozen=True, eq=False)
class _Outcome:
    """A marker or an endpoint, in the patients who have it and a score. `regress` takes a design and a ridge."""

    score: np.ndarray
    cases: int
    ranking: Ranking
    regress: Callable[[np.ndarray, float], Fit]


def against_baseline(scored: pd.DataFrame, covariates: Sequence[str] = ()) -> dict[str, records.ClinicalComparison]:
    """For each output with enough patients: the multivariable regression, and what the score gains over the rest.

    Parameters
    ----------
    scored
        As for `summarise`, with a column for each covariate.
    covariates
        Columns of numbers or of categories. By default, those of age, KPS and sex that most patients have.
    """
    found = {}
    for marker in BINARY:
        found[marker] = _compare(markers.labelled(scored, marker), covariates, marker)
    for endpoint, key in survival.SUMMARY_KEYS.items():
        found[key] = _compare(survival.followed(survival.as_endpoint(scored, endpoint)), covariates, None)
    return {output: comparison for output, comparison in found.items() if comparison}


def _outcome(table: pd.DataFrame, marker: str | None) -> _Outcome:
    if marker is None:
        days, died = survival.outcome(table)
        cases = int(died.sum()) if survival.enough_events(days, died) else 0
        ranking = survival.ranking(table)
        return _Outcome(column(table, "risk"), cases, ranking, lambda x, ridge: fit_cox(x, days, died, ridge=ridge))
    truth = column(table, marker)

    def regress(x: np.ndarray, ridge: float) -> Fit:
        fit = ridge_logistic(x - x.mean(axis=0), truth, ridge)
        return Fit(fit.coefficients[1:], fit.covariance[1:, 1:], fit.log_likelihood)

    log_odds = logit(column(table, f"pred_{marker}").clip(_CERTAIN, 1 - _CERTAIN))
    return _Outcome(log_odds, markers.smaller_class(truth == 1), markers.ranking(table, marker), regress)


def _compare(table: pd.DataFrame, chosen: Sequence[str], marker: str | None) -> records.ClinicalComparison | None:
    """`marker` is None for a time to an event."""
    if (cases := _outcome(table, marker).cases) < FEWEST_CASES:
        return None
    usual = [name for name in USUAL_COVARIATES if name in table and table[name].notna().mean() >= _LEAST_KNOWN]
    # A marker cannot be its own covariate.
    own = {marker, "grade"} if marker == "grade4" else {marker}
    names = [name for name in chosen or usual[: cases // _CASES_A_COEFFICIENT - 1] if name not in own]
    complete = table.dropna(subset=names)
    outcome = _outcome(complete, marker)
    clinical = [_term(name, complete[name]) for name in names if complete[name].nunique() > 1]
    if not clinical or outcome.cases < FEWEST_CASES or not np.ptp(outcome.score):
        return None

    terms = [_Term(SCORE, ["per SD"], outcome.score[:, None] / outcome.score.std(ddof=1)), *clinical]
    x = np.hstack([term.x for term in terms])
    ends = np.cumsum([len(term.labels) for term in terms])
    places = [list(range(end - len(term.labels), end)) for term, end in zip(terms, ends, strict=True)]
    ridge = 0.0 if _has_solution(outcome, x) else _RIDGE
    together, baseline = outcome.regress(x, ridge), outcome.regress(x[:, 1:], ridge)
    baseline_score = x[:, 1:] @ baseline.coefficients
    alone = outcome.ranking.paired(outcome.score, baseline_score)
    added = outcome.ranking.paired(x @ together.coefficients, baseline_score)
    assert alone and added, "There are enough cases."

    described = [
        records.RegressionTerm(
            name=term.name,
            univariable=_ratios(outcome.regress(term.x, ridge), term, range(len(place))),
            multivariable=_ratios(together, term, place),
            p_value=records.p_value(wald_test(together, place)),
        )
        for term, place in zip(terms, places, strict=True)
    ]
    found = records.ClinicalComparison(
        covariates=[term.name for term in clinical],
        patients=len(complete),
        lacking_covariates=len(table) - len(complete),
        cases=outcome.cases,
        too_few_cases=outcome.cases < _CASES_A_COEFFICIENT * x.shape[1],
        penalised=ridge > 0,
        terms=described,
        alone=alone,
        added=added,
        likelihood_ratio=records.chi_square(ChiSquare(2 * (together.log_likelihood - baseline.log_likelihood), 1)),
    )
    if marker is None:
        tested = [*places, list(range(x.shape[1]))]
        *drifts, overall = proportional_hazards(x, *survival.outcome(complete), together.coefficients, tested)
        for term, drift in zip(described, drifts, strict=True):
            term["proportional_hazards"] = records.chi_square(drift)
        found["proportional_hazards"] = records.chi_square(overall)
    return found


def _term(name: str, values: pd.Series) -> _Term:
    if pd.api.types.is_numeric_dtype(values) and name != "grade":
        numbers = values.to_numpy(float)[:, None]
        if name in BINARY:
            return _Term(name, [f"{BINARY[name].altered} against {BINARY[name].unaltered}"], numbers)
        if values.isin((0, 1)).all():
            return _Term(name, ["1 against 0"], numbers)
        spread = float(numbers.std(ddof=1))
        unit, label = _UNITS.get(name, (spread, f"per SD of {spread:.3g}"))
        return _Term(name, [label], numbers / unit)
    texts = values.astype(str).str.removesuffix(".0")
    if texts.nunique() > _MOST_LEVELS:
        raise GliomaError(
            f"The covariate {name!r} is text with {texts.nunique()} values, such as {texts.iloc[0]!r}. "
            f"A covariate holds numbers only, or up to {_MOST_LEVELS} categories."
        )
    # The commonest value is the reference, which gives the narrowest intervals.
    reference, *levels = texts.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    x = np.column_stack([texts == level for level in levels]).astype(float)
    return _Term(name, [f"{level} against {reference}" for level in levels], x)


def _has_solution(outcome: _Outcome, x: np.ndarray) -> bool:
    try:
        variances = np.diag(outcome.regress(x, 0.0).covariance)
    except GliomaError:
        return False
    return bool(((variances > 0) & (variances < _WIDEST_SE**2)).all())


def _ratios(fit: Fit, term: _Term, columns: Sequence[int]) -> dict[str, records.Interval]:
    return {label: records.hazard_ratio(fit, at) for label, at in zip(term.labels, columns, strict=True)}
