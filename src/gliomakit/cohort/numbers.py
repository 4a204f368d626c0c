"""Numbers written with a decimal point or a decimal comma, with or without grouped thousands."""

import math
import re
from collections.abc import Iterable

from gliomakit.cohort.cells import StoredNumber

MARKS = {"point": ".", "comma": ","}

_GROUPS, _SPACES = {".": ",", ",": "."}, " '\u2019\u00a0\u202f"
_FORMS = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in _GROUPS.items()
}
# Under each decimal mark, to what `float` reads.
_PLAIN = {mark: str.maketrans(mark, ".", _SPACES + group) for mark, group in _GROUPS.items()}
# The minus sign, and the full-width digits and punctuation of East Asian keyboards.
_ASCII = {0x2212: "-"} | {code + 0xFEE0: chr(code) for code in b"0123456789.,+-"}


def readings(text: str) -> dict[str, float]:
    """The finite number that `text` is under each decimal mark that fits it."""
    if isinstance(text, StoredNumber):
        return dict.fromkeys(_FORMS, float(text))
    text = text.translate(_ASCII)
    found = {mark: float(text.translate(_PLAIN[mark])) for mark, form in _FORMS.items() if form.fullmatch(text)}
    return {mark: value for mark, value in found.items() if math.isfinite(value)}


def shown_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks of the cells that can be read in only one way: 60,5 but not 1,234."""
    fitting = (readings(cell) for cell in set(cells) if "." in cell or "," in cell)
    return {mark for found in fitting if len(found) == 1 for mark in found}
