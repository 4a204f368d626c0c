"""One patient's radiomics, the same from the panel, Python and the command line."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.names import SEQUENCES
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.radiomics import DEFAULT_PRESET, ENGINES, FeatureRow
from gliomakit.imaging.checks import title
from gliomakit.imaging.geometry import upright
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.resample import coincide, resample, resample_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.preprocess.align import align
from gliomakit.preprocess.outline import as_stripped
from gliomakit.preprocess.prepare import MIN_STRIPPED_ML, PreparedStudy, PrepareOptions, prepare
from gliomakit.radiomics import Parameters, patient_features
from gliomakit.radiomics.presets import PRESETS, REGION_LABELS, WEIGHTED

PRESET_SPACING_MM = 1.0
# The z-score counts the background, so each brain gets the same amount: as many voxels as BraTS' 240 x 240 x 155.
FRAME_SIZE = (186, 240, 200)
# An image that is narrower than this in two directions is a crop.
MIN_BRAIN_WIDTH_MM = 110.0
PREPARING_SHARE = 0.5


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

    A preset prepares the study as `analyze` does. With `params`, a PyRadiomics file, the preset only names the regions,
    and each image is taken as it is, on its own grid.
    """
    chosen = PRESETS[require_choice("preset", preset, PRESETS)]
    if not study.images:
        raise GliomaError("Radiomics needs at least one image.")
    order = [*(name for name in SEQUENCES if name in study.images), *sorted(set(study.images) - set(SEQUENCES))]
    parameters = chosen.parameters(order) if params is None else dict.fromkeys(order, Parameters.read(params))
    prepared, warnings = None, list[str]()
    if params is None and _shows_a_brain(study):
        # No feature depends on which sequence is which.
        prepared = prepare(study, PrepareOptions(check_order=False), progress=portion(progress, 0, PREPARING_SHARE))
        progress, warnings = portion(progress, PREPARING_SHARE, 1), list(prepared.warnings)
        if all(step.startswith("Already") for step in prepared.steps):
            prepared = None
        else:
            study, mask = _registered(study, mask, prepared, warnings)
    elif params is None and len(order) > 1:
        warnings.append("With no whole brain on T1, T1c, T2 or FLAIR, the images were aligned by their headers only.")
    common = upright(study.images[study.reference].grid, PRESET_SPACING_MM) if params is None else None

    masks: dict[Grid, TumourMask] = {}
    for name in order:
        if (grid := study.images[name].grid) not in masks:
            try:
                masks[grid] = resample_mask(mask, grid)
            except GliomaError as error:
                raise GliomaError(f"{name}: {error}") from None
    if common and prepared:
        mask = resample_mask(mask, common)
        kept = _framed(Image(resample(prepared.brain, common, nearest=True).array | mask.region("whole"), common))
        common = kept.grid

    groups: dict[Grid, dict[str, Image]] = {}
    for name in order:
        image = study.images[name]
        if common and chosen.zero_is_missing and name not in WEIGHTED:
            image = Image(np.where(image.array == 0, np.nan, image.array), image.grid)
        if common:
            image = Image(image.array, common) if image.grid.matches(common) else resample(image, common)
        if prepared:
            # Preparation blanks all but the brain. Tumour beyond it keeps the scan's intensities.
            array = np.where(kept.array, image.array, 0)
            if name in SEQUENCES:
                brain = resample(prepared.images[name], kept.grid).array
                array = np.where(brain != 0, brain, array)
            image = Image(array, kept.grid)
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
    return FeatureRow(values, reasons, warnings)


def _shows_a_brain(study: Study) -> bool:
    image = study.images[study.reference]
    return bool(
        study.reference in SEQUENCES
        and np.median(np.multiply(image.grid.size, image.grid.spacing)) >= MIN_BRAIN_WIDTH_MM
        and np.count_nonzero(image.array) * image.grid.voxel_ml >= MIN_STRIPPED_ML
    )


def _registered(
    study: Study, mask: TumourMask, prepared: PreparedStudy, warnings: list[str]
) -> tuple[Study, TumourMask]:
    """The whole scans, with headers that put them on the reference. A mask moves with the scan that it was drawn on."""
    brains = {name: as_stripped(image) for name, image in study.images.items() if name in SEQUENCES}
    stripped = {name: image for name, image in brains.items() if image}
    images, reference = {**study.images, **stripped}, study.reference
    if "Already co-registered" not in prepared.steps:
        transforms = align(images, reference, prepared.brain, stripped, deformable=False)
        drawn_on = next((n for n in (reference, *images) if coincide(images[n].grid, mask.image.grid)), reference)
        if transforms[drawn_on] is not None:
            mask = replace(mask, image=_moved(mask.image, transforms[drawn_on]))
            warnings.append(f"The mask is on the grid of the {title(drawn_on)}, and was registered with it.")
        images = {name: _moved(image, transforms[name]) for name, image in images.items()}
    return replace(study, images=images), mask


def _moved(image: Image, rigid: sitk.Transform | None) -> Image:
    if rigid is None:
        return image
    back, grid = rigid.GetInverse(), image.grid
    axes = [back.TransformVector(axis, grid.origin) for axis in np.reshape(grid.direction, (3, 3)).T.tolist()]
    direction = tuple(np.transpose(axes).ravel().tolist())
    return Image(image.array, replace(grid, origin=back.TransformPoint(grid.origin), direction=direction))


def _framed(region: Image) -> Image:
    """The region in the middle of a grid of `FRAME_SIZE`, or a larger one if need be."""
    tight = region.grid.crop(bounding_box(region.array))
    size = np.maximum(FRAME_SIZE, tight.size)
    origin = tight.origin - (size - tight.size) // 2 * PRESET_SPACING_MM
    return resample(region, replace(tight, size=tuple(size.tolist()), origin=tuple(origin.tolist())), nearest=True)


def _regions(mask: TumourMask, names: tuple[str, ...]) -> dict[str, Image]:
    labels, regions = mask.image.array, {}
    for name in names:
        inside = np.zeros(labels.shape, bool)
        for label in REGION_LABELS[name] if mask.compartments or name == "whole" else ():
            inside |= labels == label
        regions[name] = Image(inside, mask.image.grid)
    return regions
