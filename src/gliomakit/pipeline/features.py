"""One patient's radiomics, the same from the panel, Python and the command line."""

from pathlib import Path

import numpy as np

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.names import SEQUENCES
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.radiomics import DEFAULT_PRESET, ENGINES, FeatureRow
from gliomakit.imaging.geometry import upright
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.resample import resample, resample_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.radiomics import Parameters, patient_features
from gliomakit.radiomics.presets import PRESETS, REGION_LABELS, WEIGHTED

PRESET_SPACING_MM = 1.0


def study_features(
    study: Study,
    mask: TumourMask,
    *,
    preset: str = DEFAULT_PRESET,
    params: Path | None = None,
    progress: Progress = silent,
    engine: str = ENGINES[0],
    threads: int | None = None,
) -> FeatureRow:
    """Columns are named `<sequence>_<region>_<PyRadiomics name>`, such as `t1c_core_original_glcm_Contrast`.

    A preset works on an upright 1 mm grid. With `params`, a PyRadiomics file, the preset only names the regions, and
    each image is taken on its own grid. Sequences are aligned by their headers, and are not registered.
    """
    chosen = PRESETS[require_choice("preset", preset, PRESETS)]
    if not study.images:
        raise GliomaError("Radiomics needs at least one image.")
    order = [*(name for name in SEQUENCES if name in study.images), *sorted(set(study.images) - set(SEQUENCES))]
    parameters = chosen.parameters(order) if params is None else dict.fromkeys(order, Parameters.read(params))
    common = upright(study.images[study.reference].grid, PRESET_SPACING_MM) if params is None else None

    masks: dict[Grid, TumourMask] = {}
    groups: dict[Grid, dict[str, Image]] = {}
    for name in order:
        image = study.images[name]
        if image.grid not in masks:
            try:
                masks[image.grid] = resample_mask(mask, image.grid)
            except GliomaError as error:
                raise GliomaError(f"{name}: {error}") from None
        if common and chosen.zero_is_missing and name not in WEIGHTED:
            image = Image(np.where(image.array == 0, np.nan, image.array), image.grid)
        if common:
            image = Image(image.array, common) if image.grid.matches(common) else resample(image, common)
        groups.setdefault(image.grid, {})[name] = image

    rows = []
    for n, (grid, images) in enumerate(groups.items()):
        regions = _regions(masks.get(grid) or resample_mask(mask, grid), chosen.regions)
        share = portion(progress, n / len(groups), (n + 1) / len(groups))
        rows.append(patient_features(images, regions, parameters, engine=engine, threads=threads, progress=share))
    values = {column: value for row in rows for column, value in row.values.items()}
    reasons = {column: reason for row in rows for column, reason in row.reasons.items()}
    if len(rows) > 1:
        values = {column: value for name in order for column, value in values.items() if column.startswith(f"{name}_")}
    for region in () if mask.compartments else set(chosen.regions) - {"whole"}:
        columns = [column for column, reason in reasons.items() if reason.startswith(f"{region}:")]
        reasons |= dict.fromkeys(columns, f"{region}: the mask does not tell the tumour's parts apart")
    return FeatureRow(values, reasons)


def _regions(mask: TumourMask, names: tuple[str, ...]) -> dict[str, Image]:
    labels, regions = mask.image.array, {}
    for name in names:
        inside = np.zeros(labels.shape, bool)
        for label in REGION_LABELS[name] if mask.compartments or name == "whole" else ():
            inside |= labels == label
        regions[name] = Image(inside, mask.image.grid)
    return regions
