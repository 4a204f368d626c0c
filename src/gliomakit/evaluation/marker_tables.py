"""The report's sections on markers and types."""

from collections.abc import Iterator

from gliomakit.core.names import MARKERS
from gliomakit.evaluation import pictures
from gliomakit.evaluation.figures import Figures
from gliomakit.evaluation.wording import (
    NONE,
    Row,
    Section,
    Table,
    group_rows,
    judgement,
    number,
    p_text,
    ranking_table,
    title_of,
)
from gliomakit.genotype.who import SURE

_MEASURES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "f1": "F1",
    "mcc": "MCC",
}


def marker_sections(summary: Figures) -> Iterator[Section]:
    for name, figures in summary["markers"].items():
        detail, altered = summary.get("classification", {}).get(name), MARKERS[name].altered
        tables = [
            ranking_table(summary, figures, altered.capitalize(), detail and detail["subgroups"]),
            *([_measures(detail, altered)] if detail else _calls(figures, altered)),
            _calibration(figures, detail),
        ]
        drawn = pictures.marker_pictures(summary, name) if detail else []
        yield Section(title_of(name), judgement(summary, name, figures), tables, drawn)
        if name == "idh" and summary["non_enhancing"] and name not in summary.get("not_predictable", {}):
            yield _non_enhancing(summary["non_enhancing"])


def type_section(figures: Figures) -> Section:
    sentences = [f"Each patient is given their likeliest type. Right in {_accuracy(figures)}."]
    if figures["derived_from_markers"]:
        sentences.append("The model gives no type of its own: these follow from its markers, by the WHO 2021 tree.")
    if figures["presumed"]:
        sentences.append(
            f"{figures['presumed']} patients lack a result that could change their actual type. They count under the "
            f"type that at least {SURE:.0%} of such patients have in TCGA."
        )
    if figures["left_out"]:
        sentences.append(f"Left out, because their results leave the type open: {figures['left_out']}.")
    titles = [f"{letter}: {title}" for letter, title in zip(figures["labels"], figures["titles"], strict=True)]
    picture = pictures.confusion_picture("types", "The five types", figures)
    return Section("WHO 2021 types", " ".join(sentences), [class_table(figures, titles)], [picture])


def class_table(figures: Figures, titles: list[str]) -> Table:
    counts = figures["counts"]
    return Table(
        [
            {
                "": title,
                "Actual": str(sum(counts[index])),
                "Predicted": str(sum(row[index] for row in counts)),
                "Sensitivity": number(figures["sensitivity"][index], ".0%"),
                "PPV": number(figures["ppv"][index], ".0%"),
            }
            for index, title in enumerate(titles)
        ]
    )


def _accuracy(figures: Figures) -> str:
    return f"{number(figures['accuracy'], '.0%')} of {figures['patients']} patients"


def _measures(detail: Figures, altered: str) -> Table:
    def describe(group: Figures) -> Row:
        classes = group["truly_altered"], group["truly_unaltered"]
        uncalled, total = sum(c["indeterminate"] for c in classes), sum(sum(c.values()) for c in classes)
        called = f"{total - uncalled} of {total}" if uncalled else str(total)
        return {"Called": called, **{title: number(group[name], ".2f", "\n") for name, title in _MEASURES.items()}}

    rows = group_rows(detail, describe, detail["subgroups"])
    if not detail["own_calls"]:
        return Table(rows, f"Positive is '{altered}', called from a probability of 50% up.")
    caption = f"Positive is '{altered}'. By the model's own thresholds, among the patients who got a call."
    return Table([*rows, {"": "All, called at 50%", **describe(detail["at_half"])}], caption)


def _calls(figures: Figures, altered: str) -> list[Table]:
    def describe(group: Figures) -> Row:
        return {k.title(): number(group["calls"][k], ".0%") for k in ("indeterminate", "sensitivity", "specificity")}

    caption = f"Sensitivity is for '{altered}'. It and specificity are among the patients who got a call."
    return [Table(group_rows(figures, describe), caption)] if figures["pooled"]["calls"] else []


def _calibration(figures: Figures, detail: Figures | None) -> Table:
    def describe(group: Figures) -> Row:
        found = group["calibration"]
        return {
            "Mean predicted": f"{found['predicted']:.0%}",
            "Observed": number(found["observed"], ".0%"),
            "Calibration slope": number(found["slope"], ".2f"),
            "Brier score": f"{found['brier']:.3f}",
        }

    test = detail and detail["calibration"]["hosmer_lemeshow"]
    caption = (
        f"Hosmer-Lemeshow in {test['df']} groups: χ² = {test['chi_square']:.1f}, {p_text(test, True)}." if test else ""
    )
    return Table(group_rows(figures, describe), caption)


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
        cells = {heading: NONE if count is None else str(count) for heading, count in counts.items()}
        return {"Truth": f"IDH-{name}", **cells, "Share called mutant": number(group.get("called_mutant"), ".0%")}

    text = (
        f"Under {figures['enhancing_under_ml']} mL of enhancement. Calling an IDH-wildtype one mutant is the most "
        "harmful mistake: it passes a likely glioblastoma off as a slow-growing tumour."
    )
    return Section("IDH in non-enhancing tumours", text, [Table([describe("wildtype"), describe("mutant")])])
