"""Which sequence each image file in a study folder is, from its name."""

import re
from collections.abc import Sequence
from pathlib import Path

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCES
from gliomakit.core.sequences import is_excluded, recognise, words

# UCSF-PDGM and UPENN-GBM ship these beside the plain image, which is then the one meant.
VARIANT_WORDS = {"bias", "unstripped"}
IDENTITIES = {
    "patient": r"(?<![a-z0-9])sub-[a-z0-9]+|brats[a-z0-9_-]*?[_-]\d{3,5}|(?:ucsf-pdgm|upenn-gbm)-\d+|tcga-\w\w-\w{4}",
    "session": r"(?<![a-z0-9])ses-[a-z0-9]+",
}


def sort_files(files: Sequence[Path], folder: Path) -> dict[Path, str | None]:
    """Each file's sequence, or None where its name does not say. Masks and unrelated series are left out."""
    readings = [_sort(files, folder, phrase) for phrase in (*_identifiers(files, folder), "")]
    # An id such as "POST-07" or "T2-study-3" is set aside, unless that explains fewer sequences.
    best = max(readings, key=lambda reading: len(set(reading.values()) - {None}))
    names = {tuple(words(path.name)) for path in best}
    return {
        path: sequence
        for path, sequence in best.items()
        if not ((own := tuple(words(path.name))) and own[-1] in VARIANT_WORDS and own[:-1] in names)
    }


def _sort(files: Sequence[Path], folder: Path, identifier: str) -> dict[Path, str | None]:
    reading = {}
    for path in files:
        if is_excluded(path.name, [identifier]):
            continue
        sequence = recognise(path.name, [identifier])
        if sequence is None and path.parent != folder:
            sequence = recognise(path.parent.name, [identifier])
        if sequence is None or sequence in SEQUENCES:
            reading[path] = sequence
    return reading


def _identifiers(files: Sequence[Path], folder: Path) -> list[str]:
    """What may be the patient's id within the file names: the folder's name, or a numbered start that all share."""
    names = [words(path.name) for path in files]
    own = words(folder.resolve().name)
    found = [own] if len(own) > 1 or any(name[: len(own)] == own for name in names) else []
    for length in range(min(map(len, names), default=0) - 1, 0, -1):
        start = names[0][:length]
        numbered = re.search(r"\d", start[-1]) and not re.fullmatch(r"t[12]\w*|[23]d", start[-1])
        if numbered and len(names) > 1 and all(name[:length] == start for name in names):
            found.append(start)
    return [" ".join(phrase) for phrase in found]


def require_one_study(files: Sequence[Path], folder: Path) -> None:
    for what, pattern in IDENTITIES.items():
        matches = [re.search(pattern, path.name, re.IGNORECASE) for path in files]
        if len(labels := sorted({match[0].lower() for match in matches if match})) > 1:
            raise GliomaError(
                f"{folder} holds scans of more than one {what} ({', '.join(labels[:4])}). "
                "Give the folder of one study, or use glioma batch."
            )
