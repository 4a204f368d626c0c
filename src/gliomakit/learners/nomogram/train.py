"""A cohort in, a validated model folder out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.cohort.patients import first_studies
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.progress import Progress, silent
from gliomakit.core.training import NETWORK_OPTIONS, TrainOptions
from gliomakit.evaluation.figures import Figures, column, sites
from gliomakit.evaluation.metrics import summarise, with_truth
from gliomakit.evaluation.survival import SUMMARY_KEYS, as_endpoint
from gliomakit.learners.columns import Columns, fill, select
from gliomakit.learners.doubts import ADULT_AGE
from gliomakit.learners.gate import failure, interval
from gliomakit.learners.nomogram.fitting import Rules, fit_nomogram
from gliomakit.learners.nomogram.model import FOR_A_CASE, FULL, RECIPE, Nomogram, pack
from gliomakit.learners.nomogram.score import inputs_of, is_category, score_columns, score_with
from gliomakit.learners.nomogram.terms import GROUP, OF_A_CASE, markers_of
from gliomakit.learners.splits import FEWEST_PATIENTS, in_holdout, split
from gliomakit.models.folder import Card, Model, check_destination, save_model
from gliomakit.survival.time import ENDPOINTS

FEWEST_EVENTS = 20
PRESETS = {
    "default": ("age", "sex", "kps", "resection", "grade4", GROUP, "idh", "codel_1p19q", "tert", "mgmt"),
    "paper": (
        "age",
        "sex",
        "kps",
        "lobe",
        "side",
        "histology",
        "grade",
        "resection",
        "radiotherapy",
        "chemotherapy",
        GROUP,
    ),
}
# The follow-up itself, and what says only where a patient came from.
_NO_INPUTS = ("os_days", "os_event", "pfs_days", "pfs_event", "id", "patient", "site", "collection", "fold")


@dataclass(frozen=True)
class Settings(Rules):
    preset: str = "default"
    # Columns of the cohort, in place of the preset's.
    candidates: tuple[str, ...] = ()


def train(cohort: pd.DataFrame, out: Path, options: TrainOptions, progress: Progress = silent) -> Model:
    card, weights, tables = build(cohort, out, options, progress)
    return save_model(out, card, weights, tables)


def build(
    cohort: pd.DataFrame, out: Path, options: TrainOptions, progress: Progress = silent
) -> tuple[Card, dict[str, np.ndarray], dict[str, pd.DataFrame]]:
    """The parts of the model folder."""
    options.refuse(RECIPE, *NETWORK_OPTIONS, "features")
    settings = options.apply(Settings(stepwise=options.settings.get("preset") != "paper"))
    candidates = _candidates(cohort, settings)
    check_destination(out)
    given, fold = len(cohort), options.holdout_fold
    cohort = cohort[first_studies(cohort) & ~(column(cohort, "age") < ADULT_AGE)].sort_values("id")
    held = in_holdout(column(cohort, "fold"), fold)
    followed = np.any([_followed(cohort, endpoint) for endpoint in ENDPOINTS], axis=0)
    cohort, held_out = cohort[~held & followed], cohort[held]

    progress("Selecting and validating", 0.1)
    full, predictions, validation = _validated(cohort, candidates, settings, options.seed)
    if not full:
        causes = " ".join(f"{ENDPOINTS[e].title}: {validation['not_predictable'][k]}." for e, k in SUMMARY_KEYS.items())
        raise GliomaError(f"No nomogram can be fitted to this cohort. {causes}")
    nomograms, variants = {FULL: full}, {}
    of_a_case = [
        name for name in dict.fromkeys("grade4" if c == "grade" else c for c in candidates) if name in OF_A_CASE
    ]
    if of_a_case and any(term.name not in OF_A_CASE for found in full.values() for term in found.terms):
        progress("Selecting and validating on age and markers alone", 0.6)
        nomograms[FOR_A_CASE], _, summary = _validated(cohort, of_a_case, settings, options.seed)
        variants[FOR_A_CASE] = {"inputs": "age and markers alone", **summary}
    if fold is not None:
        predictions = with_truth(score_with(nomograms, held_out), held_out)
        validation |= {"pfs": None} | summarise(predictions, f"fold {fold}, kept out of training")

    thresholds, stored, weights = pack(nomograms)
    card = Card(
        name=out.resolve().name,
        recipe=RECIPE,
        description="Nomograms from Cox regression on the terms that passed a univariate and a multivariate test.",
        inputs=list(dict.fromkeys(term.name for found in full.values() for term in found.terms)),
        outputs=[SUMMARY_KEYS[e] for e in ENDPOINTS if any(e in v and not v[e].refusal for v in nomograms.values())],
        thresholds=thresholds,
        settings=asdict(replace(settings, candidates=tuple(candidates))) | stored | {"seed": options.seed},
        training={
            "patients": len(cohort),
            "left_out": given - len(cohort),
            "sites": pd.Series(sites(cohort)).value_counts().to_dict(),
        },
        terms=options.terms,
        validation=validation | {"variants": variants},
    )
    return card, weights, {"patients": cohort.filter(["id", "patient"]), "predictions": predictions}


def _candidates(cohort: pd.DataFrame, settings: Settings) -> list[str]:
    preset = PRESETS[require_choice("preset", settings.preset, PRESETS)]
    if not (0 < settings.alpha <= 1 and 0 <= settings.coverage <= 1):
        raise GliomaError("The settings alpha and coverage are shares, from 0 to 1, and alpha is not 0.")

    def present(name: str) -> bool:
        return all(part in cohort and cohort[part].notna().any() for part in markers_of(name) or [name])

    for name in settings.candidates:
        if name in _NO_INPUTS:
            raise GliomaError(f"{name} cannot be a candidate: it is the outcome, or says only where a patient is from.")
        if not present(name):
            raise GliomaError(
                f"The cohort has no values for the candidate {name!r}. `glioma cohort` shows its columns."
            )
    if not (found := list(filter(present, dict.fromkeys(settings.candidates or preset)))):
        raise GliomaError(f"The cohort has none of {', '.join(preset)}. Name its columns with --set candidates=A,B.")
    return found


def _followed(cohort: pd.DataFrame, endpoint: str) -> np.ndarray:
    return ~np.isnan(column(cohort, f"{endpoint}_days") + column(cohort, f"{endpoint}_event"))


def _validated(
    cohort: pd.DataFrame, candidates: Sequence[str], rules: Rules, seed: int
) -> tuple[dict[str, Nomogram], pd.DataFrame, Figures]:
    """The nomograms fitted on everyone, out-of-fold scores with the selection made afresh in each fold, and figures."""
    columns = inputs_of(cohort, {name: is_category(cohort, name) for name in candidates if not markers_of(name)})
    nomograms, regressions, reasons = {}, {}, {}
    scores = {"id": cohort["id"].to_numpy(), "site": sites(cohort)}
    methods = {}
    for endpoint, key in SUMMARY_KEYS.items():
        rows = np.flatnonzero(_followed(cohort, endpoint))
        days, died = column(cohort, f"{endpoint}_days")[rows], column(cohort, f"{endpoint}_event")[rows] == 1
        if len(rows) < FEWEST_PATIENTS or died.sum() < FEWEST_EVENTS:
            reasons[key] = (
                f"it needs {FEWEST_PATIENTS} adults with {endpoint}_days and {endpoint}_event, and {FEWEST_EVENTS} "
                f"{ENDPOINTS[endpoint].events}; there are {len(rows)}, with {died.sum()}"
            )
            continue
        patients = select(columns, rows)
        try:
            nomograms[endpoint], regressions[endpoint] = fit_nomogram(patients, days, died, candidates, rules)
        except GliomaError as error:
            reasons[key] = str(error).rstrip(".")
            continue
        by = split({"site": scores["site"][rows], "fold": column(cohort, "fold")[rows]}, seed)
        methods[endpoint] = by.method
        fill(scores, len(cohort), rows, _out_of_fold(endpoint, patients, days, died, by.groups, candidates, rules))

    scored = with_truth(pd.DataFrame(scores), cohort)
    method = " and ".join(dict.fromkeys(methods.values()))
    summary = summarise(scored, f"{method}, with the terms selected afresh in each")
    for endpoint, key in ((endpoint, SUMMARY_KEYS[endpoint]) for endpoint in nomograms):
        if refusal := failure(as_endpoint(scored, endpoint), SUMMARY_KEYS["os"], methods[endpoint]):
            reasons[key] = refusal
        c_index = () if refusal else interval(summary[key])
        nomograms[endpoint] = replace(nomograms[endpoint], c_index=c_index, refusal=refusal)
    return nomograms, scored, summary | {"not_predictable": reasons, "cox": regressions}


def _out_of_fold(
    endpoint: str,
    patients: Columns,
    days: np.ndarray,
    died: np.ndarray,
    groups: np.ndarray,
    candidates: Sequence[str],
    rules: Rules,
) -> dict[str, np.ndarray]:
    scores = {ENDPOINTS[endpoint].prefix + "risk": np.full(len(days), np.nan)}
    for group in np.unique(groups):
        kept = groups != group
        try:
            nomogram, _ = fit_nomogram(select(patients, kept), days[kept], died[kept], candidates, rules)
        except GliomaError:
            # The other patients hold too few events, so this group goes unscored.
            continue
        fill(scores, len(days), ~kept, score_columns(nomogram, endpoint, select(patients, ~kept)))
    return scores
