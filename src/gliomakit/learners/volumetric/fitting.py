"""Fitting one variant. All that it learns, scaling and thresholds included, comes from the patients given."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.genotype.calls import NON_ENHANCING_ML, fit_band
from gliomakit.genotype.joint import predicted_parents
from gliomakit.learners.volumetric.features import Columns, believable_ranges, features, select
from gliomakit.learners.volumetric.predictor import Predictor
from gliomakit.stats.logistic import fit_logistic
from gliomakit.survival.hazard import Hazard

# Parents are fitted before their children.
OUTPUTS = tuple(dict.fromkeys(("grade4", "idh", "codel_1p19q", *MARKERS, SURVIVAL)))
# The precision of the normal prior on each standardised coefficient.
RIDGE = 1.0
# Of each class of a marker, or of deaths.
FEWEST_CASES = 8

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


def ridge_logistic(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The intercept, which is not shrunk, and then the coefficients."""
    return fit_logistic(np.c_[np.ones(len(x)), x], y, np.r_[0, np.full(x.shape[1], RIDGE)]).coefficients


def enough(labels: np.ndarray) -> bool:
    return bool(min((labels == 0).sum(), (labels == 1).sum()) >= FEWEST_CASES)


def followed(columns: Columns) -> np.ndarray:
    return ~np.isnan(columns["os_days"] + columns["os_event"])


def _add(predictor: Predictor, training: Columns, marker: str) -> Predictor:
    truth, used = training[marker], _teachers(training, marker)
    if not used.any():
        raise GliomaError("no training patient has a result" + " and is IDH-mutant" * (marker == "codel_1p19q"))
    if not enough(truth[used]):
        names, among = MARKERS[marker], " among IDH-mutant tumours" * (marker == "codel_1p19q")
        raise GliomaError(
            f"the training patients have {(truth[used] == 1).sum()} {names.altered} and {(truth[used] == 0).sum()} "
            f"{names.unaltered}{among}, and {FEWEST_CASES} of each are needed"
        )
    design = _with_markers(predictor, training, predicted_parents(marker, list(predictor.markers)))
    predictor = replace(predictor, markers={**predictor.markers, marker: ridge_logistic(design[used], truth[used])})
    probability = predictor.joint(predictor.standardised(training)).probability(marker)
    # Those that look most like mutant ones are the wildtype tumours on which a wrong call does most harm.
    guarded = training["enhancing_ml"] < NON_ENHANCING_ML if marker == "idh" else None
    return replace(predictor, bands={**predictor.bands, marker: fit_band(truth, probability, guarded)})


def _teachers(training: Columns, marker: str) -> np.ndarray:
    labelled = ~np.isnan(training[marker])
    if marker == "codel_1p19q":
        return labelled & (training["idh"] == 1)
    if marker != "grade4":
        return labelled
    # A site that took only glioblastomas shows which of them do not enhance, but not how likely grade 4 then is.
    unselected = labelled.copy()
    for site in np.unique(training["site"]):
        members = labelled & (training["site"] == site)
        if members.sum() >= _ENROLLED_BY_GRADE and np.ptp(training[marker][members]) == 0:
            unselected &= ~members
    return unselected if enough(training[marker][unselected]) else labelled


def _with_markers(predictor: Predictor, training: Columns, markers: Sequence[str]) -> np.ndarray:
    """The features and `markers`. An untested marker takes its probability, so that its patient is not lost."""
    x = predictor.standardised(training)
    joint = predictor.joint(x, markers).given({marker: training[marker] for marker in markers})
    return np.column_stack([x, *(joint.probability(marker) for marker in markers)])


def _add_hazard(predictor: Predictor, training: Columns) -> Predictor:
    training = select(training, followed(training))
    died = training["os_event"] == 1
    if died.sum() < FEWEST_CASES:
        raise GliomaError(f"the training patients have {died.sum()} deaths, and {FEWEST_CASES} are needed")
    markers = [marker for marker in _PROGNOSTIC if enough(training[marker])]
    hazard = Hazard.fit(_with_markers(predictor, training, markers), training["os_days"], died, RIDGE)
    predictor = replace(predictor, hazard=hazard, hazard_markers=markers)
    return replace(predictor, risk_cut=round(float(np.median(predictor.score(training)["risk"])), 4))
