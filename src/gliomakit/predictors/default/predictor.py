"""Fitting the default predictor to patients who each have only some of its inputs.

Each patient's unknown terms are filled in from their known ones, so one regression learns from all of them, and no term
tells which source a patient came from. Each block of terms is shrunk as far as the training patients ask for.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.core.progress import Progress
from gliomakit.genotype.calls import Band, fit_band
from gliomakit.genotype.joint import predicted_parents
from gliomakit.predictors.base import Contents, FitResult, Predictor, Task
from gliomakit.predictors.default.model import LARGEST_TERM, FittedDefault, has_terms
from gliomakit.predictors.default.reading import read_patients
from gliomakit.predictors.default.terms import LOCATION, OUTLINE, SCANS, TERMS, term_values
from gliomakit.predictors.inputs import INPUT_TITLES, training_ranges
from gliomakit.predictors.splits import FEWEST_PATIENTS, Split, ValidationSettings
from gliomakit.predictors.table import FEWEST_TO_FIT, Table, has_result, training_rows
from gliomakit.predictors.volumetric import (
    OUTPUTS,
    RIDGE,
    fit_outputs,
    fit_volumetric,
    grade_rows,
    has_inputs,
    marker_chances,
    prognostic_markers,
    with_hazard,
)
from gliomakit.stats.cox import fit_cox
from gliomakit.stats.cutpoint import max_rank_cut
from gliomakit.stats.imputation import Normal
from gliomakit.stats.logistic import fit_logistic
from gliomakit.stats.newton import fit_by_blocks

if TYPE_CHECKING:
    from pandas import DataFrame

# Each variant's required inputs, and those that it also reads. Each is fitted with the age, and without.
_WITHOUT_AGE = {
    "full": (("whole_ml", "enhancing_ml", SCANS), (OUTLINE, LOCATION)),
    "no_scans": (("whole_ml", "enhancing_ml"), (OUTLINE, LOCATION)),
    "no_enhancing": (("whole_ml", OUTLINE, LOCATION), (SCANS,)),
    "whole_only": (("whole_ml",), ()),
}
VARIANTS = {
    name + suffix: ((*required, *age), optional)
    for name, (required, optional) in _WITHOUT_AGE.items()
    for suffix, age in (("", ("age",)), ("_no_age", ()))
}

# A column of the patients of a variant without scans, in a model that has one with them.
_BESIDE_SCANS = "beside_scans"
# These steady the correlations of the terms that few patients have.
_PRIOR_PATIENTS = 20
# A block's ridge before the data has chosen one, that of a parent marker, and one that leaves a term out.
_FIRST_RIDGE, _PARENT_RIDGE, _LEFT_OUT = 5.0, 0.3, 1e12
# Few, because the scans add little to the age and the markers.
_PROGNOSTIC_TERMS = ("enhancement", "sphericity", "deep")
_HAZARD_RIDGE = 20.0


class Default(Predictor[ValidationSettings]):
    description = (
        "Markers, WHO 2021 type and survival from the age and the tumour's volumes, location, shape and signal, "
        "or from whichever of them a patient has."
    )
    outputs = OUTPUTS
    refits = True

    def configure(self) -> ValidationSettings:
        return self.options.apply(ValidationSettings())

    def read(self, cohort: "DataFrame", progress: Progress) -> Table:
        patients = read_patients(cohort, progress)
        if "institution" in cohort:
            patients["institution"] = cohort["institution"].fillna("").to_numpy(str)
        return patients.rows(patients["whole_ml"] > 0)

    def variants(self, patients: Table) -> dict[str, Table]:
        x, found = term_values(patients, list(TERMS)), {}
        # A variant for which most patients lack an input would hide a better-trained one. Few ever have scans or a
        # location, so those without them are also trained on.
        fewest = max(self.fewest_patients, patients.size / 2)
        for name, (required, _) in VARIANTS.items():
            rows = has_terms(patients, x, list(TERMS), [one for one in required if one not in (SCANS, LOCATION)])
            if rows.sum() >= fewest and has_terms(patients, x, list(TERMS), required).sum() >= self.fewest_patients:
                found[name] = patients.rows(rows)
        if any(SCANS in VARIANTS[name][0] for name in found):
            for name in (name for name in found if SCANS not in VARIANTS[name][0]):
                found[name][_BESIDE_SCANS] = np.ones(found[name].size)
        return found

    def skipped_targets(self, patients: Table) -> dict[str, str]:
        """Without scans, a marker that follows IDH takes mostly its rate at the training sites, and those differ."""
        following = [name for name, marker in MARKERS.items() if marker.follows_idh]
        needing_scans = following if _BESIDE_SCANS in patients else []
        return dict.fromkeys(needing_scans, "it needs a FLAIR and a T1c of the whole brain") | super().skipped_targets(
            patients
        )

    def band(self, marker: str, patients: Table, probability: np.ndarray, variant: str) -> Band:
        if marker != "idh" or SCANS not in VARIANTS[variant][0]:
            return super().band(marker, patients, probability, variant)
        # Mutant tumours count where they had scans, as this variant's patients do. Too few wildtype look-alikes had
        # any, so the call of a mutation is set on all the lower-grade wildtype tumours.
        has_scans = has_terms(patients, term_values(patients, list(TERMS)), list(TERMS), [SCANS])
        mutant = (patients["idh"] == 1) & has_scans
        if mutant.sum() < FEWEST_TO_FIT:
            return super().band(marker, patients, probability, variant)
        used = (mutant | (patients["idh"] == 0)) & ~np.isnan(probability)
        return fit_band(marker, patients["idh"][used], probability[used], patients["grade4"][used] == 0)

    def split(self, patients: Table, outputs: Sequence[str]) -> Split | None:
        """Where a site is a consortium, a column `institution` names the hospitals that are left out in its place."""
        if "institution" in patients:
            named = patients["institution"] != ""
            patients = Table(patients, site=np.where(named, patients["institution"], patients["site"]))
        return super().split(patients, outputs)

    def fit(self, patients: Table, task: Task) -> FitResult:
        model, skipped = fit_default(patients, task.variant, task.outputs)
        titles = ", ".join(INPUT_TITLES.get(name, name) for name in model.inputs)
        metrics = {"inputs": titles, "baseline_name": "Age and volumes"}
        return FitResult(model, None, partial(_volumetric_scores, patients, model), skipped, metrics)

    def describe(self, contents: Contents) -> Contents:
        normalisation = "Scans are z-scored over the brain. Each term is standardised over the training patients."
        geometry = {"volume_unit": "mL", "spacing_mm": 2}
        card = replace(contents.card, geometry=geometry, normalisation=normalisation)
        return replace(contents, card=card)


def fit_default(patients: Table, variant: str, outputs: Collection[str]) -> tuple[FittedDefault, dict[str, str]]:
    """The model, and the reason for each of `outputs` that could not be fitted."""
    required, optional = VARIANTS[variant]
    offered = [name for name, term in TERMS.items() if term.input in (*required, *optional)]
    raw = term_values(patients, offered)
    is_used = (~np.isnan(raw)).sum(axis=0) >= min(FEWEST_PATIENTS / 2, patients.size)
    terms, raw = [name for name, used in zip(offered, is_used, strict=True) if used], raw[:, is_used]
    if not terms:
        raise GliomaError("No training patient has a whole-tumour volume.")
    centre, deviation = np.nanmean(raw, axis=0), np.nanstd(raw, axis=0)
    scale = np.where(deviation > 1e-9, deviation, 1.0)
    normal = Normal.fit(((raw - centre) / scale).clip(-LARGEST_TERM, LARGEST_TERM), _PRIOR_PATIENTS)
    ranged = [name for name in INPUT_TITLES if name in required and not np.isnan(patients[name]).all()]
    model = FittedDefault(
        training_ranges(patients, ranged),
        centre,
        scale,
        terms=terms,
        required=required,
        normal=normal,
        imaging=np.zeros(len(terms)),
    )
    return fit_outputs(model, patients, outputs, _with_marker, _with_hazard)


def _with_marker(model: FittedDefault, patients: Table, marker: str) -> FittedDefault:
    x, parents = model.standardised(patients), predicted_parents(marker, list(model.markers))
    chances = marker_chances(model, patients, parents)
    names = np.array([TERMS[name].block for name in model.terms])
    blocks, ridge = np.unique(names, return_inverse=True)[1], np.full(len(names), _FIRST_RIDGE)
    is_signal = names == "signal"
    if marker == "grade4":
        # Scans come from collections of one grade each, so their signal would tell the collection and not the grade.
        blocks[is_signal], ridge[is_signal] = -1, _LEFT_OUT
    # A finding can speak for IDH in one grade and not in the other. Too few have scans to show that for the signal.
    varying = ~is_signal if (marker, parents) == ("idh", ("grade4",)) else np.zeros(len(names), bool)
    by_grade = x[:, varying] * (chances - 0.5) if varying.any() else x[:, varying]

    design = np.column_stack([np.ones(len(x)), x, chances, by_grade])
    blocks = np.r_[-1, blocks, np.full(len(parents), -1), np.full(varying.sum(), len(names))]
    ridge = np.r_[0, ridge, np.full(len(parents), _PARENT_RIDGE), np.full(varying.sum(), _FIRST_RIDGE)]
    used = grade_rows(patients) if marker == "grade4" else training_rows(patients, marker)
    fit = fit_by_blocks(partial(fit_logistic, design[used], patients[marker][used]), ridge, blocks)

    common, differences = np.split(fit.coefficients, [1 + len(names) + len(parents)])
    model = replace(model, markers={**model.markers, marker: common})
    if not varying.any():
        return model
    slopes = np.zeros(len(names))
    slopes[varying] = differences
    return replace(model, by_grade={**model.by_grade, marker: slopes})


def _with_hazard(model: FittedDefault, patients: Table) -> FittedDefault:
    """The imaging risk is what the tumour's appearance adds to the age, the markers and the site."""
    followed = patients.rows(has_result(patients, SURVIVAL))
    x, is_prognostic = model.standardised(followed), np.isin(model.terms, _PROGNOSTIC_TERMS)
    other_sites = followed["site"][:, None] == np.unique(followed["site"])[1:]
    markers = marker_chances(model, followed, prognostic_markers(followed))
    adjusted_for = np.column_stack([x[:, np.isin(model.terms, "age")], markers, other_sites])
    design = np.column_stack([x[:, is_prognostic], adjusted_for])
    ridge = np.r_[np.full(is_prognostic.sum(), _HAZARD_RIDGE), np.full(adjusted_for.shape[1], RIDGE)]
    fit = fit_cox(design, followed["os_days"], followed["os_event"] == 1, ridge=ridge)
    imaging = np.zeros(len(model.terms))
    imaging[is_prognostic] = fit.coefficients[: is_prognostic.sum()]
    model = with_hazard(replace(model, imaging=imaging), followed)
    cut, _ = max_rank_cut(model.predict(followed)["risk"], followed["os_days"], followed["os_event"] == 1)
    return replace(model, high_risk_over=cut)


def _volumetric_scores(training: Table, model: FittedDefault, tested: Table) -> Table:
    """The baseline: the `volumetric` recipe, fitted on the same patients."""
    inputs = [name for name in INPUT_TITLES if name in model.required]
    known, scored, scores = has_inputs(training, inputs), has_inputs(tested, inputs), Table()
    if known.sum() >= FEWEST_PATIENTS / 2 and scored.any():
        found = fit_volumetric(training.rows(known), inputs, model.outputs)[0].predict(tested.rows(scored))
        wanted = {name: values for name, values in found.items() if name.startswith("pred_") or name == "risk"}
        scores.fill(scored, {f"baseline_{name.removeprefix('pred_')}": values for name, values in wanted.items()})
    return scores
