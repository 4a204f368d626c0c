"""The `nomogram` recipe, and its report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.nomogram import nomogram_svg
from gliomakit.core.progress import Progress
from gliomakit.evaluation import wording
from gliomakit.evaluation.wording import NONE, Plot, Row, Section, number, p_text
from gliomakit.models.folder import Model
from gliomakit.predictors.base import Contents, FitResult, Json, Predictor, Task
from gliomakit.predictors.nomogram.chart import blank_chart
from gliomakit.predictors.nomogram.model import FittedNomograms, columns_of, read_terms
from gliomakit.predictors.nomogram.selection import Rules, fit_nomogram
from gliomakit.predictors.nomogram.terms import (
    GROUP,
    IMAGING,
    KPS_BAND,
    OF_A_CASE,
    TYPE,
    column_of,
    markers_of,
    title_of,
)
from gliomakit.predictors.splits import FEWEST_PATIENTS, ValidationSettings
from gliomakit.predictors.table import ENDPOINT_OF, RESULT_COLUMNS, Table, has_result
from gliomakit.predictors.trained import load_trained
from gliomakit.report.plots import interval_chart
from gliomakit.survival.time import ENDPOINTS

# The second variant exists where the first takes an input, such as KPS, that an analysis may not have.
FULL, FOR_A_CASE = "full", "case"
FEWEST_EVENTS = 20
_CLINICAL, _TREATMENT = ("age", "sex", "kps"), ("resection", "radiotherapy", "chemotherapy")
PRESETS = {
    "default": (*_CLINICAL, "resection", "grade4", GROUP, "idh", "codel_1p19q", "tert", "mgmt"),
    "paper": (*_CLINICAL, "lobe", "side", "histology", "grade", *_TREATMENT, GROUP),
    # That of the bundled model, which gives an analysis its curve.
    "prognosis": ("age", TYPE, "grade", "mgmt", KPS_BAND, "resection", IMAGING),
}
_PRESET_RULES: dict[str, Json] = {"paper": {"stepwise": False}, "prognosis": {"assume_unknown": True, "coverage": 0.1}}
# The follow-up itself, and what says only where a patient came from.
_NO_INPUTS = ("os_days", "os_event", "pfs_days", "pfs_event", "id", "patient", "site", "collection", "fold")


@dataclass(frozen=True)
class Settings(Rules, ValidationSettings):
    preset: str = "default"
    # Columns of the cohort, in place of the preset's.
    candidates: tuple[str, ...] = ()


class NomogramPredictor(Predictor[Settings]):
    description = "Nomograms from Cox regression on the terms that passed a univariate and a multivariate test."
    outputs = tuple(ENDPOINT_OF)

    def configure(self) -> Settings:
        settings = self.options.apply(Settings(**_PRESET_RULES.get(str(self.options.settings.get("preset")), {})))
        require_choice("preset", settings.preset, PRESETS)
        if not (0 < settings.alpha <= 1 and 0 <= settings.coverage <= 1):
            raise GliomaError("The settings alpha and coverage are shares, from 0 to 1, and alpha is not 0.")
        if unfit := [name for name in settings.candidates if name in _NO_INPUTS]:
            raise GliomaError(f"{unfit[0]} cannot be a candidate: it is the outcome, or says where a patient is from.")
        return settings

    def skipped_targets(self, patients: Table) -> dict[str, str]:
        reasons = {}
        for output, endpoint in ENDPOINT_OF.items():
            events = patients[f"{endpoint}_event"][has_result(patients, output)] == 1
            if len(events) < FEWEST_PATIENTS or events.sum() < FEWEST_EVENTS:
                reasons[output] = (
                    f"it needs {FEWEST_PATIENTS} adults with {endpoint}_days and {endpoint}_event, and {FEWEST_EVENTS} "
                    f"{ENDPOINTS[endpoint].events}; there are {len(events)}, with {events.sum()}"
                )
        return reasons

    def read(self, cohort: pd.DataFrame, progress: Progress) -> Table:
        self.config = replace(self.config, candidates=_candidates(cohort, self.config))
        cohort = cohort[has_result(Table.of(cohort, RESULT_COLUMNS), *self.outputs)]
        own = [name for name in self.config.candidates if not markers_of(name)]
        patients = read_terms(cohort, columns_of({name: _is_category(cohort[column_of(name)]) for name in own}))
        if self.config.assume_unknown and np.isnan(patients["idh"]).all():
            raise GliomaError("To assume unknown values, a nomogram needs IDH results, and this cohort has none.")
        return patients

    def _candidates_of(self, variant: str) -> Sequence[str]:
        if variant == FULL:
            return self.config.candidates
        names = ("grade4" if name == "grade" else name for name in self.config.candidates)
        return [name for name in dict.fromkeys(names) if name in OF_A_CASE]

    def variants(self, patients: Table) -> dict[str, Table]:
        skipped = self.skipped_targets(patients)
        full = self.fit(patients, Task([output for output in self.outputs if output not in skipped], FULL))
        if not full.model.outputs:
            causes = " ".join(f"{wording.title_of(name)}: {why}." for name, why in (skipped | {**full.skipped}).items())
            raise GliomaError(f"No nomogram can be fitted to this cohort. {causes}")
        suits_any_case = self.config.assume_unknown or set(full.model.inputs) <= set(OF_A_CASE)
        if self._candidates_of(FOR_A_CASE) and not suits_any_case:
            return {FULL: patients, FOR_A_CASE: patients}
        return {FULL: patients}

    def fit(self, patients: Table, task: Task) -> FitResult:
        nomograms, regressions, skipped = {}, {}, {}
        for output in task.outputs:
            endpoint, followed = ENDPOINT_OF[output], patients.rows(has_result(patients, output))
            days, died = followed[f"{endpoint}_days"], followed[f"{endpoint}_event"] == 1
            try:
                found = fit_nomogram(followed, days, died, self._candidates_of(task.variant), self.config)
                nomograms[endpoint], regressions[endpoint] = found
            except GliomaError as error:
                skipped[output] = str(error).rstrip(".")
        metrics: Json = {"cox": regressions} | ({} if task.variant == FULL else {"inputs": "age and markers alone"})
        return FitResult(FittedNomograms(nomograms), skipped=skipped, metrics=metrics)

    def describe(self, contents: Contents) -> Contents:
        return replace(contents, card=replace(contents.card, settings=asdict(self.config) | contents.card.settings))

    @classmethod
    def report(cls, model: Model) -> Section:
        tables, charts, forests = [], [], []
        for name, variant in load_trained(model).variants.items():
            assert isinstance(variant.model, FittedNomograms)
            metrics = model.card.validation if name == FULL else model.card.validation["variants"][name]
            for output, endpoint in ENDPOINT_OF.items():
                if not (nomogram := variant.model.nomograms.get(endpoint)):
                    continue
                stem, title, cox = endpoint, ENDPOINTS[endpoint].title, metrics["cox"][endpoint]
                if name != FULL:
                    stem, title = f"{stem}_{name}", f"{title} from {metrics['inputs']}"
                warning = f". Not to be used, because {variant.reasons[output]}" if output in variant.reasons else ""
                strata = (False, True) if nomogram.by_idh else (False,)
                blank = {f"{endpoint}_{is_mutant}": blank_chart(nomogram, endpoint, is_mutant) for is_mutant in strata}
                drawing = nomogram_svg({"endpoints": blank})
                tables.append(wording.Table(_rows(cox), _caption(cox), f"{title}: hazard ratios"))
                charts.append(Plot(f"nomogram_{stem}", f"{title}: the nomogram{warning}", drawing, wide=True))
                forests.append(Plot(f"hazard_ratios_{stem}", f"{title}: hazard ratios", _forest_plot(cox), wide=True))
        return Section("", "", tables, charts + forests)


def _candidates(cohort: pd.DataFrame, settings: Settings) -> tuple[str, ...]:
    def present(name: str) -> bool:
        return all(part in cohort and cohort[part].notna().any() for part in markers_of(name) or [column_of(name)])

    if absent := [name for name in settings.candidates if not present(name)]:
        raise GliomaError(
            f"The cohort has no values for the candidate {absent[0]!r}. `glioma cohort` shows its columns."
        )
    preset = PRESETS[settings.preset]
    if not (found := tuple(filter(present, dict.fromkeys(settings.candidates or preset)))):
        raise GliomaError(f"The cohort has none of {', '.join(preset)}. Name its columns with --set candidates=A,B.")
    return found


def _is_category(column: pd.Series) -> bool:
    """Text, the grade, and a covariate that holds only 0 and 1."""
    values = column.dropna()
    return column.name == "grade" or not pd.api.types.is_numeric_dtype(values) or bool(values.isin((0, 1)).all())


def _forest_plot(cox: Json) -> str:
    ratios = {
        f"{title_of(name)}: {label.partition(' against ')[0]}": (ratio["value"], ratio["low"], ratio["high"])
        for name, term in cox["final"]["terms"].items()
        for label, ratio in term["hazard_ratios"].items()
    }
    return interval_chart(ratios, "Hazard ratio")


def _caption(cox: Json) -> str:
    together, final, overall = cox["multivariate"], cox["final"], cox["proportional_hazards"]["global"]
    sentences = [
        f"P is Wald's, for the whole term. The multivariate fit has {together['patients']} "
        f"patients, and the nomogram {final['patients']}, with {final['events']} events.",
        f"Proportional hazards, all terms together: {p_text(overall, named=True)}.",
    ]
    if overall["p_value"] < 0.05:
        sentences.append("So some effect changes with time, and its ratio is an average over the follow-up.")
    if any(regression["penalised"] for regression in (*cox["univariate"], together, final)):
        sentences.append("A fit without a finite solution, as for a category with no event, was given a weak prior.")
    sentences += [f"{title_of(name)} is left out: {why}." for name, why in cox["left_out"].items()]
    return " ".join(sentences)


def _rows(cox: Json) -> list[Row]:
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
