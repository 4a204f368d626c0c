"""The nomogram of one endpoint, and its terms: numbers, and categories with a reference level."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gliomakit.core.names import MARKERS
from gliomakit.core.results import CurvePoint
from gliomakit.genotype.groups import GROUP_MARKERS, group_of
from gliomakit.genotype.joint import Joint
from gliomakit.genotype.margins import joint_from_margins, joint_of_types
from gliomakit.predictors.table import CODEL, Table
from gliomakit.survival.hazard import Hazard, mixed_curve
from gliomakit.survival.time import LANDMARK_MONTHS

GROUP = "molecular_group"
# IDH and 1p/19q as one category.
TYPE = "molecular_type"
KPS_BAND = "kps_band"
# What the scans add to the age and the pathology, as a log hazard. The `default` predictor gives it.
IMAGING = "imaging_risk"
# The probability that a tumour is both, which `default` gives too.
MUTANT_GRADE_4 = "mutant_grade4"
GRADE_4, WILDTYPE = "grade 4", "IDH-wildtype"
# What every analysis of one patient knows or predicts.
OF_A_CASE = ("age", GROUP, TYPE, *MARKERS)
# The percentiles of the training patients' risks that are kept for each WHO type.
PERCENTILES = np.arange(1, 100)
_TITLES = {name: marker.title for name, marker in MARKERS.items()} | {
    "age": "Age",
    "sex": "Sex",
    "kps": "KPS",
    "resection": "Resection",
    "grade": "Histological grade",
    "grade4": "Histological grade",
    GROUP: "Molecular group",
    TYPE: "Molecular type",
    KPS_BAND: "KPS",
    IMAGING: "Imaging risk",
}
# Every other marker has its rate in TCGA given these. They themselves are never guessed.
_NEEDED = ("idh", "grade4")
# From this KPS up, a patient needs no help from others.
_INDEPENDENT_KPS = 70


@dataclass(frozen=True)
class Term:
    """A category's first level is its reference. A number is counted in `unit`s, and its axis runs along `ticks`."""

    name: str
    levels: Sequence[str] = ()
    unit: float = 1.0
    ticks: Sequence[float] = ()
    # A number is raised to this power before it is counted.
    power: int = 1
    # What stands in for an unknown value, in each class of `class_of`: the training patients' share at each level, or
    # their mean. Without it, a patient who lacks the value gets no prediction.
    assumed: Sequence[Sequence[float]] = ()

    @property
    def title(self) -> str:
        return title_of(self.name)

    @property
    def width(self) -> int:
        return max(len(self.levels) - 1, 1)

    def design(self, values: np.ndarray) -> np.ndarray:
        """The covariates along a new last axis. NaN where the value is unknown, or a level that was not fitted."""
        if not self.levels:
            return values[..., None] ** self.power / self.unit
        found = values[..., None] == np.array(self.levels)
        return np.where(found.any(axis=-1, keepdims=True), found[..., 1:], np.nan)

    def is_known(self, columns: Table) -> np.ndarray:
        return _has(self.design(values_of(self.name, columns))[..., 0])


def title_of(name: str) -> str:
    return _TITLES.get(name, name)


def markers_of(name: str) -> tuple[str, ...]:
    return {GROUP: GROUP_MARKERS, TYPE: ("idh", CODEL)}.get(name, (name,) if name in MARKERS else ())


def class_of(markers: Mapping[str, np.ndarray]) -> np.ndarray:
    """0 and 1 for IDH-wildtype tumours of lower grade and of grade 4, and 2 and 3 for mutant ones. NaN for unknown."""
    return 2.0 * markers["idh"] + markers["grade4"]


def column_of(name: str) -> str:
    """The cohort's column for a term that is not made of markers."""
    return "kps" if name == KPS_BAND else name


def values_of(name: str, columns: Table) -> np.ndarray:
    """Markers, their groups and the bands of the KPS as labels."""
    if name == GROUP:
        return group_of(*(columns[marker] for marker in GROUP_MARKERS))
    if name == TYPE:
        types = [columns["idh"] == 0, columns[CODEL] == 1, (columns["idh"] == 1) & (columns[CODEL] == 0)]
        return np.select(types, [WILDTYPE, "oligodendroglioma", "astrocytoma"], "")
    if name == KPS_BAND:
        bands = [columns["kps"] >= _INDEPENDENT_KPS, columns["kps"] < _INDEPENDENT_KPS]
        return np.select(bands, [f"{_INDEPENDENT_KPS} or more", f"under {_INDEPENDENT_KPS}"], "")
    if name in MARKERS:
        return np.select([columns[name] == 1, columns[name] == 0], [MARKERS[name].altered, MARKERS[name].unaltered], "")
    return columns[name]


def design(terms: Sequence[Term], columns: Table) -> np.ndarray:
    return np.concatenate([term.design(values_of(term.name, columns)) for term in terms], axis=-1)


def positions(terms: Sequence[Term]) -> list[list[int]]:
    """Each term's columns of the design."""
    ends = np.cumsum([term.width for term in terms]).tolist()
    return [list(range(end - term.width, end)) for term, end in zip(terms, ends, strict=True)]


def _assumes(terms: Sequence[Term]) -> bool:
    return any(term.assumed for term in terms)


def _markers(terms: Sequence[Term]) -> list[str]:
    """Those that the terms are made of, and those that say what to assume."""
    own = [marker for term in terms for marker in markers_of(term.name)]
    return list(dict.fromkeys([*own, *(_NEEDED if _assumes(terms) else ())]))


@dataclass(frozen=True, eq=False)
class Possibilities:
    """For each patient (a row) and each combination of what is uncertain: the covariates, and their probability."""

    x: np.ndarray
    # NaN for a patient who lacks an input.
    shares: np.ndarray
    # Whether each combination is IDH-mutant.
    is_mutant: np.ndarray

    @cached_property
    def mean(self) -> np.ndarray:
        return np.einsum("pk,pkc->pc", self.shares, self.x)


def possibilities(terms: Sequence[Term], columns: Table, joint: Joint | None = None) -> Possibilities:
    """A marker's column may hold probabilities, and `joint` says how they go together: by default, as in TCGA."""
    states, shares = _marker_combinations(terms, columns, joint)
    inputs = Table({name: values[:, None] for name, values in columns.items()} | states)
    # The combination of markers that each possibility has. An open category multiplies the possibilities.
    combination, parts = np.arange(shares.shape[1]), list[np.ndarray]()
    each = shares.shape
    for term in terms:
        values = np.broadcast_to(values_of(term.name, inputs), each)
        if term.assumed and term.levels:
            chances, count = _chances(term, values, states)[:, combination], len(term.levels)
            shares = (shares[..., None] * chances).reshape(len(shares), -1)
            level = np.tile(np.arange(count), len(combination))
            combination, parts = combination.repeat(count), [part.repeat(count, axis=1) for part in parts]
            parts.append(np.broadcast_to(np.eye(count)[level, 1:], (*shares.shape, term.width)))
            continue
        if term.name == IMAGING:
            # An unusual tumour counts as the most unusual of the training patients.
            values = values.clip(term.ticks[0], term.ticks[-1])
        if term.assumed:
            values = np.where(np.isnan(values), np.array(term.assumed)[class_of(states).astype(int), 0], values)
        parts.append(term.design(values)[:, combination])
    x = np.concatenate(parts, axis=-1)
    # A combination outside the five molecular groups has no coefficient. It is left out while it is unlikely.
    shares = shares * _has(x).all(axis=-1)
    total = shares.sum(axis=1, keepdims=True)
    is_mutant = states["idh"][0, combination] if "idh" in states else np.zeros(len(combination), bool)
    return Possibilities(np.nan_to_num(x), shares / np.where(total > 0.5, total, np.nan), is_mutant)


def _marker_combinations(
    terms: Sequence[Term], columns: Table, joint: Joint | None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The state of each of the terms' markers in each combination, and each patient's probability of each."""
    if not (markers := _markers(terms)):
        return {}, np.ones((columns.size, 1))
    if joint is None:
        told = {marker: columns[marker] for marker in MARKERS if marker == "idh" or _has(columns[marker]).any()}
        if _assumes(terms):
            told |= {marker: columns[marker] for marker in ("grade4", CODEL)}
            joint = joint_of_types(told, columns[MUTANT_GRADE_4], markers)
        else:
            joint = joint_from_margins(told, markers)
    code = sum(joint.states[marker] * 2**place for place, marker in enumerate(reversed(markers)))
    _, first, kind = np.unique(code, return_index=True, return_inverse=True)
    shares = joint.mass @ (kind[:, None] == np.arange(len(first)))
    needed = ("idh",) if _assumes(terms) else _NEEDED
    for marker in markers:
        can_be_assumed = _has(columns["idh"]) & (marker not in needed)
        shares[~_has(columns[marker]) & ~can_be_assumed] = 0
    return {marker: joint.states[marker][None, first] for marker in markers}, shares


def _chances(term: Term, values: np.ndarray, states: Mapping[str, np.ndarray]) -> np.ndarray:
    """The probability of each level of a category, for each patient and each combination of markers."""
    levels, assumed = np.array(term.levels), np.array(term.assumed)[class_of(states).astype(int)]
    known = values.astype(str)[..., None] == levels
    if term.name == "grade":
        # Where the combination rules out grade 4, the next grade stands in for it.
        known = np.where(known[..., -1:] & (levels[-1] == GRADE_4), np.roll(known, -1, axis=-1), known)
    chances = np.where(known.any(axis=-1, keepdims=True), known, assumed)
    if term.name == "grade":
        # Whether it is grade 4 is settled by the combination. Only grade 2 against grade 3 is left open.
        chances = np.where(states["grade4"][..., None], levels == GRADE_4, chances * (levels != GRADE_4))
        chances = chances / np.maximum(chances.sum(axis=-1, keepdims=True), 1e-12)
    return chances


@dataclass(frozen=True, eq=False)
class Nomogram:
    terms: Sequence[Term]
    hazard: Hazard
    risk_cut: float
    # The `PERCENTILES` of the training patients' risks, by WHO type.
    type_risks: Mapping[str, np.ndarray] = field(default_factory=dict)
    # The hazard with the baseline of IDH-wildtype tumours, and with that of mutant ones. Deaths come early with the one
    # and late with the other, which no single ratio can describe. Without them, `hazard` holds for both.
    by_idh: Sequence[Hazard] = ()

    @property
    def markers(self) -> list[str]:
        return _markers(self.terms)

    def hazard_for(self, is_mutant: bool) -> Hazard:
        return self.by_idh[is_mutant] if self.by_idh else self.hazard

    def _strata(self, found: Possibilities) -> Iterator[tuple[Hazard, np.ndarray, np.ndarray]]:
        for is_mutant in (False, True):
            members = found.is_mutant == is_mutant
            yield self.hazard_for(is_mutant), found.x[:, members], found.shares[:, members]

    def curve(self, found: Possibilities, patient: int = 0) -> list[CurvePoint]:
        return mixed_curve([(hazard, x[patient], shares[patient]) for hazard, x, shares in self._strata(found)])

    def score(self, columns: Table) -> dict[str, np.ndarray]:
        """Survival is the average of the curves of the possibilities, and not the curve of their average."""
        found = possibilities(self.terms, columns)
        risk, strata = self.hazard.risk(found.mean), list(self._strata(found))
        high = self.is_high_risk(risk, (columns["idh"] == 0) & (columns["grade4"] == 1))
        scores = {"risk": risk, "high_risk": np.where(np.isnan(risk), np.nan, high)}
        for months in LANDMARK_MONTHS:
            scores[f"alive_{months}"] = np.sum(
                [hazard.alive(x, shares, months) for hazard, x, shares in strata], axis=0
            )
        return scores

    def is_high_risk(self, risk: np.ndarray, is_glioblastoma: np.ndarray) -> np.ndarray:
        """Among gliomas of all types, a proven glioblastoma is never of low risk, however young the patient."""
        has_all_types = len(self.type_risks) > 1
        return (risk.round(9) > self.risk_cut) | (is_glioblastoma & has_all_types)

    def off_axis(self, columns: Table) -> np.ndarray:
        outside = np.zeros(columns.size, bool)
        for term in (term for term in self.terms if not term.levels and term.name != IMAGING):
            outside |= (columns[term.name] < term.ticks[0]) | (columns[term.name] > term.ticks[-1])
        return outside


def _has(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values)
