"""Fitting every marker. All that is learnt, from medians to thresholds, comes from the patients given."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from gliomakit.core.names import MARKERS
from gliomakit.genotype.calls import fit_band
from gliomakit.learners.estimators.interface import CLINICAL, Fit, Sample
from gliomakit.learners.estimators.ridge import Ridge
from gliomakit.learners.labels import CODEL, teachers, unteachable
from gliomakit.learners.radiomics import Radiomics
from gliomakit.learners.tabular.predictor import Patients, Predictor
from gliomakit.learners.tabular.preparation import Preparation
from gliomakit.learners.tabular.settings import BATCHES, Learner


@dataclass(frozen=True, eq=False)
class Taught:
    """`baselines` are ridge regressions on the same features."""

    predictor: Predictor
    fits: dict[str, Fit]
    baselines: dict[str, Fit]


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
        bands[marker] = fit_band(marker, labels[marker][known], unseen[known], labels["enhancing_ml"][known])
    models = {marker: fit.model for marker, fit in fits.items()}
    return Taught(replace(predictor, models=models, bands=bands), fits, baselines)
