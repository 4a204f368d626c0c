"""Features of placed regions. Regions of one source share its filtered images, and equal shapes are measured once.

Filters run only on the box around the regions. With `preCrop` or `resampledPixelSpacing`, PyRadiomics' values depend on
each region's own crop, so each region is then filtered apart.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from gliomakit.core.machine import cores
from gliomakit.core.progress import Progress, silent
from gliomakit.radiomics import levels, names
from gliomakit.radiomics.filters import Filter, filters
from gliomakit.radiomics.firstorder import first_order_features
from gliomakit.radiomics.parameters import Parameters, Settings
from gliomakit.radiomics.placement import Placed
from gliomakit.radiomics.region import Region, spanning
from gliomakit.radiomics.shape import shape_2d_features, shape_features
from gliomakit.radiomics.source import Source
from gliomakit.radiomics.texture import Runner, Texture

# Each thread holds some 100 MB of filtered images.
MAX_DEFAULT_THREADS = 6
# With one filter and fewer voxels, the jobs are so short that threads would mostly wait for the GIL.
MIN_THREADED_VOXELS = 60_000


@dataclass
class Features:
    """Values by PyRadiomics name, NaN where a formula has none, and the reason for each that was not computed."""

    values: dict[str, float] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def feature_names(parameters: Parameters, planar: bool = False) -> list[str]:
    """Every column that these parameters give, whatever the region, in PyRadiomics' order."""
    shapes = _shape_classes(parameters, planar)
    others = [name for name in parameters.features if name not in names.SHAPE_CLASSES]
    images = [image for one in filters(parameters, planar) for image in one.names]
    groups = [*(("original", name) for name in shapes), *((image, name) for image in images for name in others)]
    return list(dict.fromkeys(f"{image}_{name}_{f}" for image, name in groups for f in parameters.features[name]))


def _shape_classes(parameters: Parameters, planar: bool) -> list[str]:
    possible = {"shape": not planar, "shape2D": planar or parameters.settings["force2D"]}
    return [name for name in names.SHAPE_CLASSES if name in parameters.features and possible[name]]


def in_turn(jobs: Iterable[Callable[[], Any]]) -> Iterator[Any]:
    return (job() for job in jobs)


@contextmanager
def runner(threads: int | None) -> Iterator[Runner]:
    if threads is None:
        threads = min(cores(), MAX_DEFAULT_THREADS)
    if threads == 1:
        yield in_turn
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield partial(pool.map, lambda job: job())
    finally:
        pool.shutdown(cancel_futures=True)


def measure(cases: Sequence[tuple[Placed, Parameters]], run: Runner, progress: Progress = silent) -> list[Features]:
    """One result a case. Cases that have the same source must have the same filters and intensity features."""
    sharing: dict[int, list[int]] = {}
    shapes: dict[Any, list[int]] = {}
    for n, (placed, parameters) in enumerate(cases):
        if set(parameters.features) - set(names.SHAPE_CLASSES):
            sharing.setdefault(id(placed.source), []).append(n)
        if classes := _shape_classes(parameters, placed.source.planar):
            asked = [parameters.settings["force2Ddimension"], *(parameters.features[name] for name in classes)]
            shapes.setdefault((id(placed.shaped), placed.source.image.grid.spacing, str(asked)), []).append(n)

    jobs: list[tuple[list[int], Callable[..., list[Features]]]] = []
    for members in sharing.values():
        placed, parameters = cases[members[0]]
        regions = [cases[n][0].measured for n in members]
        for one in filters(parameters, placed.source.planar):
            jobs.append((members, partial(_filtered, placed.source, one, regions, parameters.features)))
    # A lone filter would leave the other threads idle, so its texture matrices are spread over them instead.
    alone = jobs.pop() if len(jobs) == 1 else None
    if alone and sum(np.count_nonzero(placed.measured.mask) for placed, _ in cases) < MIN_THREADED_VOXELS:
        run = in_turn
    jobs += [(members, partial(_shapes, *cases[members[0]], len(members))) for members in shapes.values()]

    results = [Features() for _ in cases]

    def keep(members: list[int], parts: list[Features]) -> None:
        for n, part in zip(members, parts, strict=True):
            results[n].values |= part.values
            results[n].skipped |= part.skipped

    finished = run(job for _, job in jobs)
    if alone:
        keep(alone[0], alone[1](run))
    for done, ((members, _), parts) in enumerate(zip(jobs, finished, strict=True), 1):
        keep(members, parts)
        progress("Computing radiomic features", done / len(jobs))
    return results


def _named(image: str, by_class: Mapping[str, Sequence[float]], wanted: Mapping[str, list[str]]) -> dict[str, float]:
    columns: dict[str, float] = {}
    for name, values in by_class.items():
        known = dict(zip(names.COMPUTED[name], values, strict=True))
        columns |= {f"{image}_{name}_{feature}": float(known[feature]) for feature in wanted[name]}
    return columns


def _shapes(placed: Placed, parameters: Parameters, copies: int) -> list[Features]:
    mask, source, found = placed.shaped, placed.source, Features()
    axis = 0 if source.planar else parameters.settings["force2Ddimension"]
    for name in _shape_classes(parameters, source.planar):
        if name == "shape":
            values = shape_features(mask, source.spacing)
        elif mask.shape[axis] == 1:
            values = shape_2d_features(mask.squeeze(axis), np.delete(source.spacing, axis))
        else:
            reason = f"2D shape needs a region of one slice, and this has {mask.shape[axis]}"
            found.skipped = {f"original_{name}_{feature}": reason for feature in parameters.features[name]}
            continue
        found.values |= _named("original", {name: values}, parameters.features)
    return [found] * copies


def _filtered(
    source: Source, one: Filter, regions: list[Region], wanted: Mapping[str, list[str]], run: Runner = in_turn
) -> list[Features]:
    box, results, missing = spanning([region.box for region in regions]), [Features() for _ in regions], set(one.names)
    for image, array in one.apply(source, box):
        missing.discard(image)
        for region, result in zip(regions, results, strict=True):
            by_class = _intensity_features(region, region.values(array, box), source.spacing, one.settings, wanted, run)
            result.values |= _named(image, by_class, wanted)
    for image in missing:
        columns = [f"{image}_{name}_{f}" for name in wanted if name not in names.SHAPE_CLASSES for f in wanted[name]]
        for result in results:
            result.skipped |= dict.fromkeys(columns, f"the image is too small for {image}")
    return results


def _intensity_features(
    region: Region, stored: np.ndarray, spacing: np.ndarray, settings: Settings, wanted: Mapping[str, Any], run: Runner
) -> dict[str, Sequence[float]]:
    textured = any(name in wanted for name in names.TEXTURE_CLASSES)
    # NumPy sorts short integers five times as slowly as floats, on a processor without AVX-512.
    stored = stored if stored.dtype.kind == "f" else stored.astype(np.float64)
    ordered = np.sort(stored)
    limit = levels.MAX_TEXTURE_LEVELS if textured else levels.MAX_LEVELS
    edges = levels.bin_edges(ordered[0], ordered[-1], settings, limit)
    values, ordered = stored.astype(np.float64, copy=False), ordered.astype(np.float64, copy=False)
    counts = levels.histogram(ordered, edges)
    found = Texture(region, values, edges, counts, spacing, settings, wanted).features(run) if textured else {}
    if "firstorder" in wanted:
        shift, volume = float(settings["voxelArrayShift"]), math.prod(spacing)
        found["firstorder"] = first_order_features(values, ordered, counts, shift, volume)
    return found
