"""A result in words, the same in the terminal, the report and the panels.

The `_rows` are short enough to read at a glance. Thresholds, validation and intervals are in the `_details`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from gliomakit.core.names import (
    ASTROCYTOMA,
    ASTROCYTOMA_4,
    GLIOBLASTOMA,
    MARKERS,
    REGION_TITLES,
    RESECTIONS,
    SHORT_TYPES,
    Marker,
)
from gliomakit.core.results import COMPARISON, Driver, MarkerResult, ModelResult, Performance, Result, Survival, WhoType

# What holds for every patient, and so is no flag.
FOOTER = (
    "Predictions assume an untreated adult diffuse glioma, and cannot tell one from a metastasis, lymphoma or abscess."
)
MARKER_HEADINGS = ("Marker", "Result", "Probability")
DRIVER_NOTE = "In brackets: + raises that probability or risk, and - lowers it."
DRIVERS_NOTE = (
    "Each contribution is measured from a typical patient. For a marker it is in log odds, and a positive one favours "
    "the state whose probability is shown. For survival it is in log hazard, and a positive one shortens survival."
)
_ENTERED = "From the entered pathology"
_LANDMARK_MONTHS = (12, 36, 60)
# The markers that the WHO tree asks about.
_TYPING = ("idh", "codel_1p19q", "grade4", "cdkn2ab", "tert", "egfr", "chr7_10")


def percent(share: float) -> str:
    """Rounding never turns a prediction into a certainty."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


@dataclass(frozen=True)
class Answer:
    """The one line that heads a panel or a page, and the lines beneath it."""

    headline: str
    runner_up: str = ""
    # Pathology settled it. An entered result must look different from a predicted one.
    entered: bool = False
    # Where the answer comes from.
    basis: str = ""


@dataclass(frozen=True)
class Line:
    """One statement of the one-page summary, with what drove it."""

    title: str
    text: str
    drivers: list[Driver] = field(default_factory=list)
    entered: bool = False


def answer(result: Result) -> Answer | None:
    """The likeliest WHO type, even where none is sure. None where nothing is predicted, which the flags explain.

    >>> from gliomakit.core.results import Volumes
    >>> who = WhoType("Indeterminate", {GLIOBLASTOMA: 0.64, ASTROCYTOMA: 0.36}, [])
    >>> found = answer(Result(Volumes(50, 20, 10, 30), who_type=who))
    >>> found.headline, found.runner_up
    ('Favours glioblastoma, 64%', 'Next: grade 2-3 astrocytoma, 36%')
    """
    who = result.who_type
    if who is None:
        return None
    (first, chance), *others = _ranked(who)
    possible = {name for name, probability in who.probabilities.items() if probability > 0}
    if len(possible) == 1 and chance == 1:
        is_upgraded = first in (GLIOBLASTOMA, ASTROCYTOMA_4) and _is_lower_grade(result)
        return Answer(_with_grade(first, result), "Grade 4 by its markers" if is_upgraded else "", True, _ENTERED)
    if possible == {ASTROCYTOMA, ASTROCYTOMA_4} and _is_lower_grade(result) and first == ASTROCYTOMA:
        upgrade = f"Grade 4 if CDKN2A/B is deleted ({percent(who.probabilities[ASTROCYTOMA_4])} likely)"
        return Answer(_with_grade(first, result), upgrade + _named(_typing(result)), True, _ENTERED)

    named = _named(_typing(result))
    runner_up = next((f"Next: {_short_type(name, result)}, {percent(p)}" for name, p in others if p > 0), "")
    if not who.reliable:
        basis = "Not to be relied on: this patient is unlike the training patients"
    elif any(marker.status == "known" for marker in result.markers.values()):
        basis = "Predicted, given the entered pathology"
    else:
        basis = "Predicted, not pathology"
    grade = result.markers.get("grade4")
    # Otherwise the headline would seem to contradict the row of the grade.
    if first in (GLIOBLASTOMA, ASTROCYTOMA_4) and grade and grade.status == "predicted" and grade.call != "grade 4":
        basis += ". If grade 4, then likely by markers alone"
    return Answer(f"Favours {_short_type(first, result)}, {percent(chance)}{named}", runner_up, basis=basis)


def _ranked(who: WhoType) -> list[tuple[str, float]]:
    return sorted(who.probabilities.items(), key=lambda item: -item[1])


def _typing(result: Result) -> list[MarkerResult]:
    return [marker for name, marker in result.markers.items() if name in _TYPING]


def _is_lower_grade(result: Result) -> bool:
    """Whether the entered histology is of grade 2 or 3."""
    grade = result.markers.get("grade4")
    return grade is not None and grade.status == "known" and grade.probability == 0


def _with_grade(text: str, result: Result | ModelResult) -> str:
    """With the entered grade in place of "grade 2-3"."""
    grade = result.provenance.get("clinical", {}).get("grade") if isinstance(result, Result) else None
    return text.replace("grade 2-3", f"grade {grade}") if grade in ("2", "3") else text


def _short_type(name: str, result: Result) -> str:
    short = SHORT_TYPES.get(name, name)
    # Beside a lower histological grade, a bare "grade 4" would seem to contradict the pathologist.
    if name in (GLIOBLASTOMA, ASTROCYTOMA_4) and _is_lower_grade(result):
        return f"molecular {short}"
    return _with_grade(short, result)


def _named(sources: Iterable[MarkerResult | Survival]) -> str:
    """What follows a number that comes from a user's own models."""
    own = dict.fromkeys(f"{one.model}, {one.own_patients} patients" for one in sources if one.own_patients is not None)
    return f" ({'; '.join(own)})" if own else ""


def entered_list(result: Result) -> str:
    """As in "IDH mutant, grade 3, KPS 80, gross total resection"."""
    known, clinical = result.provenance.get("known", {}), result.provenance.get("clinical", {})
    said = [_with_grade(marker_text(name, altered), result) for name, altered in known.items() if name in MARKERS]
    if "kps" in clinical:
        said.append(f"KPS {clinical['kps']}")
    if "resection" in clinical:
        said.append(RESECTIONS[clinical["resection"]])
    return ", ".join(said)


def marker_text(name: str, altered: bool) -> str:
    """As in "IDH mutant" or "grade 4"."""
    marker = MARKERS[name]
    return marker.call(altered) if name == "grade4" else f"{marker.title} {marker.call(altered)}"


def driver_list(drivers: list[Driver], most: int | None = None) -> str:
    """As in "age 34 (+1.2), frontal (+0.5)". The largest come first, and `most` of them are listed."""
    # One that would be written as 0.0 drove nothing.
    telling = [driver for driver in drivers if round(driver.contribution, 1)]
    return ", ".join(f"{driver.text} ({driver.contribution:+.1f})" for driver in telling[:most])


def volume_rows(result: Result) -> list[tuple[str, str]]:
    volumes = {title: getattr(result.volumes_ml, region) for region, title in REGION_TITLES.items()}
    return [(title, "not distinguished" if ml is None else f"{ml:.1f} mL") for title, ml in volumes.items()]


def shown_markers(result: Result | ModelResult) -> dict[str, MarkerResult]:
    """Those that have a number or are known, in the order of `marker_rows`."""
    return {name: marker for name, marker in result.markers.items() if marker.status != "not_predictable"}


def marker_rows(result: Result | ModelResult) -> list[tuple[str, str, str]]:
    """One row under `MARKER_HEADINGS` for each of the `shown_markers`."""
    rows = []
    for name, found in shown_markers(result).items():
        if found.status == "known":
            # A result that follows from another, as IDH-mutant does from a codeletion, has a note that says so.
            said = f"{_with_grade(str(found.call), result)} ({'implied' if found.note else 'entered'})"
        elif found.call:
            said = f"predicted {found.call}"
        else:
            # Known markers can settle the WHO grade and leave the histology open, which a note then explains.
            said = "histology indeterminate" if name == "grade4" and found.note else "indeterminate"
        rows.append((MARKERS[name].title, said, _chance(MARKERS[name], found)))
    return rows


def marker_lines(result: Result | ModelResult) -> list[Line]:
    """The `marker_rows` as statements, such as "predicted wildtype, 3% mutant" or "predicted mutant, 92%"."""
    lines = []
    for found, (title, said, chance) in zip(shown_markers(result).values(), marker_rows(result), strict=True):
        # Not "predicted mutant, 92% mutant".
        text = f"{said}, {chance.replace(f'% {found.call}', '%', 1)}" if chance else said
        lines.append(Line(title, text, found.drivers, found.status == "known"))
    return lines


def _chance(marker: Marker, found: MarkerResult) -> str:
    if found.status == "known" or found.probability is None:
        return ""
    chance = percent(found.probability)
    # Rounded onto a threshold that it does not reach, a probability would seem to contradict the result.
    if not found.call and chance in [percent(limit) for limit in (found.threshold, found.lower_threshold) if limit]:
        chance = f"{found.probability:.1%}"
    return f"{chance} {marker.altered}{_named([found])}"


def marker_details(result: Result | ModelResult) -> list[tuple[str, str]]:
    """The thresholds, the validation and the note of each of the `shown_markers` that has any."""
    rows = []
    for name, found in shown_markers(result).items():
        validation = _validation(MARKERS[name], found.performance) if found.performance else None
        parts = [_thresholds(MARKERS[name], found), validation, found.note]
        if name == "codel_1p19q" and found.call == "intact" and (found.probability or 0) > (found.lower_threshold or 1):
            parts.insert(1, "Here it is called intact because IDH is called wildtype.")
        if text := " ".join(filter(None, parts)):
            rows.append((MARKERS[name].title, text + _named([found])))
    return rows


def _thresholds(marker: Marker, found: MarkerResult) -> str:
    sides = ((marker.altered, "≥", found.threshold), (marker.unaltered, "≤", found.lower_threshold))
    calls = ", ".join(f"{call} {sign} {percent(limit)}" for call, sign, limit in sides if limit is not None)
    return calls and f"Called {calls}."


def _validation(marker: Marker, p: Performance) -> str:
    auc = f"AUC {p.auc:.2f} ({p.auc_low:.2f}-{p.auc_high:.2f}) within a site."
    if not p.sensitivity:
        return f"{auc} In testing, no tumour was rightly called {marker.altered}."
    calls = f"sensitivity was {percent(p.sensitivity)} and specificity {percent(p.specificity)}"
    if not p.indeterminate:
        return f"{auc} In testing, {calls}."
    return f"{auc} In testing, {percent(1 - p.indeterminate)} of patients got a call. Of those, {calls}."


def not_predictable(result: Result | ModelResult) -> str:
    titles = [MARKERS[name].title for name, m in result.markers.items() if m.status == "not_predictable"]
    return f"Not predictable from these inputs: {', '.join(titles)}." if titles else ""


def marker_notes(result: Result | ModelResult) -> list[str]:
    """What belongs under a table of markers that is shown without its details."""
    notes = [f"{MARKERS[name].title}: {m.note}" for name, m in shown_markers(result).items() if m.note]
    return [*notes, *filter(None, [not_predictable(result)])]


def who_rows(who: WhoType) -> list[tuple[str, str]]:
    return [(name, percent(p)) for name, p in _ranked(who)]


def who_path(who: WhoType) -> str:
    return " → ".join(f"{step.question}: {step.answer} ({percent(step.probability)})" for step in who.path)


def survival_lines(survival: Survival) -> list[Line]:
    """The risk group, the median, and the rank within the likeliest type."""
    named = _named([survival])
    lines = [
        Line("Risk group", f"{survival.group or 'indeterminate'}{named}", survival.drivers),
        Line("Median survival", f"{_months(survival, survival.median_months)} months{named}"),
    ]
    if survival.rank_in_type is not None and survival.ranked_type:
        kind = SHORT_TYPES.get(survival.ranked_type, survival.ranked_type)
        share = min(max(survival.rank_in_type, 1), 99)
        rank = f"higher risk than {share:.0f}%" if share >= 50 else f"lower risk than {100 - share:.0f}%"
        lines.append(Line(f"Among {kind}s", rank + named))
    return lines


def survival_rows(survival: Survival) -> list[tuple[str, str]]:
    """The `survival_lines`, and then the share alive at one, three and five years."""
    rows = [(line.title, line.text) for line in survival_lines(survival)]
    for point in survival.curve:
        if point.months in _LANDMARK_MONTHS:
            rows.append((f"Alive at {point.months:.0f} months", percent(point.survival) + _named([survival])))
    return rows


def survival_details(survival: Survival) -> list[tuple[str, str]]:
    """The intervals, the spread between patients, and how the curve was validated."""
    rows = []
    if survival.median_low_months is not None:
        ends = [_months(survival, end) for end in (survival.median_low_months, survival.median_high_months)]
        rows.append(("95% interval of the median", f"{' to '.join(ends)} months"))
    if survival.quartile_months and survival.quartile_months[0] is not None:
        ends = [_months(survival, end) for end in survival.quartile_months]
        rows.append(("Half of such patients live", f"{' to '.join(ends)} months"))
    for point in survival.curve:
        if point.months in _LANDMARK_MONTHS:
            interval = f"{percent(point.low)} to {percent(point.high)}"
            rows.append((f"95% interval at {point.months:.0f} months", interval))
    rows = [(title, value + _named([survival])) for title, value in rows]
    return [*rows, ("Method", survival.note)] if survival.note else rows


def _months(survival: Survival, value: float | None) -> str:
    return f"over {survival.curve[-1].months:.0f}" if value is None else f"{value:.0f}"


def comparison_rows(result: Result) -> list[tuple[str, str]]:
    """What the bundled model says of each output that a user's own model overrode or lacks. Empty without one."""
    bundled = next((opinion for opinion in result.opinions if opinion.recipe == COMPARISON), None)
    if bundled is None:
        return []
    kept = {MARKERS[name].title for name, found in shown_markers(result).items() if found.own_patients is None}
    rows = [(line.title, line.text) for line in marker_lines(bundled) if line.title not in kept and not line.entered]
    answer_alone = answer(replace(result, markers=bundled.markers, who_type=bundled.who_type))
    if answer_alone and not answer_alone.entered and (result.who_type is None or _named(_typing(result))):
        rows.insert(0, ("WHO 2021 type", answer_alone.headline))
    # A user's markers move the bundled curve too.
    if bundled.survival and (result.survival is None or result.survival.curve != bundled.survival.curve):
        rows += survival_rows(bundled.survival)[:2]
    return rows
