"""The report's sections on survival and on the molecular groups, and the same in brief for a panel."""

from collections.abc import Iterator

from gliomakit.evaluation import pictures
from gliomakit.evaluation.figures import Figures
from gliomakit.evaluation.marker_tables import class_table
from gliomakit.evaluation.survival import SUMMARY_KEYS
from gliomakit.evaluation.wording import (
    NONE,
    Row,
    Section,
    Table,
    group_rows,
    groups_of,
    judgement,
    number,
    p_text,
    ranking_table,
    title_of,
)
from gliomakit.survival.time import ENDPOINTS


def prognosis_sections(summary: Figures) -> Iterator[Section]:
    for endpoint, key in SUMMARY_KEYS.items():
        if not (figures := summary.get(key)):
            continue
        detail = summary.get("prognosis", {}).get(endpoint)
        subgroups = detail and detail["subgroups"]
        tables = [
            ranking_table(summary, figures, ENDPOINTS[endpoint].events.capitalize(), subgroups),
            _risk_groups(figures, detail),
            _calibration(figures, ENDPOINTS[endpoint].state),
            *([_landmarks(detail)] if detail else []),
        ]
        drawn = pictures.prognosis_pictures(endpoint, detail) if detail else []
        yield Section(
            title_of(key), judgement(summary, key, figures), [t for t in tables if len(t.headings) > 1], drawn
        )


def prognosis_rows(metrics: Figures, endpoint: str = "os") -> list[tuple[str, str]]:
    """Labels and texts. Empty where the endpoint was not scored."""
    key, detail = SUMMARY_KEYS[endpoint], metrics.get("prognosis", {}).get(endpoint)
    if not metrics.get(key):
        return []
    pooled = metrics[key]["pooled"]
    rows = {
        "Patients": f"{pooled['patients']}, with {pooled['deaths']} {ENDPOINTS[endpoint].events}",
        "Not evaluated": metrics.get("not_evaluated", {}).get(key, NONE),
        "C-index": number(pooled["c_index"]),
        "Age alone": number(pooled.get("age_alone", {}).get("c_index")),
        "Hazard ratio, high to low risk": number(pooled["hazard_ratio"], ".2f"),
    }
    if detail:
        rows["Log-rank test"] = p_text(detail["kaplan_meier"]["log_rank"], named=True)
        rows |= {f"AUC at {point['months']} months": number(point["auc"]) for point in detail["landmarks"]}
    return [(label, text) for label, text in rows.items() if text != NONE]


def group_section(figures: Figures) -> Section:
    def describe(group: Figures) -> Row:
        actual = group.get("actual", {})
        return {
            "Patients": str(group["patients"]),
            "Events": str(group["deaths"]),
            "C-index, predicted groups": number(group["c_index"]),
            "C-index, actual groups": number(actual.get("c_index")),
            "P": p_text(actual),
        }

    tables = [class_table(figures, figures["labels"])]
    for endpoint, names in ENDPOINTS.items():
        if endpoint in figures:
            caption = f"{names.title}, with the groups in a fixed order of outlook. 'Other' is left out."
            tables.append(Table(group_rows(figures[endpoint], describe, figures[endpoint]["subgroups"]), caption))
    text = (
        f"From the calls on IDH, 1p/19q and TERT, or the likelier state where there is no call. Right in "
        f"{number(figures['accuracy'], '.0%')} of {figures['patients']} patients."
    )
    return Section("Molecular groups", text, tables, pictures.group_pictures(figures))


def _risk_groups(figures: Figures, detail: Figures | None) -> Table:
    if detail:
        sites = {name: group | detail["sites"][name] for name, group in figures["sites"].items()}
        figures = {"pooled": figures["pooled"] | {"kaplan_meier": detail["kaplan_meier"]}, "sites": sites}
    rows = []
    for name, group in groups_of(figures, detail and detail["subgroups"]):
        row = {"": name, "Hazard ratio, high to low risk": number(group["hazard_ratio"], ".2f")}
        curves = group.get("kaplan_meier")
        if curves and "all" not in curves["groups"]:
            for risk in ("low", "high"):
                row[f"Median months, {risk} risk"] = _median(curves["groups"].get(risk))
            row["Log-rank P"] = p_text(curves["log_rank"])
        rows.append(row)
    return Table(rows, "The risk groups part at the cut-off that the model was trained with.")


def _median(group: Figures | None) -> str:
    if group is None:
        return NONE
    months = "not reached" if group["median_months"] is None else f"{group['median_months']:.1f}"
    return f"{months} (n = {group['patients']})"


def _calibration(figures: Figures, state: str) -> Table:
    def describe(group: Figures) -> Row:
        return {
            f"{state} at {point['months']} months": f"{point['predicted']:.0%} / {number(point['observed'], '.0%')}"
            for point in group["calibration"]
        }

    return Table(group_rows(figures, describe), "The mean predicted share / the Kaplan-Meier estimate.")


def _landmarks(detail: Figures) -> Table:
    rows = [
        {
            "Months": str(point["months"]),
            "Events by then": str(point["events"]),
            "Followed longer": str(point["followed_longer"]),
            "Time-dependent AUC": number(point["auc"]),
            "Age alone": number(point["age_alone"]),
            "Hosmer-Lemeshow P": p_text(point["calibration"] and point["calibration"]["hosmer_lemeshow"]),
        }
        for point in detail["landmarks"]
    ]
    rows += [{"Months": months, "No figure": why} for months, why in detail["landmarks_left_out"].items()]
    return Table(rows, "Both allow for censoring. A small Hosmer-Lemeshow P means that the predicted shares are off.")
