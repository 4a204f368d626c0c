"""Weighing what the images show against the names that they were given.

The registered, skull-stripped scans are averaged to 2 mm and scaled by their own percentiles. From each, 600 patches
are taken at the bright spots where vessels, choroid plexus and dura would enhance, and 200 more evenly. The model's
mean vote on them, and a linear term on the scan's histogram, give the odds of the four sequences. A scan whose
histogram and texture lie far from those of the training scans gives no evidence.

Two T1-weighted scans are also subtracted. Contrast makes the bright tail of that difference longer than the dark one,
and a copy leaves no tail.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Mapping

import numpy as np

from gliomakit.core.names import SEQUENCES
from gliomakit.core.sequences import T1_WEIGHTED
from gliomakit.preprocess.appearance import Appearance, Difference
from gliomakit.preprocess.sequence_model import SequenceModel

# A name is usually right, so the images must outweigh it by these log odds: for each scan that changes its weighting,
MOVED = 1.0
# and again if no other scan takes its place.
UNREPLACED = 4.0
# To say that a T1c has no contrast, that a T1 has, and that one of the two enhances more than the other:
PLAIN, CONTRASTED, ENHANCES = 0.3, 3.0, 1.0
# With these log odds the images decide where names say nothing.
SURE = 2.0
# Two scans whose `Difference.size` is less are one scan, apart from noise.
SAME_SCAN = 2.5

WEIGHTINGS = {"t1": "t1", "t1c": "t1", "t2": "t2", "flair": "flair"}


class Evidence:
    """What the model makes of each scan. The keys of `scans` are arbitrary, and `compare` takes two of them."""

    def __init__(
        self, scans: Mapping[str, Appearance], compare: Callable[[str, str], Difference | None], model: SequenceModel
    ) -> None:
        self._compare, self._model = compare, model
        scores = {key: model.scores(scan) for key, scan in scans.items()}
        self._scores = {key: dict(zip(SEQUENCES, one, strict=True)) for key, one in scores.items() if one is not None}

    def knows(self, key: str) -> bool:
        return key in self._scores

    def weighting(self, key: str, weighting: str) -> float:
        """The log odds, up to a constant, that a scan is a `t1` with or without contrast, a `t2` or a `flair`."""
        scores = self._scores.get(key, {})
        return max((score for name, score in scores.items() if WEIGHTINGS[name] == weighting), default=0.0)

    def contrast(self, key: str) -> float:
        """The log odds that a T1-weighted scan was made with contrast."""
        return self._scores[key]["t1c"] - self._scores[key]["t1"] if self.knows(key) else 0.0

    def enhancement(self, key: str, other: str) -> float | None:
        """The log odds that, of two T1-weighted scans, the first has the contrast. None if they are one scan."""
        known = self.knows(key) or self.knows(other)
        if not (known and (difference := self._compare(key, other))):
            return 0.0
        return None if difference.size < SAME_SCAN else self._model.enhancement(difference)


def likely_names(evidence: Evidence, names: Mapping[str, str | None]) -> dict[str, str | None]:
    """For each scan, given its name or None, the sequence that it most likely is, or None if nothing tells.

    Two scans may get the same answer.
    """
    likely = _weightings(evidence, names)
    weighted = [key for key in names if likely[key] == "t1"]
    # A T1-weighted scan under another name is presumed to belong in the place that a T1 or T1c has left.
    vacated = [name for key, name in names.items() if name in T1_WEIGHTED and key not in weighted]
    presumed = {key: names[key] if names[key] in T1_WEIGHTED else None for key in weighted}
    if len(weighted) == 2:
        return likely | _sort_pair(evidence, presumed)
    for key in weighted:
        name = presumed[key] or (vacated[0] if len(vacated) == 1 else None)
        likely[key] = _sort_one(evidence.contrast(key), name, must=names[key] is not None)
    return likely


def _weightings(evidence: Evidence, names: Mapping[str, str | None]) -> dict[str, str | None]:
    given = [WEIGHTINGS[name] if name else None for name in names.values()]

    def odds(choice: Collection[str]) -> float:
        moved = sum(old not in (None, new) for old, new in zip(given, choice, strict=True))
        unreplaced = (Counter(filter(None, given)) - Counter(choice)).total()
        surplus = (Counter(choice) - Counter(WEIGHTINGS.values())).total()
        seen = sum(evidence.weighting(key, weighting) for key, weighting in zip(names, choice, strict=True))
        return seen - MOVED * moved - UNREPLACED * max(unreplaced, surplus)

    # A scan that gives no evidence keeps its name.
    options = [
        [old] if old and not evidence.knows(key) else ["t1", "t2", "flair"]
        for key, old in zip(names, given, strict=True)
    ]
    choices = {choice: odds(choice) for choice in itertools.product(*options)}
    best = max(choices, key=choices.__getitem__)
    close = [choice for choice, value in choices.items() if value > choices[best] - SURE]
    return {
        key: best[index] if name or (evidence.knows(key) and all(one[index] == best[index] for one in close)) else None
        for index, (key, name) in enumerate(names.items())
    }


def _sort_one(contrast: float, name: str | None, *, must: bool) -> str | None:
    if name == "t1c":
        return "t1" if contrast < -PLAIN else "t1c"
    if name == "t1":
        return "t1c" if contrast > CONTRASTED else "t1"
    if must or abs(contrast) > SURE:
        return "t1c" if contrast > 0 else "t1"
    return None


def _sort_pair(evidence: Evidence, names: Mapping[str, str | None]) -> dict[str, str | None]:
    """Two T1-weighted scans. Comparing them tells far more than either does alone."""
    plain, enhanced = sorted(names, key=lambda key: ("t1", None, "t1c").index(names[key]))
    contrasts = np.array([evidence.contrast(plain), evidence.contrast(enhanced)])
    odds = evidence.enhancement(enhanced, plain)
    if odds is None:
        return dict.fromkeys(names, "t1c" if contrasts.min() > CONTRASTED else "t1")
    if abs(odds) < ENHANCES and contrasts.max() < -PLAIN:
        return dict.fromkeys(names, "t1")
    if abs(odds) < ENHANCES and contrasts.min() > CONTRASTED:
        return dict.fromkeys(names, "t1c")
    odds += contrasts[1] - contrasts[0]
    if not any(names.values()) and abs(odds) < SURE:
        return dict.fromkeys(names)
    return {plain: "t1c", enhanced: "t1"} if odds < -ENHANCES else {plain: "t1", enhanced: "t1c"}
