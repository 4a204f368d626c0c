"""A joint distribution of the markers from each one's own probability."""

from collections.abc import Mapping, Sequence

import numpy as np

from gliomakit.genotype.joint import Joint, build_joint

_SWEEPS = 50
_TOLERANCE = 1e-4


def joint_from_margins(probabilities: Mapping[str, np.ndarray], others: Sequence[str] = ()) -> Joint:
    """The distribution closest to TCGA's that gives each patient these probabilities, by iterative scaling.

    So markers go together as they do in TCGA. A known result is 1 or 0; NaN leaves a marker to its rate given the rest.
    """
    wanted = {marker: np.asarray(values, float) for marker, values in probabilities.items()}
    patients = len(next(iter(wanted.values())))
    if "codel_1p19q" in wanted and "idh" in wanted:
        # Only an IDH-mutant tumour is codeleted. A known result wins, and otherwise IDH does.
        idh = wanted["idh"] = np.where((wanted["codel_1p19q"] == 1) & (wanted["idh"] > 0), 1, wanted["idh"])
        wanted["codel_1p19q"] = np.where(wanted["codel_1p19q"] > idh, idh, wanted["codel_1p19q"])
    prior = build_joint(1, {}, [*wanted, *others])
    mass = np.repeat(prior.mass, patients, axis=0)
    unsettled = np.arange(patients)
    for _ in range(_SWEEPS):
        part, gap = mass[unsettled], np.zeros(len(unsettled))
        # IDH comes last, so that it is exact even where the probabilities can hardly be reconciled.
        for marker in sorted(wanted, key=lambda name: name == "idh"):
            sides = np.array([prior.states[marker], ~prior.states[marker]], float)
            found, target = part @ sides.T, wanted[marker][unsettled]
            target = np.where(np.isnan(target)[:, None], found, np.c_[target, 1 - target])
            part *= np.divide(target, found, out=np.zeros_like(found), where=found > 0) @ sides
            gap = np.maximum(gap, np.abs(target - found)[:, 0])
        mass[unsettled] = part
        if not len(unsettled := unsettled[gap > _TOLERANCE]):
            break
    return Joint(prior.states, mass / mass.sum(axis=1, keepdims=True))
