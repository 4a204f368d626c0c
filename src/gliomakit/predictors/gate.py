"""What a model must have shown, on patients that it was not fitted on, before it may make a call or draw a curve.

It must beat chance within sites, and a marker's probabilities must hold. If it reads the age, its other inputs must
add to the age. The rules on age read stored metrics alone, because they also judge older models when those are loaded.
"""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from gliomakit.core.results import Performance
from gliomakit.core.targets import BINARY
from gliomakit.evaluation.records import Comparison, Outcome, Summary, Verdict, beats_age
from gliomakit.evaluation.wording import statistic_of
from gliomakit.predictors.base import FittedPredictor
from gliomakit.predictors.table import ENDPOINT_OF, PFS

if TYPE_CHECKING:
    from pandas import DataFrame

# A marker can rank patients better than chance and still give each a number that means nothing.
FLATTEST_SLOPE = 0.5
# Many outputs are tested, and out-of-fold metrics vary more than their standard errors say.
MARGIN_SE = 3
THROUGH_IDH = "it is predicted through IDH, which is not predictable"


def chance_failure(scored: "DataFrame", output: str, method: str, by_site: bool = False) -> str | None:
    """Why these out-of-fold scores do not beat chance, or are not calibrated. None if they pass."""
    from gliomakit.evaluation.markers import marker_verdict
    from gliomakit.evaluation.scores import known, sites
    from gliomakit.evaluation.survival import as_endpoint, survival_verdict
    from gliomakit.stats.calibration import calibration_line

    if endpoint := ENDPOINT_OF.get(output):
        verdict, truth, statistic = survival_verdict(as_endpoint(scored, endpoint)), f"{endpoint}_event", "C-index"
    else:
        verdict, truth, statistic = marker_verdict(scored, output), output, "AUC"
    where = f"within IDH groups in {method}" if not endpoint and BINARY[output].follows_idh else f"in {method}"
    if verdict["within_sites"] is None:
        if by_site and len(set(sites(scored)[known(scored, truth)])) == 1:
            return "only one site has results, so it cannot be tested on another"
        # Without this, a cohort that has enough of each class, but at different sites, could not tell what it lacks.
        rule = ", which compares only patients of one site" if len(set(sites(scored))) > 1 else ""
        return f"too few patients have a result and a prediction to test it {where}{rule}"

    value, low, high = within_sites(verdict)
    evidence = f"{where} ({statistic} {value:.2f}, {low:.2f}-{high:.2f})"
    if not verdict["beats_chance"]:
        return f"it did not beat chance {evidence}"
    if not endpoint:
        slope = calibration_line(*scored[[output, f"pred_{output}"]].dropna().to_numpy(float).T).coefficients[1]
        if slope < FLATTEST_SLOPE:
            return f"its probabilities did not hold in {method} (calibration slope {slope:.2f})"
    if value - 0.5 < MARGIN_SE * (verdict["within_sites"]["se"] or 0):
        return f"it beat chance too narrowly {evidence}"
    return None


def age_failures(
    variant: str, models: Mapping[str, FittedPredictor], summaries: Mapping[str, Summary]
) -> dict[str, str]:
    """The reason for each output of a variant whose inputs do not add to the age.

    A variant without the age is judged by the one that has the same inputs and the age, if there is one. Otherwise,
    leaving out the age would be a way round.
    """
    model = models[variant]
    judge = next((name for name, other in models.items() if set(other.inputs) == {*model.inputs, "age"}), None)
    if judge is None:
        return {}
    judged = [output for output in model.outputs if models[judge].reads_age(output)]
    reasons = {output: why for output in judged if (why := _no_better_than_age(summaries[judge], output))}
    if "idh" in reasons:
        # Through IDH, the age can rank such a marker better than it does directly.
        following = [output for output in model.outputs if output in BINARY and BINARY[output].follows_idh]
        reasons = dict.fromkeys(following, THROUGH_IDH) | reasons
    return reasons


def _no_better_than_age(summary: Summary, output: str) -> str | None:
    """By the paired interval of the difference, over the patients of all sites."""
    outcome = outcome_of(summary, output)
    if not outcome or "age_alone" not in outcome["pooled"]:
        return "it could not be compared with the age alone"
    statistic, title = statistic_of(output)
    if beats_age(outcome["pooled"], statistic):
        return None
    own, age = outcome["pooled"][statistic], outcome["pooled"]["age_alone"][statistic]["value"]
    values = f"{title} {own['value']:.2f}, and {max(age, 1 - age):.2f} from the age alone"
    return f"these inputs were not shown to add to the age ({values})"


def beats_chance_without_age(ageless: Mapping[str, Comparison], outputs: Collection[str]) -> bool:
    """For a model that also runs without an age. `ageless` compares it with itself, with the age withheld."""
    return all(output in ageless and (ageless[output]["rival"]["low"] or 0) > 0.5 for output in outputs)


def outcome_of(summary: Summary, output: str) -> Outcome[Any] | None:
    if output in ENDPOINT_OF:
        return summary.get("pfs") if output == PFS else summary.get("survival")
    return summary.get("markers", {}).get(output)


def within_sites(verdict: Verdict) -> tuple[float, float, float]:
    """The AUC or C-index among patients of one site, and the ends of its interval."""
    found = verdict["within_sites"]
    assert found, "An output that passed the gate has a verdict."
    return found["value"] or 0.0, found["low"] or 0.0, found["high"] or 0.0


def performance_of(summary: Summary, marker: str) -> Performance:
    outcome = summary["markers"][marker]
    calls: Mapping[str, Any] = outcome["pooled"]["calls"] or {}
    # A class of which no patient was called has none called rightly.
    sensitivity, specificity, indeterminate = (
        calls[name]["value"] if calls[name] else 0.0 for name in ("sensitivity", "specificity", "indeterminate")
    )
    method = summary["method"] + (", within IDH groups" if BINARY[marker].follows_idh else "")
    patients = outcome["pooled"]["patients"]
    return Performance(*within_sites(outcome), sensitivity, specificity, patients, method, indeterminate)
