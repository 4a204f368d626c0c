"""A small case for tests of the session."""

from dataclasses import replace

import numpy as np
from support.processes import until

from gliomakit.imaging.image import Grid

GRID = Grid((28, 24, 20), (2.0, 2.0, 3.0), (-20.0, 11.0, 4.0), (1, 0, 0, 0, 0.8, -0.6, 0, 0.6, 0.8))
MORE = np.s_[15:17, 8:16, 9:19]
MORE_ML = 2 * 8 * 10 * GRID.voxel_ml


def undated(result):
    return replace(result, provenance={**result.provenance, "created": None})


def follow(session):
    until(lambda: not (session.pending or session.refreshing or session.job), session.tick)
