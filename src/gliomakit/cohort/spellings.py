"""The words that clinical sheets use for markers, grade, sex and outcome. None always means unknown."""

import re
import unicodedata
from itertools import zip_longest

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.names import MARKERS


def words(text: str) -> str:
    """Lower-case letters and digits, with single spaces for all that lies between them."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


# The words for 1 and for 0 in each two-valued column.
STATES = {name: (marker.altered, marker.unaltered) for name, marker in MARKERS.items()} | {
    "os_event": ("dead", "alive"),
    "pfs_event": ("progressed", "censored"),
    "treated": ("treated", "untreated"),
    "trusted": ("trusted", "not trusted"),
}
TREATMENT = r"op|operative(ly)?|operation|surg(ery|ical)|resection|treatment|therapy|radiation|radiotherapy"

_MISSING = re.compile(
    r"|[-\u2013\u2014.?]+|n/?a|n\.a\.?|nan|null|<na>|#(n/a|div/0!|value!|ref!|num!|name\?)|\[not \w+\]"
)
_UNKNOWN = re.compile(
    r"unk(nown)?|missing|indeterminate|undetermined|inconclusive|equivocal|pending|failed|discrepancy|n ?[ad]"
    r"|(idh[12]? )?(nos|nec|nos nec)|no data|untested|(grade )?(na|g?x)|insufficient( tissue| material| sample)?"
    r"|not (available|applicable|assessed|known|tested|done|performed|reported|evaluated|determined|specified)"
)

# (1, 0) in the two-valued columns that are not markers.
_PATTERNS = {
    "os_event": (r"(1 )?(dead|deceased|died|death|event|dod)", r"(0 )?(alive|living|awd|censored|lost to follow ?up)"),
    "pfs_event": (
        r"(1 )?(progress(ed|ion)|recurre(d|nce)|recurred progressed|relapsed?|event)",
        r"(0 )?(censored|(progression|disease) ?free|(no|not) progress(ed|ion)|stable)",
    ),
    "treated": (
        rf"(previously |pre ?)?treated|operated|resected|recurren(t|ce)|post|(post|after) ?({TREATMENT})",
        rf"(un|not )treated|(treatment )?na[iï]ve|none|newly diagnosed|pre|(pre|before) ?({TREATMENT})",
    ),
}
_GENES = "|".join(["promoter", *(marker.gene or words(name) for name, marker in MARKERS.items())])
_GRADES = {"1": 1, "i": 1, "2": 2, "ii": 2, "3": 3, "iii": 3, "4": 4, "iv": 4}
_RESECTIONS = {
    "GTR": r"gtr|(gtr )?(gross )?(total|complete)( resection| excision)?( gtr)?",
    "STR": r"str|(str )?sub ?total( resection| excision)?( str)?",
    "biopsy": r"((stereotactic|needle|open) )?(biopsy|bx)( only)?",
}
# Categories that a site may tell apart, and the one of the three above that each falls in.
_FINER_RESECTIONS = {
    "GTR": r"supra ?(total|maximal|marginal)( resection)?",
    "STR": r"pr|(partial|incomplete)( resection| excision)?|debulking",
}


def is_missing(text: str) -> bool:
    """Whether this is how a program writes an empty cell."""
    return _MISSING.fullmatch(text.strip().casefold()) is not None


def is_unknown(text: str) -> bool:
    return is_missing(text) or _UNKNOWN.fullmatch(words(text)) is not None


def parse_flag(text: str) -> bool | None:
    """1, yes and true, or their opposites, which mean nothing without a heading. None for anything else."""
    text = text.strip().casefold()
    if re.fullmatch(r"1([.,]0+)?|y|yes|true", text):
        return True
    return False if re.fullmatch(r"0([.,]0+)?|n|no|false", text) else None


def parse_marker(marker: str, text: str) -> bool | None:
    """Whether `text` says that the marker is altered.

    >>> parse_marker("idh", "IDH1 p.R132H"), parse_marker("idh", "NOS/NEC")
    (True, None)
    """
    return parse_state(require_choice("marker", marker, MARKERS), text)


def parse_state(column: str, text: str) -> bool | None:
    """The value of one of the two-valued columns, `STATES`."""
    if is_unknown(text):
        return None
    if (flag := parse_flag(text)) is not None:
        return flag
    # A question mark or a trailing sign changes the meaning, and `words` would drop it.
    if not re.search(r"[?!~≠]|[-+\u2212]\)?$", text.strip()):
        said, marker = words(text), MARKERS.get(column)
        patterns = marker.spellings if marker else _PATTERNS.get(column, ())
        for form in (said, re.sub(rf"^(({_GENES}) )+", "", said)):
            for value, state, pattern in zip_longest((True, False), STATES[column], patterns):
                if form == words(state) or (pattern and re.fullmatch(pattern, form)):
                    return value
        if marker and marker.undecided and re.fullmatch(marker.undecided, said):
            return None
        if column == "grade4" and (grade := _grade(text)):
            return grade == 4
    raise GliomaError(f"{text!r} is not a value of {column}. Use {', '.join(STATES[column])} or unknown.")


def _grade(text: str) -> int | None:
    said = words(re.sub(r"[.,]0+$", "", text))
    match = re.fullmatch(r"((who|cns|grade|g) ?)*(\w+)", said)
    return _GRADES.get(match[3]) if match and not re.search(r"[-<>≤≥?+]\s*\w*$", text) else None


def parse_grade(text: str) -> int | None:
    if is_unknown(text):
        return None
    if grade := _grade(text):
        return grade
    raise GliomaError(f"{text!r} is not a WHO grade. Use 1, 2, 3, 4 or unknown.")


def parse_sex(text: str) -> str | None:
    if is_unknown(text):
        return None
    for code, pattern in {"M": "m|male|man", "F": "f|female|woman", "O": "o|other"}.items():
        if re.fullmatch(pattern, words(text)):
            return code
    raise GliomaError(f"{text!r} is not a sex. Use M, F, other or unknown.")


def parse_resection(text: str) -> str | None:
    """GTR, STR and biopsy get one spelling. Sites have further categories of their own, which are kept."""
    if is_unknown(text):
        return None
    return next((name for name, pattern in _RESECTIONS.items() if re.fullmatch(pattern, words(text))), text)


def coarse_resection(extent: str) -> str:
    """The one of GTR, STR and biopsy that a site's own category falls in. Any other text is kept."""
    return next((name for name, pattern in _FINER_RESECTIONS.items() if re.fullmatch(pattern, words(extent))), extent)
