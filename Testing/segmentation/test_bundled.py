"""The bundled segmenter, on the phantom and on real patients."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy import ndimage

from gliomakit import analyze
from gliomakit.cohort.read import read_cohort
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.phantom import _TISSUES, phantom_with_truth
from gliomakit.imaging.resample import resample_mask
from gliomakit.models.folder import load_model
from gliomakit.pipeline import case
from gliomakit.pipeline.loaded import segmenter_for
from gliomakit.preprocess.prepare import prepare
from gliomakit.segmentation.inference import Segmenter
from gliomakit.segmentation.scoring import dice_by_region, score


@pytest.fixture(scope="module")
def phantom():
    return phantom_with_truth()


def only(study, *names):
    return replace(study, images={name: study.images[name] for name in names})


def test_flair_alone_gives_the_whole_tumour_and_says_so(phantom):
    study, truth = phantom
    analysis = analyze(only(study, "flair"))
    assert dice_by_region(analysis.mask, truth)["dice_whole"] > 0.85
    assert analysis.result.volumes_ml.enhancing is None
    assert any("cannot be told apart" in warning for warning in analysis.result.warnings)


def test_t1c_alone_finds_the_core_and_doubts_the_oedema(phantom):
    study, truth = phantom
    analysis = analyze(only(study, "t1c"))
    assert analysis.mask.region("core")[truth.region("core")].mean() > 0.9
    assert any("Without FLAIR or T2" in warning for warning in analysis.result.warnings)


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("CUDA error: out of memory")]
)
def test_a_gpu_without_memory_hands_over_to_the_cpu(phantom, monkeypatch, error):
    def full(models, device):
        if device != "cpu":
            raise error
        return segmenter_for(models, device)

    monkeypatch.setattr(case, "segmenter_for", full)
    result = case.segment(phantom[0], device="cuda").result
    assert (result.provenance["device"], result.warnings[-1]) == ("cpu", case.GPU_FULL)
    assert result.volumes_ml.whole == pytest.approx(phantom[1].volumes().whole, rel=0.15)


def test_doubt_lies_along_the_borders_of_the_mask(phantom):
    prepared = prepare(only(phantom[0], "flair"))
    mask, doubt, _ = segmenter_for((), "cpu").outline(prepared)
    whole = mask.region("whole")
    border = whole & ~ndimage.binary_erosion(whole)
    assert (doubt.array.dtype, doubt.grid) == (np.uint8, mask.image.grid)
    assert doubt.array[border].mean() > 5 * max(doubt.array[~whole].mean(), doubt.array[whole & ~border].mean())
    assert not doubt.array[~prepared.brain.array].any()


def test_sharpening_a_thick_t1c_redraws_the_compartments_and_cannot_lose_the_tumour(phantom):
    scans = only(phantom[0], "t1c", "flair").images
    thick = {name: Image.from_sitk(sitk.BinShrink(image.to_sitk(), (1, 1, 5))) for name, image in scans.items()}
    prepared, model = prepare(replace(phantom[0], images=thick)), load_model("segmenter")
    settings = model.card.settings | {"thick_slices": model.card.settings["thick_slices"] | {"sharpening": 0}}
    plain = replace(model, card=replace(model.card, settings=settings))
    with_it, without_it = (Segmenter(one, "cpu").read(prepared)[1] for one in (model, plain))
    assert np.array_equal(with_it[0], without_it[0])
    assert not np.array_equal(with_it[2] > 0.5, without_it[2] > 0.5)


def test_t1_alone_is_refused(phantom):
    with pytest.raises(GliomaError, match="at least one of FLAIR, T1c and T2"):
        analyze(only(phantom[0], "t1"))


@pytest.mark.parametrize("nuclei", [_TISSUES["nuclei"], (560, 580, 430, 450)], ids=["dark nuclei", "bright nuclei"])
def test_a_brain_without_a_tumour_gets_no_prediction(tmp_path, monkeypatch, nuclei):
    monkeypatch.setitem(_TISSUES, "nuclei", nuclei)
    result = analyze(phantom_with_truth(tumour=False)[0], out=tmp_path).result
    assert (result.volumes_ml.whole, result.markers, result.who_type, result.survival) == (0, {}, None, None)
    assert "No tumour found" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_card_names_every_patient_and_their_2_mm_scans_are_segmented_well(data):
    cohort, model = read_cohort(data / "cohort.csv"), load_model("segmenter")
    patients = set(model.training_table("patients")["id"])
    assert patients > set(cohort["id"]) and len(patients) == model.card.training["patients"]
    assert sorted(model.training_table("predictions")["id"]) == sorted(cohort["id"])
    # It learnt from their 1 mm scans, so this guards against a break, and is no figure of accuracy.
    scores = score(model, cohort[cohort["fold"] == 0][::4])
    assert scores["dice_whole"].mean() > 0.85
    assert scores["dice_core"].mean() > 0.7


@pytest.mark.parametrize("patient", ["TCGA-CS-4942", "UPENN-GBM-00006"])
def test_a_real_healthy_hemisphere_and_its_mirror_image_hold_no_tumour(data, patient):
    row = read_cohort(data / "cohort.csv").set_index("id").loc[patient]
    prepared = prepare(read_study({name: row[name] for name in SEQUENCES}))
    tumour = resample_mask(read_mask(row["mask"], row["labels"]), prepared.brain.grid).region("whole")
    x = np.arange(tumour.shape[2])
    kept = (np.minimum if np.nonzero(tumour)[2].mean() > x.mean() else np.maximum)(x, x[::-1])
    assert not tumour[..., kept].any()
    brain, *images = (replace(i, array=i.array[..., kept]) for i in (prepared.brain, *prepared.images.values()))
    healthy = replace(prepared, brain=brain, images=dict(zip(prepared.images, images, strict=True)))
    assert segmenter_for((), "cpu").segment(healthy).volumes().whole == 0
