"""A network that reads the scans, as one part of the default predictor."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit, logit

from gliomakit.genotype.joint import NEVER, Joint
from gliomakit.genotype.margins import with_margins
from gliomakit.models.folder import load_model
from gliomakit.predictors.base import Evidence, Sources
from gliomakit.predictors.table import CODEL, Table
from gliomakit.predictors.trained import load_trained

# The network's part of the log odds. It was fixed before either model was validated.
SHARE = 0.25
DRIVER = "tissue pattern (network)"
# The network's probability of each marker.
COLUMNS = {marker: f"network_{marker}" for marker in ("idh", "grade4", CODEL)}

_load_once = cache(load_model)


def network_scores(name: str, evidence: Evidence, sources: Sources) -> Table:
    """The `COLUMNS` of one patient, by a bundled network. A marker that failed its validation is unknown."""
    scores = Table(id=np.zeros(1))
    if evidence.scans and evidence.scans.prepared:
        (variant,) = load_trained(_load_once(name)).variants.values()
        found = variant.predict(variant.model.read_patient(evidence, sources))
        scores |= {marker: found[f"pred_{marker}"] for marker in variant.validated if f"pred_{marker}" in found}
    return Table({column: scores[marker] for marker, column in COLUMNS.items()})


def blended(joint: Joint, patients: Table) -> Joint:
    """With each marker moved towards the network's probability, for the patients who have one."""
    theirs = {marker: patients[column] for marker, column in COLUMNS.items()}
    if np.isnan(list(theirs.values())).all():
        return joint
    own = {marker: joint.probability(marker) for marker in COLUMNS}
    # 1p/19q is compared among IDH-mutant tumours, so that IDH does not count twice.
    odds = np.exp(shift(own[CODEL] / own["idh"], theirs[CODEL] / np.maximum(theirs["idh"], NEVER)))
    joint = replace(joint, mass=joint.mass * np.where(joint.states[CODEL], odds[:, None], 1))
    margins = {name: expit(logit(own[name]) + shift(own[name], theirs[name])) for name in ("idh", "grade4")}
    return with_margins(joint, margins)


def shift(own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """How far the network moves the log odds. A probability rounded to 0 or 1 is not taken for a certainty."""
    own, theirs = (logit(chance.clip(1e-4, 1 - 1e-4)) for chance in (own, theirs))
    return np.nan_to_num(SHARE * (theirs - own))
