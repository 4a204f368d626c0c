"""How well masks matched: Dice, and the 95% Hausdorff distance in mm."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from gliomakit.core.names import REGIONS
from gliomakit.evaluation.records import Group, Interval, MaskGroup, WorstMask, rounded, with_interval
from gliomakit.evaluation.scores import column, known
from gliomakit.stats.bootstrap import mean_interval

MEASURES = ("dice", "hd95")
_WORST = 3


def mask_metrics(scored: pd.DataFrame, measure: str, grouping: Callable[..., Group]) -> dict[str, Group]:
    """For each region that was measured. `grouping` is `pooled_and_by_site` or `by_subgroup`."""
    found = {}
    for region in REGIONS:
        # A patient with a Dice of 0 and no distance was measured too: one of the two masks was empty.
        measured = known(scored, f"{measure}_{region}") | (column(scored, f"dice_{region}") == 0)
        if f"{measure}_{region}" in scored and measured.any():
            found[region] = grouping(scored[measured], partial(_describe, measure, region))
    return found


def worst_masks(scored: pd.DataFrame) -> dict[str, list[WorstMask]]:
    """For each region, the patients with the lowest Dice. They are named, so this never goes in a model's card."""
    found = {}
    for region in REGIONS:
        if (measured := known(scored, name := f"dice_{region}")).any():
            worst = scored[measured].sort_values([name, "id"])[:_WORST]
            found[region] = [WorstMask(id=str(one), dice=rounded(dice)) for one, dice in worst[["id", name]].to_numpy()]
    return found


def mean_with_interval(values: np.ndarray) -> Interval:
    return with_interval(values.mean() if len(values) else np.nan, mean_interval(values))


def _describe(measure: str, region: str, table: pd.DataFrame) -> MaskGroup:
    values = column(table, f"{measure}_{region}")
    values = values[np.isfinite(values)]
    lowest, median, highest = map(rounded, np.percentile(values, [0, 50, 100]) if len(values) else [np.nan] * 3)
    found = MaskGroup(patients=len(values), mean=mean_with_interval(values), median=median)
    if measure == "dice":
        return {**found, "lowest": lowest}
    return {**found, "highest": highest, "one_empty": len(table) - len(values)}
