"""How well a model's labels agree with those of the atlas, as registered to the same study."""

import numpy as np
import pandas as pd

from gliomakit.anatomy.network import INPUT_GRID
from gliomakit.anatomy.record import STANDARD_GRID, Anatomy
from gliomakit.anatomy.volumes import positions, sample
from gliomakit.core.anatomy import LOCATIONS, RIGHT_OFFSET, STRUCTURES, VENTRICLES
from gliomakit.segmentation.anatomy.cases import CarriedCase
from gliomakit.stats.bootstrap import mean_interval
from gliomakit.stats.distance import dice

GROUPS = {name: [part.value for part in STRUCTURES if part.location == name] for name in LOCATIONS} | {
    f"{name} cortex": [part.value for part in STRUCTURES if part.function == name]
    for name in ("motor", "language", "visual")
}


def dice_by_structure(anatomy: Anatomy, case: CarriedCase) -> dict[str, float]:
    """For each location, each kind of eloquent cortex and the ventricles. A voxel on the wrong side is an error."""
    found = Anatomy(anatomy.labels, case.to_standard.numpy()).in_standard_space(anatomy.labels).array
    points = positions(STANDARD_GRID)
    on_the_right = (points[..., 0] + sample(case.displacement[:1], INPUT_GRID, points, extend=True)[0] < 0).numpy()
    ventricles = case.ventricles[0].numpy() > 0.5
    carried = np.where(ventricles | (found == 0), 0, case.parts[0].numpy() + RIGHT_OFFSET * on_the_right)

    def by_side(labels: np.ndarray, values: list[int]) -> np.ndarray:
        inside = np.isin(labels, values)
        return np.stack([inside & (labels < RIGHT_OFFSET), inside & (labels > RIGHT_OFFSET)])

    scores = {name: dice(by_side(found, values), by_side(carried, values)) for name, values in GROUPS.items()}
    return scores | {"ventricles": dice(np.isin(found, VENTRICLES), ventricles)}


def mean_dice(scores: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Each column's mean over the patients, with its 95% interval where they differ enough to give one."""
    summary = {}
    for name, column in scores.items():
        low, high = mean_interval(column.to_numpy())
        numbers = {"value": column.mean(), "low": low, "high": high}
        summary[str(name)] = {key: round(float(number), 4) for key, number in numbers.items() if np.isfinite(number)}
    return summary
