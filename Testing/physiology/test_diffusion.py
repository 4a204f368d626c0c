from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage
from support.physiology import Head, head_grid

from gliomakit.physiology import diffusion, motion
from gliomakit.physiology.settings import MapSettings
from gliomakit.physiology.space import Space
from gliomakit.pipeline.maps import compute_maps

STILL = MapSettings(motion=False)


def test_the_real_patch_is_plausible_and_equals_dipys_own_fit(data):
    from dipy.core.gradients import gradient_table
    from dipy.reconst.dti import TensorModel

    found = compute_maps({"dwi": data / "dwi/small_64D.nii"})
    assert 0.6e-3 < found.maps["adc"].median < 1.1e-3 and 0.2 < found.maps["fa"].median < 0.6
    assert 0 < found.maps["fa"].invalid < 50
    signal = nib.load(data / "dwi/small_64D.nii").get_fdata()
    table = gradient_table(np.loadtxt(data / "dwi/small_64D.bval"), bvecs=np.loadtxt(data / "dwi/small_64D.bvec"))
    expected = TensorModel(table).fit(signal)
    both = (signal > 0).all(axis=-1) & np.isfinite(found.images["fa"].array.T)
    assert both.sum() > 900
    for name in ("md", "ad", "rd", "fa"):
        np.testing.assert_allclose(found.images[name].array.T[both], getattr(expected, name)[both], rtol=1e-4)


def test_two_volumes_give_the_papers_equation():
    b_values = np.array([0.0, 1000.0])
    found = diffusion.adc(diffusion.log_signal(np.array([[900.0, 900], [400, 0]]), b_values), b_values)
    np.testing.assert_allclose(found, [-np.log(400 / 900) / 1000, np.nan])


def test_shells_tolerate_scatter_and_high_ones_are_left_out():
    b_values = np.array([0, 995, 2000, 5, 1005, 2010, 500])
    assert [shell.tolist() for shell in diffusion.shells_of(b_values)] == [[0, 3], [6], [1, 4], [2, 5]]
    assert diffusion.usable(b_values).tolist() == [0, 1, 3, 4, 6]
    assert diffusion.usable(np.array([0, 3000])).tolist() == [0, 1]


def test_motion_and_eddy_currents_are_corrected():
    head = Head(head_grid((50, 60, 28)), noise=0.002)
    moved = {"dwi": head.dwi(12, motion_mm=1.0, eddy=0.03)}
    truth = compute_maps({"dwi": head.dwi(12, motion_mm=1e-6)}, settings=STILL).images["fa"].array
    brain = ndimage.binary_erosion(head.kinds() > 0)
    before, after = (
        np.nanmean(np.abs(found.images["fa"].array - truth)[brain])
        for found in (compute_maps(moved, settings=STILL), compute_maps(moved))
    )
    assert after < 0.6 * before  # Most of what is left is the blur of interpolating twice.


def test_directions_turn_with_the_head():
    head = Head(noise=0.001)
    frames = head.dwi(6, motion_mm=1e-6)
    # One volume sees the head turned by 5 degrees, from x towards y.
    array = frames.array.copy()
    array[3] = ndimage.rotate(array[3], -5, axes=(2, 1), reshape=False, order=1)
    shells = [np.array([0]), np.arange(1, 7)]
    fixed = motion.correct_diffusion(replace(frames, array=array), Space.of(frames.mean(), "test"), shells)[0]
    before, after = (np.arctan2(*one.acquisition.directions[3][1::-1]) for one in (frames, fixed))
    assert np.degrees(after - before) == pytest.approx(-5, abs=1)


def test_too_few_directions_give_the_adc_alone():
    frames = Head().dwi(8)
    flat = frames.stating(directions=tuple((x, y, 0.0) for x, y, _ in frames.acquisition.directions))
    said = []
    found = compute_maps({"dwi": flat}, settings=STILL, progress=lambda text, _: said.append(text))
    assert [text for text in said if text.startswith(("Fitting", "Mapping"))] == ["Fitting diffusion"]
    assert list(found.maps) == ["adc", "isodwi"] and "six or more directions" in found.warnings[0]


def test_the_isotropic_image_is_the_same_however_a_fibre_points():
    directions, b_values = np.vstack([np.zeros(3), np.eye(3)]), np.array([0.0, 1000, 1000, 1000])
    # Three voxels of one fibre along each axis, and one of free water.
    diffusivities = np.vstack([np.eye(3) * 1.5e-3 + 0.3e-3, np.full(3, 3e-3)])
    logs = 7 - b_values[:, None] * (directions**2 @ diffusivities.T)
    assert diffusion.isotropic(logs, b_values) == pytest.approx([1, 1, 1, np.exp(0.8 - 3)])


def test_a_known_tensor_returns_and_a_trace_image_is_passed_over():
    random = np.random.default_rng(0)
    directions, turn = random.normal(size=(14, 3)), np.linalg.qr(random.normal(size=(3, 3)))[0]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    directions[[0, -1]], b_values = 0, np.array([0.0] + [1000] * 13)
    logs = 7 - b_values * ((directions @ turn) ** 2 @ [3e-3, 1e-3, 1e-3])
    found = diffusion.tensor_maps(logs[:, None], b_values, directions)
    expected = {"md": 5e-3 / 3, "ad": 3e-3, "rd": 1e-3, "fa": 2 / 11**0.5}
    assert {name: values.item() for name, values in found.items()} == pytest.approx(expected)
