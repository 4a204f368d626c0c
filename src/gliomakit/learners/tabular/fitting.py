"""Fitting every marker. All that is learnt, from medians to thresholds, comes from the patients given."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from gliomakit.core.names import MARKERS
from gliomakit.genotype.calls import NON_ENHANCING_ML, fit_band
from gliomakit.learners.estimators.interface import CLINICAL, Fit, Sample
from gliomakit.learners.estimators.ridge import Ridge
from gliomakit.learners.ridge import Radiomics
from gliomakit.learners.tabular.predictor import CODEL, Patients, Predictor
from gliomakit.learners.tabular.preparation import Preparation
from gliomakit.learners.tabular.settings import BATCHES, Learner
from gliomakit.learners.volumetric.features import Columns
from gliomakit.learners.volumetric.fitting import FEWEST_CASES


@dataclass(frozen=True, eq=False)
class Taught:
    """`baselines` are ridge regressions on the same features."""

    predictor: Predictor
    fits: dict[str, Fit]
    baselines: dict[str, Fit]


def teachers(labels: Columns, marker: str) -> np.ndarray:
    return ~np.isnan(labels[marker]) & ((labels["idh"] == 1) | (marker != CODEL))


def unteachable(labels: Columns, marker: str) -> str | None:
    """Why these patients cannot teach the marker."""
    truth, among = labels[marker][teachers(labels, marker)], " among IDH-mutant tumours" * (marker == CODEL)
    if not len(truth):
        return "no training patient has a result" + " and is IDH-mutant" * (marker == CODEL)
    if min(counts := ((truth == 1).sum(), (truth == 0).sum())) >= FEWEST_CASES:
        return None
    return (
        f"the training patients have {counts[0]} {MARKERS[marker].altered} and {counts[1]} "
        f"{MARKERS[marker].unaltered}{among}, and {FEWEST_CASES} of each are needed"
    )


def teach(learner: Learner, patients: Patients, markers: Collection[str], seed: int, final: bool = False) -> Taught:
    labels = patients.columns
    preparation = Preparation.fit(patients.x, patients.batches(learner.combat), patients.sources != CLINICAL)
    tested = ~np.isnan(labels["idh"])
    predictor = Predictor(
        preparation, learner.combat, {}, {}, float(labels["idh"][tested].mean()) if tested.any() else 1
    )
    x, fits, baselines, bands = predictor.prepared(patients), {}, {}, {}
    mutant = np.full(len(x), predictor.mutant_share)
    # In the order of `MARKERS`, which has IDH before 1p/19q.
    for marker in (m for m in MARKERS if m in markers and not unteachable(labels, m)):
        rows = teachers(labels, marker)
        batches = {name: patients.batches(name)[rows] for name in BATCHES}
        described = (patients.names, patients.sources, preparation.sd**2, batches)
        sample = Sample(x[rows], labels[marker][rows], *described, marker, seed, final)
        fit = fits[marker] = learner.fit(sample)
        if not (final or isinstance(learner, Radiomics)):
            baselines[marker] = Ridge(tuple(sample.images)).fit(sample)

        # Thresholds come from scores that did not see their own patient's label.
        unseen = fit.model.predict(x)
        unseen[rows] = fit.held_out
        if marker == "idh":
            mutant = np.where(np.isnan(unseen), fit.model.predict(x), unseen)
        unseen = unseen * mutant if marker == CODEL else unseen
        known = ~np.isnan(unseen + labels[marker])
        guarded = labels["enhancing_ml"][known] < NON_ENHANCING_ML if marker == "idh" else None
        bands[marker] = fit_band(labels[marker][known], unseen[known], guarded)
    models = {marker: fit.model for marker, fit in fits.items()}
    return Taught(replace(predictor, models=models, bands=bands), fits, baselines)
