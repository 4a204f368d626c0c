"""How well a segmenter matches a cohort's masks."""

import numpy as np
import pandas as pd

from gliomakit.core.errors import naming
from gliomakit.core.progress import Progress, silent
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import TumourMask
from gliomakit.models.folder import Model
from gliomakit.segmentation.architecture import OUTPUTS
from gliomakit.segmentation.dataset import labelled_rows, read_labelled
from gliomakit.segmentation.inference import Segmenter
from gliomakit.stats.distance import dice, hausdorff95


def dice_by_region(found: TumourMask, truth: TumourMask) -> dict[str, float]:
    return {f"dice_{region}": dice(*pair) for region, pair in _regions(found, truth).items()}


def agreement(found: TumourMask, truth: TumourMask) -> dict[str, float]:
    """Dice, and the 95th percentile of the distances between the outlines, in mm."""
    found, spacing = resample_mask(found, truth.image.grid), truth.image.grid.spacing[::-1]
    distances = {f"hd95_{region}": hausdorff95(*pair, spacing) for region, pair in _regions(found, truth).items()}
    return dice_by_region(found, truth) | distances


def _regions(found: TumourMask, truth: TumourMask) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """On the grid of `truth`, those that both tell apart."""
    found = resample_mask(found, truth.image.grid)
    regions = [region for region in OUTPUTS if region in found.regions & truth.regions]
    return {region: (found.region(region), truth.region(region)) for region in regions}


def score(model: Model, cohort: pd.DataFrame, device: str = "auto", progress: Progress = silent) -> pd.DataFrame:
    segmenter, rows, scores = Segmenter(model, device), labelled_rows(cohort), []
    for done, row in enumerate(rows):
        progress(f"Segmenting {len(rows)} patients", done / len(rows))
        with naming(row["id"]):
            prepared, truth = read_labelled(row, device)
            scores.append({"id": row["id"], **agreement(segmenter.segment(prepared), truth)})
    return pd.DataFrame(scores)
