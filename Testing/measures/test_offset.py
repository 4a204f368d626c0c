import numpy as np
import pytest
from support.imaging import nested_balls
from support.shapes import centred, mask_of

from gliomakit.measures.offset import shrunk_and_grown


def radius(ml):
    return (750 * ml / np.pi) ** (1 / 3)


@pytest.mark.parametrize(
    ("spacing", "angles"),
    [((1.0, 1.0, 1.0), (0, 0, 0)), ((0.5, 0.5, 5.0), (0.2, 0.1, 0)), ((2.0, 2.0, 2.0), (0, 0, 1))],
)
def test_every_boundary_of_a_ball_moves_by_a_millimetre(spacing, angles):
    mask = nested_balls(centred((50, 50, 60), spacing, angles), radii=(22, 15, 8))
    before = mask.volumes()
    for moved, step in zip(shrunk_and_grown(mask), (-1, 1), strict=True):
        after = moved.volumes()
        assert radius(after.whole) - radius(before.whole) == pytest.approx(step, abs=0.2 if 5 in spacing else 0.1)
        assert radius(after.core) - radius(before.core) == pytest.approx(step, abs=0.2 if 5 in spacing else 0.1)
        assert radius(after.core - after.enhancing) - radius(before.core - before.enhancing) == pytest.approx(
            -step, abs=0.25
        )


def test_a_block_that_fills_its_image_loses_a_millimetre_of_each_thick_slice_face():
    shrunk, grown = shrunk_and_grown(mask_of(centred((20, 20, 10), (1.0, 1.0, 5.0)), True))
    assert shrunk.volumes().whole == pytest.approx(18 * 18 * 8 / 1000)
    assert grown.volumes().whole == pytest.approx(22 * 22 * 12 / 1000, rel=0.03)
