"""Making up for thick slices, in which a tumour's signal spreads into the tissue above and below it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.image import Grid
from gliomakit.imaging.study import Study

# Training shows slices within this range. Thinner ones need no correction, and thicker ones get that of the thickest.
THICK_MM = (3.0, 7.0)
_T1C = SEQUENCES.index("t1c")


@dataclass(frozen=True)
class ThickSliceCorrection:
    """Its strengths are chosen for one network, and lie in that network's card. By default it changes nothing."""

    # How much of the T1c's detail across the slices is added to it again. A thin rim then keeps its volume.
    sharpening: float = 0.0
    # The log odds of whole tumour fall by this much for each mm of slice thickness.
    narrowing: float = 0.0

    def sharpens(self, study: Study) -> bool:
        return bool(self.sharpening and "t1c" in study.images and _thickness_mm(study.images["t1c"].grid))

    def sharpen(self, images: np.ndarray, study: Study) -> None:
        """Change the T1c among the network's `images` in place."""
        if not self.sharpens(study):
            return
        grid = study.images["t1c"].grid
        t1c, axis, sigma = images[_T1C], _slice_axis(grid), _thickness_mm(grid) / 2
        seen = t1c != 0
        # The background must not count, or the brain's surface would turn into a bright rim.
        weight = ndimage.gaussian_filter1d(seen.astype(np.float32), sigma, axis)
        blurred = ndimage.gaussian_filter1d(t1c, sigma, axis)
        t1c[seen] += self.sharpening * (t1c[seen] - blurred[seen] / weight[seen])

    def narrow(self, whole: np.ndarray, study: Study) -> None:
        """Lower the probability of whole tumour in place, by the slices of the sequence that shows its edge best."""
        if not self.narrowing:
            return
        name = next(name for name in ("flair", "t2", "t1c") if name in study.images)
        if fall := self.narrowing * _thickness_mm(study.images[name].grid):
            whole /= whole + (1 - whole) * np.float32(np.exp(fall))


def _thickness_mm(grid: Grid) -> float:
    """Zero for thin slices."""
    thinnest, thickest = THICK_MM
    # Headers round, so slices of 3 mm may be stored as 2.9999.
    thickness = round(max(grid.spacing), 2)
    return min(thickness, thickest) if thickness >= thinnest else 0.0


def _slice_axis(grid: Grid) -> int:
    """Which of a prepared image's axes, z, y or x, runs most nearly across the slices."""
    across = grid.affine[:3, int(np.argmax(grid.spacing))]
    return int(np.abs(across[::-1]).argmax())
