"""A nomogram model's own tables and figures, for `glioma evaluate`."""

from collections.abc import Iterator

from gliomakit.core.nomogram import nomogram_svg
from gliomakit.evaluation.figures import Figures
from gliomakit.evaluation.wording import NONE, Row, number, p_text
from gliomakit.learners.nomogram.chart import blank_chart
from gliomakit.learners.nomogram.model import FULL, Nomogram, unpack
from gliomakit.learners.nomogram.terms import title_of
from gliomakit.models.folder import Model
from gliomakit.report.plots import interval_chart
from gliomakit.survival.time import ENDPOINTS


def tables(model: Model) -> dict[str, list[Row]]:
    return {_caption(title, cox): _rows(cox) for _, _, title, _, cox in _each(model)}


def figures(model: Model) -> dict[str, tuple[str, str]]:
    drawn, forests = {}, {}
    for stem, endpoint, title, nomogram, cox in _each(model):
        warning = f". Not to be used, because {nomogram.refusal}" if nomogram.refusal else ""
        chart = nomogram_svg({"endpoints": {endpoint: blank_chart(nomogram, endpoint)}})
        drawn[f"nomogram_{stem}"] = f"{title}: the nomogram{warning}", chart
        ratios = {
            f"{title_of(name)}: {label.partition(' against ')[0]}": (ratio["value"], ratio["low"], ratio["high"])
            for name, term in cox["final"]["terms"].items()
            for label, ratio in term["hazard_ratios"].items()
        }
        forests[f"hazard_ratios_{stem}"] = f"{title}: hazard ratios", interval_chart(ratios, "Hazard ratio")
    return drawn | forests


def _each(model: Model) -> Iterator[tuple[str, str, str, Nomogram, Figures]]:
    for variant, endpoints in unpack(model).items():
        summary = model.card.validation if variant == FULL else model.card.validation["variants"][variant]
        for endpoint, nomogram in endpoints.items():
            stem, title = endpoint, ENDPOINTS[endpoint].title
            if variant != FULL:
                stem, title = f"{stem}_{variant}", f"{title} from {summary['inputs']}"
            yield stem, endpoint, title, nomogram, summary["cox"][endpoint]


def _caption(title: str, cox: Figures) -> str:
    together, final, overall = cox["multivariate"], cox["final"], cox["proportional_hazards"]["global"]
    sentences = [
        f"{title}: hazard ratios. P is Wald's, for the whole term. The multivariate fit has {together['patients']} "
        f"patients, and the nomogram {final['patients']}, with {final['events']} events.",
        f"Proportional hazards, all terms together: {p_text(overall, named=True)}.",
    ]
    if overall["p_value"] < 0.05:
        sentences.append("So some effect changes with time, and its ratio is an average over the follow-up.")
    if any(regression["penalised"] for regression in (*cox["univariate"], together, final)):
        sentences.append("A fit without a finite solution, as for a category with no event, was given a weak prior.")
    sentences += [f"{title_of(name)} is left out: {why}." for name, why in cox["left_out"].items()]
    return " ".join(sentences)


def _rows(cox: Figures) -> list[Row]:
    rows = []
    for alone in cox["univariate"]:
        ((name, own),) = alone["terms"].items()
        steps = {"Univariate": alone, "Multivariate": cox["multivariate"], "Nomogram": cox["final"]}
        found = {heading: fit["terms"][name] for heading, fit in steps.items() if name in fit["terms"]}
        first, *others = own["hazard_ratios"]
        row = {"": title_of(name) if others else f"{title_of(name)}\n{first}", "Patients": str(alone["patients"])}
        row |= dict.fromkeys(steps, NONE)
        for heading, term in found.items():
            p = p_text(term, named=True)
            row[heading] = p if others else number(term["hazard_ratios"][first], ".2f", f", {p}\n")
        rows.append(row | {"Proportional hazards P": p_text(cox["proportional_hazards"]["terms"].get(name))})
        # P belongs to the whole category, so its levels have rows of their own.
        for label in own["hazard_ratios"] if others else ():
            ratios = {heading: number(term["hazard_ratios"][label], ".2f") for heading, term in found.items()}
            rows.append(dict.fromkeys(rows[-1], "") | {"": f"\n{label}"} | ratios)
    return rows
