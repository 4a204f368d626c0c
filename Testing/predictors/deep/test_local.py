"""The local network, on scans with a planted cue."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support.imaging import reoriented
from support.networks import planted_cohort, planted_scans

from gliomakit.cohort.read import read_cohort
from gliomakit.core.names import ALL_REGIONS
from gliomakit.core.progress import silent
from gliomakit.core.training import TrainOptions
from gliomakit.imaging.image import Image
from gliomakit.imaging.resample import resample
from gliomakit.models.folder import load_model
from gliomakit.pipeline.recipes import train
from gliomakit.predictors.deep import cells
from gliomakit.predictors.deep.encoder import Encoder
from gliomakit.predictors.deep.fitting import TrainingData, fit_network
from gliomakit.predictors.deep.inputs import Reader
from gliomakit.predictors.deep.local import LocalNetwork
from gliomakit.predictors.deep.model import Ensemble
from gliomakit.predictors.deep.overlays import MARKER_SCALE
from gliomakit.predictors.deep.settings import PRESETS
from gliomakit.predictors.table import Table, objects
from gliomakit.segmentation.inference import load_network
from gliomakit.segmentation.network import _fold
from gliomakit.training.loop import Schedule

LOCAL = PRESETS["multitask"]["local"]


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    torch.manual_seed(0)
    network, has_cue = LocalNetwork(LOCAL, ["idh"]), np.arange(10) % 2
    network.encoder = Encoder.of_segmenter(load_model("segmenter"), LOCAL.sequences, LOCAL.width)
    read = [Reader(LOCAL, network.encoder, 0).read(planted_scans(cue, seed)[0]) for seed, cue in enumerate(has_cue)]
    patients = Table({name: objects(one[name] for one in read) for name in ("volume", "views")}, idh=1.0 - has_cue)
    network.note_scale(patients["views"])
    data = TrainingData(patients, ["idh"], True, None, Schedule(150, learning_rate=0.02), 10, torch.device("cpu"))
    fit_network(network, data, tmp_path_factory.mktemp("local") / "run", silent)
    return Ensemble(LOCAL, ["idh"], [network])


def explained(ensemble, evidence):
    return ensemble.explain(ensemble.read_patient(evidence, None), evidence)


def test_the_encoder_gives_the_segmenters_own_features():
    torch.manual_seed(0)
    segmenter, scans = load_model("segmenter"), torch.randn(1, 4, 5, 5, 5)
    network = load_network(segmenter).eval()
    at_1mm = torch.nn.functional.interpolate(scans, scale_factor=2)
    with torch.no_grad():
        expected = network.encoders[0](network.entries[0](_fold(at_1mm)).relu())[0, :, 2, 2, 2]
    found = Encoder.of_segmenter(segmenter, ("t1", "t1c", "t2", "flair"), len(expected))(scans)
    torch.testing.assert_close(found[0, -len(expected) :], expected, atol=0.01, rtol=0.01)


def test_with_one_mask_it_follows_the_scans_and_its_overlay_finds_the_cue(ensemble):
    (plain, _), (enhancing, cue) = planted_scans(False, 99), planted_scans(True, 99)
    without, found = explained(ensemble, plain), explained(ensemble, replace(plain, scans=enhancing.scans))
    assert found.scores["pred_idh"] < 0.2 < 0.8 < without.scores["pred_idh"]
    overlay = resample(found.overlays["idh"], plain.mask.image.grid).array
    assert overlay[cue].mean() < -0.5
    assert np.linalg.norm(np.argwhere(overlay < -0.5).mean(0) - np.argwhere(cue).mean(0)) < 3


def test_the_overlays_add_up_to_the_change_in_log_odds(ensemble):
    (plain, _), (enhancing, _) = planted_scans(False, 99), planted_scans(True, 99)
    (network,), sums, logits = ensemble.members, [], []
    for evidence in (plain, replace(plain, scans=enhancing.scans)):
        patient = ensemble.read_patient(evidence, None)
        table = patient["volume"][0][None]
        sums.append(network.evidence(table)["idh"].sum().item())
        logits.append(network(table, torch.tensor([50.0])).logits.item())
    assert np.diff(sums) == pytest.approx(np.diff(logits), abs=1e-3)
    # An overlay is that evidence on a fixed scale.
    overlay = explained(ensemble, plain).overlays["idh"].array
    tumour_cells = plain.volumes.whole * 1000 / cells.CELL_MM**3
    assert np.arctanh(overlay).sum() * MARKER_SCALE / tumour_cells == pytest.approx(sums[0], rel=0.01)


def test_the_order_of_a_masks_axes_changes_nothing(ensemble):
    evidence, _ = planted_scans(True, 99)
    # Without scans, a mask is read only if it shows the enhancing tumour.
    evidence = replace(evidence, mask=replace(evidence.mask, regions=ALL_REGIONS))
    turned = replace(evidence, mask=replace(evidence.mask, image=reoriented(evidence.mask.image, "SAR")))
    for scans in (evidence.scans, None):
        one, other = (ensemble.read_patient(replace(each, scans=scans), None) for each in (evidence, turned))
        assert torch.equal(one["volume"][0], other["volume"][0])


def test_a_stroke_encodes_only_new_cells(ensemble, monkeypatch):
    (evidence, _), encoded = planted_scans(True, 99), []
    monkeypatch.setattr(cells, "encode", lambda e, x, encode=cells.encode: encoded.append(len(x)) or encode(e, x))
    explained(ensemble, evidence)
    at_first, labels = sum(encoded), evidence.mask.image.array.copy()
    labels[28:36, 28:36, 4:16] = 2
    painted = replace(evidence, mask=replace(evidence.mask, image=Image(labels, evidence.mask.image.grid)))
    after = explained(ensemble, painted).scores
    assert 0 < sum(encoded) - at_first < at_first / 10
    assert after == explained(ensemble, replace(painted, scans=planted_scans(True, 99)[0].scans)).scores


def test_a_missing_sequence_is_named_and_the_rest_are_read(ensemble):
    found = [explained(ensemble, planted_scans(cue, 99, ("t1c",))[0]) for cue in (True, False)]
    assert found[0].scores["pred_idh"] < found[1].scores["pred_idh"] - 0.3
    assert found[0].notes == ["Predicted without T1 or FLAIR."]


def test_a_tumour_of_one_voxel_at_the_edge_of_the_scans_gets_numbers(ensemble):
    evidence, _ = planted_scans(True, 99)
    labels = np.zeros_like(evidence.mask.image.array)
    labels[-1, 0, -1] = 2
    mask = replace(evidence.mask, image=Image(labels, evidence.mask.image.grid))
    found = explained(ensemble, replace(evidence, mask=mask, volumes=mask.volumes()))
    assert np.isfinite(found.scores["pred_idh"]).all()
    assert np.isfinite(found.overlays["idh"].array).all()


def test_trained_on_masks_alone_it_never_reads_scans(tmp_path):
    options = TrainOptions(steps=80, holdout_fold=0, settings={"preset": "local", "tasks": "idh,survival"})
    model = train("multitask", read_cohort(planted_cohort(tmp_path)), tmp_path / "m", options)
    assert model.card.inputs == ("mask", "age")
    assert model.card.validation["markers"]["idh"]["pooled"]["auc"]["value"] > 0.95
    assert model.card.validation["survival"]["pooled"]["c_index"]["value"] > 0.65


def test_the_bundled_network_is_fine_tuned_with_its_own_encoder(tmp_path):
    options = TrainOptions(steps=4, start_from="multitask", settings={"folds": 1})
    tuned = train("multitask", read_cohort(planted_cohort(tmp_path)), tmp_path / "m", options)
    before, after = load_model("multitask").weights(), tuned.weights()
    assert np.array_equal(before["0.encoder.residual.weight"], after["0.encoder.residual.weight"])
    assert 0 < np.abs(after["0.heads.weight"] - before["0.heads.weight"]).max() < 0.01
    assert tuned.training_table("losses")["validation_loss"].notna().any()
