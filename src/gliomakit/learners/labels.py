"""Which patients can teach an output, and why there are too few. 1p/19q is learnt among IDH-mutant tumours."""

import numpy as np

from gliomakit.core.names import MARKERS
from gliomakit.learners.columns import Columns

CODEL = "codel_1p19q"
# Of each class of a marker, or of deaths.
FEWEST_TO_TEACH = 8


def enough(labels: np.ndarray) -> bool:
    return bool(min((labels == 0).sum(), (labels == 1).sum()) >= FEWEST_TO_TEACH)


def teachers(labels: Columns, marker: str, among_mutant: bool = True) -> np.ndarray:
    known = ~np.isnan(labels[marker])
    return known & (labels["idh"] == 1) if marker == CODEL and among_mutant else known


def unteachable(labels: Columns, marker: str, among_mutant: bool = True) -> str | None:
    truth, mutant = labels[marker][teachers(labels, marker, among_mutant)], marker == CODEL and among_mutant
    if not len(truth):
        return "no training patient has a result" + " and is IDH-mutant" * mutant
    if enough(truth):
        return None
    return (
        f"the training patients have {(truth == 1).sum()} {MARKERS[marker].altered} and {(truth == 0).sum()} "
        f"{MARKERS[marker].unaltered}{' among IDH-mutant tumours' * mutant}, and {FEWEST_TO_TEACH} of each are needed"
    )


def followed(labels: Columns) -> np.ndarray:
    return ~np.isnan(labels["os_days"] + labels["os_event"])


def too_few_deaths(labels: Columns) -> str | None:
    if (deaths := (labels["os_event"][followed(labels)] == 1).sum()) >= FEWEST_TO_TEACH:
        return None
    return f"the training patients have {deaths} deaths, and {FEWEST_TO_TEACH} are needed"
