"""The main job, as a user runs it."""

import json
import re
import socket
import subprocess
import sys

import pytest
import SimpleITK as sitk
from support.batches import make_cohort

from gliomakit.core.names import DISCLAIMER, MARKERS
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.phantom import phantom_with_truth
from gliomakit.segmentation.scoring import dice_by_region


def test_the_demo_finds_the_phantoms_tumour_without_a_network(glioma, tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("The demo used the network."))
    out = tmp_path / "Müller 患者"
    status, printed, _ = glioma("demo", "--out", out)
    assert status == 0
    page = (out / "report.html").read_text(encoding="utf-8")
    for text in (printed, page):
        assert "synthetic phantom" in text
        assert DISCLAIMER in text
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert min(dice_by_region(read_mask(out / "segmentation.seg.nrrd"), phantom_with_truth()[1]).values()) > 0.8

    result = json.loads((out / "result.json").read_bytes())
    assert result["format"] == 1
    assert result["markers"].keys() == MARKERS.keys()
    assert result["markers"]["idh"]["call"] == "wildtype"
    assert sum(result["who_type"]["probabilities"].values()) == pytest.approx(1, abs=1e-3)
    assert result["survival"]["dps"] == result["opinions"][0]["score"]["value"]

    assert glioma("segment", out / "synthetic-study", "--out", tmp_path / "mask.nrrd")[0] == 0
    assert read_mask(tmp_path / "mask.nrrd", "brats2023").volumes().whole == result["volumes_ml"]["whole"]


def test_a_real_study_stored_ras_gets_its_mask_on_its_own_grid(glioma, data, tmp_path):
    study = data / "studies-1mm/BraTS-SSA-00002-000"
    status, printed, _ = glioma("analyze", study, "--age", 61, "--known", "idh=wildtype", "--out", tmp_path)
    assert status == 0
    assert re.search(r"T1c +\S*t1c.nii.gz", printed)
    written, given = (sitk.ReadImage(path) for path in (tmp_path / "segmentation.nii.gz", study / "t1c.nii.gz"))
    assert written.IsSameImageGeometryAs(given)
    found, truth = (read_mask(path, "brats2023") for path in (tmp_path / "segmentation.nii.gz", study / "seg.nii.gz"))
    assert min(dice_by_region(found, truth).values()) > 0.75
    assert json.loads((tmp_path / "result.json").read_bytes())["markers"]["idh"]["status"] == "known"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--age", "-3"), "age"),
        (("--known", "idh"), "equals sign"),
        (("--known", "idh=maybe so"), "maybe so"),
        (("--known", "idh=mutant", "--known", "idh=wildtype"), "twice"),
        (("--labels", "whole"), "no --mask"),
        (("--model", "nowhere"), "nowhere"),
        (("--device", "abacus"), "abacus"),
        (("--t2", "missing.nii.gz"), "missing.nii.gz"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(glioma, data, tmp_path, options, message):
    status, _, errors = glioma("analyze", data / "studies-2mm/TCGA-02-0006", "--out", tmp_path / "out", *options)
    assert status == 2
    assert message in errors.splitlines()[-1]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("gliomakit.cli.main", {"numpy", "pandas", "torch", "SimpleITK"}),
        ("gliomakit.pipeline.case", {"pandas", "torch", "sklearn", "matplotlib", "numba"}),
    ],
)
def test_starting_up_imports_nothing_heavy(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    assert not unwanted & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_scans_are_read_and_prepared_without_touching_a_half_imported_torch(data):
    """Another thread imports it meanwhile. The empty module stands for that state."""
    code = """
import sys, types
from gliomakit.pipeline.case import Case, Scans, _measure_ahead, check_request, load_mask, read_study
sys.modules["torch"] = types.ModuleType("torch")
study = read_study(sys.argv[1])
check_request(60, {"idh": "mutant"}, ())
_measure_ahead(Case(Scans.of(study)).with_mask(*load_mask(sys.argv[1] + "/seg.nii.gz", "brats2023")).scans)
"""
    subprocess.run([sys.executable, "-c", code, data / "studies-2mm/BraTS2021_01416"], check=True)


def test_a_folder_of_patients_is_sent_to_batch(glioma, tmp_path):
    scans = make_cohort(tmp_path / "scans").parent
    status, _, errors = glioma("analyze", scans, "--out", tmp_path / "out")
    assert (status, "3 studies" in errors, "`glioma batch`" in errors) == (2, True, True)
