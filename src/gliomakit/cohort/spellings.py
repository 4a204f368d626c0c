"""The words that clinical sheets use for markers, grade, sex and outcome. None always means unknown."""

import re
import unicodedata

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.names import MARKERS

# The words for 1 and for 0 in each two-valued column.
STATES = {name: (marker.altered, marker.unaltered) for name, marker in MARKERS.items()} | {
    "os_event": ("dead", "alive"),
    "pfs_event": ("progressed", "censored"),
}

_MISSING = re.compile(
    r"|[-\u2013\u2014.?]+|n/?a|n\.a\.?|nan|null|<na>|#(n/a|div/0!|value!|ref!|num!|name\?)|\[not \w+\]"
)
_UNKNOWN = re.compile(
    r"unk(nown)?|missing|indeterminate|undetermined|inconclusive|equivocal|pending|failed|discrepancy|n ?[ad]"
    r"|(idh[12]? )?(nos|nec|nos nec)|no data|untested|(grade )?(na|g?x)|insufficient( tissue| material| sample)?"
    r"|not (available|applicable|assessed|known|tested|done|performed|reported|evaluated|determined|specified)"
)

_GENE = r"(idh[12]?|idh1 2|p?tertp?|mgmtp?|atrx|t?p53|pten|egfr|cdkn2a( ?b)?|1p ?19q|promoter)"
_MUTANT = r"mut(ant|ated|ation)?( (nos|present|detected|positive|maf))?|mt"
_WILDTYPE = r"(wt|wild( ?type)?)( maf)?|(no|non|not|un) ?mut(ant|ated|ation)?( detected)?"
_FOUND, _NOT_FOUND = r"pos(itive)?|present|detected", r"neg(ative)?|absent|not detected"
_CODELETED = r"co ?del(eted|etion)?"
_IDH_VARIANT = r"(p )?(r|arg)(132|140|172)([cghklmqstw]|his|cys|gly|ser|leu|lys|met|trp|gln|thr)"
_SUBTYPE = r"((lgg|gbm) )?idh"

# (altered, unaltered). "Positive" is left out where staining and sequencing use it in opposite senses.
_PATTERNS = {
    "idh": (
        rf"{_MUTANT}|{_FOUND}|{_IDH_VARIANT}( ({_MUTANT}|{_FOUND}))?|({_MUTANT}) {_IDH_VARIANT}"
        rf"|{_SUBTYPE} ?mut( (non )?codel)?",
        rf"{_WILDTYPE}|{_NOT_FOUND}|{_SUBTYPE} ?wt",
    ),
    "codel_1p19q": (
        rf"{_CODELETED}|deleted|{_FOUND}|{_SUBTYPE}mut codel",
        rf"(no|non|not) ?({_CODELETED}|deleted)|intact|retained|{_NOT_FOUND}|{_SUBTYPE}mut non codel",
    ),
    "tert": (rf"{_MUTANT}|{_FOUND}|c2(28|50)t", rf"{_WILDTYPE}|{_NOT_FOUND}"),
    "mgmt": (rf"(hyper)?meth(ylated)?|{_FOUND}", rf"(un|non|not) ?meth(ylated)?|{_NOT_FOUND}"),
    "atrx": (rf"{_MUTANT}|loss|lost", rf"{_WILDTYPE}|retained|intact"),
    "cdkn2ab": (
        r"(homozygous(ly)? )?delet(ed|ion)|homdel",
        rf"retained|intact|(no|non|not) ?delet(ed|ion)|{_WILDTYPE}",
    ),
    "egfr": (r"amp(lified|lification)?", r"(no|non|not|un) ?amp(lified|lification)?"),
    "tp53": (rf"{_MUTANT}|{_FOUND}", rf"{_WILDTYPE}|{_NOT_FOUND}"),
    "pten": (_MUTANT, _WILDTYPE),
    "chr7_10": (rf"{_FOUND}|gain chr 7 loss chr 10|7 10", rf"{_NOT_FOUND}|no combined cna"),
    "grade4": (r"grade 4", r"(grade )?(2 3|ii iii)|lgg"),
    "os_event": (r"(1 )?(dead|deceased|died|death|event|dod)", r"(0 )?(alive|living|awd|censored|lost to follow ?up)"),
    "pfs_event": (
        r"(1 )?(progress(ed|ion)|recurre(d|nce)|recurred progressed|relapsed?|event)",
        r"(0 )?(censored|(progression|disease) ?free|(no|not) progress(ed|ion)|stable)",
    ),
}
# Results that settle nothing. Relative co-deletion is seen in astrocytomas as well as oligodendrogliomas.
_UNDECIDED = {"idh": r"gbm|lgg", "codel_1p19q": rf"relative {_CODELETED}|gbm|lgg|{_SUBTYPE}wt"}
_GRADES = {"1": 1, "i": 1, "2": 2, "ii": 2, "3": 3, "iii": 3, "4": 4, "iv": 4}
_RESECTIONS = {"GTR": r"gtr|gross total( resection)?", "STR": r"str|sub ?total( resection)?", "biopsy": r"biopsy"}


def words(text: str) -> str:
    """Lower-case letters and digits, with single spaces for all that lies between them."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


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
    """The value of a marker or an event."""
    if is_unknown(text):
        return None
    if (flag := parse_flag(text)) is not None:
        return flag
    # A question mark or a trailing sign changes the meaning, and `words` would drop it.
    if not re.search(r"[?!~≠]|[-+\u2212]\)?$", text.strip()):
        said = words(text)
        for form in (said, re.sub(rf"^({_GENE} )+", "", said)):
            for value, pattern in zip((True, False), _PATTERNS[column], strict=True):
                if re.fullmatch(pattern, form):
                    return value
        if column in _UNDECIDED and re.fullmatch(_UNDECIDED[column], said):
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
