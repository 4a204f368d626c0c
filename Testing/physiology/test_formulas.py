import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gliomakit.physiology.formulas import loop_area, oxygen_maps, vessel_maps


def columns(path):
    rows = list(csv.reader(path.read_text().splitlines()))[1:]
    return np.array([row[1:] for row in rows], float).T


def test_oxygen_as_in_the_worked_examples(data):
    r2prime, volume, flow, *expected = columns(data / "reference/qbold_worked_examples.csv")
    np.testing.assert_allclose(list(oxygen_maps(r2prime, volume, flow, 3.0, 0.42).values()), expected, rtol=1e-9)


def test_vessels_as_in_the_worked_examples(data):
    ge, se, volume, adc, _, vsi, mvd = columns(data / "reference/vam_worked_examples.csv")
    np.testing.assert_allclose(list(vessel_maps(ge, se, volume, adc).values()), [mvd, vsi], rtol=1e-9)


@given(st.floats(2, 100), st.floats(100, 3000), st.floats(0.005, 0.2), st.floats(3e-4, 3e-3))
def test_vsi_is_the_radius_of_random_cylinders_at_any_dose(radius, shift, volume, adc):
    ge, se = 2 / 3 * shift * volume, 0.694 * volume * (shift**2 * adc / (radius / 1000) ** 2) ** (1 / 3)
    assert vessel_maps(ge, se, volume, adc)["vsi"] == pytest.approx(radius, rel=0.005)


def test_a_clockwise_loop_has_a_positive_area():
    angle = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    x, y = 5 + 2 * np.sin(angle), 9 + 3 * np.cos(angle)
    assert loop_area(y, x ** (2 / 3)) == pytest.approx(6 * np.pi, rel=1e-3)
    assert loop_area(y[::-1], x[::-1] ** (2 / 3)) == pytest.approx(-6 * np.pi, rel=1e-3)
