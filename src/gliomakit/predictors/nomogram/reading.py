"""One patient on a nomogram: the curve, what drove it, the rank within a type, and the charts."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap

import numpy as np

from gliomakit.core.names import ASTROCYTOMA_4, GLIOBLASTOMA, MARKERS, RESECTIONS
from gliomakit.core.results import Chart, CurvePoint, Driver
from gliomakit.core.summary import marker_text, percent
from gliomakit.genotype.joint import Joint
from gliomakit.genotype.who import classify
from gliomakit.predictors.nomogram.chart import level_shares, marked_chart
from gliomakit.predictors.nomogram.terms import (
    GRADE_4,
    GROUP,
    IMAGING,
    PERCENTILES,
    TYPE,
    WILDTYPE,
    Nomogram,
    Possibilities,
    Term,
    markers_of,
    positions,
    possibilities,
)
from gliomakit.predictors.table import Table

_LIKELY = 0.7
_MUTANT = "IDH-mutant"


@dataclass(frozen=True, eq=False)
class Genotype:
    """All that is known or predicted of one patient's markers."""

    joint: Joint
    # Those that are known or predicted. The others have their rates in TCGA.
    informed: Collection[str]
    # The combinations that a known marker makes grade 4, whatever the histology.
    upgraded: np.ndarray

    @cached_property
    def graded(self) -> Joint:
        """WHO grades these tumours 4 because they behave so, and a hazard is fitted on the histology alone."""
        states = self.joint.states
        return replace(self.joint, states={**states, "grade4": states["grade4"] | self.upgraded})

    def within(self, who_type: str) -> "Genotype":
        """If the tumour were of this type."""
        members = classify(self.joint.states)[who_type]
        mass, is_grade4 = self.joint.mass * members, who_type in (GLIOBLASTOMA, ASTROCYTOMA_4)
        return replace(self, joint=replace(self.joint, mass=mass / mass.sum()), upgraded=members & is_grade4)


@dataclass(frozen=True, eq=False)
class Reading:
    """One patient under one nomogram."""

    nomogram: Nomogram
    patient: Table
    genotype: Genotype
    found: Possibilities

    @classmethod
    def of(cls, nomogram: Nomogram, patient: Table, genotype: Genotype) -> "Reading | None":
        """None where an input is missing."""
        joint = genotype.graded
        columns = Table(patient | {marker: joint.probability(marker) for marker in genotype.informed})
        found = possibilities(nomogram.terms, columns, joint)
        return None if np.isnan(found.shares).any() else cls(nomogram, patient, genotype, found)

    @property
    def mean(self) -> np.ndarray:
        """Of the covariates."""
        return self.found.mean[0]

    @property
    def risk(self) -> float:
        return float(self.nomogram.hazard.risk(self.mean))

    @cached_property
    def curve(self) -> list[CurvePoint]:
        return self.nomogram.curve(self.found)

    @property
    def is_high_risk(self) -> bool:
        joint = self.genotype.joint
        is_proven = joint.probability(classify(joint.states)[GLIOBLASTOMA]) == 1
        return bool(self.nomogram.is_high_risk(np.array([self.risk]), is_proven)[0])

    def rank_within(self, who_type: str) -> float | None:
        """The percentage of that type's training patients whose risk is lower than this patient's would be with it."""
        risks = self.nomogram.type_risks.get(who_type)
        # The age is most of what tells patients of one type apart.
        if risks is None or np.isnan(self.patient["age"][0]):
            return None
        within = Reading.of(self.nomogram, self.patient, self.genotype.within(who_type))
        return round(float(np.interp(within.risk, risks, PERCENTILES)), 1) if within else None

    def is_assumed(self, term: Term) -> bool:
        """Whether nothing is known or predicted of it."""
        markers = ("grade4",) if term.assumed and term.name == "grade" else markers_of(term.name)
        if markers:
            return not any(marker in self.genotype.informed for marker in markers)
        return not term.is_known(self.patient)[0]

    def drivers(self, findings: Sequence[Driver]) -> list[Driver]:
        """They add up to the risk. `findings` are the parts of the imaging risk."""
        hazard, terms = self.nomogram.hazard, self.nomogram.terms
        drivers, of_the_type = [], None
        for term, at in zip(terms, positions(terms), strict=True):
            if self.is_assumed(term):
                continue
            if term.name == IMAGING and findings:
                # Beyond the end of its axis, the imaging risk counts for less than its findings add up to.
                given = self.patient[IMAGING][0] / term.unit
                weight = float(hazard.coefficients[at[0]] * (self.mean[at[0]] / given if given else 1))
                drivers += [replace(finding, contribution=weight * finding.contribution) for finding in findings]
                continue
            if "idh" in markers_of(term.name):
                of_the_type = len(drivers)
            contribution = float((self.mean - hazard.centre)[at] @ hazard.coefficients[at])
            drivers.append(Driver(self._phrase(term, at), contribution))
        # What is assumed follows from the type of tumour, and so counts as a part of that.
        if of_the_type is not None:
            rest, own = self.risk - sum(driver.contribution for driver in drivers), drivers[of_the_type]
            drivers[of_the_type] = replace(own, contribution=own.contribution + rest)
        # The age is among the findings too, where it stands in for a measure that the scans did not give.
        totals: dict[str, float] = defaultdict(float)
        for driver in drivers:
            totals[driver.text] += driver.contribution
        return sorted(starmap(Driver, totals.items()), key=lambda driver: -abs(driver.contribution))

    def _likeliest(self, term: Term, at: list[int]) -> tuple[str, float]:
        """A category's likeliest level, and its probability."""
        shares = dict(zip(term.levels, level_shares(self.mean[at]).tolist(), strict=True))
        if term.name == "grade" and GRADE_4 in shares and not term.is_known(self.patient)[0]:
            # Nothing predicts grade 2 against grade 3.
            shares = {GRADE_4: shares[GRADE_4], MARKERS["grade4"].unaltered: 1 - shares[GRADE_4]}
        if term.name == TYPE and WILDTYPE in shares and max(shares.values()) < _LIKELY:
            shares = {WILDTYPE: shares[WILDTYPE], _MUTANT: 1 - shares[WILDTYPE]}
        level, joint = max(shares, key=shares.__getitem__), self.genotype.joint
        is_upgraded = level == GRADE_4 and joint.probability(self.genotype.upgraded & ~joint.states["grade4"])[0] > 0
        return f"molecular {level}" if is_upgraded else level, shares[level]

    def _phrase(self, term: Term, at: list[int]) -> str:
        """As in "age 62", "likely grade 4" or "gross total resection"."""
        title = term.title.lower() if term.title.istitle() or term.name == IMAGING else term.title
        if not term.levels:
            value = self.patient[term.name][0]
            return f"{title} {int(value) if term.name == 'age' else value:.3g}"
        level, share = self._likeliest(term, at)
        if term.name in (TYPE, GROUP, "grade", "grade4"):
            said = level
        elif term.name in MARKERS:
            said = marker_text(term.name, level == MARKERS[term.name].altered)
        else:
            said = RESECTIONS.get(level, f"{title} {level}")
        return said if share == 1 else f"{'likely' if share >= _LIKELY else 'possibly'} {said}"

    def _axis_text(self, term: Term, at: list[int]) -> str:
        if self.is_assumed(term) and any(other.assumed for other in self.nomogram.terms):
            return "unknown"
        # Its probabilities are sums over WHO types, and would read as a second answer beside theirs.
        if term.name == TYPE:
            return self._phrase(term, at)
        if not term.levels:
            return f"{self.patient[term.name][0]:{'+.2f' if term.name == IMAGING else '.3g'}}"
        level, share = self._likeliest(term, at)
        if share == 1:
            return level
        return f"{'presumed ' if self.is_assumed(term) else ''}{percent(share)} {level}"

    def chart(self, endpoint: str, at_most: Sequence[CurvePoint] = ()) -> Chart:
        """`at_most` is a curve that this one may not lie above."""
        terms, curve = self.nomogram.terms, list(self.curve)
        for month, (own, limit) in enumerate(zip(curve, at_most, strict=False)):
            if limit.survival < own.survival:
                curve[month] = CurvePoint(month, limit.survival, min(own.low, limit.low), min(own.high, limit.high))
        texts = [self._axis_text(term, at) for term, at in zip(terms, positions(terms), strict=True)]
        chart = marked_chart(self.nomogram, endpoint, self.found, texts, curve)
        # A ruler under the total does not meet an outcome that was lowered, any more than one that was averaged.
        chart["averaged"] |= curve != self.curve
        return chart


@dataclass(frozen=True, eq=False)
class PatientNomograms:
    """A model's nomograms by endpoint, and all of one patient's inputs but the markers."""

    nomograms: Mapping[str, Nomogram]
    patient: Table
    # What else its validation showed.
    note: str = ""

    def read(self, genotype: Genotype) -> dict[str, Reading]:
        """By endpoint, for each that has its inputs."""
        found = {endpoint: Reading.of(one, self.patient, genotype) for endpoint, one in self.nomograms.items()}
        return {endpoint: reading for endpoint, reading in found.items() if reading}
