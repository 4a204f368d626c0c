"""The section for physiological maps in the application that SLICER_EXECUTABLE names."""

import numpy as np
import pytest
from support.application import executable, launch, steps_of
from support.physiology import Head, head_grid, save

from gliomakit.imaging.nifti import RAS_TO_LPS
from gliomakit.imaging.write import write_image


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    executable()
    work, head, fine = tmp_path_factory.mktemp("Müller"), Head(), Head(head_grid((75, 90, 56)))
    series = head.series()
    (work / "frames").mkdir()
    for number, volume in enumerate(series.pop("dsc-ge").array):
        np.save(work / "frames" / f"{number:02}.npy", volume)
    np.save(work / "to_ras.npy", RAS_TO_LPS @ head.grid.affine)
    for name, frames in series.items():
        save(frames, work / "raw" / f"{name}.nii")
    for name, image in {"t1c": fine.t1c(), "seg": fine.mask().image, "other": head.t1c()}.items():
        write_image(image, work / f"{name}.nii.gz")
    return launch("maps.py", work)


@pytest.mark.parametrize("step", steps_of("maps.py"))
def test_maps(driven, step):
    driven.require(step)


def test_the_panel_finds_the_phantoms_vessel_radius_and_slicer_quits_cleanly(driven):
    assert driven.status == 0
    assert 12 < driven.notes["median_vsi"] < 16
