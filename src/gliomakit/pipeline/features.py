"""One patient's radiomics, the same from the panel, Python and the command line."""

from collections.abc import Collection, Mapping
from pathlib import Path

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.flags import texts
from gliomakit.core.names import SEQUENCES
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.radiomics import DEFAULT_PRESET, ENGINES, FeatureRow, batch_name
from gliomakit.imaging.image import Image
from gliomakit.imaging.maps import with_gaps
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.pipeline.feature_images import masks_by_grid, on_one_grid
from gliomakit.preprocess.drawn import MASK_REGISTERED
from gliomakit.preprocess.prepare import DEFAULTS, PrepareOptions
from gliomakit.preprocess.scans import Scans
from gliomakit.radiomics import Parameters, patient_features
from gliomakit.radiomics.presets import PRESETS, REGION_LABELS, WEIGHTED

PREPARING_SHARE = 0.5


def study_features(
    study: Study,
    mask: TumourMask,
    *,
    preset: str = DEFAULT_PRESET,
    params: Path | None = None,
    options: PrepareOptions = DEFAULTS,
    progress: Progress = silent,
    engine: str = ENGINES[0],
    threads: int | None = None,
    only: Collection[str] = (),
) -> FeatureRow:
    """One patient's radiomic features, in columns such as `t1c_core_original_glcm_Contrast`.

    Args:
        study: The scans and maps.
        mask: The tumour. The columns of a region that it does not tell apart are empty.
        preset: A preset checks and prepares the study as `analyze` does.
        params: A PyRadiomics parameter file. The study is checked, but each image is then measured as it is, on its
            own grid, and the preset only names the regions.
        options: How a preset prepares the study, and which checks are overruled.
        progress: Called with a message and the share of the work that is done.
        engine: `gliomakit`, or `pyradiomics` where that is installed.
        threads: By default, one for each core. The values do not depend on it.
        only: The images to measure, by default all. The others just help to align them.
    """
    require_choice("preset", preset, PRESETS)
    if not study.images:
        raise GliomaError("Radiomics needs at least one image.")
    scans = Scans.of(study, options, progress=portion(progress, 0, PREPARING_SHARE))
    progress = portion(progress, PREPARING_SHARE, 1)
    return scans_features(scans, mask, preset, params, progress=progress, engine=engine, threads=threads, only=only)


def scans_features(
    scans: Scans,
    mask: TumourMask,
    preset: str,
    params: Path | None = None,
    *,
    check: bool = True,
    progress: Progress = silent,
    engine: str = ENGINES[0],
    threads: int | None = None,
    only: Collection[str] = (),
) -> FeatureRow:
    """As `study_features`, for scans that are prepared. Leave out the `check` only for the mask of their own case."""
    study, chosen = scans.study, PRESETS[preset]
    order = column_order([name for name in study.images if name in only or not only])
    parameters = chosen.parameters(order) if params is None else dict.fromkeys(order, Parameters.read(params))
    if params is None:
        maps = [name for name in order if chosen.zero_is_missing and name not in WEIGHTED]
        images, mask, warnings = on_one_grid(scans, mask, maps, check=check)
    else:
        # The mask is checked where it would be placed, and measured where it lies.
        _, flags = scans.register(mask, check=check)
        warnings = texts([*study.flags, *(flag for flag in flags if flag.code != MASK_REGISTERED)])
        if scans.prepared:
            warnings += texts(scans.prepared.flags)
        images = {name: with_gaps(image) if name in study.gapped else image for name, image in study.images.items()}
    images = {name: image for name, image in images.items() if name in order}
    masks = masks_by_grid(images, mask)

    rows = []
    for n, (grid, own_mask) in enumerate(masks.items()):
        group = {name: images[name] for name in order if images[name].grid == grid}
        regions = _regions(own_mask, chosen.regions)
        share = portion(progress, n / len(masks), (n + 1) / len(masks))
        rows.append(patient_features(group, regions, parameters, engine=engine, threads=threads, progress=share))
    values = {column: value for row in rows for column, value in row.values.items()}
    reasons = {column: reason for row in rows for column, reason in row.reasons.items()}
    if len(rows) > 1:
        values = {column: value for name in order for column, value in values.items() if column.startswith(f"{name}_")}
    for region in chosen.regions:
        if _is_drawn(region, mask):
            continue
        columns = [column for column, reason in reasons.items() if reason.startswith(f"{region}:")]
        reasons |= dict.fromkeys(columns, f"{region}: the mask does not tell the tumour's parts apart")
    return FeatureRow(values, reasons, warnings)


def shape_once(values: Mapping[str, float | None]) -> dict[str, float | None]:
    """A row in which each region's shape, which is the same in every image, stands once and names no image.

    >>> shape_once({"t1_core_original_shape_Flatness": 0.5, "t2_core_original_shape_Flatness": 0.5})
    {'core_original_shape_Flatness': 0.5}
    """
    row: dict[str, float | None] = {}
    for column, value in values.items():
        name = batch_name(column)
        if row.get(name) is None:
            row[name] = value
    return row


def column_order(images: Collection[str]) -> list[str]:
    return [*(name for name in SEQUENCES if name in images), *sorted(set(images) - set(SEQUENCES))]


def _is_drawn(region: str, mask: TumourMask) -> bool:
    needed = {"core", "enhancing"} if region == "nonenhancing" else {region}
    return needed <= mask.regions


def _regions(mask: TumourMask, names: tuple[str, ...]) -> dict[str, Image]:
    labels = {name: REGION_LABELS[name] if _is_drawn(name, mask) else () for name in names}
    return {name: Image(mask.holding(labels[name]), mask.image.grid) for name in names}
