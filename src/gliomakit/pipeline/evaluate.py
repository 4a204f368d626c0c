"""A model's metrics, on its stored validation or on a cohort, with the report, tables and plots of a paper."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from jinja2 import UndefinedError

from gliomakit.cohort.batch_folder import has_automatic_mask
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.patients import among, first_studies, is_treated, patient_keys
from gliomakit.cohort.targets import find_covariates, with_target
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS, REGIONS
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.targets import BINARY, Target
from gliomakit.evaluation import flow
from gliomakit.evaluation.clinical import USUAL_COVARIATES, against_baseline
from gliomakit.evaluation.comparison import compare
from gliomakit.evaluation.details import details, not_evaluated
from gliomakit.evaluation.masks import worst_masks
from gliomakit.evaluation.methods import methods_of
from gliomakit.evaluation.metrics import in_order, summarise, with_truth
from gliomakit.evaluation.plots import loss_plots, mask_plots
from gliomakit.evaluation.records import Against, Metrics, ModelIdentity, Summary
from gliomakit.evaluation.scores import column, known
from gliomakit.evaluation.tables import outcomes, overview, sections, verdict_on
from gliomakit.evaluation.wording import Section, output_title
from gliomakit.models.folder import Model, lists_patients
from gliomakit.pipeline.evaluation_folder import check_folder, write_folder
from gliomakit.pipeline.recipes import (
    ANATOMY,
    is_segmenter,
    require_features_taken,
    score,
    takes_features,
    untreated_patients,
)
from gliomakit.predictors import gate
from gliomakit.predictors.inputs import ADULT_AGE
from gliomakit.predictors.registry import PREDICTORS, predictor_class
from gliomakit.predictors.tabular import reports
from gliomakit.report.page import render

METRICS_FORMAT = 1

_SCORES = r"^(pred_|type_|dice_|(pfs_)?risk$)"
_WITH_TRAINING = ", from which the model's training patients were not removed"
_NAMES = ("baseline_name", "rival_names")
# What reading a card that was edited by hand can raise.
_UNREADABLE = (KeyError, TypeError, ValueError, AttributeError, UndefinedError)


@dataclass(frozen=True, eq=False)
class _Request:
    model: Model
    cohort: pd.DataFrame | None
    device: str
    features: Sequence[Path]
    reading: ReadOptions | None
    against: Model | None
    covariates: Sequence[str]
    include_training: bool


class _Measured(NamedTuple):
    """The metrics and, where the model has them, the scores behind those and the `id` and `reason` of who is not."""

    metrics: Metrics
    scored: pd.DataFrame | None
    excluded: pd.DataFrame | None


def evaluate(
    model: Model,
    cohort: pd.DataFrame | None,
    out: Path,
    device: str = "auto",
    progress: Progress = silent,
    *,
    features: Sequence[Path] = (),
    reading: ReadOptions | None = None,
    against: Model | None = None,
    covariates: Sequence[str] = (),
    include_training: bool = False,
) -> Metrics:
    """Write the files into `out`, and return the content of `metrics.json`.

    Args:
        model: A predictor or a segmenter.
        cohort: Patients with results. Those that the model was trained on are left out. None for its own validation.
        out: A folder.
        device: For a network.
        progress: Called with a message and the share of the work that is done.
        features: A learner's feature tables, joined to the cohort by id.
        reading: How those tables are read.
        against: A second model, for a paired comparison.
        covariates: The columns of the clinical baseline. By default those that the model was trained with, or else
            age, KPS and sex.
        include_training: Keep the patients that the model was trained on. Their metrics are no validation.
    """
    check_folder(out)
    request = _Request(model, cohort, device, features, reading, against, covariates, include_training)
    metrics, scored, excluded = _measure(request, portion(progress, 0, 0.9))
    progress("Drawing", 0.9)
    try:
        parts = [*sections(metrics, [] if scored is None else mask_plots(scored)), *_of_recipe(model, metrics)]
        variants = [(variant, list(sections(variant))) for variant in metrics.get("variants", {}).values()]
        methods = methods_of(model.card, metrics)
        content = {"overview": overview, "sections": parts, "variants": variants, "methods": methods}
        page = render("evaluation.html", metrics=metrics, card=model.card, **content)
        of_variants = [
            Section(f"Variant {name} {part.stem or part.title}", "", part.tables)
            for name, (_, own) in zip(metrics.get("variants", {}), variants, strict=True)
            for part in own
        ]
        written = [Section("Overview", "", [overview(metrics)]), *parts, *of_variants]
    except _UNREADABLE as error:
        if cohort is not None:
            raise
        raise _damaged(model) from error
    write_folder(out, metrics, page, written, None if scored is None else flow.patient_table(scored, excluded), methods)
    return metrics


def metrics_of(
    model: Model,
    cohort: pd.DataFrame | None,
    device: str = "auto",
    progress: Progress = silent,
    *,
    features: Sequence[Path] = (),
    reading: ReadOptions | None = None,
    against: Model | None = None,
    covariates: Sequence[str] = (),
    include_training: bool = False,
) -> Metrics:
    """The content of `metrics.json`, with nothing drawn or written."""
    return _measure(
        _Request(model, cohort, device, features, reading, against, covariates, include_training), progress
    ).metrics


def _measure(request: _Request, progress: Progress) -> _Measured:
    model, against = request.model, request.against
    if request.features and request.cohort is None:
        raise GliomaError("--features needs a cohort, which holds the results to check against.")
    if request.features:
        require_features_taken([model, against] if against else [model])
    if against and _target(model) != _target(against):
        raise GliomaError(f"{model.card.name} and {against.card.name} were trained on different targets.")
    measure = _on_validation if request.cohort is None else _on_cohort
    (found, scored, excluded), comparator, covariates = measure(request, progress)

    metrics: Metrics = {"format": METRICS_FORMAT, "model": _identity(model), "warnings": [], **found}
    if target := _target(model):
        metrics["target"] = target
    try:
        reasons = metrics["not_evaluated"] = not_evaluated(metrics)
        stated = [f"{output_title(metrics, name)} is not evaluated: {why}." for name, why in reasons.items()]
        nothing = not metrics["dice"] and reasons.keys() >= outcomes(metrics).keys()
        if scored is not None and not nothing:
            scored = in_order(scored)
            metrics["clinical"] = against_baseline(scored, covariates)
        metrics["verdicts"] = {output: verdict_on(metrics, output) for output in outcomes(metrics)}
    except _UNREADABLE as error:
        raise _damaged(model) from error
    if nothing:
        raise GliomaError(" ".join([f"These {metrics['patients']} patients cannot judge {model.card.name}.", *stated]))
    metrics["warnings"] = [*metrics["warnings"], *stated]
    if scored is not None:
        if against and comparator is not None:
            metrics["against"] = _against(model, scored, against, comparator)
        metrics = {**metrics, **details(scored), "worst_masks": worst_masks(scored)}
    return _Measured(metrics, scored, excluded)


def _on_validation(request: _Request, progress: Progress) -> tuple[_Measured, pd.DataFrame | None, Sequence[str]]:
    """What the model stored, the second model's scores, and the covariates."""
    model, against = request.model, request.against
    scored, comparator = model.training_table("predictions"), against and against.training_table("predictions")
    if (against or request.covariates) and (scored is None or (against and comparator is None)):
        lacking = against if against and scored is not None else model
        raise GliomaError(f"{lacking.card.name} came without its patients' predictions. Give a cohort to compare on.")
    found = _stored(model, scored)
    if not model.card.training.get("started_from", {}).get("listed", True):
        found["warnings"] = [*found.get("warnings", []), _unlisted("The model that this one started from")]
    if "flow" in model.card.training:
        found["flow"] = model.card.training["flow"]
    covariates = model.card.settings.get("covariates", ())
    if scored is not None and request.covariates:
        try:
            covariates = find_covariates(scored, request.covariates)
        except GliomaError as error:
            kept = ", ".join(scored.filter([*USUAL_COVARIATES, *MARKERS, *covariates])) or "none"
            raise GliomaError(
                f"The model's own validation kept only these covariates: {kept}. Name others when you train it, or "
                "evaluate it on a cohort."
            ) from error
    return _Measured(found, scored, model.training_table("excluded")), comparator, covariates


def _on_cohort(request: _Request, progress: Progress) -> tuple[_Measured, pd.DataFrame | None, Sequence[str]]:
    """The metrics of the cohort's new patients, the second model's scores, and the covariates."""
    model, against, cohort = request.model, request.against, request.cohort
    assert cohort is not None
    if target := _target(model):
        cohort = with_target(cohort, target)
    trained_with = model.card.settings.get("covariates", ())
    covariates = find_covariates(cohort, request.covariates or [name for name in trained_with if name in cohort])

    def scores(of: Model, patients: pd.DataFrame, bar: Progress) -> pd.DataFrame:
        tables = request.features if takes_features(of) else ()
        try:
            return with_truth(score(of, patients, request.device, bar, tables, request.reading), patients, covariates)
        except GliomaError as error:
            if tables and (gone := len(cohort) - len(patients)):
                raise GliomaError(
                    f"{error} Training patients and later studies, {gone} rows, were left out."
                ) from error
            raise

    new, excluded, found = _new_patients(model, cohort, request.include_training)
    if not request.covariates and (absent := [name for name in trained_with if name not in cohort]):
        found["warnings"].append(f"The clinical baseline lacks {', '.join(absent)}: the cohort has no such column.")
    everyone, comparator = scores(model, new, portion(progress, 0, 0.5 if against else 1)), None
    if against:
        comparator = scores(
            against, _new_patients(against, cohort, request.include_training)[0], portion(progress, 0.5, 1)
        )
        comparator = comparator[_has_prediction(comparator)]
        if not lists_patients(against):
            found["warnings"].append(_unlisted(against.card.name))

    unscored = ~_has_prediction(everyone)
    steps = {
        flow.CHILD: unscored & (column(everyone, "age") < ADULT_AGE),
        flow.FAILED: unscored & everyone["id"].isin(new["id"][flow.failed_in_batch(new)]).to_numpy(),
        flow.NO_INPUT: unscored,
        flow.NO_RESULT: ~_can_be_checked(everyone),
    }
    # A segmenter gives no row to a patient without a mask to compare with.
    absent_rows = ~new["id"].isin(everyone["id"]).to_numpy()
    unanswered = flow.exclusions(
        new, {flow.FAILED: absent_rows & flow.failed_in_batch(new), flow.NO_RESULT: absent_rows}
    )
    lost = flow.exclusions(everyone, steps).merge(everyone.filter(["id", "note"]), on="id")
    excluded, scored = pd.concat([excluded, lost, unanswered]), everyone[~everyone["id"].isin(lost["id"])]
    summary = summarise(scored, "a cohort given for evaluation" + _WITH_TRAINING * request.include_training)
    if not _has_metrics(summary):
        raise GliomaError(
            f"None of the {len(new)} patients that {model.card.name} was not trained on has both a prediction and "
            f"a result to check it against. It predicts: {', '.join(model.card.outputs) or 'nothing'}."
        )
    if without := int(unscored.sum()) + len(unanswered):
        found["warnings"].append(f"Left out, for want of a prediction: {without} of {len(cohort)} patients.")
    found |= cast(Metrics, {key: value for key, value in model.card.validation.items() if key in _NAMES})
    found["warnings"] += _withheld(model, summary)
    found = {"source": "cohort", **found, "without_prediction": without, **summary}
    found["flow"] = flow.flow_of(excluded, len(scored))
    if "comparison" in model.card.validation and len(scored.filter(regex="^rival_").columns):
        found["comparison"] = reports.compare(scored, found["rival_names"])
    return _Measured(found, scored, excluded), comparator, covariates


def _withheld(model: Model, summary: Summary) -> list[str]:
    """A warning for each output that this cohort judges, although the model gives it to nobody."""
    titled = Metrics(target=target) if (target := _target(model)) else Metrics()
    return [
        f"{output_title(titled, output)} is scored only for this evaluation. The model does not predict it, because "
        f"{model.card.settings['not_predictable'][output]}."
        for output in model.card.settings.get("withheld", ())
        if output not in model.card.outputs and gate.outcome_of(summary, output)
    ]


def _has_prediction(scored: pd.DataFrame) -> np.ndarray:
    return scored.filter(regex=_SCORES).notna().any(axis=1).to_numpy()


def _can_be_checked(scored: pd.DataFrame) -> np.ndarray:
    """Which patients have a result for something that was predicted of them."""
    pairs = [[marker, f"pred_{marker}"] for marker in BINARY] + [[f"dice_{region}"] for region in REGIONS]
    pairs += [
        [risk, f"{end}_days", f"{end}_event"] for risk, end in (("risk", "os"), ("risk", "pfs"), ("pfs_risk", "pfs"))
    ]
    return np.any([known(scored, *columns) for columns in pairs], axis=0)


def _target(model: Model) -> Target | None:
    return model.card.settings.get("target")


def _stored(model: Model, predictions: pd.DataFrame | None) -> Metrics:
    if model.card.recipe == ANATOMY:
        raise GliomaError(
            f"{model.card.name} is an anatomy model. Its figures are under `validation` in its model.json."
        )
    stored = cast(Metrics, model.card.validation | model.plots())
    if predictions is not None:
        stored = {**stored, **summarise(predictions, stored.get("method", "kept out of training"))}
    if not _has_metrics(stored):
        raise GliomaError(f"{model.card.name} holds no validation metrics. Give a cohort that it was not trained on.")
    return {"source": "card" if predictions is None else "stored predictions", **stored}


def _new_patients(
    model: Model, cohort: pd.DataFrame, include_training: bool
) -> tuple[pd.DataFrame, pd.DataFrame, Metrics]:
    """The first study of each patient that the model was not trained on, and who was left out."""
    trained = model.training_table("patients")
    treated = flow.exclusions(cohort, {flow.TREATED: is_treated(cohort)})
    cohort, notes = untreated_patients(cohort, trained)
    met = among(cohort, cohort[:0] if trained is None else trained)
    included = int(met.sum()) if include_training else 0
    if included:
        notes.append(
            f"The model was trained on {included} of these {len(cohort)} patients. Its metrics on them are too good, "
            "and are no validation."
        )
        met = np.zeros_like(met)
    if met.all():
        raise GliomaError(
            f"{model.card.name} was trained on all {len(cohort)} patients of this cohort. Give other patients, "
            "or no cohort for the metrics of its own validation. For a trial run, give --include-training."
        )
    later = ~met & ~first_studies(cohort)
    warnings = notes if lists_patients(model) else [_unlisted("This model"), *notes]
    if met.any():
        warnings.append(f"Left out, because the model was trained on them: {met.sum()} of {len(cohort)} patients.")
    if later.any():
        warnings.append(
            f"Left out, as later studies of a patient who counts once: {later.sum()} of {len(cohort)} rows."
        )
    # A segmenter would be compared with its own work.
    automatic = has_automatic_mask(cohort) & is_segmenter(model)
    if automatic.any() and (met | later | automatic | flow.failed_in_batch(cohort)).all():
        raise GliomaError(
            "These masks are automatic, so they cannot judge a segmenter. Compare them with an expert's masks by "
            "`glioma compare`, or give a cohort whose mask column holds the expert's."
        )
    steps = {flow.TRAINED_ON: met, flow.LATER_STUDY: later, flow.NO_REFERENCE: automatic}
    excluded = pd.concat([treated, flow.exclusions(cohort, steps)])
    return (
        cohort[~met & ~later & ~automatic],
        excluded,
        {"training_patients_left_out": int(met.sum()), "training_patients_included": included, "warnings": warnings},
    )


def _against(model: Model, scored: pd.DataFrame, against: Model, comparator: pd.DataFrame) -> Against:
    # Two models may have been trained on tables that spell a patient's id in two ways.
    own, other = (in_order(table).pipe(lambda t: t.set_axis(patient_keys(t))) for table in (scored, comparator))
    own, other = own[~own.index.duplicated()], other[~other.index.duplicated()]
    own = own[own.index.isin(other.index)]
    outputs = compare(own, other.loc[own.index])
    if not outputs:
        raise GliomaError(
            f"{model.card.name} and {against.card.name} cannot be compared: they have predictions for {len(own)} "
            "of the same patients, and no output in common with enough results to check it against."
        )
    return {**_identity(against), "patients": len(own), "outputs": outputs}


def _of_recipe(model: Model, metrics: Metrics) -> list[Section]:
    """The recipe's own tables and plots, and the losses. A model from a later release may have an unknown recipe."""
    own = predictor_class(model.card.recipe).report(model) if model.card.recipe in PREDICTORS else None
    tables, plots = (own.tables, own.plots) if own else ((), ())
    plots = [replace(plot, stem=f"model_{plot.stem}") for plot in plots]
    if (losses := model.training_table("losses")) is not None:
        plots += loss_plots(losses)
    found = (
        [reports.on_test_cohort(model, metrics)] if metrics["source"] == "cohort" and "comparison" in metrics else []
    )
    return [*found, Section("From its training", "", tables, plots, "model")] if tables or plots else found


def _has_metrics(summary: Summary) -> bool:
    return any(summary.get(part) for part in ("dice", "markers", "survival", "pfs"))


def _identity(model: Model) -> ModelIdentity:
    return {"name": model.card.name, "recipe": model.card.recipe, "checksum": model.checksum}


def _unlisted(name: str) -> str:
    return f"{name} does not list its training patients, or not all. Any in the cohort make its metrics too good."


def _damaged(model: Model) -> GliomaError:
    return GliomaError(f"The model in {model.path} is damaged: its validation metrics cannot be read.")
