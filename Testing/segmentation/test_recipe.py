import json

import pytest

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.image import Image
from gliomakit.imaging.phantom import phantom_with_truth
from gliomakit.imaging.write import write_image
from gliomakit.models.folder import load_model
from gliomakit.pipeline.case import segment

QUICK = ("--steps", 2, "--batch-size", 1, "--patch-size", 64, "--device", "cpu")


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    study, truth = phantom_with_truth()
    write_image(study.images["flair"], folder / "flair.nii")
    write_image(Image(truth.region("whole").view("uint8"), truth.image.grid), folder / "mask.nii")
    (folder / "cohort.csv").write_text(
        "id,patient,fold,flair,mask\n007,,0,flair.nii,mask.nii\n008,007,1,flair.nii,mask.nii\nb,,1,flair.nii,mask.nii\n"
    )
    return folder / "cohort.csv"


def test_a_model_keeps_its_holdout_apart_and_claims_only_what_it_was_taught(glioma, cohort, tmp_path):
    assert glioma("train", "segmenter", cohort, "--out", tmp_path / "m", "--holdout-fold", 0, *QUICK)[0] == 0
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
    model = load_model(tmp_path / "m")
    assert model.training_table("patients")["id"].tolist() == ["b"]
    assert model.training_table("predictions")["id"].tolist() == ["007"]
    assert (model.card.inputs, model.card.outputs) == (("flair",), ("whole",))
    with pytest.raises(GliomaError, match="trained without T1, T1c, T2"):
        segment(phantom_with_truth()[0], models=[tmp_path / "m"])

    assert glioma("evaluate", tmp_path / "m", "--out", tmp_path / "figures")[0] == 0
    assert json.loads((tmp_path / "figures" / "metrics.json").read_text())["dice"] == model.card.validation["dice"]


def test_fine_tuning_remembers_every_patient_and_the_terms(glioma, cohort, tmp_path):
    assert glioma("train", "segmenter", cohort, "--out", tmp_path / "m", "--from", "segmenter", *QUICK)[0] == 0
    model, parent = load_model(tmp_path / "m"), load_model("segmenter")
    assert set(model.training_table("patients")["id"]) == {"007", "008", "b", *parent.training_table("patients")["id"]}
    assert model.card.terms == parent.card.terms != ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--holdout-fold", 3), "some patients in that fold"),
        (("--patch-size", 70), "multiple of 16"),
        (("--steps", 0), "--steps must lie between"),
        (("--from", "volumetric"), "needs a segmenter"),
    ],
)
def test_bad_options_are_refused_and_leave_nothing(glioma, cohort, tmp_path, options, message):
    status, _, errors = glioma("train", "segmenter", cohort, "--out", tmp_path / "m", *options)
    assert status == 2
    assert message in errors
    assert not list(tmp_path.iterdir())
