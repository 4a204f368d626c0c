"""The verdict on each output, and the tables of its comparison with the clinical baseline."""

from typing import Any

from gliomakit.core.targets import BINARY
from gliomakit.evaluation import records
from gliomakit.evaluation.clinical import SCORE
from gliomakit.evaluation.records import Metrics, Outcome, beats_age
from gliomakit.evaluation.wording import NONE, Plot, Row, Table, joined, number, p_text, statistic_of, title_of
from gliomakit.report.plots import interval_chart

_TITLES = {
    SCORE: "The model's score",
    "age": "Age",
    "sex": "Sex",
    "kps": "KPS",
    "grade": "Grade",
    "resection": "Resection",
}
_SIGNIFICANT = 0.05


def verdict(metrics: Metrics, output: str, outcome: Outcome[Any]) -> str:
    """Whether the model ranks patients better than the clinical baseline does.

    It must also beat chance within sites, since a score that only tells the sites apart can lead when they are pooled.
    """
    if outcome["within_sites"] is None:
        return "too few patients to judge"
    found = metrics.get("clinical", {}).get(output)
    # A model that came without its patients' predictions has only the comparison with the age.
    by_age = outcome["pooled"].get("age_alone")
    if not (found or by_age):
        return f"no clinical baseline; {'beats' if outcome['beats_chance'] else 'does not beat'} chance"
    if not found:
        leads = outcome["beats_chance"] and beats_age(outcome["pooled"], statistic_of(output)[0])
        return "beats age alone" if leads else "does not beat age alone"
    if outcome["beats_chance"] and (found["alone"]["lead"]["low"] or 0) > 0:
        return "beats the clinical baseline"
    adds = outcome["beats_chance"] and _adds(found)
    return "does not beat the clinical baseline" + (", but adds to it" if adds else "")


def _adds(found: records.ClinicalComparison) -> bool:
    (ratio,) = found["terms"][0]["multivariable"].values()
    return found["likelihood_ratio"]["p_value"] < _SIGNIFICANT and (ratio["value"] or 0) > 1


def covariates_text(found: records.ClinicalComparison) -> str:
    return joined([_TITLES[name] if name == "kps" else title_of(name) for name in found["covariates"]])


def clinical_tables(output: str, found: records.ClinicalComparison) -> list[Table]:
    return [_gain_table(output, found), _regression_table(output, found)]


def ratio_plot(output: str, stem: str, title: str, found: records.ClinicalComparison) -> Plot:
    ratios = {
        f"{_title(term['name'])}: {label}": [ratio["value"] or 0, ratio["low"] or 0, ratio["high"] or 0]
        for term in found["terms"]
        for label, ratio in term["multivariable"].items()
    }
    chart = interval_chart(ratios, _ratio_name(output).capitalize())
    return Plot(f"{stem}_multivariable", f"{title}: multivariable {_ratio_name(output)}s", chart)


def _title(name: str) -> str:
    return _TITLES.get(name, title_of(name))


def _ratio_name(output: str) -> str:
    return "odds ratio" if output in BINARY else "hazard ratio"


def _gain_table(output: str, found: records.ClinicalComparison) -> Table:
    statistic, alone, added = statistic_of(output)[1], found["alone"], found["added"]

    def describe(name: str, comparison: records.Comparison, p: str) -> Row:
        return {"": name, statistic: number(comparison["model"]), "Gain": number(comparison["lead"], "+.3f"), "P": p}

    rows = [
        {"": "Clinical baseline", statistic: number(alone["rival"])},
        describe("The model", alone, p_text(alone)),
        describe("Both together", added, p_text(found["likelihood_ratio"])),
    ]
    caption = (
        f"The clinical baseline is a regression on {covariates_text(found)} in {found['patients']} patients. "
        "It is fitted on those same patients, which favours it. The P of both together is the likelihood-ratio test's."
    )
    if found["lacking_covariates"]:
        caption += f" {found['lacking_covariates']} more patients lack a covariate."
    return Table(rows, caption, "Against the clinical baseline")


def _regression_table(output: str, found: records.ClinicalComparison) -> Table:
    ratio, rows = _ratio_name(output), []
    for term in found["terms"]:
        for place, label in enumerate(term["multivariable"]):
            row = {
                "": f"{_title(term['name'])}\n{label}",
                f"Univariable {ratio}": number(term["univariable"][label], ".2f"),
                f"Multivariable {ratio}": number(term["multivariable"][label], ".2f"),
            }
            tests = {"P": p_text(term), "Proportional hazards P": p_text(term.get("proportional_hazards"))}
            rows.append(row | (dict.fromkeys(tests, NONE) if place else tests))
    sentences = ["P is Wald's in the multivariable regression, for all levels of a covariate together."]
    if overall := found.get("proportional_hazards"):
        sentences.append(f"Proportional hazards, all terms together: {p_text(overall, named=True)}.")
        if overall["p_value"] < _SIGNIFICANT:
            sentences.append("So an effect changes with time, and its hazard ratio is an average over the follow-up.")
    if found["penalised"]:
        sentences.append("The regression had no finite solution, so each coefficient was given a weak prior.")
    if found["too_few_cases"]:
        sentences.append(f"{found['cases']} cases are too few for this many terms: name fewer with --covariates.")
    return Table(rows, " ".join(sentences), f"Multivariable {'logistic' if output in BINARY else 'Cox'} regression")
