"""A cohort's studies and masks, prepared once and kept on disk for training."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file, save_file

from gliomakit.cohort.rows import Row, prepare_each, rows_of
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import atomic
from gliomakit.core.names import SEQUENCES, WHOLE
from gliomakit.core.progress import Progress
from gliomakit.core.version import __version__
from gliomakit.imaging.fingerprints import stamp
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import TumourMask
from gliomakit.preprocess.prepare import PreparedStudy
from gliomakit.preprocess.scans import Scans, options_for
from gliomakit.segmentation.samples import TrainingCase
from gliomakit.segmentation.scaling import network_input
from gliomakit.segmentation.sequences import SUFFICIENT, require_usable
from gliomakit.training.workspace import lock_of

_GPU_SHARE_FOR_CASES = 0.5
_TUMOUR_VOXELS_KEPT = 500


def labelled_rows(cohort: pd.DataFrame) -> list[Row]:
    """The patients who have a mask and something to segment, without their empty cells."""
    rows = rows_of(cohort)
    usable = [row for row in rows if "mask" in row and any(name in row for name in ("study", *SUFFICIENT))]
    if not usable:
        raise GliomaError("No patient in this cohort has both a mask and scans (study, flair, t1c or t2).")
    return usable


def read_labelled(row: Row, device: str = "cpu") -> tuple[PreparedStudy, TumourMask]:
    """The mask keeps the voxels that it was drawn in, and moves with its scan."""
    study = read_study(row.get("study", {}), overrides={name: row[name] for name in SEQUENCES if name in row})
    require_usable(study.images)
    scans = Scans.of(study, options_for(bool(row.get("trusted"))), require_brain=True, device=device)
    assert scans.prepared
    mask, _ = scans.register(read_mask(row["mask"], row.get("labels")))
    if WHOLE not in mask.regions:
        raise GliomaError("The mask does not show the whole tumour, so the rest would count as healthy brain.")
    return scans.prepared, mask


def fingerprint(row: Row) -> str:
    files = [(name, row[name], stamp(Path(row[name]))) for name in ("study", *SEQUENCES, "mask") if name in row]
    state = [__version__, row.get("labels"), row.get("trusted"), files]
    return hashlib.sha256(repr(state).encode()).hexdigest()[:24]


def load_cases(rows: list[Row], cache: Path, device: torch.device, progress: Progress) -> list[TrainingCase]:
    """Cases are mapped from disk, so a cohort need not fit in memory. Those that fit on a GPU move there."""

    def case_of(row: Row) -> TrainingCase:
        return cached_case(cache / f"{fingerprint(row)}.safetensors", lambda: read_labelled(row))

    cases = list(prepare_each(rows, case_of, progress))
    size = sum(case.images.nbytes + case.labels.nbytes for case in cases)
    if device.type == "cuda" and size < _GPU_SHARE_FOR_CASES * torch.cuda.mem_get_info(device)[0]:
        return [replace(case, images=case.images.to(device), labels=case.labels.to(device)) for case in cases]
    return cases


def cached_case(path: Path, read: Callable[[], tuple[PreparedStudy, TumourMask]]) -> TrainingCase:
    """The case that is stored at `path`. It is read and stored first, if it is not there yet."""
    with lock_of(path):
        if not path.exists():
            prepared, mask = read()
            labels = resample_mask(mask, prepared.brain.grid).image.array
            voxels = np.argwhere(labels)
            arrays = {
                "images": network_input(prepared).astype(np.float16),
                "labels": labels,
                "tumour_voxels": voxels[:: len(voxels) // _TUMOUR_VOXELS_KEPT + 1],
                "present": np.isin(SEQUENCES, list(prepared.images)),
                "compartments": np.array([mask.compartments]),
            }
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic(path) as partial:
                save_file({name: torch.tensor(array).contiguous() for name, array in arrays.items()}, partial)
    stored = load_file(path)
    voxels, present = stored["tumour_voxels"].numpy(), stored["present"].numpy()
    return TrainingCase(stored["images"], stored["labels"], voxels, present, bool(stored["compartments"]))
