"""The WHO 2021 tree for adult diffuse gliomas."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from gliomakit.core.names import (
    ASTROCYTOMA,
    ASTROCYTOMA_4,
    GLIOBLASTOMA,
    MARKERS,
    OLIGODENDROGLIOMA,
    WILDTYPE_LOWER_GRADE,
)
from gliomakit.core.results import TreeStep, WhoType
from gliomakit.genotype.joint import Joint, States

INDETERMINATE = "Indeterminate"

# A type is named from this probability on.
SURE = 0.8
_PLAUSIBLE = 0.01


@dataclass(frozen=True)
class Question:
    """The answer is yes if any of its markers is altered."""

    text: str
    markers: tuple[str, ...]
    answers: tuple[str, str] = ("no", "yes")

    def yes(self, states: States) -> np.ndarray:
        return np.logical_or.reduce([states[marker] for marker in self.markers])


_IDH = Question("IDH", ("idh",), ("wildtype", "mutant"))
_CODELETED = Question("1p/19q", ("codel_1p19q",), ("intact", "codeleted"))
_MUTANT_4 = Question("Grade 4 histology or CDKN2A/B deletion", ("grade4", "cdkn2ab"))
_WILDTYPE_4 = Question("Grade 4 histology, TERT, EGFR or +7/-10", ("grade4", "tert", "egfr", "chr7_10"))

TREE = {
    OLIGODENDROGLIOMA: {_IDH: True, _CODELETED: True},
    ASTROCYTOMA: {_IDH: True, _CODELETED: False, _MUTANT_4: False},
    ASTROCYTOMA_4: {_IDH: True, _CODELETED: False, _MUTANT_4: True},
    WILDTYPE_LOWER_GRADE: {_IDH: False, _WILDTYPE_4: False},
    GLIOBLASTOMA: {_IDH: False, _WILDTYPE_4: True},
}
# As the decision-tree paper names them.
LETTERS = dict(zip("ABCDE", TREE, strict=True))


def classify(states: States) -> dict[str, np.ndarray]:
    """For each type, which of the combinations (or patients) in `states` are of it."""
    return {
        name: np.logical_and.reduce([question.yes(states) == answer for question, answer in path.items()])
        for name, path in TREE.items()
    }


def type_probabilities(joint: Joint) -> dict[str, np.ndarray]:
    return {name: joint.probability(chosen) for name, chosen in classify(joint.states).items()}


def is_grade4_by_markers(states: States, known: Mapping[str, bool]) -> np.ndarray:
    """Which combinations a known alteration puts in a grade 4 type, whatever the histology."""
    types = classify(states)
    upgraded = np.zeros_like(types[GLIOBLASTOMA])
    for name, question in ((ASTROCYTOMA_4, _MUTANT_4), (GLIOBLASTOMA, _WILDTYPE_4)):
        if any(known.get(marker) for marker in question.markers):
            upgraded |= types[name]
    return upgraded


def who_type(joint: Joint, calls: Mapping[str, bool], own: Collection[str], sure: float = SURE) -> WhoType:
    """For a joint of one patient. `calls` are the markers called or known; `own`, those predicted or known."""
    probabilities = {name: float(chance[0]) for name, chance in type_probabilities(joint).items()}
    likeliest = max(probabilities, key=probabilities.__getitem__)
    named = probabilities[likeliest] >= sure and _supported(likeliest, calls)
    notes = _notes(probabilities, calls, own)
    if not named:
        notes = f"{_why_unnamed(probabilities[likeliest], calls, sure)} {notes}".strip()
    return WhoType(likeliest if named else INDETERMINATE, probabilities, _path(joint, likeliest, own), notes or None)


def _supported(name: str, calls: Mapping[str, bool]) -> bool:
    """A name needs a call on IDH, and rates alone never make grade 4 of a tumour that was called lower-grade."""
    if calls.get("idh") != TREE[name][_IDH]:
        return False
    upgrades = [q for q, answer in TREE[name].items() if answer and "grade4" in q.markers]
    return calls.get("grade4") is not False or all(any(calls.get(m) for m in q.markers) for q in upgrades)


def _why_unnamed(probability: float, calls: Mapping[str, bool], sure: float) -> str:
    if probability < sure:
        return f"No type is named, because none reaches {sure:.0%}."
    if "idh" not in calls:
        return "No type is named, because IDH is indeterminate."
    return "No type is named, because only untested markers could make this tumour grade 4."


def _path(joint: Joint, name: str, own: Collection[str]) -> list[TreeStep]:
    steps, reached, before = [], np.ones(joint.mass.shape[1], bool), 1.0
    for question, answer in TREE[name].items():
        reached = reached & (question.yes(joint.states) == answer)
        after = float(joint.probability(reached)[0])
        text = question.text if any(m in own for m in question.markers) else f"{question.text} (rate in TCGA)"
        steps.append(TreeStep(text, question.answers[answer], min(after / before, 1.0)))
        before = after
    return steps


def _notes(probabilities: Mapping[str, float], calls: Mapping[str, bool], own: Collection[str]) -> str:
    notes = []
    # Untested markers matter on the branches that are still open and that no known marker has already decided.
    open_questions = [q for name, path in TREE.items() if _PLAUSIBLE <= probabilities[name] < 1 for q in path]
    summed = {m for q in open_questions if not any(calls.get(m) for m in q.markers) for m in q.markers} - set(own)
    if summed:
        titles = ", ".join(marker.title for name, marker in MARKERS.items() if name in summed)
        notes.append(f"These are unknown, so their frequencies in TCGA are assumed: {titles}.")
    if probabilities[WILDTYPE_LOWER_GRADE] >= _PLAUSIBLE:
        notes.append("'IDH-wildtype, grade 2-3' is what the tree leaves over, and would need further testing.")
    if probabilities[GLIOBLASTOMA] > 0 and not any(calls.get(m) for m in _WILDTYPE_4.markers):
        notes.append(
            "A low-grade look does not exclude molecular glioblastoma: an IDH-wildtype tumour with a TERT promoter "
            "mutation, EGFR amplification or +7/-10 is one, whatever its histology."
        )
    return " ".join(notes)
