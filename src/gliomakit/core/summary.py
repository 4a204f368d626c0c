"""A result in words, the same in the terminal, the report and the panels."""

from dataclasses import dataclass

from gliomakit.core.names import MARKERS, REGION_TITLES, Marker
from gliomakit.core.results import Driver, MarkerResult, ModelResult, Performance, Result, Survival, WhoType

# What holds for every patient, and so is no flag.
FOOTER = (
    "Predictions assume an untreated adult diffuse glioma. "
    "They cannot tell one from another mass, such as a metastasis, a lymphoma or an abscess."
)
MARKER_HEADINGS = ("Marker", "Result", "Probability", "Threshold", "Validation")


def percent(share: float) -> str:
    """Rounding never turns a prediction into a certainty."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


@dataclass(frozen=True)
class Answer:
    """The one line that heads a panel or a page, and the line beneath it."""

    headline: str
    runner_up: str = ""
    # Pathology settled it. An entered result must look different from a predicted one.
    entered: bool = False


def answer(result: Result) -> Answer | None:
    """None where nothing is predicted, which the flags explain."""
    if result.who_type is None:
        return None
    (first, chance), (second, next_chance), *_ = sorted(result.who_type.probabilities.items(), key=lambda x: -x[1])
    if chance == 1:
        return Answer(first, entered=True)
    return Answer(f"Favours {first}, {percent(chance)}", f"Next: {second}, {percent(next_chance)}")


def driver_list(drivers: list[Driver]) -> str:
    """As in "age 34 (+1.2), frontal (+0.5)"."""
    return ", ".join(f"{driver.text} ({driver.contribution:+.1f})" for driver in drivers)


def volume_rows(result: Result) -> list[tuple[str, str]]:
    volumes = {title: getattr(result.volumes_ml, region) for region, title in REGION_TITLES.items()}
    return [(title, "not distinguished" if ml is None else f"{ml:.1f} mL") for title, ml in volumes.items()]


def marker_rows(result: Result | ModelResult) -> list[tuple[str, ...]]:
    """One row under `MARKER_HEADINGS` for each marker that has a number or is known."""
    return [_marker_row(name, m) for name, m in result.markers.items() if m.status != "not_predictable"]


def _marker_row(name: str, result: MarkerResult) -> tuple[str, ...]:
    marker = MARKERS[name]
    if result.status == "known" or result.probability is None:
        return marker.title, f"{result.call} (known)" if result.call else result.status, "", "", ""
    chance = percent(result.probability)
    # Rounded onto a threshold that it does not reach, a probability would seem to contradict the result.
    if not result.call and chance in [percent(limit) for limit in (result.threshold, result.lower_threshold) if limit]:
        chance = f"{result.probability:.1%}"
    return (
        marker.title,
        result.call or "indeterminate",
        f"{chance} {marker.altered}",
        _thresholds(marker, result),
        _validation(result.performance) if result.performance else "",
    )


def _thresholds(marker: Marker, result: MarkerResult) -> str:
    sides = ((marker.altered, "≥", result.threshold), (marker.unaltered, "≤", result.lower_threshold))
    return ", ".join(f"{call} {sign} {percent(limit)}" for call, sign, limit in sides if limit is not None)


def _validation(p: Performance) -> str:
    auc = f"AUC {p.auc:.2f} ({p.auc_low:.2f}-{p.auc_high:.2f}) within a site."
    calls = f"sensitivity was {percent(p.sensitivity)} and specificity {percent(p.specificity)}"
    if not p.indeterminate:
        return f"{auc} In testing, {calls}."
    return f"{auc} In testing, {percent(1 - p.indeterminate)} of patients got a call. Of those, {calls}."


def not_predictable(result: Result | ModelResult) -> str:
    titles = [MARKERS[name].title for name, m in result.markers.items() if m.status == "not_predictable"]
    return f"Not predictable from these inputs: {', '.join(titles)}." if titles else ""


def marker_notes(result: Result | ModelResult) -> list[str]:
    """What belongs under the table of markers."""
    shown = {name: m for name, m in result.markers.items() if m.status != "not_predictable"}
    notes = [f"{MARKERS[name].title}: {m.note}" for name, m in shown.items() if m.note]
    return [*notes, *filter(None, [not_predictable(result)])]


def who_rows(who: WhoType) -> list[tuple[str, str]]:
    return [(name, percent(p)) for name, p in sorted(who.probabilities.items(), key=lambda item: -item[1])]


def who_path(who: WhoType) -> str:
    return " → ".join(f"{step.question}: {step.answer} ({percent(step.probability)})" for step in who.path)


def survival_rows(survival: Survival) -> list[tuple[str, str]]:
    def months(value: float | None) -> str:
        return f"over {survival.curve[-1].months:.0f}" if value is None else f"{value:.0f}"

    interval = f"{months(survival.median_low_months)} to {months(survival.median_high_months)}"
    median = f"{months(survival.median_months)} months"
    if survival.median_low_months is not None:
        median += f" (95% interval of the median: {interval})"
    rows = [("Risk group", survival.group or "indeterminate"), ("Median survival", median)]
    if survival.quartile_months and survival.quartile_months[0] is not None:
        rows.append(("Half of such patients live", " to ".join(map(months, survival.quartile_months)) + " months"))
    for point in survival.curve:
        if point.months in (12, 36, 60):
            chance = f"{percent(point.survival)} ({percent(point.low)} to {percent(point.high)})"
            rows.append((f"Alive at {point.months:.0f} months", chance))
    return rows
