import shutil
from unittest.mock import patch

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from support.imaging import OBLIQUE, _dataset, compress, enhanced, noise, write_series

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Image
from gliomakit.imaging.read import read_image, read_stored


def test_slices_are_ordered_by_position_as_itk_does(tmp_path):
    folder = tmp_path / "Müller 患者"
    paths = write_series(folder, noise(), RescaleSlope=2, RescaleIntercept=-3)
    reference = Image.from_sitk(sitk.ReadImage([str(path) for path in paths]))
    shutil.copy(paths[3], folder / "a copy.dcm")
    (folder / "notes.txt").write_text("not DICOM")
    (folder / "LOCKFILE").touch()
    for source in (folder, paths[5]):
        image = read_image(source)
        assert image.grid.matches(OBLIQUE) and image.grid.matches(reference.grid)
        assert np.array_equal(image.array, noise().array * 2 - 3)


@pytest.mark.parametrize("syntax", [pydicom.uid.ImplicitVRLittleEndian, pydicom.uid.ExplicitVRLittleEndian])
@pytest.mark.parametrize(("signed", "bits"), [(0, 16), (1, 16), (0, 12), (1, 12)])
def test_plain_pixels_are_as_pydicom_decodes_them(tmp_path, syntax, signed, bits):
    paths, random = write_series(tmp_path, noise()), np.random.default_rng(0)
    for path in paths:
        dataset = pydicom.dcmread(path)
        dataset.update({"PixelRepresentation": signed, "BitsStored": bits, "HighBit": bits - 1})
        dataset.PixelData, dataset.file_meta.TransferSyntaxUID = random.bytes(len(dataset.PixelData)), syntax
        dataset.save_as(path)
    expected = [pydicom.dcmread(path).pixel_array for path in paths]
    with patch("gliomakit.imaging.dicom_volume._stored_values", side_effect=AssertionError("parsed again")):
        assert np.array_equal(read_image(tmp_path).array, expected)


@pytest.mark.parametrize("codec", ["RLE", "JPEG", "JPEG2000"])
def test_compressed_slices(tmp_path, codec):
    for path in write_series(tmp_path, noise(), RescaleSlope=2, RescaleIntercept=-3):
        dataset = pydicom.dcmread(path)
        compress(dataset, codec, tmp_path)
        dataset.save_as(path)
    assert np.array_equal(read_image(tmp_path).array, noise().array * 2 - 3)


@pytest.mark.parametrize("codec", [None, "JPEG"])
def test_enhanced_frames_are_ordered_and_rescaled_one_by_one(tmp_path, codec):
    slopes = list(range(2, 14))
    dataset = enhanced(noise(), slopes)
    if codec:
        compress(dataset, codec, tmp_path)
    dataset.save_as(tmp_path / "all.dcm", enforce_file_format=True)
    image = read_image(tmp_path / "all.dcm")
    assert image.grid.matches(OBLIQUE)
    assert np.allclose(image.array, noise().array * np.reshape(slopes, (-1, 1, 1)))


def test_missing_slice(tmp_path):
    write_series(tmp_path, noise())[4].unlink()
    with pytest.raises(GliomaError, match=r"missing slice.*5\.00 to 10\.00 mm"):
        read_image(tmp_path)


@pytest.mark.parametrize("keyword", ["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"])
def test_geometry_is_never_guessed(tmp_path, keyword):
    write_series(tmp_path, noise(), **{keyword: None})
    with pytest.raises(GliomaError, match="never guessed"):
        read_image(tmp_path)


def test_slices_at_one_position(tmp_path):
    write_series(tmp_path, noise(), ImagePositionPatient=[0, 0, 0])
    with pytest.raises(GliomaError, match="several slices at one position"):
        read_image(tmp_path)


@pytest.mark.parametrize("kept", [0, 60, 200, 500, -20])
def test_a_truncated_end_slice_is_not_dropped(tmp_path, kept):
    last = write_series(tmp_path, noise())[-1]
    last.write_bytes(last.read_bytes()[:kept])
    with pytest.raises(GliomaError, match="truncated"):
        read_image(tmp_path)


def test_enormous_claim(tmp_path):
    for path in write_series(tmp_path, noise()):
        dataset = pydicom.dcmread(path)
        dataset.Rows = dataset.Columns = 60_000
        dataset.save_as(path)
    with pytest.raises(GliomaError, match="limit"):
        read_image(tmp_path)


def test_a_file_selects_its_series_from_a_mixed_folder(tmp_path):
    write_series(tmp_path, noise(0), SeriesDescription="first")
    second = write_series(tmp_path, noise(1), SeriesDescription="second")
    with pytest.raises(GliomaError, match=r"2 DICOM series.*first.*second"):
        read_image(tmp_path)
    assert np.array_equal(read_image(second[2]).array, noise(1).array)


def numbered(folder, first=1, kind="ORIGINAL", **tags):
    paths = write_series(folder, noise(), ImageType=[kind, "PRIMARY"], **tags)
    for number, path in enumerate(paths, first):
        dataset = pydicom.dcmread(path)
        dataset.InstanceNumber = number
        dataset.save_as(path)
    return paths


@pytest.mark.parametrize("lost", [0, -1])
def test_a_lost_end_slice_is_noticed_by_the_scanners_count(tmp_path, lost):
    numbered(tmp_path / "scan", ImagesInAcquisition=12)[lost].unlink()
    with pytest.raises(GliomaError, match="11 of the 12 images"):
        read_image(tmp_path / "scan")
    numbered(tmp_path / "reformatted", kind="DERIVED", ImagesInAcquisition=12)[lost].unlink()
    assert "may be missing" in read_stored(tmp_path / "reformatted").to_image("")[1][0]


def test_a_lost_first_slice_is_noticed_by_the_numbering(tmp_path):
    numbered(tmp_path)[0].unlink()
    assert "numbered from 2" in read_stored(tmp_path).to_image("")[1][0]


@pytest.mark.parametrize(("first", "count"), [(0, None), (1, 12), (13, 24), (1, 24), (301, None), (4, 12), (1, 4)])
def test_whole_series_are_not_questioned(tmp_path, first, count):
    numbered(tmp_path, first, ImagesInAcquisition=count)
    assert read_stored(tmp_path).warnings == ()


def test_a_reference_picture_counts_towards_its_series(tmp_path):
    same = {"SeriesInstanceUID": pydicom.uid.generate_uid(), "ImagesInAcquisition": 13}
    numbered(tmp_path, 2, **same)
    write_series(tmp_path, noise().crop(np.s_[:1, :, :]), ImageOrientationPatient=[0, 1, 0, 0, 0, -1], **same)
    assert read_stored(tmp_path).warnings == ()


def test_only_the_magnitude_frames_of_an_enhanced_file_are_the_scan(tmp_path):
    both, phase = enhanced(noise(), [1] * 12, ImageType=["ORIGINAL", "PRIMARY", "MIXED"]), enhanced(noise(1), [1] * 12)
    for dataset, component in ((both, "MAGNITUDE"), (phase, "PHASE")):
        for frame in dataset.PerFrameFunctionalGroupsSequence:
            frame.MRImageFrameTypeSequence = [_dataset(ComplexImageComponent=component)]
    both.PerFrameFunctionalGroupsSequence = [
        *phase.PerFrameFunctionalGroupsSequence,
        *both.PerFrameFunctionalGroupsSequence,
    ]
    both.NumberOfFrames, both.PixelData = 24, phase.PixelData + both.PixelData
    both.SeriesDescription = "T1W_3D_TFE"
    both.save_as(tmp_path / "t1.dcm", enforce_file_format=True)
    for image in (read_image(tmp_path), read_image(tmp_path / "t1.dcm"), read_study(tmp_path).images["t1"]):
        assert np.array_equal(image.array, noise().array)
