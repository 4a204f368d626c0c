"""4-D series from NIfTI with sidecars, and from DICOM."""

import gzip
import json
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pydicom
import pytest
from pydicom.uid import generate_uid
from support.imaging import OBLIQUE, _dataset, enhanced, noise, write_series
from support.physiology import save

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.frame_files import read_directions, read_frames, read_numbers
from gliomakit.imaging.frames import Acquisition, Frames
from gliomakit.imaging.image import Image

GRID = replace(OBLIQUE, size=(9, 8, 3))
VOLUMES = np.array([noise(seed, GRID).array for seed in range(4)], np.float32)


def test_one_echos_file_brings_in_the_others_in_order(tmp_path):
    for volume, echo in zip(VOLUMES, (1, 2, 9, 10), strict=True):
        save(Frames(volume[None], GRID, Acquisition((echo / 100,))), tmp_path / f"sub-1_echo-{echo}_MEGRE.nii.gz")
    save(Frames(VOLUMES[:1], GRID), tmp_path / "sub-2_echo-3_MEGRE.nii.gz")
    frames = read_frames([tmp_path / "sub-1_echo-2_MEGRE.nii.gz"])
    np.testing.assert_array_equal(frames.array, 10 * VOLUMES)
    assert frames.grid.matches(GRID) and frames.acquisition.echo_times == (0.01, 0.02, 0.09, 0.1)
    assert frames.acquisition.field_strength == 3


def test_a_sidecar_as_windows_saves_it_and_a_broken_one(tmp_path):
    path = save(Frames(VOLUMES, GRID), tmp_path / "dsc.nii", sidecar=False)
    assert read_frames([path]).acquisition == Acquisition()
    (tmp_path / "dsc.json").write_text(json.dumps({"EchoTime": "0.03", "RepetitionTime": 2}), encoding="utf-8-sig")
    assert read_frames([path]).acquisition == Acquisition((0.03,), 2.0)
    (tmp_path / "dsc.json").write_text('{"EchoTime": 0,03}')
    with pytest.raises(GliomaError, match=r"dsc\.json is not JSON"):
        read_frames([path])


@pytest.mark.parametrize(
    "text",
    [
        "0 1.5\n2 -3.25\n",
        "\ufefftime,c\r\n0,1.5\r\n\r\n2,-3.25\r\n",
        '"t";"c"\n0;1,5\n2;-3,25\n;\n',
        "0\t1,5\n2\t-3,25",
    ],
)
def test_numbers_as_people_save_them(tmp_path, text):
    (tmp_path / "curve.csv").write_text(text, encoding="utf-8", newline="")
    assert read_numbers(tmp_path / "curve.csv").tolist() == [[0, 1.5], [2, -3.25]]


def test_b_vectors_mean_the_same_whichever_way_x_is_stored(tmp_path):
    (tmp_path / "bvec").write_text("0 0.6\n0 0.8\n0 0\n")
    flipped = replace(GRID, direction=tuple((np.reshape(GRID.direction, (3, 3)) * [-1, 1, 1]).flat))
    np.testing.assert_allclose(read_directions(tmp_path / "bvec", GRID), read_directions(tmp_path / "bvec", flipped))


def write_volumes(folder, each, **shared):
    shared = {"SeriesInstanceUID": generate_uid(), "MagneticFieldStrength": 1.5, **shared}
    return [write_series(folder, Image(VOLUMES[n], GRID), **(shared | each(n))) for n in (2, 0, 3, 1)]


def test_dicom_time_points_are_put_in_order_and_a_missing_slice_is_refused(tmp_path):
    files = write_volumes(tmp_path, lambda n: {"AcquisitionNumber": n + 9}, EchoTime=30, RepetitionTime=1500)
    frames = read_frames([tmp_path])
    np.testing.assert_array_equal(frames.array, VOLUMES)
    assert frames.grid.matches(GRID) and frames.acquisition == Acquisition((0.03,) * 4, 1.5, 1.5, slice_thickness=1)
    files[1][1].unlink()
    with pytest.raises(GliomaError, match="lacks slices"):
        read_frames([files[0][0]])


def test_dicom_echoes_are_parted_from_their_phase_and_from_other_series(tmp_path):
    uid = generate_uid()
    files = write_volumes(
        tmp_path, lambda n: {"EchoTime": 5 * n + 5}, SeriesInstanceUID=uid, ImageType=["ORIGINAL", "M"]
    )
    write_series(tmp_path, noise(9, GRID), SeriesInstanceUID=uid, EchoTime=5, ImageType=["ORIGINAL", "P"])
    write_series(tmp_path, noise(8, GRID), EchoTime=90, SeriesDescription="T2")
    frames = read_frames([files[0][0]])
    np.testing.assert_array_equal(frames.array, VOLUMES)
    assert frames.acquisition.echo_times == (0.005, 0.01, 0.015, 0.02)
    np.testing.assert_array_equal(read_frames([files[0][0]], phase=True).array[0], noise(9, GRID).array)
    with pytest.raises(GliomaError, match="several DICOM series"):
        read_frames([tmp_path])


def test_enhanced_dicom_gives_b_values_and_directions(tmp_path):
    parts = [enhanced(Image(volume, GRID), [1] * 3) for volume in VOLUMES]
    whole = parts[0]
    groups = [group for part in parts for group in part.PerFrameFunctionalGroupsSequence]
    whole.set_pixel_data(np.concatenate([part.pixel_array for part in parts]), "MONOCHROME2", 16)
    for number, group in enumerate(groups):
        pointing = [_dataset(DiffusionGradientOrientation=np.eye(4, 3, -1)[number // 3].tolist())]
        weighting = _dataset(DiffusionBValue=800.0 * (number > 2), DiffusionGradientDirectionSequence=pointing)
        group.MRDiffusionSequence = [weighting]
    whole.PerFrameFunctionalGroupsSequence = groups
    whole.save_as(tmp_path / "dwi.dcm", enforce_file_format=True)
    frames = read_frames([tmp_path / "dwi.dcm"])
    np.testing.assert_array_equal(frames.array, VOLUMES)
    assert frames.acquisition.b_values == (0, 800, 800, 800)
    np.testing.assert_array_equal(frames.acquisition.directions, np.eye(4, 3, -1))


def test_a_real_siemens_mosaic_is_cut_up(tmp_path):
    folder = Path(nib.__file__).parent / "nicom/tests/data"
    if not folder.is_dir():
        pytest.skip("This nibabel has no test data")
    for b in (0, 1000):
        (tmp_path / f"{b}.dcm").write_bytes(gzip.decompress((folder / f"siemens_dwi_{b}.dcm.gz").read_bytes()))
    frames = read_frames([tmp_path])
    assert frames.array.shape == (2, 48, 128, 128) and frames.acquisition.b_values == (0, 1000)
    np.testing.assert_allclose(frames.grid.spacing, (1.797, 1.797, 3), atol=1e-3)
    header = pydicom.dcmread(tmp_path / "1000.dcm")
    np.testing.assert_allclose(
        np.reshape(frames.grid.direction, (3, 3)).T[:2].ravel(), header.ImageOrientationPatient, atol=1e-4
    )
    np.testing.assert_array_equal(frames.array[1, 1], header.pixel_array[:128, 128:256])
