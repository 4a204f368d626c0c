"""The mask files of an output folder, and which of them someone has corrected."""

from pathlib import Path

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import checksum
from gliomakit.imaging.ledger import read_ledger
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import TumourMask

MASK_FILES = ("segmentation.nii.gz", "segmentation.seg.nrrd")


def edited_files(folder: Path) -> list[Path]:
    """The mask files that were changed since we wrote them."""
    ledger = read_ledger(folder)
    return [path for path in _present(folder) if checksum(path) not in ledger]


def corrected_files(folder: Path) -> list[Path]:
    """The edited files, or else those that we wrote for an editor."""
    ledger = read_ledger(folder)
    return edited_files(folder) or [path for path in _present(folder) if ledger[checksum(path)].only_copy]


def corrected_file(folder: Path) -> Path | None:
    """The file that holds a folder's corrected mask, if there is one."""
    files = corrected_files(folder)
    if len(files) > 1 and not same_mask(*map(read_mask, files)):
        raise GliomaError(f"Both {' and '.join(MASK_FILES)} in {folder} were edited, and differ. Remove one.")
    return files[0] if files else None


def corrected_mask(folder: Path) -> TumourMask | None:
    """The mask that someone corrected in an output folder, if there is one."""
    file = corrected_file(Path(folder))
    return read_mask(file) if file else None


def current_file(folder: Path) -> Path | None:
    """The file that holds a folder's mask as it is now: the corrected one, if there is one."""
    return corrected_file(folder) or next(iter(_present(folder)), None)


def same_mask(mask: TumourMask, other: TumourMask) -> bool:
    try:
        moved = resample_mask(mask, other.image.grid)
    except GliomaError:
        return False
    return mask.regions == other.regions and np.array_equal(moved.image.array, other.image.array)


def _present(folder: Path) -> list[Path]:
    return [folder / name for name in MASK_FILES if (folder / name).is_file()]
