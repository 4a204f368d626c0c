import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.imaging import reoriented
from support.shapes import centred, ellipsoid, mask_of

from gliomakit.core.measures import diameter_lines, measure_rows
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.study import TumourMask
from gliomakit.measures import measure


def lengths(mask, region="whole"):
    pair = measure(mask)["diameters"][region]
    return pair["longest_mm"], pair["perpendicular_mm"]


@pytest.mark.parametrize("spacing", [(1.0, 1.0, 1.0), (0.5, 0.8, 5.0)])
@pytest.mark.parametrize("degrees", [0, 37, 120])
def test_an_ellipsoid_gives_its_axial_axes_however_long_it_is_from_head_to_foot(spacing, degrees):
    grid = centred((60, 60, 65), spacing)
    assert lengths(mask_of(grid, ellipsoid(grid, (25, 12, 31), degrees=degrees))) == pytest.approx((50, 24), abs=1.1)


@pytest.mark.parametrize("code", ["RAS", "PIR", "LSA"])
def test_the_order_of_axes_in_a_file_changes_nothing(code):
    grid = centred((60, 60, 40), (1.0, 1.0, 2.0), (0.2, 0.1, 0.3))
    mask = mask_of(grid, ellipsoid(grid, (25, 12, 15), degrees=20), enhancing=ellipsoid(grid, (9, 6, 5)))
    assert measure(TumourMask(reoriented(mask.image, code))) == measure(mask)


def test_a_line_never_leaves_the_lesion():
    grid = centred((70, 70, 4))
    ring = ellipsoid(grid, (30, 30, 999)) & ~ellipsoid(grid, (24, 24, 999))
    # The tangent to the hole, and the line across its end.
    assert lengths(mask_of(grid, ring)) == pytest.approx((36, 8.1), abs=1.5)


def test_two_lesions_are_not_measured_as_one_and_the_larger_product_wins():
    grid = centred((90, 70, 30))
    thin, stout = ellipsoid(grid, (40, 3, 5), (0, -25, 0)), ellipsoid(grid, (15, 12, 10), (0, 10, 0))
    assert lengths(mask_of(grid, thin | stout)) == pytest.approx((30, 24), abs=1.1)


def test_the_enhancing_lesion_includes_its_necrosis_but_no_solid_tumour_beside_it():
    grid = centred()
    outer, inner = ellipsoid(grid, (20, 15, 15)), ellipsoid(grid, (17, 12, 12))
    beside = ellipsoid(grid, (16, 16, 16), (22, 0, 0))
    mask = mask_of(grid, necrotic=inner | beside, enhancing=outer & ~inner)
    assert lengths(mask, "enhancing") == pytest.approx((40, 30), abs=1.1)
    assert lengths(mask)[0] == pytest.approx(58, abs=1.1)


def test_a_small_lesion_is_said_to_be_not_measurable():
    grid = centred((30, 30, 20))
    rows = dict(measure_rows(measure(mask_of(grid, enhancing=ellipsoid(grid, (8, 3, 3))))))
    assert "not measurable" in rows["Enhancing lesion, axial"]


@given(arrays(bool, (2, 7, 9)).filter(np.any), st.sampled_from([0.4, 1.0, 3.0]))
def test_the_lines_are_at_right_angles_as_long_as_stated_and_inside_any_shape(region, mm):
    grid = Grid((9, 7, 2), (mm, 1.0, 4.0), (5.0, -3.0, 2.0))
    found = measure(TumourMask(Image(region.astype(np.uint8) * 2, grid)))
    lines = np.array(diameter_lines(found)["whole"])
    first, second = lines[:, 1] - lines[:, 0]
    pair = found["diameters"]["whole"]
    assert pair["longest_mm"] >= pair["perpendicular_mm"] > 0
    assert np.linalg.norm([first, second], axis=1) == pytest.approx(
        [pair["longest_mm"], pair["perpendicular_mm"]], abs=0.07
    )
    assert abs(first @ second) < 0.02 * (pair["longest_mm"] + pair["perpendicular_mm"])
    points = np.linspace(lines[:, 0], lines[:, 1], 20).reshape(-1, 3)
    away = (points - grid.origin) / grid.spacing - np.argwhere(region)[:, None, ::-1]
    assert np.abs(away).max(axis=2).min(axis=0).max() < 0.8
