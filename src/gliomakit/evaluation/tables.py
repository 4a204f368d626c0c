"""A summary in words, the same in the terminal and in the report."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gliomakit.core.names import MARKERS, REGION_TITLES
from gliomakit.evaluation.figures import Figures

_NONE = "\N{EN DASH}"
_RIVALS = {"age_alone": "Age alone", "baseline": "Baseline"}

Row = dict[str, str]


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    caption: str = ""

    @property
    def headings(self) -> list[str]:
        """Those under which some row has a value."""
        return [heading for heading in self.rows[0] if any(row[heading] != _NONE for row in self.rows)]

    @property
    def cells(self) -> list[list[str]]:
        return [[row[heading] for heading in self.headings] for row in self.rows]


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    tables: list[Table]


def overview(summary: Figures) -> Table:
    """One line for each thing that was scored."""
    rows = []

    def add(name: str, group: Figures, statistic: str, value: str, age: str = _NONE, verdict: str = _NONE) -> None:
        cells = (name, str(group["patients"]), statistic, value, age, verdict)
        rows.append(dict(zip(("", "Patients", "Figure", "Model", "Age alone", "Verdict"), cells, strict=True)))

    for region, figures in summary["dice"].items():
        add(REGION_TITLES[region], figures["pooled"], "mean Dice", _number(figures["pooled"]["mean"]))
    for name, figures in _outcomes(summary).items():
        key, statistic = ("c_index", "C-index") if name == "survival" else ("auc", "AUC")
        pooled = figures["pooled"]
        verdict = "not predictable" if name in summary.get("not_predictable", {}) else _verdict(figures)
        add(
            _title(name),
            pooled,
            statistic,
            _number(pooled[key]),
            _number(pooled.get("age_alone", {}).get(key)),
            verdict,
        )
    return Table(rows, "Figures pool all sites. A verdict compares only patients of one site.")


def sections(summary: Figures) -> Iterator[Section]:
    for region, figures in summary["dice"].items():
        yield Section(f"{REGION_TITLES[region]}: Dice", "", [Table(_by_site(figures, _dice))])
    reasons = summary.get("not_predictable", {})
    for name, figures in _outcomes(summary).items():
        text = _within_sites(figures) + (f" Not predictable: {reasons[name]}." if name in reasons else "")
        yield Section(_title(name), text, _survival(figures) if name == "survival" else _marker(name, figures))
        if name == "idh" and summary["non_enhancing"] and name not in reasons:
            yield _non_enhancing(summary["non_enhancing"])
    untested = [{"": _title(name), "Reason": why} for name, why in reasons.items() if name not in _outcomes(summary)]
    if untested:
        yield Section("Not predictable", "", [Table(untested)])


def _outcomes(summary: Figures) -> dict[str, Figures]:
    return summary["markers"] | ({"survival": summary["survival"]} if summary["survival"] else {})


def _title(name: str) -> str:
    return MARKERS[name].title if name in MARKERS else "Survival"


def _number(figure: Figures | None, style: str = ".3f") -> str:
    if not figure or figure["value"] is None:
        return _NONE
    interval = "" if figure["low"] is None else f" ({figure['low']:{style}} to {figure['high']:{style}})"
    return f"{figure['value']:{style}}{interval}"


def _verdict(figures: Figures) -> str:
    if figures["within_sites"] is None:
        return "too few patients to judge"
    return "beats chance" if figures["beats_chance"] else "does not beat chance"


def _within_sites(figures: Figures) -> str:
    group = "one site and one IDH group" if figures.get("within_idh") else "one site"
    value = f"{_number(figures['within_sites'])}, which " if figures["within_sites"] else ""
    return f"Comparing only patients of {group}: {value}{_verdict(figures)}."


def _by_site(figures: Figures, describe: Callable[[Figures], Row]) -> list[Row]:
    groups = [("All sites", figures["pooled"]), *(figures["sites"].items() if len(figures["sites"]) > 1 else ())]
    return [{"Site": site, **describe(group)} for site, group in groups]


def _dice(group: Figures) -> Row:
    return {
        "Patients": str(group["patients"]),
        "Mean": _number(group["mean"]),
        "Median": f"{group['median']:.3f}",
        "Lowest": f"{group['lowest']:.3f}",
    }


def _ranking(figures: Figures, key: str, statistic: str, cases: str) -> Table:
    def describe(group: Figures) -> Row:
        row = {"Patients": str(group["patients"]), cases: str(group.get("altered", group.get("deaths")))}
        row[statistic] = _number(group[key])
        for name, title in _RIVALS.items():
            rival = group.get(name)
            row[title] = f"{rival[key]['value']:.3f}" if rival else _NONE
            row[f"Lead over {title.lower()}"] = _number(rival and rival["lead"], "+.3f")
        return row

    return Table(_by_site(figures, describe))


def _marker(name: str, figures: Figures) -> list[Table]:
    def calibration(group: Figures) -> Row:
        found = group["calibration"]
        return {
            "Mean predicted": f"{found['predicted']:.0%}",
            "Observed": _number(found["observed"], ".0%"),
            "Calibration slope": _number(found["slope"], ".2f"),
            "Brier score": f"{found['brier']:.3f}",
        }

    def calls(group: Figures) -> Row:
        return {k.title(): _number(group["calls"][k], ".0%") for k in ("indeterminate", "sensitivity", "specificity")}

    altered = MARKERS[name].altered
    tables = [_ranking(figures, "auc", "AUC", altered.capitalize()), Table(_by_site(figures, calibration))]
    if figures["pooled"]["calls"]:
        caption = f"Sensitivity is for '{altered}'. It and specificity are among the patients who got a call."
        tables.append(Table(_by_site(figures, calls), caption))
    return tables


def _survival(figures: Figures) -> list[Table]:
    def describe(group: Figures) -> Row:
        row = {"Hazard ratio, high to low risk": _number(group["hazard_ratio"], ".2f")}
        points = {point["months"]: point for point in group["calibration"]}
        for months in (point["months"] for point in figures["pooled"]["calibration"]):
            point = points.get(months)
            shares = f"{point['predicted']:.0%} / {_number(point['observed'], '.0%')}" if point else _NONE
            row[f"Alive at {months} months"] = shares
        return row

    groups = Table(_by_site(figures, describe), "Alive: the mean predicted share / the Kaplan-Meier estimate.")
    return [_ranking(figures, "c_index", "C-index", "Deaths"), *([groups] if len(groups.headings) > 1 else [])]


def _non_enhancing(figures: Figures) -> Section:
    def describe(name: str) -> Row:
        group = figures[name]
        calls = group.get("calls", {})
        counts = {
            "Patients": group["patients"],
            "Called mutant": calls.get("altered"),
            "Indeterminate": calls.get("indeterminate"),
            "Called wildtype": calls.get("unaltered"),
            "Over 50% mutant": group["over_half"],
            "Baseline over 50%": group.get("baseline_over_half"),
        }
        cells = {heading: _NONE if count is None else str(count) for heading, count in counts.items()}
        return {"Truth": f"IDH-{name}", **cells, "Share called mutant": _number(group.get("called_mutant"), ".0%")}

    text = (
        f"Under {figures['enhancing_under_ml']} mL of enhancement. Calling an IDH-wildtype one mutant is the most "
        "harmful mistake: it passes a likely glioblastoma off as a slow-growing tumour."
    )
    return Section("IDH in non-enhancing tumours", text, [Table([describe("wildtype"), describe("mutant")])])
