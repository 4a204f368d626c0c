"""A mask that is incomplete or another patient's gives no confident answer, and nobody's file is lost."""

import itertools
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom.uid import generate_uid
from support.batches import GRID, ball, make_cohort, write_tumour
from support.imaging import small_phantom, write_series

from gliomakit import analyze
from gliomakit.core.errors import MISMATCH, GliomaError
from gliomakit.core.segments import SEGMENT_KINDS
from gliomakit.core.summary import FOOTER
from gliomakit.imaging.corrections import MASK_FILES
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import mask_from_image, mask_from_segments, read_mask
from gliomakit.imaging.segments import Segment, compartment_named, paint
from gliomakit.imaging.study import Study
from gliomakit.imaging.write import write_image
from gliomakit.measures import measure
from gliomakit.pipeline.batch import run_batch
from gliomakit.pipeline.case import predict
from gliomakit.pipeline.features import study_features
from gliomakit.pipeline.outputs import write_mask
from gliomakit.preprocess.prepare import PrepareOptions

NECROSIS, CORE, WHOLE = ball(1.5), ball(3), ball(4.5)
VOXELS = {"whole": WHOLE, "oedema": WHOLE & ~CORE, "core": CORE, "necrotic": NECROSIS, "enhancing": CORE & ~NECROSIS}


def drawn(segments):
    """A mask from the voxels of segments with these names."""
    layers = [Image(voxels.astype(np.uint8), GRID) for voxels in segments.values()]
    return paint([Segment(name, n, 1, compartment_named(name)) for n, name in enumerate(segments)], layers)[0]


def ml(region):
    return pytest.approx(VOXELS[region].sum() * GRID.voxel_ml)


def codes(result):
    return [flag.code for flag in result.flags]


@pytest.fixture
def two(tmp_path):
    """The scans of two patients on one grid, and the first one's mask."""
    make_cohort(tmp_path, ["a", "b"])
    studies = [read_study({"flair": tmp_path / f"{n}/flair.nii.gz"}) for n in range(2)]
    return *studies, read_mask(tmp_path / "0/mask.nii.gz", "brats2023")


@pytest.mark.parametrize(("name", "voxels"), [("Tumor", CORE), ("Tumor", WHOLE), ("Tumor core", CORE)])
def test_enhancement_that_was_not_drawn_is_unknown(name, voxels):
    result = predict(drawn({name: voxels, "Edema": VOXELS["oedema"]}), age=38)
    volumes = result.volumes_ml
    assert (volumes.whole, volumes.core, volumes.oedema) == (ml("whole"), ml("core"), ml("oedema"))
    assert volumes.enhancing is None and "enhancing_share" in result.measures["left_out"]
    assert result.markers["idh"].call is None


def test_an_empty_segment_says_that_there_is_none():
    mask = drawn({"Edema": VOXELS["oedema"], "Tumor core": CORE, "Enhancing": CORE & False})
    assert mask.compartments and mask.volumes().enhancing == 0


@pytest.mark.parametrize(
    "mask",
    [
        drawn({"Tumor core": CORE}),
        drawn({"Necrosis": NECROSIS, "Enhancing tumour": VOXELS["enhancing"]}),
        mask_from_image(Image(np.select([NECROSIS, CORE], [1, 4]), GRID)),
    ],
)
def test_the_core_alone_is_not_taken_for_the_whole_tumour(mask):
    result = predict(mask, age=60)
    assert (result.volumes_ml.whole, result.volumes_ml.core) == (None, ml("core"))
    assert (result.markers, result.who_type, result.survival) == ({}, None, None)
    assert codes(result) == ["incomplete_mask"] and "has no oedema," in result.warnings[0]


@pytest.mark.parametrize(
    "kinds", [kinds for count in range(1, 6) for kinds in itertools.combinations(SEGMENT_KINDS, count)], ids="+".join
)
def test_any_segments_give_true_volumes_or_none_and_are_stored_whole(kinds, tmp_path):
    mask = drawn({SEGMENT_KINDS[kind].title: VOXELS[kind] for kind in kinds})
    for region, volume in vars(mask.volumes()).items():
        assert volume is None or volume == ml(region)
    write_mask(mask, tmp_path / "mask.seg.nrrd")
    again = read_mask(tmp_path / "mask.seg.nrrd")
    assert again.regions == mask.regions and np.array_equal(again.image.array, mask.image.array)


def test_outputs_and_radiomics_keep_what_is_unknown(tmp_path):
    study = Study({"flair": Image(ball(5.5) * np.random.default_rng(0).uniform(50, 99, GRID.shape), GRID)})
    mask = drawn({"Tumor core": CORE, "Edema": VOXELS["oedema"]})
    analyze(study, mask=mask, out=tmp_path)
    assert [read_mask(tmp_path / name).volumes() for name in MASK_FILES] == [mask.volumes()] * 2
    values = study_features(study, mask).values
    assert values["flair_core_original_firstorder_Mean"] and values["flair_enhancing_original_firstorder_Mean"] is None


@pytest.mark.parametrize(
    ("before", "after", "known"),
    [
        (["necrotic", "enhancing"], ["oedema", "necrotic", "enhancing"], ["whole", "core", "enhancing", "oedema"]),
        (["oedema", "core"], ["oedema", "necrotic", "enhancing"], ["whole", "core", "enhancing", "oedema"]),
        (["core"], ["oedema", "core"], ["whole", "core", "oedema"]),
        (["oedema", "core"], ["core"], ["core"]),
        (["whole", "enhancing"], ["enhancing"], ["enhancing"]),
    ],
)
def test_a_part_that_is_added_to_our_label_map_or_erased_counts(two, tmp_path, before, after, known):
    first, second = (drawn({SEGMENT_KINDS[kind].title: VOXELS[kind] for kind in kinds}) for kinds in (before, after))
    out = tmp_path / "out"
    analyze(two[0], mask=first, out=out)
    write_image(second.image, out / MASK_FILES[0])
    volumes = analyze(two[0], mask=out / MASK_FILES[0], out=out).result.volumes_ml
    assert vars(volumes) == {region: ml(region) if region in known else None for region in vars(volumes)}


def test_only_a_t1c_can_show_that_nothing_enhances(two):
    without_t1c, _, enhancing = two
    with_t1c = Study({"t1c": without_t1c.images["flair"]})
    mask = mask_from_image(Image(np.select([CORE, WHOLE], [1, 2]), GRID), "brats2023")
    assert mask.as_shown_by(without_t1c).volumes() == replace(mask.volumes(), enhancing=None)
    assert mask.as_shown_by(with_t1c).volumes().enhancing == 0
    assert enhancing.as_shown_by(without_t1c).compartments


def test_the_name_of_a_mask_or_of_a_segment_can_say_treated(tmp_path):
    for name in ("postop_mask.nii.gz", "preop_mask.nii.gz"):
        write_image(Image(WHOLE.astype(np.uint8), GRID), tmp_path / name)
        assert read_mask(tmp_path / name).treated == name.startswith("post")
    segments = [Segment("Edema", 0, 1, "oedema"), Segment("Resection cavity", 0, 2, None)]
    for cavity in (True, False):
        layer = Image(WHOLE.astype(np.uint8) + (CORE & cavity), GRID)
        assert mask_from_segments(segments, [layer], None, tmp_path)[0].treated == cavity


def test_necrosis_is_not_counted_as_mismatch(data):
    folder = data / "studies-2mm/UPENN-GBM-00006"
    study = read_study(folder)
    assert "mismatch_share" in measure(read_mask(folder / "seg.nii.gz", "whole"), study)["left_out"]
    assert measure(read_mask(folder / "seg.nii.gz", "brats2023"), study)["mismatch_share"] < 0.01


@pytest.mark.parametrize("labels", [None, "brats2023"])
def test_a_scan_given_as_the_mask_is_called_one(labels):
    scan = np.random.default_rng(0).integers(0, 256, GRID.shape).astype(np.uint8)
    with pytest.raises(GliomaError, match="Is it a scan"):
        mask_from_image(Image(scan, GRID), labels)


def test_a_mask_scaled_to_tiny_values_is_not_empty():
    assert mask_from_image(Image(WHOLE / np.float32(255), GRID)).volumes().whole == ml("whole")
    with pytest.raises(GliomaError, match="fractions"):
        mask_from_image(Image(np.select([CORE, WHOLE], [4, 2]) / np.float32(255), GRID))


def test_a_treated_tumour_is_only_measured(glioma, tmp_path):
    table = make_cohort(tmp_path, ["a"])
    inputs = ("--flair", tmp_path / "0/flair.nii.gz", "--mask", tmp_path / "0/mask.nii.gz", "--labels", "brats2023")
    status, printed, _ = glioma("analyze", *inputs, "--age", 60, "--treated", "--verbose", "--out", tmp_path / "out")
    result = json.loads((tmp_path / "out/result.json").read_bytes())
    assert (status, result["flags"][0]["code"], "Whole tumour, axial" in printed) == (0, "treated", True)
    assert not any(result[key] for key in ("markers", "who_type", "survival", "opinions", "nomogram"))

    header, row = table.read_text().splitlines()
    table.write_text(f"{header},treated\n{row},yes\n")
    cells = run_batch(table, tmp_path / "batch", jobs=1).table.iloc[0]
    assert cells["whole_ml"] > 0 and cells["who_type"] != cells["who_type"] and "treated" in cells["warnings"]


def test_a_study_named_as_treated_is_only_measured(two):
    study, _, mask = two
    named = replace(study, treated=True)
    assert codes(analyze(named, mask=mask, age=60).result)[0] == "treated"
    assert "treated" not in codes(analyze(named, mask=mask, age=60, treated=False).result)


def test_what_holds_for_everyone_is_in_the_footer(tmp_path):
    result = analyze(small_phantom(), age=60, out=tmp_path).result
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert FOOTER in page and "untreated" in FOOTER and not any("untreated" in text for text in result.warnings)


@pytest.mark.parametrize("name", MASK_FILES)
def test_a_stored_mask_is_bound_to_its_scans(two, tmp_path, name):
    first, second, mask = two
    analyze(first, mask=mask, out=tmp_path / "out")
    with pytest.raises(GliomaError, match="other scans") as refusal:
        analyze(second, mask=tmp_path / "out" / name)
    assert refusal.value.code == MISMATCH
    accepted = analyze(second, mask=tmp_path / "out" / name, options=PrepareOptions(check_match=False))
    assert "trusted_mask" in codes(accepted.result)

    reoriented = sitk.Cast(sitk.DICOMOrient(first.images["flair"].to_sitk(), "RSA"), sitk.sitkFloat32)
    same_scan = Study({"flair": Image.from_sitk(reoriented)})
    assert analyze(same_scan, mask=tmp_path / "out" / name).result.volumes_ml == mask.volumes()


def test_an_editor_does_not_save_over_another_patients_correction(two, tmp_path):
    first, second, mask = two
    analyze(first, mask=mask, out=tmp_path / "out")
    with pytest.raises(GliomaError, match="is not overwritten"):
        analyze(second, mask=read_mask(tmp_path / "1/mask.nii.gz", "brats2023"), out=tmp_path / "out")


def test_a_batch_keeps_a_correction_and_fails_when_its_row_gets_other_scans(tmp_path):
    table, out = make_cohort(tmp_path / "scans", ["a", "b"]), tmp_path / "out"
    run_batch(table, out, jobs=1)
    write_tumour(out / "a" / MASK_FILES[0], 3.2)
    correction = (out / "a" / MASK_FILES[0]).read_bytes()
    shutil.copy(tmp_path / "scans/1/flair.nii.gz", tmp_path / "scans/0/flair.nii.gz")
    row = run_batch(table, out, jobs=1).table.iloc[0]
    assert row["status"] == "failed" and "other scans" in row["error"] and "`trusted`" in row["error"]
    assert (out / "a" / MASK_FILES[0]).read_bytes() == correction

    header, first, second = table.read_text().splitlines()
    table.write_text(f"{header},trusted\n{first},yes\n{second},\n")
    row = run_batch(table, out, jobs=1).table.iloc[0]
    assert (row["mask_source"], "The user accepted it" in row["warnings"]) == ("corrected", True)


@pytest.mark.parametrize("name", ["summary.pdf", "report.html", "result.json", "segmentation.dcm"])
def test_a_users_own_file_is_not_replaced_by_an_analysis(two, tmp_path, name):
    study, _, mask = two
    (tmp_path / name).write_text("Mine")
    with pytest.raises(GliomaError, match="not overwritten"):
        analyze(study, mask=mask, out=tmp_path)
    assert (tmp_path / name).read_text() == "Mine"


@pytest.mark.parametrize("name", ["results.csv", "contact_sheet.html"])
def test_a_users_own_file_is_not_replaced_by_a_batch(tmp_path, name):
    (tmp_path / name).write_text("Mine")
    with pytest.raises(GliomaError, match="not overwritten"):
        run_batch(make_cohort(tmp_path / "scans", ["a"]), tmp_path, jobs=1)
    assert (tmp_path / name).read_text() == "Mine"


def test_notes_that_were_added_to_a_batchs_table_are_not_lost(tmp_path):
    table = make_cohort(tmp_path / "scans", ["a"])
    results = run_batch(table, tmp_path / "out", jobs=1).results
    results.write_bytes(results.read_bytes() + b"Check this one\n")
    with pytest.raises(GliomaError, match="was changed since"):
        run_batch(table, tmp_path / "out", jobs=1)
    assert results.read_bytes().endswith(b"Check this one\n")


@pytest.fixture
def dicom_patient(tmp_path):
    """Writes a patient's DICOM series and mask, and returns the command that analyses them into one folder."""

    def write(name, radius):
        labels = write_tumour(tmp_path / f"{name}.nii.gz", radius)
        scan = ball(5.5) * (np.random.default_rng(radius).integers(90, 110, GRID.shape) + 80 * (labels > 0))
        write_series(
            tmp_path / name,
            Image(scan.astype(np.int16), GRID),
            SeriesDescription="FLAIR",
            PatientName=name,
            StudyInstanceUID=generate_uid(),
            FrameOfReferenceUID=generate_uid(),
        )
        mask = ("--mask", tmp_path / f"{name}.nii.gz", "--labels", "brats2023")
        return "analyze", tmp_path / name, "--out", tmp_path / "out", *mask

    return write


def test_nothing_of_one_patient_stays_beside_the_results_of_another(glioma, dicom_patient, tmp_path):
    assert glioma(*dicom_patient("Anders", 4), "--dicom-seg")[0] == 0
    assert b"Anders" in (tmp_path / "out/segmentation.dcm").read_bytes()
    assert glioma(*dicom_patient("Berg", 3))[0] == 0
    assert not any(b"Anders" in path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())


def test_our_dicom_seg_serves_as_the_mask_and_is_kept(glioma, dicom_patient, tmp_path):
    command, seg = dicom_patient("Anders", 4), tmp_path / "out/segmentation.dcm"
    glioma(*command, "--dicom-seg")
    first, written = json.loads((tmp_path / "out/result.json").read_bytes()), seg.read_bytes()
    assert glioma(*command[:4], "--mask", seg)[0] == 0
    assert json.loads((tmp_path / "out/result.json").read_bytes())["volumes_ml"] == first["volumes_ml"]
    assert seg.read_bytes() == written


def test_a_batch_reports_one_patient_under_two_ids(tmp_path):
    table = make_cohort(tmp_path / "scans", ["first", "second"])
    for name in ("flair", "mask"):
        image = sitk.ReadImage(tmp_path / f"scans/0/{name}.nii.gz")
        sitk.WriteImage(sitk.DICOMOrient(image, "RAS"), tmp_path / f"scans/1/{name}.nii.gz")
    notes = run_batch(table, tmp_path / "out", jobs=1).notes
    assert any("first" in note and "second" in note for note in notes)


def test_without_a_t1c_a_mask_of_core_and_oedema_gets_no_call_and_can_be_corrected(two, tmp_path):
    out = tmp_path / "out"
    analyze(two[0], mask=two[2], out=out)
    write_image(Image(np.select([CORE, WHOLE], [1, 2]).astype(np.uint8), GRID), out / MASK_FILES[0])
    result = analyze(two[0], mask=out / MASK_FILES[0], age=38, out=out).result
    assert (result.volumes_ml.enhancing, result.markers["idh"].call) == (None, None)


def test_a_mask_named_as_treated_is_only_measured(two):
    assert codes(analyze(two[0], mask=replace(two[2], treated=True), age=60).result)[0] == "treated"


def test_a_lone_t1c_without_contrast_is_refused_with_that_reason(data):
    with pytest.raises(GliomaError, match="looks like a T1 without contrast"):
        analyze({"t1c": data / "studies-2mm/UPENN-GBM-00002/t1.nii.gz"})
