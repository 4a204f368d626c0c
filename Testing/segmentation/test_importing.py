"""Importing, on untrained networks of the published shapes. Only what they compute is tested, never their masks."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from gliomakit.core.errors import GliomaError
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.study import Study
from gliomakit.models.folder import load_model
from gliomakit.preprocess.prepare import PreparedStudy
from gliomakit.segmentation import inference
from gliomakit.segmentation.importing import import_model
from gliomakit.segmentation.mmformer import network as mmformer
from gliomakit.segmentation.mmformer.published import published_name
from gliomakit.segmentation.scaling import network_input


@pytest.fixture(scope="module")
def prepared():
    random, grid = np.random.default_rng(0), Grid((20, 24, 12))
    brain = random.random(grid.shape) < 0.8
    arrays = {name: random.gamma(4, 100, grid.shape) * brain for name in ("t1", "t1c", "t2", "flair")}
    arrays["flair"][:3] = 0
    return PreparedStudy(
        Study({}), {name: Image(a.astype("f4"), grid) for name, a in arrays.items()}, Image(brain, grid), grid
    )


@pytest.fixture(scope="module")
def segresnet():
    from monai.networks.nets import SegResNet

    torch.manual_seed(0)
    return SegResNet(blocks_down=[1, 2, 2, 4], blocks_up=[1, 1, 1], init_filters=16, in_channels=4, out_channels=3)


def test_an_imported_bundle_computes_what_monai_does(glioma, segresnet, prepared, tmp_path, monkeypatch):
    from monai.inferers import sliding_window_inference
    from monai.transforms import NormalizeIntensity

    torch.save(segresnet.state_dict(), tmp_path / "model.pt")
    status, output, _ = glioma("models", "import", tmp_path / "model.pt", "--out", tmp_path / "m")
    assert (status, "MONAI's BraTS bundle" in output) == (0, True)
    monkeypatch.setattr("gliomakit.segmentation.segresnet.WINDOW", (24, 32, 16))
    monkeypatch.setattr(inference, "fast_dtype", lambda device: torch.float32)
    segmenter = inference.Segmenter(load_model(tmp_path / "m"), "cpu")

    images = np.stack([prepared.images[name].array.T for name in ("t1c", "t1", "t2", "flair")])
    images = NormalizeIntensity(nonzero=True, channel_wise=True)(images).as_tensor()
    with torch.no_grad():
        core, whole, enhancing = sliding_window_inference(images[None], (24, 32, 16), 1, segresnet.eval())[0].sigmoid()
    expected = np.stack([region.numpy().T for region in (whole, core, enhancing)]) * prepared.brain.array
    np.testing.assert_allclose(segmenter.read(prepared)[1], expected, atol=1e-3)

    with pytest.raises(GliomaError, match="cannot segment without T1, T2"):
        segmenter.segment(replace(prepared, images={name: prepared.images[name] for name in ("t1c", "flair")}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"convInit.conv.weight": None}, "neither MONAI's BraTS bundle nor mmFormer"),
        ({"conv_final.2.conv.bias": None}, "lacks conv_final.2.conv.bias"),
        ({"vae.weight": torch.zeros(1)}, "also holds 'vae.weight'"),
        ({"conv_final.2.conv.bias": torch.zeros(2)}, r"shape \(2,\), not \(3,\)"),
        ({"conv_final.2.conv.bias": torch.full((3,), torch.nan)}, "not finite"),
        ({"conv_final.2.conv.bias": torch.zeros(3, dtype=torch.complex64)}, "real numbers"),
    ],
)
def test_other_weights_are_refused_and_leave_nothing(segresnet, tmp_path, change, message):
    weights = {name: value for name, value in (segresnet.state_dict() | change).items() if value is not None}
    torch.save(weights, tmp_path / "model.pt")
    with pytest.raises(GliomaError, match=message):
        import_model(tmp_path / "model.pt", tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_a_bundle_of_the_same_shape_with_other_inputs_is_refused(segresnet, tmp_path):
    for folder in ("models", "configs"):
        (tmp_path / folder).mkdir()
    torch.save(segresnet.state_dict(), tmp_path / "models/model.pt")
    image = {"channel_def": dict(enumerate(["FLAIR", "T1", "T1c", "T2"]))}
    (tmp_path / "configs/metadata.json").write_text(json.dumps({"network_data_format": {"inputs": {"image": image}}}))
    with pytest.raises(GliomaError, match="it takes FLAIR, T1, T1c, T2"):
        import_model(tmp_path, tmp_path / "m")


def test_the_paper_preset_has_the_published_parameters():
    with torch.device("meta"):
        weights = {published_name(name): w for name, w in mmformer.MmFormer(mmformer.PAPER).state_dict().items()}
    # The authors' 287 arrays of 36,654,416 numbers include four layers that nothing calls.
    assert (len(weights), sum(w.numel() for w in weights.values())) == (287 - 8, 36_654_416 - 4 * 513 * 128)
    assert weights["t1ce_pos"].shape == (1, 512, 512)
    assert weights["t2_encoder.e1_c1.weight"].shape == (8, 1, 3, 3, 3)
    assert weights["multimodal_transformer.cross_ffn_list.0.fn.fn.net.3.weight"].shape == (512, 4096)
    assert weights["decoder_fuse.RFM5.fusion_layer.0.conv.weight"].shape == (128, 512, 1, 1, 1)


def test_an_mmformer_checkpoint_comes_back_whole_with_its_own_normalisation(prepared, tmp_path, monkeypatch):
    narrow = replace(mmformer.PAPER, patch_size=48, filters=1, width=8, hidden=8)
    monkeypatch.setitem(mmformer.ARCHITECTURE.presets, "paper", narrow)
    weights = mmformer.MmFormer(narrow).state_dict()
    saved = {f"module.{published_name(name)}": value for name, value in weights.items()}
    torch.save({"state_dict": saved | {"module.t1_decode_conv.bias": torch.zeros(16)}}, tmp_path / "model_last.pth")
    model = import_model(tmp_path / "model_last.pth", tmp_path / "m")
    torch.testing.assert_close(inference.load_network(model).state_dict(), weights, atol=0, rtol=0)

    t2, brain = prepared.images["t2"].array, prepared.brain.array
    without_t1 = replace(prepared, images={name: image for name, image in prepared.images.items() if name != "t1"})
    images = network_input(without_t1, model.card.settings["scaling"])
    np.testing.assert_allclose(images[2], (t2 - t2[brain].mean()) / t2[brain].std(), atol=1e-5)
    assert not images[0].any()
    assert inference.Segmenter(model, "cpu").segment(without_t1).image.grid == prepared.brain.grid
