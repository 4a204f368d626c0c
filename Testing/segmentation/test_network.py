from dataclasses import replace

import numpy as np
import pytest
import torch
from support.segmenters import ball_case

from gliomakit.core.progress import silent
from gliomakit.segmentation.architecture import region_loss
from gliomakit.segmentation.fitting import fit_network
from gliomakit.segmentation.network import ARCHITECTURE, FoldedUNet, _fold, _unfold
from gliomakit.segmentation.samples import draw_sample, rescanned
from gliomakit.stats.distance import dice
from gliomakit.training import loop

CPU = torch.device("cpu")
QUICK = replace(ARCHITECTURE.presets["cpu"], batch_size=2, patch_size=32, learning_rate=0.02)


def test_folding_loses_nothing_and_keeps_blocks_together():
    x = torch.randn(2, 4, 4, 6, 8)
    assert torch.equal(_unfold(_fold(x)), x)
    assert torch.equal(_fold(x)[1, :, 1, 2, 3], x[1, :, 2:4, 4:6, 6:8].flatten())


def test_fusing_keeps_the_output():
    torch.manual_seed(0)
    network, x = FoldedUNet((8, 12)), torch.randn(2, 4, 8, 12, 16)
    network(3 * x + 1)
    before = network.eval()(x)
    network.fuse()
    torch.testing.assert_close(network(x), before, atol=1e-4, rtol=1e-4)


def test_regions_that_cannot_be_told_apart_teach_nothing():
    logits = torch.randn(1, 3, 4, 4, 4, requires_grad=True)
    region_loss(logits, torch.ones(1, 3, 4, 4, 4), torch.tensor([[1.0, 0, 0]])).backward()
    assert (logits.grad[:, 0] < 0).all()
    assert not logits.grad[:, 1:].any()


@pytest.mark.parametrize("case", [ball_case(0, (True, False, False, True)), ball_case(0, compartments=False)])
def test_samples_invent_no_sequence_and_no_compartment(case):
    for seed in range(25):
        random = np.random.default_rng(seed)
        sample = rescanned(draw_sample([case], 32, CPU, random), random)
        assert not sample.images[~case.present].any()
        assert sample.images[1:].any()
        assert sample.scored == [True, False, False]


def test_a_coarser_case_keeps_its_tumour_in_place():
    case = ball_case(0)
    coarse = case.coarser(3)
    assert np.count_nonzero(coarse.labels) * 27 == pytest.approx(np.count_nonzero(case.labels), rel=0.1)
    assert dice(coarse.labels.numpy() == 2, coarse.images[3].numpy() > 1.5) > 0.95
    assert coarse.labels[*coarse.tumour_voxels.T].bool().float().mean() > 0.8


def test_training_recovers_a_planted_tumour(tmp_path):
    torch.manual_seed(0)
    network, cases = FoldedUNet((16, 16)), [ball_case(seed) for seed in range(4)]
    fit_network(
        network, cases, replace(QUICK, steps=80), seed=0, device=CPU, checkpoint=tmp_path / "c", progress=silent
    )
    unseen = ball_case(99)
    assert dice((network(unseen.images[None].float())[0, 0] > 0).numpy(), unseen.labels.numpy() > 0) > 0.8


def test_a_resumed_run_cuts_its_echoed_patches_again(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    cases, settings = [ball_case(seed) for seed in range(2)], replace(QUICK, steps=12, batch_size=4, echoes=2)

    def run(name, progress=silent):
        torch.manual_seed(0)
        network = FoldedUNet((8, 8))
        fit_network(network, cases, settings, seed=0, device=CPU, checkpoint=tmp_path / name, progress=progress)
        return network.state_dict()

    def interrupt(_, share):
        if share > 0.8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("broken", interrupt)
    torch.testing.assert_close(run("broken"), run("whole"), rtol=0, atol=0)


def test_rescanning_leaves_a_patch_fit_for_its_next_echo():
    random = np.random.default_rng(0)
    sample = draw_sample([ball_case(0)], 32, CPU, random)
    before = sample.images.clone()
    for _ in range(30):
        again = rescanned(sample, random)
        if again.present[3]:
            assert again.images[3][again.regions[0]].mean() > again.images[3][~again.regions[0]].mean() + 0.5
    assert torch.equal(sample.images, before)
