"""The one driver: it splits the patients, cross-validates, sets thresholds, applies the gate and writes the card."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib.externals.loky import get_reusable_executor

from gliomakit.cohort.patients import first_studies
from gliomakit.cohort.targets import define_target, find_covariates, with_target
from gliomakit.core.errors import GliomaError
from gliomakit.core.machine import cores
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.targets import BINARY
from gliomakit.core.training import LEARNER_OPTIONS, NETWORK_OPTIONS, TrainOptions
from gliomakit.core.version import __version__
from gliomakit.evaluation import flow
from gliomakit.evaluation.comparison import compare_within
from gliomakit.evaluation.description import provenance
from gliomakit.evaluation.metrics import summarise, with_truth
from gliomakit.evaluation.records import Summary
from gliomakit.evaluation.scores import column, known, sites
from gliomakit.evaluation.wording import title_of
from gliomakit.genotype.calls import Band
from gliomakit.models.folder import Card, Model, check_destination, save_model
from gliomakit.predictors import gate
from gliomakit.predictors.base import ONLY, Contents, FitResult, FittedPredictor, Json, Predictor, Sources, Task
from gliomakit.predictors.inputs import ADULT_AGE, VOLUMES
from gliomakit.predictors.registry import predictor_class
from gliomakit.predictors.splits import Split, ValidationSettings, in_holdout, split
from gliomakit.predictors.table import CODEL, ENDPOINT_OF, RESULT_COLUMNS, Table, has_result
from gliomakit.predictors.trained import TrainedModel, Variant

# The share of the progress bar that reading the patients takes.
_READING = 0.3


def train(
    recipe: str,
    cohort: pd.DataFrame,
    out: Path,
    options: TrainOptions,
    sources: Sources,
    notes: Sequence[str],
    progress: Progress,
    excluded: pd.DataFrame | None = None,
) -> Model:
    """Fit a recipe to a cohort, validate it, and write the model folder `out`. The `notes` go in its card.

    `excluded` has the `id` and `reason` of the rows that the caller has already left out of the cohort.
    """
    kind = predictor_class(recipe)
    _check_target(recipe, kind.takes, options)
    options.refuse(recipe, *(name for name in (*NETWORK_OPTIONS, *LEARNER_OPTIONS) if name not in kind.takes))
    target = None
    if options.target:
        positive = "" if options.positive is None else str(options.positive)
        target = define_target(cohort, options.target, positive, options.time or "", options.time_unit or "")
        cohort = with_target(cohort, target)
    predictor = kind(recipe, replace(options, covariates=find_covariates(cohort, options.covariates)), sources)
    predictor.target = target
    check_destination(out)
    unusable = {flow.LATER_STUDY: ~first_studies(cohort), flow.CHILD: column(cohort, "age") < ADULT_AGE}
    excluded = pd.concat([excluded, flow.exclusions(cohort, unusable)])
    # A patient counts once, and the order of the rows changes nothing.
    cohort = cohort[first_studies(cohort)].sort_values("id")
    children = column(cohort, "age") < ADULT_AGE
    usable = cohort[~children].reset_index(drop=True)
    predictor.notes += notes
    if children.any():
        predictor.notes.append(f"Left out, as under {ADULT_AGE}: {children.sum()} patients.")
    # What the table alone shows is refused before minutes are spent on images.
    everyone = _with_results(Table.of(usable, ()), usable)
    _require_results(predictor, everyone.rows(~in_holdout(everyone["fold"], options.holdout_fold)))

    with predictor.workspace(out):
        patients = _with_results(predictor.read(usable, portion(progress, 0, _READING)), usable)
        held = in_holdout(patients["fold"], options.holdout_fold)
        _require_results(predictor, patients.rows(~held))
        run = _Run(predictor, usable, patients.rows(~held), patients.rows(held), excluded)
        contents = run.contents(out.resolve().name, portion(progress, _READING, 1))
        return save_model(out, contents.card, contents.weights, contents.tables)


def _check_target(recipe: str, takes: Sequence[str], options: TrainOptions) -> None:
    if not options.target and (options.positive or options.time or options.time_unit):
        raise GliomaError("--positive, --time and --time-unit describe a target. Name its column with --target.")
    if options.time_unit and not options.time:
        raise GliomaError("--time-unit is the unit of a time. Name its column with --time.")
    if options.time and "time" not in takes:
        raise GliomaError(f"The {recipe} recipe does not take a time to an event as its target. Use the cox recipe.")
    if options.target and "target" not in takes:
        raise GliomaError(f"The {recipe} recipe takes no --target. Use radiomics, fusion, forest, physio or cox.")
    if options.target and "time" in takes and not options.time:
        raise GliomaError(f"The {recipe} recipe fits a time to an event. Name the time's column with --time.")


def _with_results(inputs: Table, cohort: pd.DataFrame) -> Table:
    rows = cohort.set_index("id", drop=False).loc[inputs["id"]]
    return Table(Table.of(rows, ("fold", "age", *VOLUMES, *RESULT_COLUMNS)) | {"site": sites(rows)} | inputs)


def _require_results(predictor: Predictor[Any], patients: Table) -> None:
    skipped = predictor.skipped_targets(patients)
    if skipped.keys() >= set(predictor.outputs):
        named = [output for output in skipped if has_result(patients, output).any()] or list(skipped)
        causes = [f"{title_of(output)}: {skipped[output]}." for output in named]
        raise GliomaError(" ".join(["There is nothing to learn from this cohort.", *causes, *predictor.notes]))
    if (count := has_result(patients, *predictor.outputs).sum()) < predictor.fewest_patients:
        need = f"Training needs at least {predictor.fewest_patients} patients who have the model's inputs and a result."
        raise GliomaError(" ".join([need, f"This cohort has {count}, counting each once.", *predictor.notes]))


@dataclass(frozen=True, eq=False)
class _Validated:
    """One variant, fitted on all its patients, and judged on those that were left out, except against the age."""

    variant: Variant
    fit: FitResult
    predictions: pd.DataFrame | None
    summary: Summary
    # Otherwise the predictions are those of the held-out fold.
    is_cross_validated: bool = False


@dataclass(frozen=True, eq=False)
class _Run:
    predictor: Predictor[Any]
    cohort: pd.DataFrame
    training: Table
    holdout: Table
    excluded: pd.DataFrame

    def contents(self, name: str, progress: Progress) -> Contents:
        predictor, wanted = self.predictor, self.predictor.variants(self.training)
        results = {}
        for done, (variant, patients) in enumerate(wanted.items()):
            part = portion(progress, done / len(wanted), (done + 1) / len(wanted))
            results[variant] = self._validate(variant, patients, part)
        models = {variant: result.variant.model for variant, result in results.items()}
        summaries = {variant: result.summary for variant, result in results.items()}
        trained = TrainedModel(
            {
                key: result.variant.withholding(gate.age_failures(key, models, summaries))
                for key, result in results.items()
            }
        )
        validation, predictions = self._reported(trained, results)
        if predictions is not None and (warnings := _unscored(predictions)):
            validation["warnings"] = warnings
            predictor.notes += warnings

        state, used = trained.state(), self.cohort[self.cohort["id"].isin(self.training["id"])]
        outputs = {output for variant in trained.variants.values() for output in variant.model.outputs}
        card = Card(
            name=name,
            recipe=predictor.recipe,
            description=predictor.description,
            inputs=list(trained.best.inputs),
            outputs=[output for output in (*BINARY, *ENDPOINT_OF) if output in outputs],
            thresholds=state.thresholds,
            settings=state.settings | {"seed": predictor.options.seed} | self._question(),
            training={**provenance(used), "left_out": len(self.cohort) - len(used), "notes": predictor.notes},
            terms=predictor.options.terms,
            validation=validation,
        )
        tables = {"patients": used.filter(["id", "patient", "fingerprint"])}
        if predictions is not None:
            tables["predictions"] = predictions
            excluded = self._exclusions(predictions)
            card.training["flow"] = flow.flow_of(excluded, len(predictions))
            if len(excluded):
                tables["excluded"] = excluded
        card.training["version"] = __version__
        return predictor.describe(Contents(card, state.weights, tables))

    def _question(self) -> Json:
        """The researcher's own target and covariates, which an evaluation reads from its cohort in turn."""
        stated = {"target": self.predictor.target, "covariates": list(self.predictor.options.covariates)}
        return {name: value for name, value in stated.items() if value}

    def _exclusions(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Every row of the cohort that the validation's metrics do not rest on, with the reason."""
        cohort, ids = self.cohort, self.cohort["id"]
        unread = ~ids.isin([*self.training["id"], *self.holdout["id"]]).to_numpy()
        steps = {
            flow.NO_RESULT: unread & ~has_result(Table.of(cohort, RESULT_COLUMNS), *self.predictor.outputs),
            flow.FAILED: unread & flow.failed_in_batch(cohort),
            **{why: (ids.map(self.predictor.left_out) == why).to_numpy() for why in self.predictor.left_out.values()},
            flow.NO_INPUT: unread,
            flow.NOT_VALIDATED: ~ids.isin(predictions["id"]).to_numpy(),
        }
        return pd.concat([self.excluded, flow.exclusions(cohort, steps)], ignore_index=True)

    def _validate(self, name: str, patients: Table, progress: Progress) -> _Validated:
        predictor, reasons = self.predictor, self.predictor.skipped_targets(patients)
        outputs = [output for output in predictor.outputs if output not in reasons]
        parts = predictor.split(patients, outputs)
        folds = len(parts.folds) if parts else 0
        scores, fold_models = Table(id=patients["id"]), list[FittedPredictor]()
        while parts:
            task = Task(outputs, name, progress=portion(progress, 0, folds / (folds + 1)))
            fold_models, latest = _cross_validate(predictor, patients, task, parts)
            # An output that failed keeps the scores on which it failed.
            scores |= latest
            failed = self._failures(self._scored(patients, scores), outputs, parts.method, parts.by_site)
            reasons |= failed
            if not (failed and predictor.refits):
                break
            outputs = [output for output in outputs if output not in failed]

        task = Task(outputs, name, None, portion(progress, folds / (folds + 1), 1), fold_models)
        fit = predictor.fit(patients, task)
        variant = Variant(fit.model, _bands(predictor, fit, patients, task))
        if parts:
            predictions, method = self._scored(patients, scores), parts.method
        else:
            scores = Table()
            if self.holdout.size:
                scores |= variant.predict(self.holdout) | dict(fit.comparators(self.holdout))
            predictions, method = self._scored(self.holdout, scores), self.holdout_method
            reasons |= self._failures(predictions, outputs, method)
        reasons |= fit.skipped
        if "idh" in reasons and {"idh", CODEL} <= set(fit.model.outputs):
            reasons.setdefault(CODEL, gate.THROUGH_IDH)
        variant = variant.withholding(reasons)
        if predictions is None:
            return _Validated(variant, fit, None, Summary())
        summary = summarise(predictions, method)
        return _Validated(_with_metrics(variant, predictions, summary), fit, predictions, summary, parts is not None)

    @property
    def holdout_method(self) -> str:
        return f"fold {self.predictor.options.holdout_fold}, kept out of training"

    def _scored(self, patients: Table, scores: Table) -> pd.DataFrame | None:
        """The scores beside the truth, for the patients who can validate the model. None if there are none."""
        table = pd.DataFrame({name: patients[name] for name in ("id", *VOLUMES) if name in patients} | scores)
        table = table[patients["seen_before"] != 1]
        # Each fold's network has deep features of its own, which cannot be pooled.
        kept = [name for name in table if name != "note" and not name.startswith("deep_")]
        return with_truth(table[kept], self.cohort, self.predictor.options.covariates) if len(table) else None

    def _failures(
        self, predictions: pd.DataFrame | None, outputs: Sequence[str], method: str, by_site: bool = False
    ) -> dict[str, str]:
        if predictions is None:
            return dict.fromkeys(outputs, self.predictor.unvalidated)
        return {name: why for name in outputs if (why := gate.chance_failure(predictions, name, method, by_site))}

    def _reported(self, trained: TrainedModel, results: dict[str, _Validated]) -> tuple[Json, pd.DataFrame | None]:
        """The card's metrics, and the scores behind them: those of the best variant, or of the held-out fold."""
        metrics: dict[str, Json] = {
            name: {**result.fit.metrics, **result.summary, "not_predictable": dict(trained.variants[name].reasons)}
            for name, result in results.items()
        }
        first, best = next(iter(results.items()))
        if best.predictions is None:
            return {}, None
        top, predictions = metrics[first], None
        if self.holdout.size and best.is_cross_validated:
            scores = Table({**trained.predict(self.holdout), **best.fit.comparators(self.holdout)})
            predictions = self._scored(self.holdout, scores)
        if predictions is None:
            predictions = best.predictions
            del metrics[first]
        else:
            top = {**top, "pfs": None, **summarise(predictions, self.holdout_method)}
        if first != ONLY:
            top = top | {"variants": metrics}
        return top, predictions


def _with_metrics(variant: Variant, predictions: pd.DataFrame, summary: Summary) -> Variant:
    endpoints = {output: gate.outcome_of(summary, output) for output in variant.validated if output in ENDPOINT_OF}
    runs_without_age = any(name.startswith("rival_ageless_") for name in predictions)
    ageless = compare_within(predictions).get("ageless", {}) if runs_without_age else {}
    return replace(
        variant,
        performance={marker: gate.performance_of(summary, marker) for marker in variant.bands},
        c_index={output: gate.within_sites(outcome) for output, outcome in endpoints.items() if outcome},
        needs_age=runs_without_age and not gate.beats_chance_without_age(ageless, variant.validated),
    )


def _unscored(predictions: pd.DataFrame) -> list[str]:
    warnings = []
    for marker in BINARY:
        scored = known(predictions, f"pred_{marker}")[known(predictions, marker)]
        if scored.any() and (count := (~scored).sum()):
            warnings.append(
                f"The metrics of {title_of(marker)} leave out {count} patients who got no prediction. "
                "They lack an input that it needs, or the other sites or folds have too few results to fit on."
            )
    return warnings


def _cross_validate(
    predictor: Predictor[Any], patients: Table, task: Task, parts: Split
) -> tuple[list[FittedPredictor], Table]:
    """Each fold's model, and each patient's scores by the model and thresholds that were fitted without them."""
    folds = parts.folds

    def task_of(fold: int) -> Task:
        # A progress bar cannot be sent to another process.
        own = portion(task.progress, fold / len(folds), (fold + 1) / len(folds)) if predictor.jobs == 1 else silent
        return replace(task, fold=fold, progress=own)

    fit, tasks = partial(_fit_and_score, predictor, patients), map(task_of, range(len(folds)))
    if (jobs := min(predictor.jobs, len(folds))) > 1:
        # joblib's own `Parallel` fails where the temporary folder's name is not ASCII.
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(max(cores() // jobs, 1)))
        runs = get_reusable_executor(jobs, env=threads).map(fit, folds, tasks)
    else:
        runs = map(fit, folds, tasks)
    models, scores = [], Table()
    subject = f"the variant {task.variant} " if task.variant else ""
    for done, (rows, (model, found)) in enumerate(zip(folds, runs, strict=True), 1):
        task.progress(f"Validated {subject}on {done} of {len(folds)} sites or folds", done / len(folds))
        models.append(model)
        scores.fill(rows, found)
    return models, scores


def _fit_and_score(
    predictor: Predictor[Any], patients: Table, is_tested: np.ndarray, task: Task
) -> tuple[FittedPredictor, Table]:
    training, tested = patients.rows(~is_tested), patients.rows(is_tested)
    fit = predictor.fit(training, task)
    variant = Variant(fit.model, _bands(predictor, fit, training, task))
    return fit.model, Table({**variant.predict(tested), **fit.comparators(tested)})


def _bands(predictor: Predictor[Any], fit: FitResult, patients: Table, task: Task) -> dict[str, Band]:
    """Each marker's thresholds, from scores of the training `patients` that did not see their own result."""
    markers, held_out = [output for output in fit.model.outputs if output in BINARY], fit.held_out
    if not markers:
        return {}
    if held_out is None:
        held_out = _inner_scores(predictor, patients, replace(task, outputs=markers, progress=silent))
        # A patient whom no other fit could score counts with the model's own score, so that no class is missing.
        held_out["id"] = patients["id"]
        unscored = np.isnan(np.sum([held_out[f"pred_{marker}"] for marker in markers], axis=0))
        if unscored.any():
            held_out.fill(unscored, fit.model.predict(patients.rows(unscored)))
    return {marker: predictor.band(marker, patients, held_out[f"pred_{marker}"], task.variant) for marker in markers}


def _inner_scores(predictor: Predictor[Any], patients: Table, task: Task) -> Table:
    """By folds, and not by site: within a fold, too few sites would remain to stand for the model that is kept."""
    parts, scores = split(patients, task.outputs, ValidationSettings("folds"), predictor.options.seed), Table()
    for fold, is_tested in enumerate(parts.folds if parts else ()):
        model = predictor.fit(patients.rows(~is_tested), replace(task, fold=fold, fold_models=())).model
        scores.fill(is_tested, model.predict(patients.rows(is_tested)))
    return scores
