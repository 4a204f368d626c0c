import numpy as np
import pytest
from support.imaging import positions, reoriented
from support.shapes import centred, ellipsoid, mask_of

from gliomakit.imaging.image import Image
from gliomakit.measures.uncertain import uncertain_regions

GRID = centred((90, 70, 60))
MASK = mask_of(GRID, ellipsoid(GRID, (20,) * 3))
RIM = abs(np.linalg.norm(positions(GRID), axis=-1) - 20) < 1


def doubt(region):
    return Image(region.astype(np.uint8) * 255, GRID)


def test_the_rim_that_every_boundary_has_is_no_region():
    assert uncertain_regions(doubt(RIM), MASK) == []
    assert uncertain_regions(doubt(RIM & False), MASK) == []


def test_blobs_come_worst_first_on_the_boundary_or_off_it():
    large, small = (20, 0, 0), (-35, 10, 5)
    image = doubt(RIM | ellipsoid(GRID, (6,) * 3, large) | ellipsoid(GRID, (3,) * 3, small))
    for stored in (image, reoriented(image, "PIR")):
        assert np.array(uncertain_regions(stored, MASK)) == pytest.approx(np.array([large, small]), abs=3)
