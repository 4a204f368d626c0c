"""Recognising a sequence from the name of a file, node or series."""

import re
from collections.abc import Iterable

_ENDING = re.compile(r"\.(nii(\.gz)?|nrrd|nhdr|mha|mhd|dcm)$", re.IGNORECASE)

# Patterns are matched against whole words, joined by single spaces. "T1post" has become "t1 post".
_MASK = r"seg|segs|segm|segmentations?|\w*mask|labels?|labelmap|roi|gt|truth|glistrboost|parcellation"
_UNRELATED = (
    r"loc|locali[sz]er|scout|aahscout|survey|calibration|screen ?save|\w*map|mapping|sub ?tract\w*|mip|minip|tof"
    r"|dwi|dti|diff\w*|trace\w*|dsc|dce|perf\w*|asl|bold|fmri|swi|swan|phase|spine|ct|pet|fa|cbf|mtt|t2 ?star\w*|hemo"
    r"|mra|mrv|ciss|fiesta|dyn|dynamic"
)
_MAPS = {"adc": r"adc|apparent diffusion", "cbv": r"[rn]?cbv"}
_FLAIR = r"\w*flair\w*|fla|flr|t2f|dark ?fluid|da fl|tirm"
_T1 = r"t1(w|wi|n|c|ce|gd|p)?|mp ?rage|mpr|bravo|f?spgr|tfe|tfl"
_T2 = r"t2(w|wi)?"
_BEFORE_CONTRAST = r"t1n|pre|precontrast|pregad|pregd|nativ\w*|(non?|wo|without|ohne|sans) (contrast|gad\w*|gd|c|ce|km)"
_AFTER_CONTRAST = (
    r"t1w? ?(c|ce|gd)|ct1w?|cet1w?|post|post(contrast|gad|gd)|gad\w*|gd|ce|km|contrast|enhanced|plusc|with c"
    r"|dotarem|multihance|prohance|magnevist"
)
# These use "pre" and "post" of something other than contrast.
_NOT_CONTRAST = r"(pre|post) ?(op\w*|surg\w*|treat\w*|rt|process\w*|proc)"


def words(name: str) -> list[str]:
    """The lower-case words of a name, split at punctuation, at capitals, and around T1 and T2."""
    text = _ENDING.sub("", name)
    text = re.sub(r"\+\s*c(?![a-z])|(?<![a-z])c\s*\+|\bw/\s*c\b", " plusc ", text, flags=re.IGNORECASE)
    text = re.sub(r"\bw/o\b", "wo", text, flags=re.IGNORECASE)
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text).lower().replace("t2*", "t2star")
    text = re.sub(r"(?<=\d)(?=t[12](?!\d))", " ", text)
    text = re.sub(r"(?<![a-z0-9])(ax|axial|sag|cor|tra|[23]d|[se])(?=t[12](?!\d))", r"\1 ", text)
    text = re.sub(
        r"(t[12]w?)(?=pre|post|gad|km|flair|fl[23]d|se|tse|fse|tfe|ffe|mpr|ax|sag|cor|tra|[23]d)", r"\1 ", text
    )
    return re.findall(r"[^\W_]+", text)


def _has(pattern: str, text: str) -> bool:
    return re.search(rf"\b(?:{pattern})\b", text) is not None


def _text(name: str, ignore: Iterable[str]) -> str:
    # A BIDS subject or session label is free text, and says nothing about the sequence.
    text = f" {' '.join(words(re.sub(r'(?<![A-Za-z0-9])(sub|ses)-[A-Za-z0-9]+', ' ', name)))} "
    for phrase in ignore:
        if own := " ".join(words(phrase)):
            text = text.replace(f" {own} ", " ", 1)
    return re.sub(rf"\b{_NOT_CONTRAST}\b", " ", text)


def is_excluded(name: str, ignore: Iterable[str] = ()) -> bool:
    """Whether the name is that of a mask, or of a series that is none of ours, whatever else it says."""
    text = _text(name, ignore)
    if _has(_MASK, text):
        return True
    if any(_has(pattern, text) for pattern in _MAPS.values()):
        return False
    return _has(_UNRELATED, text) or _has(r"t1.* sub|t2.* (gre|ffe|fl2d)|gre.* t2", text)


def states_no_contrast(name: str) -> bool:
    return _has(_BEFORE_CONTRAST, _text(name, ()))


def recognise(name: str, ignore: Iterable[str] = ()) -> str | None:
    """`t1`, `t1c`, `t2`, `flair`, `adc` or `cbv`; None for anything else. Phrases in `ignore` are not evidence.

    >>> [recognise(name) for name in ("BraTS-GLI-00001-000-t2f.nii.gz", "AX T1 FLAIR +C", "t1_seg.nrrd")]
    ['flair', 't1c', None]
    """
    ignore = tuple(ignore)
    if is_excluded(name, ignore):
        return None
    text = _text(name, ignore)
    for sequence, pattern in _MAPS.items():
        if _has(pattern, text):
            return sequence
    # Tools append the sequence to a name, and name the target of a registration after it.
    text = (
        re.sub(r"\b(to|in|on|2) (t1\w*|t2\w*|flair)\b.*", " ", text) if _has(r"(t[12]\w*|flair) .*to", text) else text
    )
    t1, t2 = _has(r"t1(w|wi|n|c|ce|gd)?|ce?t1w?", text), _has(_T2, text)
    if t1 and t2:
        return None
    # "T1 FLAIR" is T1-weighted.
    if not t1 and _has(_FLAIR, text):
        return "flair"
    if t2:
        return "t2"
    if t1 or _has(_T1, text):
        enhanced = _has(r"t1(c|ce|gd)", text) or (_has(_AFTER_CONTRAST, text) and not _has(_BEFORE_CONTRAST, text))
        return "t1c" if enhanced else "t1"
    return None
