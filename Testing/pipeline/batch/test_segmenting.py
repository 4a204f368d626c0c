"""Batches that segment. The network is a tiny untrained one: only what is run, and when, is tested."""

import pandas as pd

from gliomakit.imaging.phantom import phantom_with_truth
from gliomakit.imaging.write import write_image
from gliomakit.models.folder import Card, save_model
from gliomakit.pipeline.batch import run_batch
from gliomakit.pipeline.outputs import write_mask


def segmenter(path):
    from gliomakit.segmentation.network import FoldedUNet

    weights = {name: value.numpy() for name, value in FoldedUNet([2, 2]).state_dict().items()}
    card = Card(path.name, "segmenter", inputs=["flair"], outputs=["whole"], settings={"widths": [2, 2]})
    return [save_model(path, card, weights).path]


def test_a_new_segmenter_recomputes_only_automatic_masks(tmp_path, in_process):
    study, truth = phantom_with_truth()
    folder, out = tmp_path / "studies", tmp_path / "out"
    write_image(study.images["flair"], folder / "a/flair.nii")
    write_mask(truth, folder / "a/seg.nii")
    first, second = segmenter(tmp_path / "first"), segmenter(tmp_path / "second")

    batch = run_batch(folder, out, models=first, device="cpu")
    assert batch.table["mask_source"][0] == "automatic", batch.table["error"][0]
    assert any("--use-masks" in note for note in batch.notes)

    scans = {"flair": folder / "a/flair.nii", "labels": "brats2023"}
    cohort = pd.DataFrame({"id": ["a", "b"], "mask": [None, folder / "a/seg.nii"], **scans})
    assert run_batch(cohort, out, models=first, device="cpu").computed == ["b"]
    assert run_batch(cohort, out, models=second, device="cpu").computed == ["a"]

    write_mask(truth, out / "a/segmentation.seg.nrrd")
    batch = run_batch(cohort, out, models=second, device="cpu")
    assert list(batch.table["mask_source"]) == ["corrected", "given"]
    assert list(batch.table["whole_ml"]) == [truth.volumes().whole] * 2
    assert run_batch(cohort, out, models=first, device="cpu").computed == []
