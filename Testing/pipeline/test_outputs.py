"""What lands in a patient's output folder, and what is never overwritten there."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gliomakit import analyze
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import ALL_REGIONS, WHOLE_ONLY
from gliomakit.core.results import Result
from gliomakit.imaging.corrections import MASK_FILES, corrected_mask
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.pipeline.outputs import save_mask, write_mask, write_outputs

GRID = Grid((30, 32, 12), (2.0, 2.0, 5.0), (-30.0, 4.0, 7.5), (-1.0, 0, 0, 0, -1.0, 0, 0, 0, 1.0))
NAME = "<b>Müller</b>^Jo"
STUDY = Study(
    {"t1c": Image(np.random.default_rng(0).uniform(1, 99, GRID.shape).astype(np.float32), GRID)},
    {"t1c": "scans/Müller/t1c.nii"},
    patient_name=NAME,
)


def tumour(depth, compartments=True):
    labels = np.zeros(GRID.shape, np.uint8)
    labels[2 : 2 + depth, 5:25, 5:25] = 2
    if compartments:
        labels[2:4, 8:18, 8:18], labels[2, 10:15, 10:15] = 3, 1
    return TumourMask(Image(labels, GRID), ALL_REGIONS if compartments else WHOLE_ONLY)


@pytest.fixture
def from_file(tmp_path):
    def run(mask, **options):
        write_mask(mask, tmp_path / "given.seg.nrrd")
        return analyze(STUDY, mask=tmp_path / "given.seg.nrrd", age=55, out=tmp_path / "out", **options)

    return run


def texts(folder):
    return "".join((folder / name).read_text(encoding="utf-8") for name in ("report.html", "result.json"))


@pytest.mark.parametrize("compartments", [True, False])
def test_every_output_reads_back_to_the_same_result(from_file, tmp_path, compartments):
    first = from_file(tumour(5, compartments))
    assert first.result.volumes_ml.whole == 40
    assert Result.from_dict(json.loads((tmp_path / "out/result.json").read_bytes())) == first.result
    for name in MASK_FILES:
        again = analyze(STUDY, mask=tmp_path / "out" / name, age=55).result
        assert replace(again, provenance={}) == replace(first.result, provenance={})


def test_the_patient_is_named_only_when_asked_and_then_as_text(from_file, tmp_path):
    from_file(tumour(5))
    assert "Müller" not in texts(tmp_path / "out")
    from_file(tumour(5), show_name=True)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;Müller&lt;/b&gt;^Jo" in page
    assert NAME not in page


@pytest.mark.parametrize("name", MASK_FILES)
def test_a_corrected_mask_is_kept_and_can_be_predicted_from(from_file, tmp_path, name):
    out = tmp_path / "out"
    from_file(tumour(4))
    from_file(tumour(5))
    assert corrected_mask(out) is None

    write_mask(tumour(6), out / name)
    correction = (out / name).read_bytes()
    for again in (
        lambda: from_file(tumour(5)),
        lambda: analyze(STUDY, out=out),
        lambda: analyze(STUDY, mask=tumour(7), out=out),
    ):
        with pytest.raises(GliomaError, match="is not overwritten"):
            again()
    assert analyze(STUDY, mask=out / name, out=out).result.volumes_ml.whole == 48
    assert (out / name).read_bytes() == correction
    assert [read_mask(out / file, "brats2023").volumes().whole for file in MASK_FILES] == [48, 48]
    assert corrected_mask(out).volumes().whole == 48


def test_two_corrections_that_differ_are_not_chosen_between(from_file, tmp_path):
    from_file(tumour(5))
    for depth, name in enumerate(MASK_FILES, 6):
        write_mask(tumour(depth), tmp_path / "out" / name)
    with pytest.raises(GliomaError, match="were edited, and differ"):
        corrected_mask(tmp_path / "out")


def test_a_mask_saved_by_an_editor_gives_way_only_to_the_editor(from_file, tmp_path):
    out = tmp_path / "out"
    analyze(STUDY, mask=tumour(5), out=out)
    analyze(STUDY, mask=tumour(6), out=out)
    with pytest.raises(GliomaError, match="is not overwritten"):
        from_file(tumour(4))
    assert corrected_mask(out).volumes().whole == 48


@pytest.mark.parametrize("survived", range(6))
def test_a_write_cut_off_anywhere_is_not_taken_for_a_correction(from_file, tmp_path, monkeypatch, survived):
    from_file(tumour(4))
    rename, renames = Path.replace, []

    def dying(partial, path):
        if path.parent.name == "out" and not path.name.startswith(".partial"):
            renames.append(path)
            if len(renames) > survived:
                raise OSError("cut off")
        return rename(partial, path)

    monkeypatch.setattr(Path, "replace", dying)
    with pytest.raises(OSError, match="cut off"):
        from_file(tumour(5))
    assert corrected_mask(tmp_path / "out") is None
    assert not (tmp_path / "out/result.json").exists()


def test_a_patients_report_and_an_evaluation_never_replace_each_other(from_file, glioma, tmp_path):
    from_file(tumour(5))
    status, _, errors = glioma("evaluate", "volumetric", "--out", tmp_path / "out")
    assert (status, "a patient's results" in errors) == (2, True)
    glioma("evaluate", "volumetric", "--out", tmp_path / "figures")
    with pytest.raises(GliomaError, match="a model's evaluation"):
        analyze(STUDY, mask=tumour(5), out=tmp_path / "figures")
    with pytest.raises(GliomaError, match="a model's evaluation"):
        write_outputs(analyze(STUDY, mask=tumour(5)), tmp_path / "figures")


def test_a_single_mask_file_replaces_only_itself(tmp_path):
    path = tmp_path / "mask.nii.gz"
    save_mask(tumour(4), path)
    save_mask(tumour(4), path)
    with pytest.raises(GliomaError, match="--overwrite"):
        save_mask(tumour(5), path)
    save_mask(tumour(5), path, overwrite=True)
    assert read_mask(path, "brats2023").volumes().whole == 40
