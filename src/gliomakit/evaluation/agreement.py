"""The agreement of two sets of masks: each patient's scores, and a paper's tables and plots of them."""

import numpy as np
import pandas as pd

from gliomakit.core.names import REGION_TITLES
from gliomakit.evaluation.lesions import DILATIONS, IGNORED_MM3, score_lesions
from gliomakit.evaluation.masks import mean_with_interval
from gliomakit.evaluation.records import with_interval
from gliomakit.evaluation.wording import NONE, Plot, Row, Section, Table, number, plain
from gliomakit.imaging.geometry import corners, enclosing, require_size, upright
from gliomakit.imaging.image import Grid, bounding_box
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import TumourMask
from gliomakit.report.plots import bland_altman_chart, spread_chart
from gliomakit.stats.agreement import icc, limits_of_agreement
from gliomakit.stats.distance import dice, hausdorff95

COMPARED = ("whole", "core", "enhancing")
# Koo and Li's (2016) grades of an ICC, by their lower limits.
GRADES = {"Excellent": 0.9, "Good": 0.75, "Moderate": 0.5, "Poor": -np.inf}
FEWEST_FOR_PLOTS = 10
_WORST = 5
_CAPTIONS = {
    "overlap": "Dice is 1 where both masks are empty, and 0 where one is. HD95 needs both masks.",
    "lesions": (
        f"As in BraTS 2023, parts of the reference that touch after {DILATIONS} dilations of 1 mm are one lesion, and "
        f"lesions of up to {IGNORED_MM3} mm³ are ignored. Each false lesion scores a Dice of 0."
    ),
    "volumes": "The difference is the mask's volume less the reference's.",
    "features": "An ICC is excellent from 0.9, good from 0.75 and moderate from 0.5. Constant features have none.",
}


def score_masks(mask: TumourMask, reference: TumourMask) -> dict[str, float]:
    """One patient's scores, by position in patient space, for each region that both masks tell apart."""
    volumes, reference_volumes = mask.volumes(), reference.volumes()
    grid = _around_both(mask, reference)
    pair = resample_mask(mask, grid), resample_mask(reference, grid)
    # Lesions are defined in voxels of 1 mm.
    fine = grid if np.allclose(grid.spacing, 1, atol=1e-3) else upright(grid, 1.0)
    fine_pair = resample_mask(mask, fine), resample_mask(reference, fine)
    scores: dict[str, float] = {}
    for region in (name for name in COMPARED if name in mask.regions & reference.regions):
        one, other = (each.region(region) for each in pair)
        lesions = score_lesions(*(each.region(region) for each in fine_pair))
        scores |= {
            f"dice_{region}": dice(one, other),
            f"hd95_{region}": hausdorff95(one, other, grid.spacing[::-1]),
            f"lesion_dice_{region}": lesions.dice,
            f"lesions_found_{region}": lesions.found,
            f"lesions_missed_{region}": lesions.missed,
            f"lesions_false_{region}": lesions.false,
            f"{region}_ml": getattr(volumes, region),
            f"reference_{region}_ml": getattr(reference_volumes, region),
        }
    return scores


def _around_both(mask: TumourMask, reference: TumourMask) -> Grid:
    """The reference's voxels around both tumours, even beyond its edge: some tools crop a mask to its tumour."""
    images = [each.image for each in (mask, reference) if each.image.array.any()]
    boxes = [image.grid.crop(bounding_box(image.array)) for image in images]
    if not boxes:
        return Grid((1, 1, 1))
    grid = enclosing(np.concatenate([corners(box.size, box.affine) for box in boxes]), reference.image.grid)
    require_size(grid.size, "The space between the two masks")
    return grid


def feature_iccs(features: pd.DataFrame, reference_features: pd.DataFrame) -> pd.DataFrame:
    """A row for each feature. Both tables have a row for each patient, in the same order."""
    rows = []
    for name in features.columns.intersection(reference_features.columns):
        ratings = np.column_stack([features[name], reference_features[name]])
        rows.append((name, np.isfinite(ratings).all(axis=1).sum(), *icc(ratings)))
    return pd.DataFrame(rows, columns=["feature", "patients", "icc", "low", "high"])


def agreement_sections(scored: pd.DataFrame, iccs: pd.DataFrame | None) -> list[Section]:
    """`scored` has each patient's `id` and the scores of `score_masks`."""
    regions = {region: scored.dropna(subset=f"dice_{region}") for region in COMPARED if f"dice_{region}" in scored}
    plotted = {region: table for region, table in regions.items() if len(table) >= FEWEST_FOR_PLOTS}

    def by_region(rows: list[Row], stem: str) -> Table:
        named = [{"Region": REGION_TITLES[region], **row} for region, row in zip(regions, rows, strict=True)]
        return Table(named, _CAPTIONS[stem])

    overlap = by_region([_overlap(*each) for each in regions.items()], "overlap")
    lesions = by_region([_lesions(*each) for each in regions.items()], "lesions")
    volumes = by_region([_volumes(*each) for each in regions.items()], "volumes")
    sections = [
        Section("Overlap", "", [overlap, _worst(scored, list(regions))], _dice_plots(plotted)),
        Section("Lesions", "", [lesions]),
        Section("Volumes", "", [volumes], [_volume_plot(*each) for each in plotted.items()]),
    ]
    if iccs is not None:
        text = "The ICC of each feature between the two masks is in tables/feature_icc.csv."
        sections.append(Section("Radiomic features", text, [_icc_grades(iccs)]))
    return sections


def _overlap(region: str, table: pd.DataFrame) -> Row:
    overlap, distance = table[f"dice_{region}"], table[f"hd95_{region}"].dropna()
    return {
        "Patients": str(len(table)),
        "Mean Dice": number(mean_with_interval(overlap.to_numpy())),
        "Median Dice": plain(overlap.median()),
        "Mean HD95, mm": number(mean_with_interval(distance.to_numpy()), ".1f"),
        "Median HD95, mm": plain(distance.median(), ".1f") if len(distance) else NONE,
        "One mask empty": str(len(table) - len(distance)),
    }


def _worst(scored: pd.DataFrame, regions: list[str]) -> Table:
    rows = [
        {"Patient": row["id"]} | {REGION_TITLES[name]: _cell(row[f"dice_{name}"]) for name in regions}
        for row in scored.nsmallest(_WORST, f"dice_{regions[0]}").to_dict("records")
    ]
    return Table(rows, title="Lowest Dice")


def _lesions(region: str, table: pd.DataFrame) -> Row:
    found, missed, false = (int(table[f"lesions_{kind}_{region}"].sum()) for kind in ("found", "missed", "false"))
    return {
        "Mean lesion-wise Dice": number(mean_with_interval(table[f"lesion_dice_{region}"].to_numpy())),
        "Found": str(found),
        "Missed": str(missed),
        "False": str(false),
        "Sensitivity": _share(found, found + missed),
        "Precision": _share(found, found + false),
        "F1": _share(2 * found, 2 * found + missed + false),
    }


def _volumes(region: str, table: pd.DataFrame) -> Row:
    volumes = _both_volumes(region, table)
    differences = volumes[:, 0] - volumes[:, 1]
    limits, agreement = limits_of_agreement(differences), icc(volumes)
    return {
        "Mean difference, mL": number(mean_with_interval(differences), ".1f"),
        "Lower limit of agreement, mL": _cell(limits.low, ".1f"),
        "Upper limit of agreement, mL": _cell(limits.high, ".1f"),
        "ICC": number(with_interval(agreement.value, (agreement.low, agreement.high))),
    }


def _both_volumes(region: str, table: pd.DataFrame) -> np.ndarray:
    return table[[f"{region}_ml", f"reference_{region}_ml"]].to_numpy(float)


def _icc_grades(iccs: pd.DataFrame) -> Table:
    # Such as t1c_core_original_glcm_Contrast, or core_original_shape_Flatness.
    classes, rows = iccs["feature"].str.split("_").str[-2], []
    for name, table in [("All", iccs), *iccs.groupby(classes, sort=False)]:
        values = table["icc"].dropna()
        grades = [next(grade for grade, least in GRADES.items() if value >= least) for value in values]
        counts = {grade: str(grades.count(grade)) for grade in GRADES}
        rows.append({"Class": str(name), "Features": str(len(values)), "Median ICC": _cell(values.median()), **counts})
    return Table(rows, _CAPTIONS["features"])


def _dice_plots(regions: dict[str, pd.DataFrame]) -> list[Plot]:
    samples = {REGION_TITLES[region]: table[f"dice_{region}"].to_numpy() for region, table in regions.items()}
    return [Plot("dice", "Dice by region", spread_chart(samples, "Dice", ylim=(-0.02, 1.02)))] if samples else []


def _volume_plot(region: str, table: pd.DataFrame) -> Plot:
    volumes = _both_volumes(region, table)
    differences = volumes[:, 0] - volumes[:, 1]
    chart = bland_altman_chart(volumes.mean(axis=1), differences, limits_of_agreement(differences), "mL")
    return Plot(f"bland_altman_{region}", f"Bland-Altman plot: {REGION_TITLES[region]}", chart)


def _share(part: int, whole: int) -> str:
    return plain(part / whole if whole else None)


def _cell(value: float, style: str = ".3f") -> str:
    return plain(value if np.isfinite(value) else None, style)
