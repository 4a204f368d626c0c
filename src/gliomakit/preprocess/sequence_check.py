"""Holding each scan's name to what its image shows.

A wrong name gives a confident and wrong result: with T1 and T1c exchanged, a glioblastoma seems not to enhance.

- Exchanged sequences, or a scan that is another sequence, are refused with the likely order. The error's `order` gives
  the likely name for each wrong one, such as `{"t1": "t2", "t2": "t1"}`.
- An only T1 that has contrast is refused. It should be given as the T1c.
- A T1c without contrast, or one that copies the T1, leaves the study without a T1c. It becomes the T1 if there is none,
  and is left out otherwise (flag `no_contrast`).
- A T1 that has contrast, as the T1c does, is left out (flag `contrast_in_t1`).
- Where the names say nothing, the scans are named from their images (flag `sequences_from_images`), or refused if those
  tell too little.
- A scan that is unlike any that the model knows keeps its name.

`--trust-order` keeps the names, and the flag `order_trusted` records that.

Contrast is hard to judge without a T1 to compare with, so a T1c with very faint contrast can be taken for a plain T1. A
second plain T1 with other slices, given as the T1c, is caught less surely than a copy. A crop of a brain is not
checked. Other kinds of image, such as proton density or an ADC given as a T2, have not been tested.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from gliomakit.core.flags import Flag
from gliomakit.core.names import SEQUENCES
from gliomakit.core.sequences import GUESSED, SequenceOrderError
from gliomakit.imaging.checks import title
from gliomakit.imaging.image import Image
from gliomakit.imaging.study import Study
from gliomakit.preprocess.appearance import Brain, Difference, compare, describe, halved
from gliomakit.preprocess.sequence_model import bundled
from gliomakit.preprocess.sequence_order import Evidence, likely_names

Value = TypeVar("Value")
LOOKS = {"t1": "a T1 without contrast", "t1c": "a T1 with contrast", "t2": "a T2", "flair": "a FLAIR"}


def check_sequences(study: Study, images: Mapping[str, Image], brain: Image, *, trusted: bool = False) -> Study:
    """The study with each sequence under its right name. `images` and `brain` are those that were prepared from it.

    Scans that look like other sequences raise `SequenceOrderError`, unless they are `trusted`. The answer has the
    study's own `images` object unless a sequence was renamed or left out. Checking the answer again soon comes to an
    end: provisional names are settled once, and after that a T1c can only become the T1, or a scan be left out.
    """
    evidence = _evidence(images, brain)
    names = {name: name for name in SEQUENCES if name in images}
    if study.provisional:
        study_as_read = study
        study = _settle(study, likely_names(evidence, names | dict.fromkeys(study.provisional)), trusted)
        if study.images is not study_as_read.images:
            return study
    likely = likely_names(evidence, names)
    order = {name: found for name, found in likely.items() if found and found != name}
    if not order:
        return study
    finding = _finding(order)
    if trusted:
        return _flagged(study, "order_trusted", f"{finding} The names were accepted as given.")
    if order == {"t1c": "t1"}:
        outcome = "It was left out" if "t1" in names else "It was used as the T1"
        study = _flagged(study, "no_contrast", f"{finding} {outcome}, so the study has no T1c.")
        return _renamed(study, {"t1c": None if "t1" in names else "t1"})
    if order == {"t1": "t1c"} and "t1c" in names:
        study = _flagged(study, "contrast_in_t1", f"{finding} It was left out, so the study has no plain T1.")
        return _renamed(study, {"t1": None})
    raise SequenceOrderError(f"The sequences look wrongly named. {finding} {_remedy(order, likely)}", order)


def _evidence(images: Mapping[str, Image], mask: Image) -> Evidence:
    brain = Brain.of(halved(mask.array) > 0)
    described = {name: describe(halved(images[name].array), brain) for name in SEQUENCES if name in images}
    scans = {name: scan for name, scan in described.items() if scan}

    def difference(name: str, other: str) -> Difference | None:
        return compare(scans[name], scans[other], brain) if {name, other} <= scans.keys() else None

    return Evidence(scans, difference, bundled())


def _settle(study: Study, likely: Mapping[str, str | None], trusted: bool) -> Study:
    """Give the provisional scans the names that their images show. The other scans are judged after that."""
    order = {name: found for name, found in likely.items() if name in study.provisional}
    settled = [order.get(name, name) for name in likely]
    repeated = [name for name in SEQUENCES if settled.count(name) > 1]
    study = replace(study, provisional=frozenset(), flags=tuple(flag for flag in study.flags if flag.code != GUESSED))
    if None not in settled and not repeated:
        found = ", ".join(title(name) for name in SEQUENCES if name in order.values())
        text = f"The names did not say which scan is which sequence. Told from the images alone: {found}."
        return _renamed(_flagged(study, "sequences_from_images", text), order)
    reason = f"more than one looks like {LOOKS[repeated[0]]}" if repeated else "the images do not tell"
    finding = f"The names do not say which scan is which sequence, and {reason}."
    if trusted:
        return _flagged(study, "order_trusted", f"{finding} The order that was guessed was accepted.")
    guess = "; ".join(f"{title(name)}: {study.sources.get(name, 'a scan')}" for name in order)
    raise SequenceOrderError(f"{finding} Say which scan to use for each sequence. The first guess was {guess}.")


def _finding(order: Mapping[str, str]) -> str:
    first, *others = (f"given as {title(name)} looks like {LOOKS[likely]}" for name, likely in order.items())
    return ", and the one ".join([f"The scan {first}", *others]) + "."


def _remedy(order: Mapping[str, str], likely: Mapping[str, str | None]) -> str:
    staying = {name for name in likely if name not in order}
    steps = [
        f"leave out the present {title(name)}"
        if found in staying
        else f"give the present {title(name)} as {title(found)}"
        for name, found in order.items()
    ]
    return f"To put this right, {', and '.join(steps)}."


def _flagged(study: Study, code: str, text: str) -> Study:
    flag = Flag(code, text)
    return study if flag in study.flags else replace(study, flags=(*study.flags, flag))


def _renamed(study: Study, order: Mapping[str, str | None]) -> Study:
    """A scan whose new name is None is left out, and a map that followed it is then registered by itself."""
    if all(name == new for name, new in order.items()):
        return study

    def rekeyed(values: Mapping[str, Value]) -> dict[str, Value]:
        moved = {new: value for name, value in values.items() if (new := order.get(name, name))}
        return {name: moved[name] for name in (*SEQUENCES, *moved) if name in moved}

    follows = {name: new for name, leader in study.follows.items() if (new := order.get(leader, leader))}
    return replace(
        study, images=rekeyed(study.images), sources=rekeyed(study.sources), files=rekeyed(study.files), follows=follows
    )
