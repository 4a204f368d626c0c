"""Pathology results and clinical facts that the user already has."""

import re
from collections.abc import Iterator, Mapping

from gliomakit.cohort.headings import column_named
from gliomakit.cohort.spellings import coarse_resection, is_unknown, parse_grade, parse_marker, parse_resection
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.names import CLINICAL, MARKERS, RESECTIONS

_ALIASES = {alias: name for name, marker in MARKERS.items() for alias in marker.aliases}
# Names the grade without telling 2 from 3.
_LOWER_GRADE = "2-3"


def parse_known(given: Mapping[str, str | bool]) -> dict[str, bool]:
    """Whether each marker is altered. A result such as "unknown" is left out, and impossible results are refused.

    Args:
        given: Results by the name of a marker, or of one of `core.names.CLINICAL`.

    >>> parse_known({"IDH": "mutant", "grade": "3", "mgmt": "not tested", "kps": "80"})
    {'idh': True, 'grade4': False}
    """
    known: dict[str, bool] = {}
    for name, value in _read(given):
        if name in MARKERS or name == "grade":
            marker, altered = ("grade4", value == "4") if name == "grade" else (name, bool(value))
            if known.setdefault(marker, altered) != altered:
                raise GliomaError(f"The known results give {MARKERS[marker].title} twice, and the two disagree.")
    if known.get("codel_1p19q") and known.get("idh") is False:
        raise GliomaError(
            "A 1p/19q-codeleted glioma is IDH-mutant by definition, so it cannot be IDH-wildtype. "
            "Check both results, or leave one out."
        )
    if known.get("codel_1p19q") and known.get("grade4"):
        raise GliomaError(
            "A 1p/19q-codeleted glioma is an oligodendroglioma, which is never grade 4. With necrosis or microvascular "
            "proliferation, it is grade 3. Check both results, or leave one out."
        )
    return known


def parse_clinical(given: Mapping[str, str | bool]) -> dict[str, str]:
    """The grade, performance status and extent of resection among the same results, each in one spelling.

    >>> parse_clinical({"IDH": "mutant", "grade": "III", "KPS": "80%", "resection": "subtotal"})
    {'grade': '3', 'kps': '80', 'resection': 'STR'}
    """
    found: dict[str, str] = {}
    for name, value in _read(given):
        if name in CLINICAL and value != _LOWER_GRADE and found.setdefault(name, str(value)) != value:
            raise GliomaError(f"The known results give {name} twice, and the two disagree.")
    return found


def known_name(written: str) -> str:
    """The marker or clinical fact that is meant, by its name or by a heading that sheets give it."""
    name, choices = written.strip().lower(), [*MARKERS, *CLINICAL]
    if name not in choices and (column := _ALIASES.get(name) or column_named(written)) in choices:
        return str(column)
    return require_choice("marker", name, choices)


def _read(given: Mapping[str, str | bool]) -> Iterator[tuple[str, str | bool]]:
    for written, said in given.items():
        name, text = known_name(written), "" if said is None else str(said)
        value = parse_marker(name, text) if name in MARKERS else _PARSERS[name](text)
        if value is not None:
            yield name, value


def _grade(text: str) -> str | None:
    if re.fullmatch(r"(grade )?(2[-/]3|ii[-/]iii)", text.strip().lower()):
        return _LOWER_GRADE
    grade = parse_grade(text)
    if grade == 1:
        raise GliomaError("An adult diffuse glioma has grade 2, 3 or 4. Nothing can be predicted for grade 1.")
    return None if grade is None else str(grade)


def _kps(text: str) -> str | None:
    if is_unknown(text):
        return None
    match = re.fullmatch(r"(\d{1,3})([.,]0+)? ?%?", text.strip())
    # Under 10, it is more likely an ECOG score, which runs the other way.
    if not (match and 10 <= int(match[1]) <= 100):
        raise GliomaError(f"{text!r} is not a Karnofsky performance status. Use a score from 10 to 100, or unknown.")
    return str(int(match[1]))


def _resection(text: str) -> str | None:
    extent = parse_resection(text)
    extent = extent and coarse_resection(extent)
    if extent is not None and extent not in RESECTIONS:
        raise GliomaError(f"{text!r} is not an extent of resection. Use {', '.join(RESECTIONS)} or unknown.")
    return extent


_PARSERS = {"grade": _grade, "kps": _kps, "resection": _resection}
