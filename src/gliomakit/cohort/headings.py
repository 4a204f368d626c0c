"""Which heading holds which of our columns, and what a heading says about units and codes."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gliomakit.cohort.spellings import TREATMENT, is_unknown, parse_flag, words
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.maps import MAPS
from gliomakit.core.names import MARKERS, SEQUENCES
from gliomakit.core.sequences import recognise

if TYPE_CHECKING:
    import pandas as pd

DAYS = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
# A column such as fa, md or r2 is a map if it names files, and otherwise a covariate that keeps its name.
MAP_OR_COVARIATE = tuple(name for name in MAPS if name not in ("adc", "cbv"))
IMAGES = (*SEQUENCES, "adc", "cbv", "swi", *MAP_OR_COVARIATE)
PATHS = ("study", *IMAGES, "mask")
VOLUMES = ("whole_ml", "core_ml", "enhancing_ml", "necrotic_ml", "oedema_ml")

_UNITS = {"days": r"d|days?", "weeks": r"wks?|weeks?", "months": r"mos?|mths?|months?", "years": r"y|yrs?|years?"}
_UNIT = rf"( (in )?({'|'.join(_UNITS.values())}))?"
_SINCE = r"( (from|since|after) (surgery|diagnosis|scan|mri))?"
_PFS = r"(pfs|pfi|progress(ion)? free( survival| interval)?)"
_FILE = r"( (path|file|filename))?"

# Headings for each column, as `words` gives them, the most telling first. A column's own name comes before all.
_HEADINGS: dict[str, tuple[str, ...]] = {
    "id": (
        r"(patient|subject|case|participant|pat) ?(id|identifier)|bcr patient barcode|(case )?submitter id",
        r"patient|subject|case|participant|(patient|subject|case) (no|number|code)|brats ?\d* ?(subject )?id|cgga id",
        r"(study|record|sample) ?id",
    ),
    "patient": tuple(rf"{who}( ?(id|identifier|no|number|code))?" for who in ("patient", "subject", "participant")),
    "scan_date": (r"(scan|study|mri?|exam(ination)?|imaging|acquisition) ?date|date of (scan|study|mri?|imaging)",),
    "treated": (
        rf"(is )?post ?({TREATMENT})( scan)?( y n| yes no)?",
        rf"(previously |pre ?|is )?treated( y n| yes no)?|(prior|previous) ({TREATMENT})",
    ),
    "trusted": (),
    "site": (r"cent(er|re)|institution|hospital|site (id|name)", r"tissue source site"),
    "collection": (),
    "scanner": (),
    "fold": (),
    "mask_origin": (),
    **dict.fromkeys(VOLUMES, ()),
    "age": (
        rf"age{_UNIT} at (mri?|scan|imaging){_UNIT}",
        rf"(patient )?age{_UNIT}",
        rf"age{_UNIT} at (initial (pathologic )?)?(diagnosis|dx|surgery){_UNIT}|diagnosis age",
    ),
    "sex": (r"(patient )?(sex|gender)( m f| f m)?",),
    "grade": (r"((who|cns|tumou?r|neoplasm|histologic(al)?|tcga|20\d\d) )*grade( who)?( 20\d\d)?",),
    **{name: marker.headings for name, marker in MARKERS.items()},
    "kps": (r"(pre ?op(erative)? )?(kps|karnofsky( performance)?)( score| status| scale| index)*",),
    "resection": (r"eor|extent of (surgical )?resection|resection (status|extent)",),
    "os_days": (
        rf"(os|overall survival|survival)( time{_SINCE}{_UNIT}|{_SINCE}{_UNIT}(?<!os)(?<!survival))( updated)?",
        r"os|overall survival|survival",
    ),
    "os_event": (
        r"(os|overall survival|survival) (status|event)|death|dead|deceased|died",
        r"(patient s )?vital status|event|alive|dead alive|alive dead",
        r"((os|survival) )?censor(ed|ing|ship)?( status)?",
    ),
    "pfs_days": (rf"{_PFS}( time{_UNIT}|{_UNIT}(?<!pfs)(?<!pfi)(?<!survival))", _PFS),
    "pfs_event": (rf"{_PFS} (status|event)|progress(ion|ed)", rf"{_PFS} censor(ed|ing|ship)?"),
    "study": (r"(study |dicom )?(folder|directory|dir)|study path",),
    **dict.fromkeys(IMAGES, ()),
    "mask": (rf"(tumou?r )?(mask|seg|segmentation|label){_FILE}",),
    "labels": (),
}
COLUMNS = tuple(_HEADINGS)
_TOPICS = {name: marker.topic for name, marker in MARKERS.items() if marker.topic} | {
    "grade": "grade",
    "age": r"age\b",
    "os_days": r"os\b|survival|follow ?up",
}
_COMPILED = {name: [re.compile(p) for p in (words(name), *patterns)] for name, patterns in _HEADINGS.items()}
_ANY = re.compile("|".join(f"(?:{p.pattern})" for patterns in _COMPILED.values() for p in patterns))

_CODE_FIRST = re.compile(r"(?<![a-z\d])(\d)\s*[-=:. ]\s*([a-z][a-z -]{0,30}?)(?=\s*(?:[,;/).]|\d|$))", re.IGNORECASE)
_CODE_LAST = re.compile(r"([a-z][a-z -]{0,30}?)\s*[=:]\s*(\d)(?![a-z\d])", re.IGNORECASE)


def legend(heading: str) -> dict[str, str]:
    """The codes that a heading explains: "Censor (alive=0; dead=1)" gives {"0": "alive", "1": "dead"}."""
    return _split(heading)[1]


def codes_in(remark: str) -> list[tuple[str, str]]:
    """Each (code, meaning) that a line of text gives. It may explain several columns, and so repeat a code."""
    remark = remark[:2000]
    return [(code, word) for word, code in _CODE_LAST.findall(remark)] + _CODE_FIRST.findall(remark)


def is_heading(text: str) -> bool:
    return _ANY.fullmatch(_split(text)[0]) is not None


def column_named(heading: str) -> str | None:
    """Which of our columns a heading names.

    >>> column_named("WHO CNS Grade"), column_named("Karnofsky.Performance.Score"), column_named("Ward")
    ('grade', 'kps', None)
    """
    said = _split(heading)[0]
    return next((name for name, patterns in _COMPILED.items() if any(p.fullmatch(said) for p in patterns)), None)


def near_misses(unread: Sequence[str], found: Collection[str]) -> list[str]:
    """Remarks on headings that speak of a column which the table was not found to have."""
    # A model's own pred_idh or grade4_call is not to be offered as the truth.
    predicted = [name for name in MARKERS if f"pred_{name}" in unread or f"{name}_call" in unread]
    unread = [heading for heading in unread if not any(name in heading for name in predicted)]
    return [
        f"No column was read as {name}. If it is {' or '.join(map(repr, close[:3]))}, give --column {name}=NAME."
        for name, topic in _TOPICS.items()
        if name not in found and (close := [h for h in unread if re.search(rf"\b({topic})", words(h[:200]))])
    ]


def _split(heading: str) -> tuple[str, dict[str, str]]:
    """A heading's words without its legend, and the legend."""
    heading = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])| \[\d+\]$", " ", heading[:200])
    if _ANY.fullmatch(words(heading)):
        return words(heading), {}
    first, last = _CODE_FIRST.findall(heading), _CODE_LAST.findall(heading)
    if last and (not first or re.search(r"[=:]\s*\d\W*$", heading)):
        return words(_CODE_LAST.sub(" ", heading)), {code: word.strip() for word, code in last}
    return words(_CODE_FIRST.sub(" ", heading)), dict(first)


def unit_named(text: str) -> str | None:
    said = _split(text)[0].split()
    return next((unit for unit, form in _UNITS.items() if any(re.fullmatch(form, word) for word in said)), None)


def is_unit(text: str) -> bool:
    return re.fullmatch(rf"(in )?({'|'.join(_UNITS.values())})", words(text)) is not None


def header_score(stated: Mapping[str, str]) -> Callable[[Sequence[str]], int]:
    """Scores a row by the headings that it holds. Without an id it scores nothing."""
    named = {heading.casefold() for heading in stated.values() if heading}

    def score(cells: Sequence[str]) -> int:
        if not any(cells) or cells[0].startswith("# "):
            return 0
        said = [words(cell) for cell in cells if len(cell) < 200 and cell.strip("0123456789.,-")]
        has_id = any(p.fullmatch(text) for p in _COMPILED["id"] for text in said)
        hits = sum(" ".join(cell.split()).casefold() in named for cell in cells) if named else 0
        if not has_id and not (hits and "id" in stated):
            return 0
        # cBioPortal's files describe the columns in rows that start with #, above the headings proper.
        return 1 if cells[0].startswith("#") else hits + sum(bool(_ANY.fullmatch(text)) for text in said)

    return score


def find_heading(wanted: str, headings: Sequence[str]) -> str:
    close = [heading for heading in headings if heading.casefold() == " ".join(wanted.split()).casefold()]
    return close[0] if len(close) == 1 else require_choice("heading", wanted, headings)


def candidates(
    name: str, columns: Mapping[str, Sequence[str]], said: Mapping[str, str], folder: Path
) -> list[list[str]]:
    """The headings that could hold the column `name`, in groups from the most telling to the least."""
    groups = [[h for h in said if h == name or re.fullmatch(rf"{name} \[\d+\]", h)]]
    groups += [[h for h, text in said.items() if pattern.fullmatch(text)] for pattern in _COMPILED[name]]
    if name in IMAGES:
        groups.append([h for h in said if _sequence(h) == name and _holds_paths(columns[h], folder)])
    if name == "site":
        # In a clinician's table, the site is as often that of the tumour.
        groups = [[h for h in group if not _holds_lobes(columns[h])] for group in groups]
    if name == "egfr":
        groups = [[h for h in group if not _is_kidney_function(h, columns[h])] for group in groups]
    if name in MAP_OR_COVARIATE:
        groups = [[h for h in group if _names_files(columns[h], folder)] for group in groups]
    elif name in PATHS:
        # A column named T1 may as well say yes or no, and one named study hold a trial's name.
        exact = name in (*SEQUENCES, "mask")
        groups = [[h for h in group if (exact and h == name) or _holds_paths(columns[h], folder)] for group in groups]
    if name == "os_event":
        groups.insert(3, [h for h in said if {"dead", "deceased", "alive"} & set(map(words, legend(h).values()))])
        if any(pattern.fullmatch(text) for pattern in _COMPILED["os_days"] for text in said.values()):
            groups.append([h for h, text in said.items() if text in ("status", "outcome")])
    if name in ("os_event", "pfs_event"):
        # TCGA's tables pair OS.time with an event named OS.
        bare = _COMPILED[name.replace("event", "days")][-1]
        groups.append([h for h, text in said.items() if bare.fullmatch(text) and _holds_flags(columns[h])])
    return [group for group in groups if group]


def assign(
    columns: Mapping[str, Sequence[str]], stated: Mapping[str, str], folder: Path
) -> tuple[dict[str, str], list[str]]:
    """The heading for each of our columns that the table has, and the headings that were turned down."""
    for name in stated:
        require_choice("column", name, COLUMNS)
    chosen = {name: find_heading(heading, list(columns)) for name, heading in stated.items() if heading}
    said = {heading: _split(heading)[0] for heading in columns}
    declined: list[str] = []
    for name in COLUMNS:
        groups = [
            free
            for group in candidates(name, columns, said, folder)
            if (free := [h for h in group if h not in chosen.values()])
        ]
        if name in stated:
            declined += [h for group in groups for h in group if h == name or not stated[name]]
        elif groups:
            best = groups[0]
            if any(columns[heading] != columns[best[0]] for heading in best):
                raise GliomaError(
                    f"The columns {' and '.join(map(repr, best))} could each be {name}. "
                    f'Choose with --column "{name}={best[0]}".'
                )
            chosen[name] = best[0]
    if "id" not in chosen:
        shown = ", ".join(repr(heading[:40]) for heading in list(columns)[:12])
        raise GliomaError(
            f"No column holds the patient id. Name it with --column id=NAME. The headings begin: {shown}."
        )
    return {name: chosen[name] for name in COLUMNS if name in chosen}, declined


def namesakes(cohort: "pd.DataFrame") -> list[str]:
    """The covariates of a cohort that was read which have the name of a map."""
    return [name for name in MAP_OR_COVARIATE if name in cohort and not _names_files(cohort[name].dropna(), None)]


def direction_is_clear(name: str, heading: str, *, stated: bool) -> bool:
    """Whether 1 or yes under this heading can only mean the alteration or the event."""
    said = words(heading)
    if re.search(r"censor|alive|living|wild|\bwt\b|unmeth|\bnon\b|intact|retained", said) and heading != name:
        return False
    if name == "treated":
        return not re.search(r"untreated|na[iï]ve|\b(pre|before) ?(?!treated)(op|surg|treatment|therapy)", said)
    unnamed_event = name.endswith("event") and re.search(r"status|outcome", said)
    return stated or not unnamed_event


def is_stain(heading: str) -> bool:
    """Whether a marker's column holds immunohistochemistry, or another test of a single variant."""
    said = _split(heading)[0]
    return bool(re.search(r"ihc|immuno|stain|r132h", said)) and not re.search(r"ngs|seq|sanger", said)


def _is_kidney_function(heading: str, cells: Sequence[str]) -> bool:
    """The estimated glomerular filtration rate, eGFR, is checked before contrast is given."""
    if any(re.search("amp", cell, re.IGNORECASE) for cell in (heading, *cells)):
        return False
    return "eGFR" in heading or any(re.match(r"[<>≤≥= ]*[1-9]\d", cell) for cell in cells)


def _sequence(heading: str) -> str | None:
    return None if re.search(r"mask|seg|label", heading, re.IGNORECASE) else recognise(heading)


def _holds_paths(cells: Sequence[str], folder: Path) -> bool:
    ending = re.compile(r"[a-z].*[/\\]|[/\\].*[a-z]|\.(nii|gz|nrrd|nhdr|mha|mhd|dcm)$", re.IGNORECASE)
    known = (cell for cell in cells[:200] if not is_unknown(cell))
    # Path.is_dir would raise on a cell that is too long for a name.
    return any(ending.search(cell[-300:]) or os.path.isdir(folder / cell) for cell in known)  # noqa: PTH112


def _names_files(cells: Iterable[object], folder: Path | None) -> bool:
    """Stricter than `_holds_paths`: Y/N and 12/Jan/2020 are no paths, and nor is 3 beside a folder of that name."""
    for cell in map(str, cells):
        path = cell.strip('"').replace("\\", "/")
        if re.search(r"\.(nii|gz|nrrd|nhdr|mha|mhd|dcm)(#\d+)?$|^([a-z]:|~)?/.*\w", path[:5000], re.IGNORECASE):
            return True
        if folder and re.search(r"[a-zA-Z/]", path) and not is_unknown(cell) and os.path.exists(folder / path):  # noqa: PTH110
            return True
    return False


def _holds_lobes(cells: Sequence[str]) -> bool:
    lobe = re.compile(r"\b(front|tempor|pariet|occipit)(al|o)|\b(insula|thalam|cerebell)", re.IGNORECASE)
    return any(lobe.search(cell) for cell in cells[:200])


def _holds_flags(cells: Sequence[str]) -> bool:
    return all(is_unknown(cell) or parse_flag(cell) is not None for cell in set(cells))
