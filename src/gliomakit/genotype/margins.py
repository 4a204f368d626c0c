"""A joint distribution of the markers from each one's own probability."""

from collections.abc import Mapping, Sequence

import numpy as np

from gliomakit.genotype.joint import NEVER, Joint, States, build_joint, rate


def joint_from_margins(probabilities: Mapping[str, np.ndarray], others: Sequence[str] = ()) -> Joint:
    """The distribution closest to TCGA's that gives each patient these probabilities.

    So markers go together as they do in TCGA. A known result is 1 or 0; NaN leaves a marker to its rate given the rest.
    """
    wanted = {marker: np.asarray(values, float) for marker, values in probabilities.items()}
    patients = len(next(iter(wanted.values())))
    if "codel_1p19q" in wanted and "idh" in wanted:
        # Only an IDH-mutant tumour is codeleted. A known result wins, and otherwise IDH does.
        idh = wanted["idh"] = np.where((wanted["codel_1p19q"] == 1) & (wanted["idh"] > 0), 1, wanted["idh"])
        wanted["codel_1p19q"] = np.where(wanted["codel_1p19q"] > idh, idh, wanted["codel_1p19q"])
    prior = build_joint(1, {}, [*wanted, *others])
    return _scaled(Joint(prior.states, np.repeat(prior.mass, patients, axis=0)), wanted, sweeps=50, tolerance=1e-4)


def joint_of_types(probabilities: Mapping[str, np.ndarray], mutant_grade4: np.ndarray, others: Sequence[str]) -> Joint:
    """As `joint_from_margins`, with no grade 4 oligodendroglioma.

    `mutant_grade4` is the probability of being both. Where it is given, it says how IDH and the grade go together.
    """
    wanted = {marker: np.asarray(values, float) for marker, values in probabilities.items()}
    idh, grade4, codeleted = wanted["idh"], wanted["grade4"], wanted["codel_1p19q"]
    # A known codeletion makes a tumour IDH-mutant and of a lower grade, whatever else a table says.
    is_oligodendroglioma = (codeleted == 1) & (idh > 0)
    idh, grade4 = np.where(is_oligodendroglioma, 1, idh), np.where(is_oligodendroglioma, 0, grade4)
    codeleted = np.minimum(codeleted, np.fmin(idh, 1 - grade4))
    wanted |= {"idh": idh, "grade4": grade4, "codel_1p19q": codeleted}

    def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        return (part / np.maximum(whole, NEVER))[:, None]

    def idh_given_grade(states: States) -> np.ndarray:
        return np.where(states["grade4"], share(mutant_grade4, grade4), share(idh - mutant_grade4, 1 - grade4))

    def codeletion(states: States) -> np.ndarray:
        own = share(codeleted, idh - mutant_grade4)
        return np.where(np.isnan(own), rate("codel_1p19q", states), own) * ~states["grade4"]

    markers = [*wanted, *others]
    conditionals = {"grade4": lambda _: grade4[:, None], "idh": idh_given_grade, "codel_1p19q": codeletion}
    own, usual = build_joint(len(idh), conditionals, markers), build_joint(1, {}, markers)
    mass = np.where(np.isnan(mutant_grade4 + idh + grade4)[:, None], usual.mass, own.mass)
    return _scaled(Joint(own.states, mass).without_grade4_codeletion(), wanted, sweeps=200, tolerance=1e-5)


def with_margins(joint: Joint, probabilities: Mapping[str, float] | Mapping[str, np.ndarray]) -> Joint:
    """The distribution closest to each patient's own that has these probabilities.

    None becomes certain, so that any possible laboratory result can still be conditioned on.
    """
    wanted = {marker: np.clip(np.atleast_1d(chance), NEVER, 1 - NEVER) for marker, chance in probabilities.items()}
    if "codel_1p19q" in wanted and "idh" in wanted:
        wanted["codel_1p19q"] = np.minimum(wanted["codel_1p19q"], 0.99 * wanted["idh"])
    return _scaled(joint, wanted, sweeps=2000, tolerance=1e-12)


def _scaled(prior: Joint, wanted: Mapping[str, np.ndarray], sweeps: int, tolerance: float) -> Joint:
    """Iterative scaling, which keeps how the markers go together. Each patient is left alone once settled."""
    mass, unsettled = prior.mass.copy(), np.arange(len(prior.mass))
    # IDH comes last, so that it is exact even where the probabilities can hardly be reconciled.
    order = sorted(wanted, key=lambda marker: marker == "idh")
    sides = {marker: np.array([prior.states[marker], ~prior.states[marker]], float) for marker in order}
    for _ in range(sweeps):
        part, gap = mass[unsettled], np.zeros(len(unsettled))
        for marker, side in sides.items():
            found, target = part @ side.T, wanted[marker][unsettled, None]
            target = np.where(np.isnan(target), found, np.hstack([target, 1 - target]))
            part *= np.divide(target, found, out=np.zeros_like(found), where=found > 0) @ side
            gap = np.maximum(gap, np.abs(target - found)[:, 0])
        mass[unsettled] = part
        if not len(unsettled := unsettled[gap > tolerance]):
            break
    return Joint(prior.states, mass / mass.sum(axis=1, keepdims=True))
