"""BraTS space: the 240 x 240 x 155 grid on which that challenge and its collections publish scans and masks.

A mask on that grid gets the average anatomy of the space, through an affine transform that was fitted to the training
studies. That cannot show mass effect, or how the head lay. Some BraTS-Africa studies are published steeply tilted (four
of our 35), so that collection's masks should be given with their scans.
"""

from dataclasses import replace

from gliomakit.imaging.geometry import upright
from gliomakit.imaging.image import Grid
from gliomakit.imaging.resample import coincide

BRATS_GRID = Grid((240, 240, 155), origin=(0.0, -239.0, 0.0))
# BraTS-Africa has an origin of its own, and its brains lie a little higher in the grid.
PUBLISHED_GRIDS = (BRATS_GRID, replace(BRATS_GRID, origin=(-239.0, -478.0, 0.0)))


def brats_space(grid: Grid) -> int | None:
    """Which of `PUBLISHED_GRIDS` has the voxels of this grid, in any order of axes, or None.

    The size alone is not enough. A file that has lost its header may be mirrored, and would be given the wrong side.
    """
    for index, published in enumerate(PUBLISHED_GRIDS):
        if coincide(grid, published) and upright(grid, 1.0).matches(published):
            return index
    return None
