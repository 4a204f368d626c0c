"""Any named images in any named regions, as one row."""

import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.progress import Progress, silent
from gliomakit.core.radiomics import ENGINES, FeatureRow, RadiomicsError, RegionError
from gliomakit.imaging.maps import fits_span
from gliomakit.radiomics.engine import Features, feature_names, measure, runner
from gliomakit.radiomics.featureextractor import RadiomicsFeatureExtractor, load_case
from gliomakit.radiomics.inputs import ImageLike, as_source
from gliomakit.radiomics.parameters import Parameters
from gliomakit.radiomics.placement import Outline, Placed, place
from gliomakit.radiomics.presets import SpanParameters
from gliomakit.radiomics.reference import measure_with_pyradiomics
from gliomakit.radiomics.region import Region


def patient_features(
    images: Mapping[str, ImageLike],
    regions: Mapping[str, ImageLike],
    parameters: Parameters | Mapping[str, Parameters],
    *,
    engine: str = ENGINES[0],
    threads: int | None = None,
    progress: Progress = silent,
) -> FeatureRow:
    """The features of each image in each region.

    The columns are `<image>_<region>_<PyRadiomics name>`, and do not depend on what the regions hold.

    Args:
        images: Paths or SimpleITK images, by name.
        regions: Masks by name. A region is the non-zero voxels of its mask.
        parameters: What to extract, for all images or for each by name.
        engine: `gliomakit`, or `pyradiomics` where that is installed.
        threads: The most threads to use. It never changes a value.
        progress: Called with a message and the share of the work that is done.

    >>> import numpy as np, SimpleITK as sitk
    >>> scan = sitk.GetImageFromArray(np.arange(64.0).reshape(4, 4, 4))
    >>> wanted = Parameters.read({"featureClass": {"firstorder": ["Mean"]}})
    >>> patient_features({"t2": scan}, {"bright": scan > 31}, wanted).values
    {'t2_bright_original_firstorder_Mean': 47.5}
    """
    require_choice("engine", engine, ENGINES)
    chosen = dict.fromkeys(images, parameters) if isinstance(parameters, Parameters) else parameters
    for own in chosen.values():
        if (own.settings["label"], own.settings["label_channel"]) != (1, 0):
            raise RadiomicsError("label and label_channel choose one region of a mask; here the regions have names.")
    progress("Computing radiomic features", 0.0)
    outlines, empty = {}, {}
    for region, given in regions.items():
        mask = as_source(given, 0).image
        try:
            outlines[region] = Outline(Region.of(mask.array), mask.grid)
        except RegionError as error:
            empty[region] = f"{region}: {error}"

    sources = {name: as_source(image) for name, image in images.items()}
    for name in images:
        own = chosen[name]
        if isinstance(own, SpanParameters) and own.otherwise and not fits_span(name, sources[name].image):
            chosen = {**chosen, name: own.otherwise}

    def place_all(name: str) -> dict[str, Placed | str]:
        source, places = sources[name].normalised(chosen[name].settings), dict[str, Placed | str](empty)
        for region, outline in outlines.items():
            try:
                places[region] = place(source, outline, chosen[name].settings)
            except RegionError as error:
                places[region] = f"{region} in {name}: {error}"
            except GliomaError as error:
                raise RadiomicsError(f"{region} in {name}: {error}") from None
        return places

    with runner(threads) as run:
        places = dict(zip(images, run(partial(place_all, name) for name in images), strict=True))
        cases = {(name, r): one for name in images for r, one in places[name].items() if isinstance(one, Placed)}
        if engine == "pyradiomics":
            found = []
            for name, region in cases:
                found.append(measure_with_pyradiomics(sources[name], outlines[region], chosen[name]))
                progress("Computing radiomic features with PyRadiomics", len(found) / len(cases))
        else:
            found = measure([(placed, chosen[name]) for (name, _), placed in cases.items()], run, progress)

    results, row = dict(zip(cases, found, strict=True)), FeatureRow({})
    for name in images:
        features = feature_names(chosen[name], sources[name].planar)
        for region in regions:
            result, refusal = results.get((name, region), Features()), places[name][region]
            _extend(row, f"{name}_{region}_", features, result, f"{region} in {name}")
            if isinstance(refusal, str):
                row.reasons.update((f"{name}_{region}_{feature}", refusal) for feature in features)
    progress("Computing radiomic features", 1.0)
    return row


def label_features(
    image: ImageLike,
    mask: ImageLike,
    params: Path | None = None,
    *,
    label: int | None = None,
    engine: str = ENGINES[0],
    threads: int | None = None,
) -> FeatureRow:
    """What `RadiomicsFeatureExtractor.execute` gives, without diagnostics, and with empty cells for what it omits."""
    parameters = RadiomicsFeatureExtractor(params, **({} if label is None else {"label": label})).parameters()
    source, _, outline, placed = load_case(image, mask, parameters.settings)
    if require_choice("engine", engine, ENGINES) == "pyradiomics":
        found = measure_with_pyradiomics(source, outline, parameters)
    else:
        with runner(threads) as run:
            (found,) = measure([(placed, parameters)], run)
    row = FeatureRow({})
    _extend(row, "", feature_names(parameters, source.planar), found, f"label {parameters.settings['label']}")
    return row


def _extend(row: FeatureRow, prefix: str, features: list[str], found: Features, subject: str) -> None:
    for feature in features:
        column, value = prefix + feature, found.values.get(feature, math.nan)
        if column in row.values:
            raise RadiomicsError(f"Two pairs of an image and a region both give the column {column}.")
        if math.isfinite(value):
            row.values[column] = value
        else:
            row.values[column] = None
            row.reasons[column] = f"{subject}: {found.skipped.get(feature, 'some formulas are undefined there')}"
