"""A summary in words, the same in the terminal and in the report."""

import math
from collections.abc import Iterator, Sequence

from gliomakit.core.names import MARKERS, REGION_TITLES
from gliomakit.evaluation.description import NUMBERS
from gliomakit.evaluation.figures import Figures
from gliomakit.evaluation.marker_tables import marker_sections, type_section
from gliomakit.evaluation.pictures import MASK_TITLES
from gliomakit.evaluation.prognosis_tables import group_section, prognosis_sections
from gliomakit.evaluation.survival import SUMMARY_KEYS
from gliomakit.evaluation.wording import (
    NONE,
    Picture,
    Row,
    Section,
    Table,
    group_rows,
    groups_of,
    number,
    p_text,
    plain,
    title_of,
    verdict,
)
from gliomakit.survival.time import ENDPOINTS

# Sites side by side in the cohort table. More go into further tables.
_MOST_COLUMNS = 5


def overview(summary: Figures) -> Table:
    """One line for each thing that was scored."""
    rows = []

    def add(name: str, group: Figures, statistic: str, value: str, age: str = NONE, verdict: str = NONE) -> None:
        cells = (name, str(group["patients"]), statistic, value, age, verdict)
        rows.append(dict(zip(("", "Patients", "Figure", "Model", "Age alone", "Verdict"), cells, strict=True)))

    for measure, statistic, style in (("dice", "mean Dice", ".3f"), ("hd95", "mean HD95, mm", ".1f")):
        for region, figures in summary.get(measure, {}).items():
            add(REGION_TITLES[region], figures["pooled"], statistic, number(figures["pooled"]["mean"], style))
    for name, figures in outcomes(summary).items():
        key, statistic = ("auc", "AUC") if name in MARKERS else ("c_index", "C-index")
        pooled = figures["pooled"]
        judged = "not predictable" if name in summary.get("not_predictable", {}) else verdict(figures)
        age = number(pooled.get("age_alone", {}).get(key))
        add(title_of(name), pooled, statistic, number(pooled[key]), age, judged)
    judged = " A verdict compares only patients of one site." * bool(outcomes(summary))
    return Table(rows, f"Figures pool all sites.{judged}")


def outcomes(summary: Figures) -> dict[str, Figures]:
    return summary["markers"] | {key: summary[key] for key in SUMMARY_KEYS.values() if summary.get(key)}


def comparison_table(comparisons: dict[str, Figures]) -> Table:
    """`comparisons` holds what `evaluation.comparison.compare` gave, by the rival's name."""

    def describe(output: str, rival: str, found: Figures) -> Row:
        measure, _, region = output.partition("_")
        style = ".1f" if measure == "hd95" else ".3f"
        if measure in MASK_TITLES:
            title = f"{REGION_TITLES[region]}: {MASK_TITLES[measure]}"
        else:
            title = f"{title_of(output)}: {'AUC' if output in MARKERS else 'C-index'}"
        return {
            "": title,
            "Against": rival,
            "Patients": str(found["patients"]),
            "This model": number(found["model"], style, "\n"),
            "The other": number(found["rival"], style, "\n"),
            "Difference": number(found["lead"], f"+{style}", "\n"),
            "P": p_text(found),
        }

    outputs = dict.fromkeys(output for found in comparisons.values() for output in found)
    return Table(
        [describe(o, rival, found[o]) for o in outputs for rival, found in comparisons.items() if o in found],
        "On the same patients. P is DeLong's for an AUC, the paired jackknife's for a C-index and Wilcoxon's for "
        "masks, with no allowance for the number of tests.",
    )


def sections(summary: Figures, mask_pictures: Sequence[Picture] = ()) -> Iterator[Section]:
    if "cohort" in summary:
        yield Section("Patients", "", _cohort(summary["cohort"]))
    if other := summary.get("against"):
        table = comparison_table({other["name"]: other["outputs"]})
        yield Section(f"Against {other['name']}", f"{other['patients']} patients that neither was fitted on.", [table])
    if summary["dice"]:
        yield Section("Masks", "", [_masks(summary, region) for region in summary["dice"]], mask_pictures)
    yield from marker_sections(summary)
    if summary.get("types"):
        yield type_section(summary["types"])
    if summary.get("molecular_groups"):
        yield group_section(summary["molecular_groups"])
    yield from prognosis_sections(summary)
    if summary.get("rivals"):
        titles = summary.get("rival_names", {})
        table = comparison_table({str(titles.get(name, name)): found for name, found in summary["rivals"].items()})
        yield Section("Other models of this training", "", [table])
    reasons = summary.get("not_predictable", {})
    if untested := [
        {"": title_of(name), "Reason": why} for name, why in reasons.items() if name not in outcomes(summary)
    ]:
        yield Section("Not predictable", "", [Table(untested)])


def _masks(summary: Figures, region: str) -> Table:
    def dice(group: Figures) -> Row:
        cells = {"Mean Dice": number(group["mean"]), "Median": plain(group["median"]), "Lowest": plain(group["lowest"])}
        return {"Patients": str(group["patients"]), **cells}

    def distance(group: Figures) -> Row:
        return {
            "Mean HD95, mm": number(group["mean"], ".1f"),
            "Median HD95": plain(group["median"], ".1f"),
            "One mask empty": str(group["one_empty"]),
        }

    def rows(measure: str) -> list[Row]:
        subgroups = summary.get("mask_subgroups", {}).get(measure, {}).get(region)
        return group_rows(summary[measure][region], dice if measure == "dice" else distance, subgroups)

    distances = {row[""]: row for row in rows("hd95")} if region in summary.get("hd95", {}) else {}
    joined = [row | distances.get(row[""], {}) for row in rows("dice")]
    caption = "Where only one of the two masks is empty, Dice is 0 and there is no distance." if distances else ""
    return Table([{REGION_TITLES[region]: row.pop(""), **row} for row in joined], caption)


def _cohort(figures: Figures) -> list[Table]:
    def share(found: Figures) -> str:
        return f"{found['count']} of {found['known']} ({found['count'] / found['known']:.0%})"

    def months(value: float | None) -> str:
        return "not reached" if value is None else f"{value:.1f}"

    def describe(group: Figures) -> Row:
        cells = {"Patients": str(group["patients"])}
        for name in (name for name in NUMBERS if name in group):
            low, median, high = (f"{value:.{int(name.endswith('_ml'))}f}" for value in group[name]["quartiles"])
            known = f"\nn = {group[name]['known']}" * (group[name]["known"] < group["patients"])
            cells[NUMBERS[name]] = f"{median} ({low} to {high}){known}"
        titles = {"female": "Female"} | {name: f"{m.title} {m.altered}" for name, m in MARKERS.items()}
        cells |= {
            title: share(group[name]) for name, title in (titles | {"grade4": "Grade 4"}).items() if name in group
        }
        for name, endpoint in ENDPOINTS.items():
            if name in group:
                cells[f"{name.upper()}: {endpoint.events}"] = share(group[name])
                cells[f"{name.upper()}: median, months"] = months(group[name]["median_months"])
                cells[f"{name.upper()}: median follow-up"] = months(group[name]["follow_up_months"])
        return cells

    columns = [(name, describe(group)) for name, group in groups_of(figures)]
    width = math.ceil(len(columns) / math.ceil(len(columns) / _MOST_COLUMNS))
    parts = [columns[start : start + width] for start in range(0, len(columns), width)]
    caption = "Medians with quartiles, and counts among those with a result."
    return [
        Table(
            [{"": label} | {name: cells.get(label, NONE) for name, cells in part} for label in columns[0][1]],
            caption if part is parts[-1] else "",
        )
        for part in parts
    ]
