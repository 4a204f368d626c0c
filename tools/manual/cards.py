"""The tables of docs/model-cards.md and of the README, from the bundled models' own cards."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from markup import table

from gliomakit.core.names import MARKERS, REGION_TITLES, SURVIVAL
from gliomakit.core.summary import marker_text
from gliomakit.evaluation.wording import number, statistic_of, title_of
from gliomakit.models.folder import BUNDLED, load_model
from gliomakit.predictors.gate import outcome_of
from gliomakit.predictors.nomogram.terms import title_of as title_of_term
from gliomakit.predictors.table import CODEL, PFS
from gliomakit.segmentation.hints import MODEL as HINT_MODEL

Json = Mapping[str, Any]

# A site with fewer patients gets no row, because its interval would say nothing.
_FEWEST_PATIENTS = 50
_AMONG_MUTANT = "1p/19q in IDH-mutant tumours"
_SEQUENCE_CARD = BUNDLED.parents[1] / "preprocess" / "sequence_model" / "card.json"
_VARIANTS = {
    "full": "Scans with T1c and FLAIR, and the age",
    "full_no_age": "The same without the age",
    "no_scans": "A mask or volumes, and the age",
    "no_scans_no_age": "The same without the age",
    "no_enhancing": "Scans without T1c, and the age",
    "no_enhancing_no_age": "The same without the age",
}


def headline() -> str:
    dice, default = _validation("segmenter")["dice"], _validation("default")
    means = " / ".join(f"{dice[region]['pooled']['mean']['value']:.2f}" for region in dice)
    rows = [["Dice: whole, core, enhancing", str(dice["whole"]["pooled"]["patients"]), means, ""]]
    lower_grade = default["further"]["lower_grade"]
    groups = {
        "IDH, AUC": default["markers"]["idh"]["pooled"],
        "IDH in lower-grade tumours, AUC": lower_grade["idh"],
        f"{_AMONG_MUTANT}, AUC": lower_grade[CODEL],
        "Grade 4, AUC": default["markers"]["grade4"]["pooled"],
        "Survival, C-index": default["survival"]["pooled"],
    }
    for title, group in groups.items():
        statistic = "auc" if "auc" in group else "c_index"
        age = number(group["age_alone"][statistic], ".2f")
        rows.append([title, f"{group['patients']:,}", number(group[statistic], ".2f"), age])
    return table(["On patients not trained on", "Patients", "GliomaKit (95% interval)", "Age alone"], rows)


def segmenter() -> str:
    dice = _validation("segmenter")["dice"]
    by_region = [{"All": region["pooled"], **region["sites"]} for region in dice.values()]
    rows = [
        [site, str(group["patients"]), *(number(region[site]["mean"]) for region in by_region)]
        for site, group in by_region[0].items()
    ]
    held_out = _validation("segmenter")["held_out"]
    whole = held_out["dice"]["whole"]["pooled"]
    method = (
        f"Method: {_validation('segmenter')['method']}.\n\n"
        f"The bundled weights reach a whole-tumour Dice of {number(whole['mean'])} in {whole['patients']} patients "
        f"of {held_out['method']}."
    )
    return f"{table(['Mean Dice', 'Patients', *(REGION_TITLES[region] for region in dice)], rows)}\n\n{method}"


def default_by_site() -> str:
    validation, rows = _validation("default"), []
    for output in ("idh", "grade4", SURVIVAL):
        for site, group in _sites(_outcome(validation, output), output):
            rows.append([_metric_title(output), site, *_compared(group, output)])
    return table(["Output", "Site", *_comparison_headings("`volumetric`")], rows)


def default_lower_grade() -> str:
    found = _validation("default")["further"]["lower_grade"]
    calls = found["idh"]["calls"]
    mutant, wildtype = (_call_counts(calls[name]) for name in ("truly_altered", "truly_unaltered"))
    return (
        f"{_further_table(found, '`volumetric`')}\n\n"
        f"IDH was left indeterminate in {number(calls['indeterminate'], '.0%')}. Counted as mutant / indeterminate / "
        f"wildtype, the calls were {mutant} for the mutant tumours, and {wildtype} for the wildtype ones."
    )


def default_by_inputs() -> str:
    """Each variant's metrics among patients of one site, and its calls of IDH."""
    validation, rows = _validation("default"), []
    for name, title in _VARIANTS.items():
        found = validation["variants"].get(name, validation)
        metrics = [
            "Not shown" if output in found["not_predictable"] else number(_outcome(found, output)["within_sites"])
            for output in ("idh", "grade4", SURVIVAL)
        ]
        calls = found["markers"]["idh"]["pooled"]["calls"]
        rows.append([title, *metrics, _call_counts(calls["truly_altered"]), _call_counts(calls["truly_unaltered"])])
    headings = ["Inputs", "IDH AUC", "Grade 4 AUC", "C-index", "Calls of mutant tumours", "Calls of wildtype tumours"]
    return table(headings, rows)


def default_non_enhancing() -> str:
    validation, rows = _validation("default"), []
    for name in ("full", "no_scans"):
        found = validation["variants"].get(name, validation)["non_enhancing"]
        rows.append([_VARIANTS[name], *(_call_counts(found[state]["calls"]) for state in ("mutant", "wildtype"))])
    return table(["Under 0.5 mL of enhancement", "Calls of mutant tumours", "Calls of wildtype tumours"], rows)


def default_other_markers() -> str:
    validation, rows = _validation("default"), []
    for marker in (name for name in MARKERS if MARKERS[name].follows_idh):
        within, reason = validation["markers"][marker]["within_sites"], validation["not_predictable"].get(marker)
        # The reason ends with figures of its own, in brackets.
        shown = f"No: {reason.partition(' (')[0]}" if reason else "With scans"
        rows.append([title_of(marker), str(within["patients"]) if within else "", number(within), shown])
    return table(["Marker", "Patients", "AUC within IDH groups", "Shown"], rows)


def default_calibration() -> str:
    validation, rows = _validation("default"), []
    for marker in ("idh", "grade4"):
        for site, group in validation["markers"][marker]["sites"].items():
            found = group["calibration"]
            if group["patients"] >= _FEWEST_PATIENTS:
                shares = (f"{share:.0%}" for share in (found["predicted"], found["observed"]["value"]))
                rows.append([marker_text(marker, True), site, *shares, number(found["slope"], ".2f")])
    return table(["Output", "Site", "Mean predicted", "Observed", "Calibration slope"], rows)


def nomogram_terms() -> str:
    rows = [
        [title_of_term(name), contrast, number(ratio, ".2f")]
        for name, term in _validation("nomogram")["cox"]["os"]["final"]["terms"].items()
        for contrast, ratio in term["hazard_ratios"].items()
    ]
    return table(["Term", "Comparison", "Hazard ratio for death"], rows)


def nomogram_by_site() -> str:
    validation, rows = _validation("nomogram"), []
    for output in (SURVIVAL, PFS):
        for site, group in _sites(_outcome(validation, output), output):
            if site == "All" or not site.startswith("TCGA"):
                rows.append([title_of(output), site, *_compared(group, output)[:-1]])
    blind = validation["further"]["c_index_without_pathology"]
    sites = ", ".join(f"{site} {value:.3f}" for site, value in blind["sites"].items())
    within = "{:.3f} ({:.3f} to {:.3f})".format(*blind["within_sites"])
    return (
        f"{table(['C-index, from pathology', 'Site', *_comparison_headings('')[:-1]], rows)}\n\n"
        f"Without any pathology, the C-index within sites is {within} in {blind['patients']:,} patients: {sites}."
    )


def nomogram_glioblastoma() -> str:
    medians = _validation("nomogram")["further"]["glioblastoma_medians"]
    groups = medians["sites"] | {f"Predicted {band}": group for band, group in medians["bands"].items()}
    rows = [
        [name, str(group["patients"]), f"{group['predicted']:.1f}", f"{group['observed']:.1f}"]
        for name, group in groups.items()
    ]
    return table(["Known glioblastomas", "Patients", "Predicted median, months", "Observed median"], rows)


def multitask() -> str:
    validation = _validation("multitask")
    outputs = ("idh", CODEL, "grade4", SURVIVAL)
    rows = [[_metric_title(output), *_compared(_outcome(validation, output)["pooled"], output)] for output in outputs]
    return table(["Output", *_comparison_headings("`default`")], rows)


def multitask_blended() -> str:
    return _further_table(_validation("multitask")["further"]["blended"], "the regressions alone")


def _further_table(markers: Json, baseline: str) -> str:
    rows = [
        [
            f"{_AMONG_MUTANT}, AUC" if marker == CODEL else _metric_title(marker),
            *_compared(group, marker),
            number(group["calibration"]["slope"], ".2f"),
        ]
        for marker, group in markers.items()
    ]
    return table(["Output", *_comparison_headings(baseline), "Calibration slope"], rows)


def terms() -> str:
    """Each model's patients, and its terms word for word, since some must stay with every copy."""
    cards = {path.parent.name: json.loads(path.read_bytes()) for path in sorted(BUNDLED.glob("*/model.json"))}
    lines = [
        f"- **`{name}`**, {card['training']['patients']:,} patients. {card['terms']}" for name, card in cards.items()
    ]
    clicks = load_model(HINT_MODEL).card
    lines.append(f"- **The click network**, {clicks.training['patients']} patients. {clicks.terms}")
    card = json.loads(_SEQUENCE_CARD.read_bytes())
    lines.append(f"- **The sequence model**, {len(card['training']['patients'])} patients. {card['terms']}")
    return "\n".join(lines)


def _validation(model: str) -> Any:
    return load_model(model).card.validation


def _outcome(validation: Any, output: str) -> Json:
    found = outcome_of(validation, output)
    assert found, f"The card has no validation of {output}."
    return found


def _sites(outcome: Json, output: str) -> Iterator[tuple[str, Json]]:
    for site, group in {"All": outcome["pooled"], **outcome["sites"]}.items():
        if group["patients"] >= _FEWEST_PATIENTS and group[statistic_of(output)[0]]:
            yield site, group


def _metric_title(output: str) -> str:
    return f"{'Grade 4' if output == 'grade4' else title_of(output)}, {statistic_of(output)[1]}"


def _comparison_headings(baseline: str) -> list[str]:
    return ["Patients", "Model", "Difference from age alone", f"Difference from {baseline}"]


def _compared(group: Json, output: str) -> list[str]:
    differences = (number(group.get(name, {}).get("lead"), "+.3f") for name in ("age_alone", "baseline"))
    return [f"{group['patients']:,}", number(group[statistic_of(output)[0]]), *differences]


def _call_counts(calls: Mapping[str, int]) -> str:
    return "{altered} / {indeterminate} / {unaltered}".format_map(calls)
