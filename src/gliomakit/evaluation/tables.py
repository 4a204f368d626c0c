"""The metrics as tables and sections, the same in the terminal, the report and Slicer's panel."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from gliomakit.core.names import REGION_TITLES
from gliomakit.core.targets import BINARY
from gliomakit.evaluation import plots, records, verdicts
from gliomakit.evaluation.description import NUMBERS
from gliomakit.evaluation.flow import flow_section
from gliomakit.evaluation.markers import Measure
from gliomakit.evaluation.records import BySite, Group, Metrics, Outcome, Subgroups
from gliomakit.evaluation.scores import FEWEST_CASES
from gliomakit.evaluation.survival import SUMMARY_KEYS
from gliomakit.evaluation.wording import (
    NONE,
    Plot,
    Row,
    Section,
    Table,
    baseline_name,
    endpoint_of,
    marker_of,
    number,
    output_title,
    p_text,
    plain,
    statistic_of,
)
from gliomakit.genotype.who import SURE
from gliomakit.survival.time import ENDPOINTS

# Sites side by side in the table of patients. More go into further tables.
_MOST_COLUMNS = 5
_NO_PLOTS = f"No plots are drawn from fewer than {FEWEST_CASES} {{}}."
_MEASURES: dict[Measure, str] = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "f1": "F1",
    "mcc": "MCC",
}


def outcomes(metrics: records.Summary) -> dict[str, Outcome[Any]]:
    """The markers and the endpoints that were scored."""
    endpoints: dict[str, Outcome[Any]] = {key: found for key in SUMMARY_KEYS.values() if (found := metrics.get(key))}
    return {**metrics["markers"], **endpoints}


def overview(metrics: Metrics) -> Table:
    """One line for each thing that was scored."""
    rows: list[Row] = []
    for regions, title, style in (
        (metrics["dice"], "mean Dice", ".3f"),
        (metrics.get("hd95", {}), "mean HD95, mm", ".1f"),
    ):
        for region, masks in regions.items():
            group = masks["pooled"]
            row = {"": REGION_TITLES[region], "Patients": str(group["patients"]), "Metric": title}
            row["Model"] = number(group["mean"], style)
            if regions is metrics["dice"] and (worst := metrics.get("worst_masks", {}).get(region)):
                row["Worst"] = f"{plain(worst[0]['dice'])} in {worst[0]['id']}"
            rows.append(row)
    for name, outcome in outcomes(metrics).items():
        (key, title), pooled = statistic_of(name), outcome["pooled"]
        clinical = metrics.get("clinical", {}).get(name)
        row = {"": output_title(metrics, name), "Patients": str(pooled["patients"]), "Metric": title}
        row |= {"Model": number(pooled[key]), "Age alone": number(pooled.get("age_alone", {}).get(key))}
        row["Clinical baseline"] = number(clinical["alone"]["rival"]) if clinical else NONE
        rows.append(row | {"Verdict": verdict_on(metrics, name)})
    remark = " To beat a baseline, a model must also beat chance among the patients of one site."
    return Table(rows, "Metrics pool all sites." + (remark if outcomes(metrics) else ""))


def verdict_on(metrics: Metrics, output: str) -> str:
    if output in metrics.get("not_predictable", {}):
        return "not predictable"
    return verdicts.verdict(metrics, output, outcomes(metrics)[output])


def sections(metrics: Metrics, mask_plots: Sequence[Plot] = ()) -> Iterator[Section]:
    if "flow" in metrics:
        yield flow_section(metrics["flow"])
    if "cohort" in metrics:
        yield Section("Patients", "", _patient_tables(metrics), stem="characteristics")
    if other := metrics.get("against"):
        table = comparison_table({other["name"]: other["outputs"]}, metrics)
        yield Section(f"Against {other['name']}", f"{other['patients']} patients that neither was fitted on.", [table])
    if metrics["dice"]:
        tables = [*(_mask_table(metrics, region) for region in metrics["dice"]), *_worst_table(metrics)]
        yield Section("Masks", "", tables, mask_plots)
    reasons = metrics.get("not_predictable", {})
    for name in metrics["markers"]:
        yield _marker_section(metrics, name)
        if name == "idh" and metrics["non_enhancing"] and name not in reasons:
            yield _non_enhancing_section(metrics["non_enhancing"])
    if types := metrics.get("types"):
        yield _type_section(types)
    if groups := metrics.get("molecular_groups"):
        yield _group_section(groups)
    for endpoint, key in SUMMARY_KEYS.items():
        if outcome := metrics.get(key):
            yield _survival_section(metrics, endpoint, outcome)
    if metrics.get("rivals"):
        titles = metrics.get("rival_names", {})
        rivals = {str(titles.get(name, name)): found for name, found in metrics["rivals"].items()}
        yield Section("Other models of this training", "", [comparison_table(rivals, metrics)], stem="comparators")
    untested = [
        {"": output_title(metrics, name), "Reason": why}
        for name, why in reasons.items()
        if name not in outcomes(metrics)
    ]
    if untested:
        yield Section("Not predictable", "", [Table(untested)])


def comparison_table(comparisons: dict[str, dict[str, records.Comparison]], metrics: Metrics | None = None) -> Table:
    """`comparisons` holds what `evaluation.comparison.compare` gave, by the comparator's name."""

    def describe(output: str, comparator: str, found: records.Comparison) -> Row:
        measure, _, region = output.partition("_")
        style = ".1f" if measure == "hd95" else ".3f"
        if measure in plots.MASK_TITLES:
            title = f"{REGION_TITLES[region]}: {plots.MASK_TITLES[measure]}"
        else:
            title = f"{output_title(metrics or {}, output)}: {statistic_of(output)[1]}"
        return {
            "": title,
            "Against": comparator,
            "Patients": str(found["patients"]),
            "This model": number(found["model"], style, "\n"),
            "The other": number(found["rival"], style, "\n"),
            "Difference": number(found["lead"], f"+{style}", "\n"),
            "P": p_text(found),
        }

    outputs = dict.fromkeys(output for found in comparisons.values() for output in found)
    return Table(
        [describe(o, name, found[o]) for o in outputs for name, found in comparisons.items() if o in found],
        "On the same patients. P is DeLong's for an AUC, the paired jackknife's for a C-index and Wilcoxon's for "
        "masks, with no allowance for the number of tests.",
    )


def prognosis_rows(metrics: Metrics, endpoint: str = "os") -> list[tuple[str, str]]:
    """An endpoint in brief, as labels and texts. Empty where it was not scored."""
    key, detail = SUMMARY_KEYS[endpoint], metrics.get("prognosis", {}).get(endpoint)
    if not (outcome := metrics.get(key)):
        return []
    pooled = outcome["pooled"]
    rows = {
        "Patients": f"{pooled['patients']}, with {pooled['deaths']} {endpoint_of(metrics, endpoint).events}",
        "Not evaluated": metrics.get("not_evaluated", {}).get(key, NONE),
        "C-index": number(pooled["c_index"]),
        "Age alone": number(pooled.get("age_alone", {}).get("c_index")),
        "Hazard ratio, high to low risk": number(pooled["hazard_ratio"], ".2f"),
    }
    if detail:
        rows["Log-rank test"] = p_text(detail["kaplan_meier"]["log_rank"], named=True)
        rows |= {f"AUC at {point['months']} months": number(point["auc"]) for point in detail["landmarks"]}
    return [(label, text) for label, text in rows.items() if text != NONE]


def _rows(groups: BySite[Group], describe: Callable[..., Row], subgroups: Subgroups[Any] | None = None) -> list[Row]:
    """A row for all patients, for each site if there are several, and for each subgroup."""
    named = [("All patients", groups["pooled"])]
    if len(groups["sites"]) > 1:
        named += groups["sites"].items()
    for division in (subgroups or {}).values():
        named += division.items()
    return [{"": name, **describe(group)} for name, group in named]


def _months(median: float | None) -> str:
    return "not reached" if median is None else f"{median:.1f}"


def _judgement(metrics: Metrics, output: str) -> str:
    """The opening of an output's section."""
    if output in metrics.get("not_evaluated", {}):
        return f"Not evaluated: {metrics['not_evaluated'][output]}."
    outcome = outcomes(metrics)[output]
    group = "one site and one IDH group" if outcome.get("within_idh") else "one site"
    reason = metrics.get("not_predictable", {}).get(output)
    text = f"Not predictable: {reason}." if reason else f"Verdict: {verdict_on(metrics, output)}."
    if within := outcome["within_sites"]:
        chance = "beats" if outcome["beats_chance"] else "does not beat"
        text += f" Comparing only patients of {group}: {number(within)}, which {chance} chance."
    return text


def _output_section(metrics: Metrics, output: str, stem: str, tables: list[Table], drawn: list[Plot]) -> Section:
    """With its comparison with the clinical baseline after the first table."""
    title, text = output_title(metrics, output), _judgement(metrics, output)
    if clinical := metrics.get("clinical", {}).get(output):
        tables = [tables[0], *verdicts.clinical_tables(output, clinical), *tables[1:]]
        drawn = [*drawn, verdicts.ratio_plot(output, stem, title, clinical)]
    if "cohort" in metrics and not drawn:
        text += " " + _NO_PLOTS.format("patients of each class" if output in BINARY else "events")
    return Section(title, text, [table for table in tables if len(table.headings) > 1], drawn, stem)


def _ranking_table(metrics: Metrics, output: str, cases: str, subgroups: Subgroups[Any] | None) -> Table:
    """The AUC or the C-index beside each comparator's. `cases` heads the count of altered patients, or of events."""
    key, statistic = statistic_of(output)

    def describe(group: records.Discrimination) -> Row:
        row = {"Patients": str(group["patients"]), cases.capitalize(): str(group.get("altered", group.get("deaths")))}
        row[statistic] = number(group[key], between="\n")
        for title, other in (("Age alone", group.get("age_alone")), (baseline_name(metrics), group.get("baseline"))):
            # A title such as "Age and KPS" keeps its capitals.
            within_sentence = title.lower() if title[1:].islower() else title
            difference = number(other["lead"], "+.3f", f", {p_text(other, named=True)}\n") if other else NONE
            row[title] = plain(other[key]["value"]) if other else NONE
            row[f"Difference from {within_sentence}"] = difference
        return row

    test = "DeLong's test" if key == "auc" else "the paired jackknife"
    return Table(_rows(outcomes(metrics)[output], describe, subgroups), f"P is from {test}.", stem=key)


def _patient_tables(metrics: Metrics) -> list[Table]:
    cohort, markers = metrics["cohort"], {name: marker_of(metrics, name) for name in BINARY}
    endpoints = {name: endpoint_of(metrics, name) for name in ENDPOINTS}
    short = {name: name.upper() if names is ENDPOINTS[name] else names.title for name, names in endpoints.items()}
    titles = {"female": "Female"} | {name: f"{m.title} {m.altered}" for name, m in markers.items()}
    titles |= {"grade4": "Grade 4"} | {name: f"{short[name]}: {names.events}" for name, names in endpoints.items()}

    def describe(group: records.Description) -> Row:
        cells = {"Patients": str(group["patients"])}
        for name in (*NUMBERS, *titles):
            if not isinstance(found := group.get(name), dict):
                continue
            if name in NUMBERS:
                low, median, high = (plain(q, ".1f" if name.endswith("_ml") else ".0f") for q in found["quartiles"])
                known = "" if found["known"] == group["patients"] else f"\nn = {found['known']}"
                cells[NUMBERS[name]] = f"{median} ({low} to {high}){known}"
            else:
                cells[titles[name]] = f"{found['count']} of {found['known']} ({found['count'] / found['known']:.0%})"
            if name in ENDPOINTS:
                cells[f"{short[name]}: median, months"] = _months(found["median_months"])
                cells[f"{short[name]}: median follow-up"] = _months(found["follow_up_months"])
        return cells

    # The table is turned, so that each group is a column.
    columns = _rows(cohort, describe)
    width = math.ceil(len(columns) / math.ceil(len(columns) / _MOST_COLUMNS))
    tables = []
    for start in range(0, len(columns), width):
        shown = columns[start : start + width]
        rows = [{"": label} | {cells[""]: cells.get(label, NONE) for cells in shown} for label in columns[0] if label]
        is_last = start + width >= len(columns)
        tables.append(Table(rows, "Medians with quartiles, and counts among those with a result." if is_last else ""))
    return tables


def _mask_table(metrics: Metrics, region: str) -> Table:
    def dice(group: records.MaskGroup) -> Row:
        cells = {"Mean Dice": number(group["mean"]), "Median": plain(group["median"]), "Lowest": plain(group["lowest"])}
        return {"Patients": str(group["patients"]), **cells}

    def distance(group: records.MaskGroup) -> Row:
        cells = {"Mean HD95, mm": number(group["mean"], ".1f"), "Median HD95": plain(group["median"], ".1f")}
        return {**cells, "One mask empty": str(group["one_empty"])}

    def rows(measure: Literal["dice", "hd95"], describe: Callable[[records.MaskGroup], Row]) -> list[Row]:
        return _rows(metrics[measure][region], describe, metrics.get("mask_subgroups", {}).get(measure, {}).get(region))

    distances = {row[""]: row for row in rows("hd95", distance)} if region in metrics.get("hd95", {}) else {}
    joined = [row | distances.get(row[""], {}) for row in rows("dice", dice)]
    caption = "Where only one of the two masks is empty, Dice is 0 and there is no distance." if distances else ""
    return Table([{REGION_TITLES[region]: row.pop(""), **row} for row in joined], caption, stem=region)


def _worst_table(metrics: Metrics) -> list[Table]:
    rows = [
        {"Region": REGION_TITLES[region], "Patient": one["id"], "Dice": plain(one["dice"])}
        for region, worst in metrics.get("worst_masks", {}).items()
        for one in worst
    ]
    return [Table(rows, "patients.csv has every patient's Dice.", "The lowest Dice")] if rows else []


def _marker_section(metrics: Metrics, name: str) -> Section:
    def calls(group: records.MarkerGroup) -> Row:
        found = group["calls"] or records.Calls()
        return {
            "Indeterminate": number(found["indeterminate"], ".0%"),
            "Sensitivity": number(found["sensitivity"], ".0%"),
            "Specificity": number(found["specificity"], ".0%"),
        }

    def calibration(group: records.MarkerGroup) -> Row:
        found = group["calibration"]
        return {
            "Mean predicted": plain(found["predicted"], ".0%"),
            "Observed": number(found["observed"], ".0%"),
            "Calibration slope": number(found["slope"], ".2f"),
            "Brier score": plain(found["brier"]),
        }

    outcome, altered = metrics["markers"][name], marker_of(metrics, name).altered
    detail = metrics.get("classification", {}).get(name)
    tables, tested = [_ranking_table(metrics, name, altered, detail["subgroups"] if detail else None)], ""
    if detail:
        tables.append(_measure_table(detail, altered))
        if test := detail["calibration"]["hosmer_lemeshow"]:
            tested = f"Hosmer-Lemeshow in {test['df']} groups: χ² = {test['chi_square']:.1f}, {p_text(test, True)}."
    elif outcome["pooled"]["calls"]:
        caption = f"Sensitivity is for '{altered}'. It and specificity are among the patients who got a call."
        tables.append(Table(_rows(outcome, calls), caption, stem="calls"))
    tables.append(Table(_rows(outcome, calibration), tested, stem="calibration"))
    return _output_section(metrics, name, name, tables, plots.marker_plots(metrics, name) if detail else [])


def _measure_table(detail: records.MarkerDetails, altered: str) -> Table:
    def describe(group: records.Calls) -> Row:
        classes = group["truly_altered"], group["truly_unaltered"]
        uncalled, total = sum(c["indeterminate"] for c in classes), sum(sum(c.values()) for c in classes)
        called = f"{total - uncalled} of {total}" if uncalled else str(total)
        return {"Called": called, **{title: number(group[name], ".2f", "\n") for name, title in _MEASURES.items()}}

    rows = _rows(detail, describe, detail["subgroups"])
    if not detail["own_calls"]:
        return Table(rows, f"Positive is '{altered}', called from a probability of 50% up.", stem="calls")
    caption = f"Positive is '{altered}'. By the model's own thresholds, among the patients who got a call."
    return Table([*rows, {"": "All, called at 50%", **describe(detail["at_half"])}], caption, stem="calls")


def _non_enhancing_section(found: records.NonEnhancing) -> Section:
    def describe(truth: str, group: records.NonEnhancingGroup) -> Row:
        calls = group.get("calls", {})
        return {
            "Truth": truth,
            "Patients": str(group["patients"]),
            "Called mutant": plain(calls.get("altered"), "d"),
            "Indeterminate": plain(calls.get("indeterminate"), "d"),
            "Called wildtype": plain(calls.get("unaltered"), "d"),
            "Over 50% mutant": str(group["over_half"]),
            "Baseline over 50%": plain(group.get("baseline_over_half"), "d"),
            "Share called mutant": number(group.get("called_mutant"), ".0%"),
        }

    text = (
        f"Under {found['enhancing_under_ml']} mL of enhancement. Calling an IDH-wildtype one mutant is the most "
        "harmful mistake: it passes a likely glioblastoma off as a slow-growing tumour."
    )
    rows = [describe("IDH-wildtype", found["wildtype"]), describe("IDH-mutant", found["mutant"])]
    return Section("IDH in non-enhancing tumours", text, [Table(rows)])


def _type_section(types: records.Types) -> Section:
    sentences = [f"Each patient is given their likeliest type. {_share_right(types)}"]
    if types["derived_from_markers"]:
        sentences.append("The model gives no type of its own: these follow from its markers, by the WHO 2021 tree.")
    if types["presumed"]:
        sentences.append(
            f"{types['presumed']} patients lack a result that could change their actual type. They count under the "
            f"type that at least {SURE:.0%} of such patients have in TCGA."
        )
    if types["left_out"]:
        sentences.append(f"Left out, because their results leave the type open: {types['left_out']}.")
    titles = [f"{letter}: {title}" for letter, title in zip(types["labels"], types["titles"], strict=True)]
    drawn = plots.confusion_plots("types", "The five types", types)
    return Section("WHO 2021 types", " ".join(sentences), [_class_table(types, titles)], drawn)


def _group_section(groups: records.MolecularGroups) -> Section:
    def describe(group: records.Discrimination) -> Row:
        actual = group.get("actual", {})
        return {
            "Patients": str(group["patients"]),
            "Events": str(group["deaths"]),
            "C-index, predicted groups": number(group["c_index"]),
            "C-index, actual groups": number(actual.get("c_index")),
            "P": p_text(actual),
        }

    tables, drawn = [_class_table(groups, groups["labels"])], []
    for endpoint, survival in (("os", groups.get("os")), ("pfs", groups.get("pfs"))):
        if survival:
            rows = _rows(BySite(pooled=survival["pooled"], sites={}), describe, survival["subgroups"])
            caption = f"{ENDPOINTS[endpoint].title}, with the groups in a fixed order of outlook. 'Other' is left out."
            tables.append(Table(rows, caption, stem=endpoint))
            drawn += plots.group_plots(endpoint, survival)
    drawn += plots.confusion_plots("groups", "Molecular groups", groups)
    text = (
        f"From the calls on IDH, 1p/19q and TERT, or the likelier state where there is no call. {_share_right(groups)}"
    )
    return Section("Molecular groups", text, tables, drawn)


def _share_right(confusion: records.Confusion) -> str:
    return f"Right in {number(confusion['accuracy'], '.0%')} of {confusion['patients']} patients."


def _class_table(confusion: records.Confusion, titles: list[str]) -> Table:
    def describe(index: int) -> Row:
        return {
            "": titles[index],
            "Actual": str(sum(confusion["counts"][index])),
            "Predicted": str(sum(row[index] for row in confusion["counts"])),
            "Sensitivity": number(confusion["sensitivity"][index], ".0%"),
            "PPV": number(confusion["ppv"][index], ".0%"),
        }

    return Table([describe(index) for index in range(len(titles))])


def _survival_section(metrics: Metrics, endpoint: str, outcome: Outcome[records.SurvivalGroup]) -> Section:
    def risk_groups(group: records.SurvivalGroup) -> Row:
        row = {"Hazard ratio, high to low risk": number(group["hazard_ratio"], ".2f")}
        curves = group.get("kaplan_meier")
        if curves and "all" not in curves["groups"]:
            for risk in ("low", "high"):
                curve = curves["groups"].get(risk)
                median = f"{_months(curve['median_months'])} (n = {curve['patients']})" if curve else NONE
                row[f"Median months, {risk} risk"] = median
            row["Log-rank P"] = p_text(curves["log_rank"])
        return row

    def calibration(group: records.SurvivalGroup) -> Row:
        return {
            f"{names.state} at {at['months']} months": f"{at['predicted']:.0%} / {number(at['observed'], '.0%')}"
            for at in group["calibration"]
        }

    key, names = SUMMARY_KEYS[endpoint], endpoint_of(metrics, endpoint)
    detail = metrics.get("prognosis", {}).get(endpoint)
    subgroups = detail["subgroups"] if detail else None
    with_curves: BySite[records.SurvivalGroup] = outcome
    if detail:
        with_curves = {
            "pooled": {**outcome["pooled"], "kaplan_meier": detail["kaplan_meier"]},
            "sites": {site: group | detail["sites"][site] for site, group in outcome["sites"].items()},
        }
    tables = [
        _ranking_table(metrics, key, names.events, subgroups),
        Table(
            _rows(with_curves, risk_groups, subgroups),
            "High risk means a score above the model's own cut-off.",
            stem="risk groups",
        ),
        Table(_rows(outcome, calibration), "The mean predicted share / the Kaplan-Meier estimate.", stem="calibration"),
    ]
    if detail:
        tables.append(_landmark_table(detail))
    return _output_section(metrics, key, endpoint, tables, plots.survival_plots(metrics, endpoint) if detail else [])


def _landmark_table(detail: records.SurvivalDetails) -> Table:
    rows = [
        {
            "Months": str(point["months"]),
            "Events by then": str(point["events"]),
            "Followed longer": str(point["followed_longer"]),
            "Time-dependent AUC": number(point["auc"]),
            "Age alone": number(point["age_alone"]),
            "Hosmer-Lemeshow P": p_text(point["calibration"]["hosmer_lemeshow"]) if point["calibration"] else NONE,
        }
        for point in detail["landmarks"]
    ]
    rows += [{"Months": months, "Not evaluated": why} for months, why in detail["landmarks_left_out"].items()]
    caption = "Both allow for censoring. A small Hosmer-Lemeshow P means that the predicted shares are off."
    return Table(rows, caption, stem="time-dependent auc")
