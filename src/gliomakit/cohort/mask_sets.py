"""A set of masks with their patients' ids, from a batch, a table, or a folder as any tool writes it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from gliomakit.cohort.batch_folder import is_batch
from gliomakit.cohort.folders import BATCH_STATE, image_files
from gliomakit.cohort.ids import id_key
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.read import CohortSource, understand
from gliomakit.core.errors import GliomaError
from gliomakit.core.sequences import recognise
from gliomakit.imaging.corrections import current_file
from gliomakit.imaging.formats import stem

# A worklist lists the masks that its reader accepted here.
_ACCEPTED = "accepted.csv"
_MASK_WORDS = re.compile(
    r"(?<![a-z])(tumou?r[-_ ]?)?(seg(m|mentation)?|mask|labels?|label[-_ ]?map|gt|pred(iction)?|roi)(?![a-z])",
    re.IGNORECASE,
)
_BRAIN_MASK = re.compile(r"(brain|bet|head)[-_ ]?mask", re.IGNORECASE)


def read_mask_set(source: CohortSource, reading: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    """A cohort with a `mask` column, and notes for the user."""
    if not isinstance(source, pd.DataFrame):
        source = Path(source).absolute()
        if (source / _ACCEPTED).is_file():
            source /= _ACCEPTED
        elif source.is_dir() and not is_batch(source):
            return _read_folder(source), []
    understood = understand(source, reading)
    if "mask" not in understood.frame:
        raise GliomaError("The table has no column of masks. Name it with --column mask=NAME.")
    return understood.frame, understood.notes


def _read_folder(root: Path) -> pd.DataFrame:
    found: dict[str, tuple[str, Path]] = {}
    for name, path in _masks(root):
        if (other := found.setdefault(id_key(name), (name, path))[1]) != path:
            raise GliomaError(
                f"{other} and {path} could both be the mask of {name}. List the masks in a table with the columns "
                "id and mask."
            )
    if not found:
        raise GliomaError(
            f"No mask was found in {root}. Name each one after its patient, such as P01.nii.gz or P01/seg.nii.gz."
        )
    return pd.DataFrame([{"id": name, "mask": str(path)} for name, path in found.values()])


def _masks(root: Path) -> Iterator[tuple[str, Path]]:
    for top, folders, _ in os.walk(root):
        folder = Path(top)
        ours = current_file(folder)
        if ours or BATCH_STATE in folders:
            # Below our own mask lie overlays and prepared images.
            folders.clear()
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        images = [path for path in image_files(folder) if not _BRAIN_MASK.search(path.name)]
        named = [path for path in images if _MASK_WORDS.search(stem(path))]
        # Beside scans, a mask must say that it is one.
        has_scans = any(recognise(path.name) for path in images if path not in named)
        masks = [ours] if ours else named if has_scans else images
        for path in masks:
            name = _MASK_WORDS.sub("", stem(path)).strip("-_. ")
            is_named_by_folder = not name or (folder != root and len(masks) == 1 and not re.search(r"\d", name))
            yield folder.name if is_named_by_folder else name, path
