"""What failed on Windows. Elsewhere its limits are imposed by hand; `.ci/windows` runs these under Wine."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from support.batches import make_cohort
from support.imaging import noise

from gliomakit.cohort.read import read_cohort
from gliomakit.core import files
from gliomakit.imaging import itk_files
from gliomakit.imaging.read import read_image
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.batch.run import run_batch
from gliomakit.radiomics.inputs import is_planar_file

NAME = "Müller 患者"


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "cp932", ""])
def test_any_text_can_be_printed_in_any_encoding(encoding):
    program = "from gliomakit.core.process import own_process; own_process(); print('Dice \\u2265 M\\xfcller \\u60a3')"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONIOENCODING"}
    environment |= {"PYTHONIOENCODING": encoding} if encoding else {}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
    assert printed.strip() == "Dice ≥ Müller 患".encode(encoding or "utf-8", "backslashreplace")


@pytest.fixture
def ascii_only(monkeypatch, tmp_path):
    """SimpleITK as on Windows, for a user whose temporary folder is not ASCII either."""

    def strictly(call, position):
        def strict(*arguments, **options):
            assert str(arguments[position]).isascii()
            return call(*arguments, **options)

        return strict

    (tmp_path / NAME).mkdir()
    if sys.platform != "win32":
        monkeypatch.setenv("PROGRAMDATA", tempfile.gettempdir())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / NAME))
    monkeypatch.setattr(itk_files, "WINDOWS", True)
    monkeypatch.setattr(sitk, "WriteImage", strictly(sitk.WriteImage, 1))
    monkeypatch.setattr(sitk, "WriteTransform", strictly(sitk.WriteTransform, 1))
    monkeypatch.setattr(sitk.ImageFileReader, "SetFileName", strictly(sitk.ImageFileReader.SetFileName, 1))
    return tmp_path / NAME


@pytest.mark.parametrize("ending", [".nrrd", ".seg.nrrd", ".mha", ".nii.gz"])
def test_an_image_is_written_and_read_under_any_name(ascii_only, ending):
    path = ascii_only / f"{NAME}.größe{ending}"
    write_image(noise(), path)
    np.testing.assert_array_equal(read_image(path).array, noise().array)
    assert not is_planar_file(path)
    assert list(ascii_only.iterdir()) == [path]


@pytest.mark.parametrize("ending", [".tfm", ".h5"])
def test_a_transform_is_written_under_any_name(ascii_only, tmp_path, ending):
    path = ascii_only / f"{NAME}_transform{ending}"
    itk_files.write_transform(sitk.TranslationTransform(3, (1, 2, 3)), path)
    assert list(ascii_only.iterdir()) == [path]
    assert sitk.ReadTransform(path.rename(tmp_path / f"moved{ending}")).GetParameters() == (1, 2, 3)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    ("ending", "header"),
    [
        (".nhdr", "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4 3 2\nencoding: raw\ndata file: Müller 1.raw\n"),
        (".mhd", "NDims = 3\r\nDimSize = 4 3 2\r\nElementType = MET_UCHAR\r\nElementDataFile = Müller 1.raw\r\n"),
    ],
)
def test_a_header_finds_its_voxels_under_any_name(ascii_only, monkeypatch, ending, header, encoding):
    monkeypatch.setattr(itk_files.locale, "getencoding", lambda: "cp1252")
    (ascii_only / "Müller 1.raw").write_bytes(bytes(range(24)))
    (ascii_only / f"scan{ending}").write_bytes(header.encode(encoding))
    [frame] = itk_files.read_frames(ascii_only / f"scan{ending}")
    assert frame.array.ravel().tolist() == list(range(24))


@pytest.fixture
def locked(monkeypatch):
    """The names of files that another program has open, each with the number of tries for which it stays so."""
    tries, replace = {}, Path.replace

    def refuse(source, target):
        if tries.get(target.name):
            tries[target.name] -= 1
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refuse)
    return tries


def test_a_file_that_is_open_for_a_moment_is_replaced_and_one_that_stays_open_is_named(tmp_path, locked, monkeypatch):
    monkeypatch.setattr(files, "WINDOWS", True)
    locked["a.txt"] = 2
    files.write_text(tmp_path / "a.txt", "first")
    locked["a.txt"] = 99
    with pytest.raises(PermissionError, match=r"a\.txt is open in another program"):
        files.write_text(tmp_path / "a.txt", "second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


def test_a_batch_goes_on_while_its_table_is_open_in_a_spreadsheet(tmp_path, locked):
    out, notes = tmp_path / "out", []
    cohort = read_cohort(make_cohort(tmp_path / "in", ["a", "b"])).assign(flair=None)
    before = run_batch(cohort[:1], out).results.read_bytes()
    locked["results.csv"] = 999
    batch = run_batch(cohort, out, notify=notes.append)
    assert batch.computed == ["b"]
    assert (out / "results.csv").read_bytes() == before
    assert sum("open in another program" in note for note in notes) == 2

    locked.clear()
    assert run_batch(cohort, out).results == out / "results.csv" != batch.results
    assert (out / "results.csv").read_bytes() == batch.results.read_bytes()


def test_a_path_that_is_too_long_is_named_as_the_cause(monkeypatch):
    monkeypatch.setattr(files, "WINDOWS", True)
    assert "259 characters" in files.explain(FileNotFoundError(2, "No such file", "deep/" * 55))
    assert "259" not in files.explain(FileNotFoundError(2, "No such file", "/short"))


@pytest.mark.parametrize("ending", [".nrrd", ".nii.gz"])
def test_the_longest_path_that_windows_allows_can_be_written(tmp_path, ending):
    folder = tmp_path / ("x" * (239 - len(str(tmp_path))))
    path = folder / ("y" * (18 - len(ending)) + ending)
    assert len(str(path)) == files.LONGEST_PATH
    write_image(noise(), path)
    np.testing.assert_array_equal(read_image(path).array, noise().array)
