"""A WHO type's probabilities laid out as the tree, for drawing."""

from dataclasses import dataclass
from typing import Any

from gliomakit.core.results import WhoType

# The branches of `genotype.who.TREE`. Its types, in their order, are the leaves.
_SHAPE: dict[str, Any] = {
    "IDH-mutant": {
        "1p/19q codeleted: oligodendroglioma": {},
        "1p/19q intact: astrocytoma": {"Grade 2-3": {}, "Grade 4 histology or CDKN2A/B deletion: grade 4": {}},
    },
    "IDH-wildtype": {"Grade 2-3: not a WHO type": {}, "Grade 4 histology, TERT, EGFR or +7/-10: glioblastoma": {}},
}


@dataclass(frozen=True)
class Branch:
    """`probability` is that of all the types beneath it. `lit` branches lead to the likeliest."""

    text: str
    probability: float
    lit: bool
    children: list["Branch"]


def who_branches(who: WhoType) -> list[Branch]:
    types, likeliest = iter(who.probabilities), max(who.probabilities, key=who.probabilities.__getitem__)

    def grow(text: str, shape: dict[str, Any]) -> Branch:
        if children := [grow(*child) for child in shape.items()]:
            # Rounded, so that the branch of a known result is certain, and not ">99%".
            total = min(round(sum(child.probability for child in children), 12), 1.0)
            return Branch(text, total, any(child.lit for child in children), children)
        name = next(types)
        return Branch(text, who.probabilities[name], name == likeliest, [])

    return [grow(*child) for child in _SHAPE.items()]
