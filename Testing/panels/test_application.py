"""Both modules in the application that SLICER_EXECUTABLE names. The steps are in in_slicer/."""

import csv
import json
import os
import subprocess
from pathlib import Path

import pytest
from support.application import FOLDERS, ROOT, executable, launch, shipped_files, steps_of
from support.imaging import write_series
from support.processes import alive, until
from support.volumetric import made_up_cohort

import gliomakit
from gliomakit.imaging.image import Image
from gliomakit.imaging.read import read_image


def numbers(result):
    return {key: value for key, value in result.items() if key != "provenance"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A real study where there is one, and otherwise the phantom."""
    executable()
    if data := os.environ.get("GLIOMA_TEST_DATA"):
        return Path(data).resolve() / "studies-1mm" / "TCGA-02-0006"
    from gliomakit.imaging.phantom import phantom_with_truth
    from gliomakit.imaging.write import write_image

    folder, (phantom, truth) = tmp_path_factory.mktemp("phantom"), phantom_with_truth()
    for name, image in phantom.images.items():
        write_image(image, folder / f"{name}.nii.gz")
    truth.image.array[truth.image.array == 3] = 4
    write_image(truth.image, folder / "seg.nii.gz")
    return folder


@pytest.fixture(scope="module")
def expected(study):
    return numbers(gliomakit.analyze(study, age=58).result.to_dict())


def workplace(tmp_path_factory, study):
    work = tmp_path_factory.mktemp("Müller")
    (work / "study").symlink_to(study)
    return work


@pytest.fixture(scope="module")
def first_use(tmp_path_factory):
    return launch("first_use.py", tmp_path_factory.mktemp("first"), other_python=False)


@pytest.fixture(scope="module")
def reading(tmp_path_factory, study):
    work = workplace(tmp_path_factory, study)
    made_up_cohort(120).to_csv(work / "training.csv", index=False)
    return launch("reading.py", work)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory, study):
    return launch("tutorial.py", workplace(tmp_path_factory, study))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The modules' folder of the extension as CMake installs it, or None without a Slicer build tree."""
    executable()
    if not (slicer_dir := os.environ.get("Slicer_DIR")):  # noqa: SIM112 (CMake's own spelling)
        return None
    build, prefix = tmp_path_factory.mktemp("build"), tmp_path_factory.mktemp("installed")
    for arguments in (
        ["-S", ROOT, "-B", build, f"-DSlicer_DIR={slicer_dir}", "-DBUILD_TESTING=OFF"],
        ["--build", build],
        ["--install", build, "--prefix", prefix, "--component", "RuntimeLibraries"],
    ):
        subprocess.run(["cmake", *arguments], check=True)
    return next(prefix.glob("**/qt-scripted-modules"))


@pytest.fixture(scope="module")
def console(tmp_path_factory, study, installed):
    work = workplace(tmp_path_factory, study)
    (work / "cohort.csv").write_text("id,age,flair,mask\n007,58,study/flair.nii.gz,study/seg.nii.gz\n")
    made_up_cohort(120).to_csv(work / "training.csv", index=False)
    flair = read_image(study / "flair.nii.gz")
    tags = {"SeriesDescription": "FLAIR", "PatientAge": "058Y", "StudyInstanceUID": "1.2", "FrameOfReferenceUID": "1.3"}
    write_series(work / "dicom", Image(flair.array.astype("int16"), flair.grid), **tags)
    return launch("console.py", work, "--no-main-window", **({"modules": [installed]} if installed else {}))


@pytest.mark.parametrize("step", steps_of("first_use.py"))
def test_first_use(first_use, step):
    first_use.require(step)


@pytest.mark.parametrize("step", steps_of("reading.py"))
def test_reading(reading, step):
    reading.require(step)


@pytest.mark.parametrize("step", steps_of("tutorial.py"))
def test_tutorial(tutorial, step):
    tutorial.require(step)


@pytest.mark.parametrize("step", steps_of("console.py"))
def test_console(console, step):
    console.require(step)


def test_the_panel_and_the_console_give_pythons_numbers(reading, console, expected):
    assert numbers(reading.notes["first"]) == expected
    assert numbers(json.loads((console.work / "results" / "result.json").read_bytes())) == expected


def test_the_panels_radiomics_are_pythons(reading, study):
    from gliomakit.imaging.folder import read_study
    from gliomakit.imaging.masks import read_mask
    from gliomakit.pipeline.features import study_features

    values = study_features(read_study(study), read_mask(reading.work / "saved" / "segmentation.seg.nrrd")).values
    names, cells = csv.reader((reading.work / "features.csv").read_text().splitlines())
    assert dict(zip(names[1:], (float(cell) if cell else None for cell in cells[1:]), strict=True)) == values


def test_nothing_outlives_slicer(reading):
    assert reading.status == 0
    until(lambda: not alive(reading.notes["pid"]), seconds=30)
    assert not list(reading.work.glob("temp*/gliomakit-*"))


def test_the_installed_tree_is_whole_and_is_what_ran(console, installed):
    if not installed:
        pytest.skip("Slicer_DIR does not name a Slicer build tree")
    wanted = set().union(*(shipped_files(ROOT / folder) for folder in FOLDERS))
    assert {name for name in shipped_files(installed) if not name.endswith(".pyc")} == wanted | {
        "gliomakit/pyproject.toml"
    }
    assert Path(console.notes["package"]).is_relative_to(installed)
