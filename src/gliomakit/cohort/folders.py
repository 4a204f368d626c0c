"""The studies in a folder: BraTS and its like, BIDS, Decathlon, or a tree of DICOM."""

import json
import os
import re
from collections import Counter, defaultdict
from pathlib import Path

from gliomakit.cohort.ids import id_key
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import WORKLIST
from gliomakit.core.maps import SUMMARY
from gliomakit.core.names import SEQUENCES
from gliomakit.core.sequences import recognise, words
from gliomakit.imaging.file_sequences import sort_files
from gliomakit.imaging.formats import IMAGE_ENDINGS, has_ending, stem

MAX_FOLDERS = 200_000
# A batch keeps its records here, so a folder that has it holds results, not scans.
BATCH_STATE = ".batch"

_NOT_ID = re.compile(r"c?e?t[12][a-z]*|[23]d|\d+mm", re.IGNORECASE)
_VISIT = re.compile(
    r"(pre|post)(op\w*| .*)?|baseline|(follow ?up|fu|visit|ses(sion)?|tp|time ?point|week|month)( ?\d.*)?"
    r"|(19|20)\d\d \d\d \d\d"
)

Row = dict[str, str]


def find_studies(root: Path, notes: list[str]) -> list[Row]:
    """One row a study, under our column names. BIDS rows, and a patient's several studies, also have `patient`."""
    if (root / "dataset.json").is_file() and any((root / name).is_dir() for name in ("imagesTr", "imagesTs")):
        rows = _decathlon(root)
    elif any(any(root.glob(f"sub-*/{level}anat")) for level in ("", "ses-*/")):
        rows = _bids(root, notes)
    else:
        rows = _tree(root, notes)
    if not rows:
        raise GliomaError("No study was found in this folder. It should hold BraTS, BIDS, Decathlon or DICOM studies.")
    counts = Counter(id_key(row["id"]) for row in rows)
    if twice := [row for row in rows if counts[id_key(row["id"])] > 1]:
        raise GliomaError(f"Two studies have the duplicate id {twice[0]['id']!r}. List the studies in a table instead.")
    return rows


def image_files(folder: Path) -> list[Path]:
    found = (path for path in folder.glob("*") if has_ending(path, IMAGE_ENDINGS) and not path.is_dir())
    return sorted(path for path in found if not path.name.startswith("."))


def _study(files: list[Path], folder: Path) -> Row:
    """The files by sequence. Where that is unclear, the folder: reading it then gives the reason."""
    maps = {}
    if any((place / SUMMARY).is_file() for place in (folder, folder / "maps")):
        from gliomakit.imaging.maps import maps_within

        maps = maps_within(folder)
    files = [path for path in files if path not in maps.values()]
    sequences = sort_files(files, folder)
    named = [(name, str(path)) for path, name in sequences.items() if name]
    settled = named and len(dict(named)) == len(named) and (len(named) == len(SEQUENCES) or all(sequences.values()))
    row = dict(named) if settled else {"study": str(folder)}
    row |= {name: str(path) for name, path in maps.items()}
    masks = [
        path for path in files if re.search(r"\b(seg|segm|segmentation|tumou?r ?mask)\b", " ".join(words(path.name)))
    ]
    if len(masks) == 1:
        row["mask"] = str(masks[0])
        if masks[0].name.lower().startswith("brats"):
            # The challenge changed its file names and its labels in the same year.
            row["labels"] = "brats2023" if stem(masks[0]).endswith("-seg") else "brats2021"
    return row


def _bids(root: Path, notes: list[str]) -> list[Row]:
    rows = []
    for subject in sorted(path for path in root.glob("sub-*") if path.is_dir()):
        folders = [folder for folder in (subject / "anat", *sorted(subject.glob("ses-*/anat"))) if image_files(folder)]
        if not folders:
            notes.append(f"Left out {subject.name}, which has no anatomical scan.")
        for folder in folders:
            name = subject.name if len(folders) == 1 else "_".join(folder.parent.relative_to(root).parts)
            rows.append({"id": name, "patient": subject.name, **_study(image_files(folder), folder)})
    return rows


def _decathlon(root: Path) -> list[Row]:
    """4-D images, or nnU-Net's one file a channel."""
    try:
        about = json.loads((root / "dataset.json").read_bytes())
        frames = {int(n): recognise(name) for n, name in (about.get("modality") or about["channel_names"]).items()}
        labels = {str(x).lower() for pair in about.get("labels", {}).items() if "1" in map(str, pair) for x in pair}
        decathlon = len(about.get("labels", ())) == 4 and not labels.isdisjoint({"edema", "oedema"})
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError) as error:
        raise GliomaError(f"dataset.json is damaged, or does not name its modalities ({error!r}).") from None
    sequences = {n: name for n, name in frames.items() if name}
    if not sequences or len(set(sequences.values())) < len(sequences):
        raise GliomaError("dataset.json must name some of T1, T1c, T2 and FLAIR, each once.")
    rows: dict[str, Row] = {}
    for part in ("Tr", "Ts"):
        masks = {stem(path): path for path in image_files(root / f"labels{part}")}
        images = image_files(root / f"images{part}")
        endings = {stem(path)[-5:] for path in images}
        by_channel = "_0000" in endings and endings <= {f"_{n:04}" for n in frames}
        for path in images:
            name = stem(path)[:-5] if by_channel else stem(path)
            row = rows.setdefault(f"{part} {name}", {"id": name})
            if not by_channel:
                row |= {sequence: f"{path}#{n}" for n, sequence in sequences.items()}
            elif sequence := sequences.get(int(stem(path)[-4:])):
                row[sequence] = str(path)
            if name in masks:
                row |= {"mask": str(masks[name])} | ({"labels": "decathlon"} if decathlon else {})
    return list(rows.values())


def _tree(root: Path, notes: list[str]) -> list[Row]:
    studies: dict[Path, Row] = {}
    rows: list[Row] = []
    others: dict[Path, list[Path]] = {}
    seen: set[Path] = set()

    def refuse(error: OSError) -> None:
        raise GliomaError(f"{error.filename} cannot be read ({error.strerror}).")

    for top, names, files in os.walk(root, followlinks=True, onerror=refuse):
        folder = Path(top)
        if BATCH_STATE in names or WORKLIST in files or folder.resolve() in seen:
            names.clear()
            continue
        seen.add(folder.resolve())
        if len(seen) > MAX_FOLDERS:
            raise GliomaError(f"There are more than {MAX_FOLDERS:,} folders here, which is the limit.")
        names[:] = sorted(name for name in names if not name.startswith((".", "__MACOSX")))
        if "maps" in names and (folder / "maps" / SUMMARY).is_file():
            names.remove("maps")
        parts = [name for name in names if folder != root and _is_part(folder / name)]
        images = image_files(folder) + [path for name in parts for path in image_files(folder / name)]
        if flat := _flat(images, folder, at_root=folder == root):
            rows += flat
        elif sort_files(images, folder):
            studies[folder] = _study(images, folder)
            if folder != root:
                names[:] = [name for name in names if name not in parts]
        elif images:
            notes.append(f"Left out {folder}, which holds no T1, T1c, T2 or FLAIR.")
        if visible := sorted(folder / name for name in files if not name.startswith(".")):
            others[folder] = visible
    if root in studies and (rows or len(studies) > 1):
        del studies[root]
        notes.append("Left out the images that lie loose beside the studies' folders.")
    # preop/ under each patient's folder needs the patient's name; HGG/ above them adds nothing.
    short = len({id_key(folder.name) for folder in studies}) == len(studies)
    for folder, row in studies.items():
        path = folder.relative_to(root).parts
        if len(path) > 1 and _VISIT.fullmatch(re.sub(r"[-_. ]+", " ", folder.name.lower())):
            rows.append({"id": "_".join(path), "patient": "_".join(path[:-1]), **row})
        else:
            rows.append({"id": folder.name if short else "_".join(path), **row})
    # DICOM inside a study that has image files is taken to be their source.
    others = {f: files for f, files in others.items() if studies.keys().isdisjoint((f, *f.parents))}
    if others:
        from gliomakit.cohort.dicom_tree import dicom_studies

        rows += dicom_studies(others, root, notes)
    return rows


def _is_part(folder: Path) -> bool:
    """A folder for one sequence or for the mask, such as FLAIR/, or the x_t1.nii/ that some archives unpack to."""
    named = recognise(folder.name) or words(folder.name)[-1:] in (["seg"], ["segmentation"])
    return bool(named) and len(image_files(folder)) == 1


def _flat(images: list[Path], folder: Path, *, at_root: bool) -> list[Row]:
    """The studies in a folder that holds several patients' files side by side, or none."""
    patients = defaultdict(list)
    for path in images:
        numbered = [m for m in re.finditer(r"[^-_. ]*\d[^-_. ]*", stem(path)) if not _NOT_ID.fullmatch(m[0])]
        if numbered:
            patients[stem(path)[: numbered[-1].end()]].append(path)
    rows = [{"id": name, **_study(files, folder)} for name, files in patients.items() if sort_files(files, folder)]
    # Within a study's own folder, numbers are more likely those of series.
    if len(rows) < 2 or not (at_root or sum(len(row.keys() & SEQUENCES) > 1 for row in rows) > 1):
        return []
    if unclear := [row["id"] for row in rows if "study" in row]:
        raise GliomaError(f"The sequences of {unclear[0]} are unclear from their names. List the files in a table.")
    return rows
