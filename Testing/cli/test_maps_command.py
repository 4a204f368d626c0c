import csv
import json

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from support.physiology import Head, save

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.frames import read_frames
from gliomakit.imaging.image import Image
from gliomakit.imaging.write import write_image
from gliomakit.physiology.settings import MapSettings
from gliomakit.pipeline.maps import compute_maps

HEAD = Head()
STILL = ("--set", "motion=no")


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    """Each series with its sidecars, and in bare/ without."""
    folder = tmp_path_factory.mktemp("Müller 患者")
    for name, frames in HEAD.series(3).items():
        save(frames, folder / f"{name}.nii")
        save(frames, folder / "bare" / f"{name}.nii", sidecar=False)
    write_image(HEAD.mask().image, folder / "seg.nii.gz")
    return folder


def quickly(raw, **more):
    return compute_maps({"dsc-ge": raw / "dsc-ge.nii"}, settings=MapSettings(motion=False), **more)


def options(folder, *names):
    return [part for name in names for part in (f"--{name}", folder / f"{name}.nii")]


def test_maps_are_written_with_their_units_counts_and_artery(glioma, raw, tmp_path):
    given = options(raw, "dwi", "dsc-ge", "dsc-se", "gre", "se")
    status, out, _ = glioma(
        "maps", *given, *STILL, "--mask", raw / "seg.nii.gz", "--labels", "brats2023", "--out", tmp_path
    )
    summary = json.loads((tmp_path / "maps.json").read_text("utf-8"))["maps"]
    assert status == 0 and len(summary) == 15 and f"{summary['oef']['invalid']} of" in out
    vsi = nib.load(tmp_path / "vsi.nii.gz")
    assert vsi.header["descrip"] == b"VSI (um)" and summary["vsi"]["unit"] == "µm"
    assert np.isfinite(vsi.get_fdata()).sum() == summary["vsi"]["voxels"] - summary["vsi"]["invalid"]
    assert sitk.ReadImage(str(tmp_path / "vsi.nii.gz")).GetSize() == HEAD.grid.size
    rows = {
        (r["map"], r["compartment"]): r for r in csv.DictReader((tmp_path / "compartments.csv").open(encoding="utf-8"))
    }
    assert float(rows["vsi", "Enhancing tumour"]["median"]) == pytest.approx(32, rel=0.1)
    assert "Artery (automatic, 12 voxels)" in (tmp_path / "aif.svg").read_text("utf-8")

    # What was written of the artery can be given back.
    for artery in ("aif.csv", "aif_auto_mask.nii.gz"):
        again = quickly(raw, aif=tmp_path / artery).images["cbf"].array
        np.testing.assert_allclose(again, nib.load(tmp_path / "cbf.nii.gz").get_fdata().T, rtol=1e-5)


@pytest.mark.parametrize(
    ("names", "more", "message"),
    [
        (["dsc-ge"], [], "What is the echo time of the gradient-echo DSC series?"),
        (["dsc-ge"], ["--te", "25ms"], "--tr 1.5s"),
        (["dsc-ge"], ["--te", "25"], "milliseconds given as seconds: state it as 25ms"),
        (["dsc-ge"], ["--te", "0.025ms"], "seconds given as milliseconds: state it as 0.025s"),
        (["dsc-ge"], ["--te", "25ms", "--tr", "1500"], "milliseconds given as seconds"),
        (["dsc-ge"], ["--te", "25ms", "--tr", "1,5"], "one time between volumes"),
        (["dsc-ge"], ["--te", "thirty"], "not a time"),
        (["se"], ["--te", "se=15,30ms"], "has 8 volumes, and 2 echo times"),
        (["se"], ["--te", "se=120,105,90,75,60,45,30,15ms"], "does not fall"),
        (["dwi"], [], "What are the b-values"),
        (["dwi"], ["--bval", "0,1,1,1"], "must be in s/mm²"),
        (["dwi"], ["--bval", "0,1000"], "has 4 volumes, and 2 b-values"),
        (["dwi"], ["--bval", "1000,0,0,0"], "does not fall"),
        (["dwi"], ["--bval", "0,1000,1000,1000", "--set", "haematocrit=42"], "as a fraction"),
        ([], [], "No series was given"),
    ],
)
def test_what_is_missing_or_in_the_wrong_unit_is_refused(glioma, raw, tmp_path, names, more, message):
    status, _, err = glioma("maps", *options(raw / "bare", *names), *more, "--out", tmp_path / "out")
    assert status == 2 and message in " ".join(err.split()) and not (tmp_path / "out").exists()


def test_milliseconds_in_a_sidecar_are_caught_and_can_be_overruled(glioma, raw, tmp_path):
    path = save(HEAD.dsc("ge"), tmp_path / "dsc.nii")
    (tmp_path / "dsc.json").write_text('{"EchoTime": 25, "RepetitionTime": 1.5}')
    assert "milliseconds" in glioma("maps", "--dsc-ge", path, "--out", tmp_path)[2]
    assert glioma("maps", "--dsc-ge", path, "--te", "25ms", "--out", tmp_path)[0] == 0


def test_a_terminal_is_asked_and_the_field_strength_scales_the_oef(glioma, raw, tmp_path, monkeypatch):
    given = [*options(raw / "bare", "dsc-ge", "gre", "se"), *STILL, "--out", tmp_path]
    given += ["--te", "gre=5,15,20,30,40,50,60,70ms", "--te", "se=15,30,45,60,75,90,105,120ms", "--tr", "1.5"]
    assert "field strength" in glioma("maps", *given, "--te", "dsc-ge=25ms")[2]
    answers = iter(["25 ms", "6 T"])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda: next(answers))
    assert glioma("maps", *given)[0] == 0
    assert json.loads((tmp_path / "maps.json").read_bytes())["maps"]["oef"]["median"] == pytest.approx(0.18, rel=0.1)


def test_a_scanners_own_map_is_never_replaced(glioma, raw, tmp_path):
    write_image(HEAD.t1c(), tmp_path / "adc.nii.gz")
    before = (tmp_path / "adc.nii.gz").read_bytes()
    status, _, err = glioma("maps", *options(raw, "dwi"), *STILL, "--out", tmp_path)
    assert status == 2 and "is not replaced" in " ".join(err.split())
    assert (tmp_path / "adc.nii.gz").read_bytes() == before


def test_the_two_files_of_a_hybrid_series_can_be_given_apart_or_as_one(glioma, tmp_path):
    ge, se = save(HEAD.dsc("ge"), tmp_path / "dsc_e1.nii"), save(HEAD.dsc("se"), tmp_path / "dsc_e2.nii")
    assert glioma("maps", "--dsc-ge", ge, "--dsc-se", se, *STILL, "--out", tmp_path / "apart")[0] == 0
    assert glioma("maps", "--dsc-hybrid", ge, *STILL, "--out", tmp_path / "one")[0] == 0
    for name in ("cbv", "ucbv"):
        np.testing.assert_array_equal(
            *(nib.load(tmp_path / run / f"{name}.nii.gz").dataobj for run in ("apart", "one"))
        )


@pytest.mark.parametrize("name", ["aif.csv", "maps.json"])
def test_a_users_file_in_the_folder_is_never_replaced(raw, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(GliomaError, match=f"{name} was not written by glioma maps"):
        quickly(raw, out=tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_a_rerun_keeps_what_the_user_made_or_gave_and_clears_its_own(raw, tmp_path):
    (tmp_path / "compartments.csv").write_text("mine")
    quickly(raw, out=tmp_path)
    quickly(raw, out=tmp_path, aif=tmp_path / "aif_auto_mask.nii.gz")
    assert (tmp_path / "aif_auto_mask.nii.gz").exists()
    edited = (tmp_path / "aif.csv").read_text().replace("time_s", "seconds")
    (tmp_path / "aif.csv").write_text(edited)
    quickly(raw, out=tmp_path, aif=tmp_path / "aif.csv")
    assert (tmp_path / "aif.csv").read_text() == edited and (tmp_path / "compartments.csv").read_text() == "mine"
    assert not (tmp_path / "aif_auto_mask.nii.gz").exists()


def test_white_matter_may_be_probabilities_and_not_a_map_of_tissues(raw):
    white = HEAD.region("white")
    likely = np.where(white, 0.6, 0.01) + 0.3 * np.random.default_rng(0).random(white.shape)
    cbv = [quickly(raw, white_matter=Image(one, HEAD.grid)).images["cbv"].array for one in (likely, white)]
    np.testing.assert_array_equal(*cbv)
    for option in ("white_matter", "aif"):
        with pytest.raises(GliomaError, match="takes a mask of one region"):
            quickly(raw, **{option: Image(HEAD.kinds(), HEAD.grid)})


def test_an_adc_in_no_known_unit_a_series_given_twice_and_an_empty_volume_are_refused(raw):
    with pytest.raises(GliomaError, match="values of --adc"):
        quickly(raw, adc=Image(HEAD.region("white") * 70, HEAD.grid))
    with pytest.raises(GliomaError, match="name the same series"):
        compute_maps(dict.fromkeys(["dsc-ge", "dsc-se"], raw / "dsc-ge.nii"))
    frames = read_frames([raw / "dsc-ge.nii"])
    frames.array[-1] = 0
    with pytest.raises(GliomaError, match=r"Volume 60 .* is empty"):
        compute_maps({"dsc-ge": frames})


def test_a_mask_of_other_scans_is_refused_unless_it_is_trusted(glioma, raw, tmp_path):
    t1c = HEAD.t1c()
    write_image(t1c, tmp_path / "t1c.nii.gz")
    write_image(Image(t1c.array[:, :, ::-1] + t1c.array, t1c.grid), tmp_path / "other.nii.gz")
    drawn = ("--mask", raw / "seg.nii.gz", "--labels", "brats2023")
    assert glioma("analyze", "--t1c", tmp_path / "other.nii.gz", *drawn, "--out", tmp_path / "other")[0] == 0
    command = ("maps", "--t1c", tmp_path / "t1c.nii.gz", *options(raw, "gre"), "--out", tmp_path / "maps")
    command += ("--mask", tmp_path / "other/segmentation.seg.nrrd")
    status, _, err = glioma(*command)
    assert status != 0 and "--trust-match" in err and not (tmp_path / "maps").exists()
    assert glioma(*command, "--trust-match")[0] == 0
    assert "other scans" in " ".join(json.loads((tmp_path / "maps/maps.json").read_text("utf-8"))["warnings"])
