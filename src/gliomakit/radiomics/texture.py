"""The five texture classes of one image in one region."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gliomakit.radiomics import counting, formulas, names
from gliomakit.radiomics.glcm import glcm_features
from gliomakit.radiomics.levels import paint_levels
from gliomakit.radiomics.parameters import Settings
from gliomakit.radiomics.region import Region, directions

# Runs independent jobs, perhaps on several threads, and yields their results in order.
Runner = Callable[[Iterable[Callable[[], Any]]], Iterable[Any]]
# For each class, rows of features or matrices, one for each direction.
ByClass = dict[str, Any]

_NORM_ORDERS = {"manhattan": 1, "euclidean": 2, "infinity": math.inf}
# In a small tumour, one direction costs little more than its calls, so a job takes several. Large matrices go singly.
_STEPS_AT_ONCE, _CELLS_AT_ONCE = 4, 2**16


class Texture:
    """`counts` is the histogram of `values` between `edges`. `spacing` is in z, y, x order."""

    def __init__(
        self,
        region: Region,
        values: np.ndarray,
        edges: np.ndarray,
        counts: np.ndarray,
        spacing: np.ndarray,
        settings: Settings,
        wanted: Mapping[str, Sequence[str]],
    ) -> None:
        self.region, self.counts, self.spacing, self.settings, self.wanted = region, counts, spacing, settings, wanted
        distances = tuple(sorted({int(distance) for distance in settings["distances"]}))
        self.fixed_axis = settings["force2Ddimension"] if settings["force2D"] else None
        self.near, self.far = directions((1,), self.fixed_axis), directions(distances, self.fixed_axis)
        self.layout = layout = region.layout(distances[-1])
        cells = np.zeros(layout.length, np.uint16)
        paint_levels(values, edges, layout.index, cells[layout.margin :])
        self.cells = (cells, layout.margin, layout.index, layout.stretches)

    def features(self, run: Runner) -> dict[str, Sequence[float]]:
        """By class, in the order of `names.COMPUTED`. A class without a pair or run to count gives NaN."""
        wanted, weighted = self.wanted, self.settings["weightingNorm"] is not None
        jobs: list[Callable[[], ByClass]] = [self._zones] if "glszm" in wanted else []
        if "gldm" in wanted or "ngtdm" in wanted:
            jobs.append(self._neighbourhoods)
        steps: dict[tuple[int, ...], list[str]] = {}
        for name, along in (("glcm", self.far), ("glrlm", self.near)):
            fitting = along[(np.abs(along) < self.region.mask.shape).all(axis=1)]
            for step in fitting.tolist() if name in wanted else ():
                steps.setdefault(tuple(step), []).append(name)
        listed, together = list(steps.items()), min(max(_CELLS_AT_ONCE // len(self.counts) ** 2, 1), _STEPS_AT_ONCE)
        for first in range(0, len(listed), together):
            jobs.append(partial(self._along, dict(listed[first : first + together]), weighted))

        sums: ByClass = {}
        terms = dict.fromkeys(names.TEXTURE_CLASSES, 0)
        for result in run(jobs):
            for name, stack in result.items():
                sums[name], terms[name] = sums.get(name, 0.0) + stack.sum(axis=0), terms[name] + len(stack)
        features = {name: np.full(len(names.COMPUTED[name]), math.nan) for name in names.TEXTURE_CLASSES}
        for name, total in sums.items():
            if not (weighted and name in ("glcm", "glrlm")):
                features[name] = total / terms[name]
            elif total.any():
                features[name] = self._describe(name, total[None])[0]
        return {name: values.tolist() for name, values in features.items() if name in wanted}

    def _along(self, classes: Mapping[tuple[int, ...], list[str]], weighted: bool) -> ByClass:
        """For each step and each of its classes, a row of features or, to be merged first, a weighted matrix."""
        steps, levels, longest = np.array(list(classes)), len(self.counts), max(self.region.mask.shape)
        pairs, runs = np.zeros((len(steps), levels - 1, levels - 1)), np.zeros((len(steps), longest, levels))
        paired, symmetrical = np.zeros(len(steps), bool), bool(self.settings["symmetricalGLCM"])
        counting.count_directions(*self.cells, steps @ self.layout.strides, symmetrical, pairs, runs, paired)
        found = {}
        for name, matrices in (("glcm", pairs), ("glrlm", runs)):
            counted = [
                name in wanted and (has_pair or (name == "glrlm" and self.region.meets_a_line_twice(step)))
                for step, wanted, has_pair in zip(steps, classes.values(), paired.tolist(), strict=True)
            ]
            if any(counted):
                kept = matrices if all(counted) else matrices[counted]
                found[name] = self._weighted(name, kept, steps[counted]) if weighted else self._describe(name, kept)
        return found

    def _weighted(self, name: str, matrices: np.ndarray, steps: np.ndarray) -> np.ndarray:
        if (norm := self.settings["weightingNorm"]) == "no_weighting":
            return matrices
        lengths = np.linalg.norm(steps * self.spacing, _NORM_ORDERS[norm], axis=1)[:, None, None]
        return matrices * (np.exp(-(lengths**2)) if name == "glcm" else lengths)

    def _describe(self, name: str, matrices: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
        """A row of features for each matrix. Its rows count things of size 1, 2 and so on, unless `sizes` differ."""
        rows = np.empty((len(matrices), len(names.COMPUTED[name])))
        if name == "glcm":
            glcm_features(matrices, "MCC" in self.wanted["glcm"], rows)
        else:
            formulas.emphases(matrices, np.arange(1.0, matrices.shape[1] + 1) if sizes is None else sizes, rows)
        return rows

    def _neighbourhoods(self) -> ByClass:
        levels, offsets = len(self.counts), self.far @ self.layout.strides
        dependences, differences = np.zeros((2 * len(offsets) + 1, levels), np.int32), np.zeros(levels)
        tolerance = int(min(self.settings["gldm_a"], levels))
        counting.count_neighbourhoods(*self.cells, offsets, tolerance, dependences, differences)
        return {
            "gldm": self._describe("gldm", dependences.astype(float)[None]),
            "ngtdm": np.array([formulas.ngtdm_features(self.counts, differences)]),
        }

    def _zones(self) -> ByClass:
        steps = directions((1,))
        offsets = steps @ self.layout.strides
        if self.fixed_axis is not None:
            offsets[steps[:, self.fixed_axis] != 0] = 0
        found = np.empty((2, len(self.layout.index)), np.int64)
        count = counting.find_zones(*self.cells, offsets, counting.zone_links(), *found)
        levels, sizes = found[:, :count]
        distinct = np.flatnonzero(np.bincount(sizes) > 0)
        rows, width = np.empty(distinct[-1] + 1, np.int64), len(self.counts)
        rows[distinct] = np.arange(len(distinct)) * width
        matrix = np.bincount(rows[sizes] + levels, minlength=len(distinct) * width).reshape(1, -1, width)
        return {"glszm": self._describe("glszm", matrix.astype(float), distinct.astype(float))}
