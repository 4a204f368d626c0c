"""How far the midline is displaced. Positions are in standard space, after the affine transform alone.

The shift is a greatest distance, so it is never quite zero.
"""

import numpy as np
import torch

from gliomakit.anatomy.outline import OUTLINE_GRID
from gliomakit.anatomy.volumes import positions, sample
from gliomakit.imaging.image import Grid

# Rows of points across the midline, from the level of the anterior commissure to the top of the brain.
ROWS = Grid((80, 64, 28), (1.0, 3.0, 3.0), (-39.5, -77.5, 0.0))
# The midline is the middle of a band that is this wide in the template. Within dilated ventricles, much of the fluid
# corresponds to the template's septum, so a thinner line would wander from wall to wall.
BAND_MM = 12.0
# The falx is fixed to the skull. Between these depths it gives the line from which a shift is measured.
FALX_DEPTH_MM = (4.0, 14.0)
# The shift is read around the septum pellucidum and the third ventricle: from front to back, and up to this height.
SEPTUM_SPAN_MM, SEPTUM_TOP_MM = (-30.0, 30.0), 30.0


def midline_shift(displacement: torch.Tensor, grid: Grid, brain: torch.Tensor, outline: torch.Tensor) -> float | None:
    """The greatest distance of the deep midline from the plane of the falx, positive towards the left.

    `displacement` and the mask of the `brain` are on `grid`. The answer is None if the scans do not reach the septum.
    """
    points = positions(ROWS)
    in_template = points[..., 0] + sample(displacement[:1], grid, points, extend=True)[0]
    # Each row crosses the midline after as many millimetres as it has points on the right.
    crossing = ((0.5 - in_template / BAND_MM).clamp(0, 1).sum(dim=-1) - ROWS.size[0] / 2).numpy()

    middle = points.mean(dim=2)
    depth = sample(outline, OUTLINE_GRID, middle)[0].numpy()
    seen = sample(brain, grid, middle)[0].numpy() > 0.5
    back, up = middle[..., 1].numpy(), middle[..., 2].numpy()
    septum = (back >= SEPTUM_SPAN_MM[0]) & (back <= SEPTUM_SPAN_MM[1]) & (up <= SEPTUM_TOP_MM)
    if seen[septum].mean() < 0.5:
        return None

    falx = seen & (depth > FALX_DEPTH_MM[0]) & (depth < FALX_DEPTH_MM[1])
    terms = np.stack([np.ones_like(back), back, up], axis=-1)
    plane = np.linalg.lstsq(terms[falx], crossing[falx])[0]
    distances = (crossing - terms @ plane)[septum & seen]
    return float(distances[np.abs(distances).argmax()])
