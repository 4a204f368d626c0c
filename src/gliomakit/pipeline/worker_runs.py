"""The last run's scans, which the worker holds so that an edit need send only the mask.

All else about a case is kept by Slicer, in the run's `context`. From that and the scans, a new worker carries on.
"""

import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from gliomakit.core.names import REGIONS
from gliomakit.core.progress import Progress, silent
from gliomakit.core.protocol import MoreNeeded
from gliomakit.imaging.image import bounding_box
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.pipeline.worker_values import unpack_drawing, unpack_study
from gliomakit.preprocess.drawn import drawn_elsewhere, registered_mask
from gliomakit.preprocess.prepare import PreparedStudy, PrepareOptions, prepare

Fields = dict[str, Any]


@dataclass
class Run:
    """Measures depend on whether the scans were prepared, so an edit sees them so just where a whole run would."""

    study: Study
    options: PrepareOptions
    automatic: bool
    _prepared: PreparedStudy | None = None
    # The choices of models that have been seen to read the scans.
    _readers: set[tuple[str, ...]] = field(default_factory=set)
    _registers_mask: bool = False

    def prepared(self, device: str, progress: Progress = silent) -> PreparedStudy:
        if self._prepared is None:
            from gliomakit.training.devices import choose_device

            self._prepared = prepare(self.study, self.options, device=str(choose_device(device)), progress=progress)
        return self._prepared

    def evidence(self, models: Sequence[str], device: str, progress: Progress = silent) -> Fields:
        """The keywords of `assess` that are about the scans."""
        needed = self.automatic or self._registers_mask or tuple(models) in self._readers
        prepared = self.prepared(device, progress) if needed else None
        return {"study": self.study, "prepared": prepared, "options": self.options, "device": device}

    def note(self, models: Sequence[str], prepared: PreparedStudy | None) -> None:
        if prepared:
            self._prepared = prepared
            self._readers.add(tuple(models))

    def mask(self, drawing: Fields) -> tuple[TumourMask, list[str]]:
        """On the reference's grid. Ask for it before `evidence`."""
        mask, warnings = unpack_drawing(drawing)
        self._registers_mask = drawn_elsewhere(mask, self.study)
        if self._registers_mask:
            mask, registration = registered_mask(mask, self.study, self.prepared("cpu"))
            warnings += registration
        return resample_mask(mask, self.study.images[self.study.reference].grid), warnings


_held: dict[str, Run] = {}


def hold(run: Run) -> Fields:
    """Keep a new run in place of the last, and return what its context must say for `held`."""
    name = uuid.uuid4().hex
    _held.clear()
    _held[name] = run
    return {"run": name, "options": asdict(run.options)}


def held(context: Fields, study: Fields | None) -> Run:
    if context["run"] not in _held:
        if study is None:
            raise MoreNeeded
        # Scenes of 0.1.0 state no options. Their scans have passed the check of order already.
        options = PrepareOptions(**context.get("options", {"check_order": False}))
        _held.clear()
        _held[context["run"]] = Run(unpack_study(study), options, context["provenance"]["mask"] == "automatic")
    return _held[context["run"]]


def changes(mask: TumourMask, automatic: TumourMask) -> dict[str, dict[str, float]]:
    """Dice and the change of volume against the automatic mask, for each region that both tell apart."""
    now, grid = mask.image.array, mask.image.grid
    then = resample_mask(automatic, grid).image.array
    either = now | then
    box = bounding_box(either) if either.any() else np.s_[:0]
    pairs = np.bincount((4 * now[box] + then[box]).ravel(), minlength=16).reshape(4, 4)
    found = {}
    for region in REGIONS if mask.compartments and automatic.compartments else ["whole"]:
        labels = list(REGIONS[region])
        sizes, common = (pairs[labels].sum(), pairs[:, labels].sum()), pairs[np.ix_(labels, labels)].sum()
        found[region] = {
            "dice": float(2 * common / sum(sizes)) if any(sizes) else 1.0,
            "change_ml": round(float((sizes[0] - sizes[1]) * grid.voxel_ml), 3),
        }
    return found
