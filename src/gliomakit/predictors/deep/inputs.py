"""What a network reads, for one patient or a cohort: a tumour-centred volume, or the local network's cells."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from scipy.ndimage import gaussian_filter

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import atomic
from gliomakit.core.names import SEQUENCE_TITLES, SEQUENCES
from gliomakit.core.progress import Progress
from gliomakit.core.version import __version__
from gliomakit.imaging.fingerprints import stamp
from gliomakit.imaging.geometry import block_around, corners
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import resample
from gliomakit.imaging.study import TumourMask
from gliomakit.predictors.base import Evidence
from gliomakit.predictors.deep.cells import cells_of
from gliomakit.predictors.deep.encoder import Encoder
from gliomakit.predictors.deep.settings import Settings
from gliomakit.predictors.deep.views import augmented_views
from gliomakit.predictors.inputs import VOLUMES, check_inputs, read_evidence, read_row_study
from gliomakit.predictors.table import Table
from gliomakit.preprocess.normalise import normalise
from gliomakit.preprocess.prepare import prepare
from gliomakit.training.workspace import lock_of

if TYPE_CHECKING:
    from pandas import DataFrame

    from gliomakit.cohort.rows import Row

_MEASURED = (*VOLUMES, "spacing")


@dataclass(frozen=True)
class Reader:
    """The local network's has its `encoder` and, in training, the `seed` of each patient's augmented views."""

    settings: Settings
    encoder: Encoder | None = None
    seed: int | None = None

    def read(self, evidence: Evidence) -> dict[str, Any] | str:
        """The `volume` and its `grid`, with any `cells` and `views`. Or else why the patient cannot be read."""
        if not (whole_ml := evidence.volumes.whole):
            return "the mask is empty" if whole_ml == 0 else "the mask does not outline the whole tumour"
        if self.encoder is None:
            if cause := lacking(evidence, self.settings):
                return cause
            volume, grid = cut(evidence, self.settings)
            # In half precision, as training stores it.
            return {"volume": torch.from_numpy(volume).half(), "grid": grid}
        if not (cells := cells_of(evidence, self.encoder, self.settings.sequences)):
            return "the tumour is under a millimetre wide"
        if not cells.given():
            # The network would answer from little but the age.
            return "there are no scans, and the mask does not tell enhancing tumour from the rest"
        views = {} if self.seed is None else {"views": augmented_views(cells, self.encoder, self.seed)}
        return {"volume": cells.table(self.encoder), "grid": cells.chosen.grid, "cells": cells, **views}

    def fingerprint(self, row: "Row") -> str:
        """It changes with anything that changes what is read of the row."""
        s = self.settings
        names = ("mask", "study", *SEQUENCES, *s.sequences) if s.sequences else ("mask",)
        files = [(name, row[name], stamp(Path(row[name]))) for name in names if name in row]
        field = [s.sequences, s.surroundings, s.mask, s.size, s.spacing, s.crop]
        encoding = self.encoder and [self.encoder.entry.bias.tolist(), self.seed]
        state = [__version__, row.get("labels"), bool(row.get("trusted")), files, field, encoding]
        return hashlib.sha256(repr(state).encode()).hexdigest()[:24]


def lacking(evidence: Evidence, settings: Settings) -> str | None:
    """What keeps a network from reading this patient."""
    present = evidence.scans.study.images if evidence.scans else {}
    if absent := [SEQUENCE_TITLES.get(name, name) for name in settings.sequences if name not in present]:
        return f"the scans have no {', '.join(absent)}" if present else "only a mask was given, without the scans"
    if settings.mask and not evidence.mask.compartments:
        return "the mask does not tell enhancing tumour from the rest"
    return None


def field_around(tumour: Image, settings: Settings) -> Grid:
    """Along the patient's axes, and centred on the box around the tumour."""
    points = tumour.grid.affine[:3, :3] @ np.array(np.nonzero(tumour.array)[::-1]) + np.c_[list(tumour.grid.origin)]
    low, high, size = points.min(axis=1), points.max(axis=1), np.array(settings.size)
    reach = np.abs(tumour.grid.affine[:3, :3]).sum(axis=1)
    spacing = settings.spacing if settings.crop else max(settings.spacing, float(((high - low + reach) / size).max()))
    return Grid(settings.size, (spacing,) * 3, tuple(((low + high - (size - 1) * spacing) / 2).tolist()))


def tumour_box(mask: TumourMask) -> TumourMask:
    return TumourMask(mask.image.crop(bounding_box(mask.image.array)), mask.regions)


def filled(mask: TumourMask, region: str, field: Grid) -> np.ndarray:
    """The share of each voxel of the field that a region fills."""
    margin = np.ceil(2 * field.spacing[0] / np.array(mask.image.grid.spacing)).astype(int)
    grid = mask.image.grid
    origin = grid.affine @ [*-margin, 1]
    padded = Grid(tuple((grid.size + 2 * margin).tolist()), grid.spacing, tuple(origin[:3].tolist()), grid.direction)
    return _sampled(Image(np.pad(mask.region(region), np.c_[margin, margin][::-1]), padded), field)


def cut(evidence: Evidence, settings: Settings) -> tuple[np.ndarray, Grid]:
    """The sequences, then the whole and the enhancing tumour, indexed channel, z, y, x."""
    if cause := lacking(evidence, settings):
        raise GliomaError(f"This model cannot be used, because {cause}.")
    tumour = tumour_box(evidence.mask)
    field = field_around(tumour.image, settings)
    whole, channels = filled(tumour, "whole", field), []
    scans = evidence.scans if settings.sequences else None
    # A crop of a brain comes unprepared.
    prepared = (scans.prepared or prepare(scans.study, scans.options)).images if scans else {}
    for name in settings.sequences:
        scan = prepared[name]
        near = block_around(corners(field.size, field.affine), scan.grid)
        values = _sampled(resample(Image(normalise(np.nan_to_num(scan.array)), scan.grid), near), field)
        channels.append(values if settings.surroundings else values * whole)
    if settings.mask:
        channels += [whole, filled(tumour, "enhancing", field)]
    return np.stack(channels), field


def _sampled(image: Image, field: Grid) -> np.ndarray:
    """Smoothed first, so that nothing thinner than the field's voxels falls between them."""
    spacing = np.array(image.grid.spacing)
    sigma = np.sqrt(np.maximum(field.spacing[0] ** 2 - spacing**2, 0)) / spacing / 2
    smooth = gaussian_filter(image.array.astype(np.float32), sigma[::-1], mode="constant", truncate=3)
    return resample(Image(smooth, image.grid), field).array


def read_volumes(cohort: "DataFrame", reader: Reader, store: Path, progress: Progress) -> Table:
    """Each row's `volume` and `views`, mapped from a file in `store`, and its measures. `unread` says why not."""
    from gliomakit.cohort.rows import prepare_each, rows_of

    stored = list(prepare_each(rows_of(cohort), lambda row: _stored(row, reader, store), progress))
    measured = np.full((len(stored), len(_MEASURED)), np.nan)
    volumes, views, unread = np.full(len(stored), None), np.full(len(stored), None), np.full(len(stored), "", object)
    for row, found in enumerate(stored):
        if isinstance(found, str):
            unread[row] = found
        else:
            volumes[row], views[row], measured[row] = found["volume"], found.get("views"), found["measured"].numpy()
    measures = dict(zip(_MEASURED, measured.T, strict=True))
    return Table(Table.of(cohort, ["age"]) | measures | {"volume": volumes, "views": views, "unread": unread})


def _stored(row: "Row", reader: Reader, store: Path) -> dict[str, torch.Tensor] | str:
    check_inputs(0, None, row.get("age"))
    if "mask" not in row:
        return "there is no mask"
    path, sequences = store / f"{reader.fingerprint(row)}.safetensors", reader.settings.sequences
    with lock_of(path):
        if not path.exists():
            # The scans that a model does not read still decide what the others are registered to.
            images = (*SEQUENCES, *sequences)
            has_scans = sequences and row.keys() & {"study", *images}
            evidence = read_evidence(row, read_row_study(row, images) if has_scans else None)
            volumes = evidence.volumes
            if volumes.whole:
                check_inputs(volumes.whole, volumes.enhancing, None)
            if isinstance(found := reader.read(evidence), str):
                return found
            tensors = {name: found[name] for name in ("volume", "views") if name in found}
            measured = np.array([volumes.whole, volumes.enhancing, found["grid"].spacing[0]], float)
            with atomic(path) as partial:
                save_file(tensors | {"measured": torch.from_numpy(measured)}, partial)
    return load_file(path)
