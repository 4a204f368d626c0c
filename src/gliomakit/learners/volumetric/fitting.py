"""Fitting one variant. All that it learns, scaling and thresholds included, comes from the patients given."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.genotype.calls import fit_band
from gliomakit.genotype.joint import predicted_parents
from gliomakit.learners.columns import Columns, select
from gliomakit.learners.doubts import believable_ranges
from gliomakit.learners.labels import enough, followed, teachers, too_few_deaths, unteachable
from gliomakit.learners.volumetric.features import features
from gliomakit.learners.volumetric.predictor import Predictor
from gliomakit.stats.logistic import ridge_logistic
from gliomakit.survival.hazard import Hazard

# Parents are fitted before their children.
OUTPUTS = tuple(dict.fromkeys(("grade4", "idh", "codel_1p19q", *MARKERS, SURVIVAL)))
# The precision of the normal prior on each standardised coefficient.
RIDGE = 1.0

_PROGNOSTIC = ("idh", "grade4", "codel_1p19q", "mgmt")
# A site with this many patients, all of one grade, enrolled by grade.
_ENROLLED_BY_GRADE = 20


def fit(training: Columns, inputs: Sequence[str], outputs: Collection[str]) -> tuple[Predictor, dict[str, str]]:
    """Also returns the reason for each of `outputs` that these patients could not teach."""
    # A codeleted IDH-wildtype tumour is a mistake in one of the two, and 1p/19q is the less certain test.
    training = {**training, "codel_1p19q": np.where(training["idh"] == 0, 0, training["codel_1p19q"])}
    raw = features(training, inputs)
    predictor = Predictor(inputs, believable_ranges(training, inputs), raw.mean(axis=0), spread(raw))
    reasons = {}
    for output in (name for name in OUTPUTS if name in outputs):
        try:
            predictor = _add_hazard(predictor, training) if output == SURVIVAL else _add(predictor, training, output)
        except GliomaError as error:
            reasons[output] = str(error)
    return predictor, reasons


def spread(x: np.ndarray) -> np.ndarray:
    """The standard deviation of each column, or 1 where it is constant."""
    return np.where(np.ptp(x, axis=0) > 1e-9, x.std(axis=0), 1.0)


def _add(predictor: Predictor, training: Columns, marker: str) -> Predictor:
    if reason := unteachable(training, marker):
        raise GliomaError(reason)
    truth, used = training[marker], _grade_teachers(training) if marker == "grade4" else teachers(training, marker)
    design = _with_markers(predictor, training, predicted_parents(marker, list(predictor.markers)))
    coefficients = ridge_logistic(design[used], truth[used], RIDGE).coefficients
    predictor = replace(predictor, markers={**predictor.markers, marker: coefficients})
    probability = predictor.joint(predictor.standardised(training)).probability(marker)
    band = fit_band(marker, truth, probability, training["enhancing_ml"])
    return replace(predictor, bands={**predictor.bands, marker: band})


def _grade_teachers(training: Columns) -> np.ndarray:
    """A site that took only glioblastomas shows which of them do not enhance, but not how likely grade 4 then is."""
    grade4, labelled = training["grade4"], teachers(training, "grade4")
    unselected = labelled.copy()
    for site in np.unique(training["site"]):
        members = labelled & (training["site"] == site)
        if members.sum() >= _ENROLLED_BY_GRADE and np.ptp(grade4[members]) == 0:
            unselected &= ~members
    return unselected if enough(grade4[unselected]) else labelled


def _with_markers(predictor: Predictor, training: Columns, markers: Sequence[str]) -> np.ndarray:
    """The features and `markers`. An untested marker takes its probability, so that its patient is not lost."""
    x = predictor.standardised(training)
    joint = predictor.joint(x, markers).given({marker: training[marker] for marker in markers})
    return np.column_stack([x, *(joint.probability(marker) for marker in markers)])


def _add_hazard(predictor: Predictor, training: Columns) -> Predictor:
    if reason := too_few_deaths(training):
        raise GliomaError(reason)
    training = select(training, followed(training))
    died = training["os_event"] == 1
    markers = [marker for marker in _PROGNOSTIC if enough(training[marker])]
    hazard = Hazard.fit(_with_markers(predictor, training, markers), training["os_days"], died, RIDGE)
    predictor = replace(predictor, hazard=hazard, hazard_markers=markers)
    return replace(predictor, risk_cut=round(float(np.median(predictor.score(training)["risk"])), 4))
