"""The top-level functions, with images and tables that are in memory."""

import json

import nibabel
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from support.batches import make_cohort
from support.imaging import small_phantom

import gliomakit
from gliomakit.core.errors import GliomaError
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.phantom import phantom_with_truth
from gliomakit.imaging.resample import moved
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.outputs import write_mask


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = make_cohort(tmp_path_factory.mktemp("scans"), "a").parent / "0"
    return folder / "flair.nii.gz", folder / "mask.nii.gz"


def test_every_public_name_exists():
    assert all(getattr(gliomakit, name) and name in dir(gliomakit) for name in gliomakit.__all__)


@pytest.mark.parametrize("load", [sitk.ReadImage, nibabel.load])
def test_an_image_in_memory_lies_where_its_file_does(tmp_path, load):
    turn = sitk.Euler3DTransform((0, 0, 0), 0.2, 0.1, 2.0).GetMatrix()
    array = np.random.default_rng(0).integers(0, 900, (5, 6, 7)).astype(np.int16)
    write_image(Image(array, Grid((7, 6, 5), (1.0, 2.0, 3.0), (9.0, -8.0, 7.0), turn)), tmp_path / "a.nii")
    from_file, in_memory = (
        read_study({"T1ce": one}).images["t1c"] for one in (tmp_path / "a.nii", load(tmp_path / "a.nii"))
    )
    assert in_memory.grid.matches(from_file.grid) and np.array_equal(in_memory.array, array)


def test_an_analysis_takes_images_and_a_missing_age(files):
    flair, mask = files
    expected = gliomakit.analyze({"flair": flair}, mask=mask, labels="brats2023").result
    images = {"study": {"flair": sitk.ReadImage(flair)}, "mask": nibabel.load(mask), "labels": "brats2023"}
    for age in (np.nan, pd.NA):
        found = gliomakit.analyze(**images, age=age, known={"idh": np.nan}).result
        assert (found.volumes_ml, found.markers, found.provenance["age"]) == (
            expected.volumes_ml,
            expected.markers,
            None,
        )


def test_the_known_results_may_be_a_row_of_a_frame(files):
    given = {"study": {"flair": files[0]}, "mask": files[1], "labels": "brats2023"}
    row = pd.Series({"idh": 1.0, "grade": 3.0, "mgmt": np.nan})
    assert gliomakit.analyze(**given, known=row).result.provenance["known"] == {"idh": True, "grade4": False}
    with pytest.raises(GliomaError, match="known results by name"):
        gliomakit.analyze(**given, known="idh=mutant")


def test_an_array_or_a_lone_image_is_refused(files):
    with pytest.raises(GliomaError, match="not ndarray"):
        gliomakit.segment({"flair": np.ones((9, 9, 9))})
    with pytest.raises(GliomaError, match="images by sequence"):
        gliomakit.segment(nibabel.load(files[0]))


def test_a_series_in_memory_gives_a_map():
    unweighted = np.pad(np.full((8, 8, 4), 1000, np.float32), 2)
    dwi = nibabel.Nifti1Image(np.stack([unweighted, unweighted * np.exp(-0.8)], axis=-1), np.eye(4))
    assert gliomakit.compute_maps({"dwi": dwi}, bval="0,1000").maps["adc"].median == pytest.approx(0.0008, rel=1e-3)


def test_tables_in_memory_train_predict_and_evaluate_as_their_files_do(tmp_path, glioma):
    random, mutant = np.random.default_rng(0), np.arange(60) % 2
    sheet = pd.DataFrame({"Patient ID": [f"P{n}" for n in range(60)], "IDH1": np.where(mutant, "R132H", "WT")})
    sheet["Age"] = np.where(np.arange(60) == 3, np.nan, random.uniform(30, 70, 60))
    features = pd.DataFrame(random.normal(size=(60, 3)) + 2 * mutant[:, None], sheet["Patient ID"], ["f1", "f2", "f3"])
    model = gliomakit.train("radiomics", sheet, tmp_path / "model", features=features, seed=1)
    predicted = gliomakit.predict(model, sheet, features=features)

    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    features.to_csv(tmp_path / "features.csv")
    given = tmp_path / "sheet.csv", "--features", tmp_path / "features.csv"
    assert glioma("predict", model.path, *given, "--out", tmp_path / "p.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv(tmp_path / "p.csv")["idh"], predicted["idh"])
    evaluation = gliomakit.evaluate(model)
    auc = evaluation["markers"]["idh"]["pooled"]["auc"]["value"]
    assert auc > 0.9 and evaluation.to_frame().set_index("Name").loc["IDH", "Model"] == pytest.approx(auc, abs=5e-4)
    assert f"{auc:.3f}" in evaluation._repr_html_() and len(evaluation._repr_html_() + repr(model)) < 2000
    with pytest.raises(GliomaError, match="Unknown option 'sead'"):
        gliomakit.train("radiomics", sheet, tmp_path / "other", sead=1)


def test_prepared_images_come_with_transforms_that_other_tools_can_apply(tmp_path, glioma):

    study, mask = small_phantom(), phantom_with_truth()[1]
    centre = (study.images["t1c"].grid.affine @ [*np.divide(study.images["t1c"].grid.size, 2), 1])[:3]
    write_image(study.images["t1c"], tmp_path / "scans/t1c.nii")
    write_image(
        moved(study.images["flair"], sitk.Euler3DTransform(centre, 0, 0, 0.1, (6, -4, 3))), tmp_path / "scans/flair.nii"
    )
    write_mask(mask, tmp_path / "mask.nii.gz")
    command = "analyze", tmp_path / "scans", "--mask", tmp_path / "mask.nii.gz", "--out", tmp_path / "out"
    status, _, errors = glioma(*command, "--save-prepared")
    assert status == 0, errors

    folder = tmp_path / "out/prepared"
    prepared, transform = sitk.ReadImage(folder / "flair.nii.gz"), sitk.ReadTransform(folder / "flair_transform.tfm")
    raw, brain = (
        sitk.ReadImage(tmp_path / "scans/flair.nii"),
        sitk.GetArrayFromImage(sitk.ReadImage(folder / "brain_mask.nii.gz")) > 0,
    )

    def likeness(transform):
        pair = prepared, sitk.Resample(raw, prepared, transform, outputPixelType=sitk.sitkFloat32)
        return np.corrcoef(*(sitk.GetArrayFromImage(image)[brain] for image in pair))[0, 1]

    assert likeness(transform) > 0.98 and likeness(sitk.Transform()) < 0.8
    assert set(json.loads((folder / "prepared.json").read_bytes())["files"]) >= {"t1c.nii.gz", "tumour_mask.nii.gz"}
