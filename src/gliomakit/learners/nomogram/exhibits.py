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
        f"{title}: hazard ratios, with Wald's P for each term. The multivariate fit has {together['patients']} "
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
        for index, label in enumerate(own["hazard_ratios"]):
            row = {"": f"{title_of(name)}\n{label}", "Patients": str(alone["patients"])}
            for heading, regression in steps.items():
                term = regression["terms"].get(name)
                between = "\n" if index else f", {p_text(term, named=True)}\n"
                row[heading] = number(term["hazard_ratios"][label], ".2f", between) if term else NONE
            drift = None if index else cox["proportional_hazards"]["terms"].get(name)
            rows.append(row | {"Proportional hazards P": p_text(drift)})
    return rows
